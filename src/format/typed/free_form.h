/* The column of a part that has no fixed shape, such as a recursive one: MEANING_JSON. Codecs deal
 * in JSON text, whatever the column holds. */
#pragma once

#include "column/column.h"

/* Appends a slot with this JSON value, which is valid. Returns whether free_form_get() will give
 * the very same text: a variant does if the text is as JSON.stringify() writes it. BUF_PADDING
 * bytes past the text are readable. */
bool free_form_put(struct column *column, struct slice json);

/* The JSON text of a valid slot, which may lie in `scratch`. BUF_PADDING bytes past it are
 * readable. Null if the slot is damaged. */
struct slice free_form_get(const struct column *column, size_t slot, struct buf *scratch);
