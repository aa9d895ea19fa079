/* URIs as names of schemas, by RFC 3986. Nothing is ever fetched. */
#pragma once

#include "base/buf.h"

/* Appends `reference` as seen from `base`, which may itself be relative. Neither has a fragment. */
void uri_resolve(struct slice base, struct slice reference, struct buf *out);

/* Appends `text` with its percent escapes undone. */
void uri_put_unescaped(struct buf *out, struct slice text);
