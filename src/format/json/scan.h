/* JSON syntax without values, for text in any memory. */
#pragma once

#include "base/buf.h"

struct json_scan {
    size_t start;        /* of the value, after any white space */
    size_t end;          /* just past the value, or where the problem is */
    const char *problem; /* NULL, or the cause, such as "expected a colon after the key" */
    bool incomplete;     /* the problem is that the text ends: more of it might help */
};

/* Checks the value that `text` starts with, its UTF-8 too, and ignores what follows. A number that
 * reaches the end of `text` counts as complete. Nesting is limited to JSON_NESTING_MAX. */
struct json_scan json_scan_value(struct slice text);

/* Appends `text` in quotes, escaped as little as JSON allows, with U+FFFD for invalid UTF-8. */
void json_put_string(struct buf *out, struct slice text);
