/* Grows a schema to suit JSON records. One thread at a time. */
#pragma once

#include "column/schema.h"

struct json_inference;

/* `schema` is the caller's private copy, which nothing else changes until the close. Fields with an
 * id of `first_new_id` or more are not committed yet, so their type may change in place; the others
 * get a successor (column/successor.h). The schema's own id is left to the caller. */
struct json_inference *json_inference_open(struct schema *schema, int32_t first_new_id);
void json_inference_close(struct json_inference *inference);

/* Returns whether the schema changed. This record never outgrows it afterwards. Takes any bytes;
 * unless `text` is null, BUF_PADDING bytes past its end must be readable. */
bool json_infer(struct json_inference *inference, struct slice text);
