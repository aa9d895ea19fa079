/* How a record names its schema, in Confluent's way. A framing is either
 *
 *   0, then a big-endian int32: the schema's id
 *   1, then 16 bytes: its GUID
 *
 * and for Protobuf goes on with the message's path: a count and the indexes, as zigzag varints, or
 * a single 0 for the first message. It stands before the payload, or is a header's value. */
#pragma once

#include "base/uuid.h"
#include "format/batch/record.h"
#include "format/typed/language.h"

#define FRAMING_VALUE_HEADER "__value_schema_id"
#define FRAMING_KEY_HEADER "__key_schema_id"

struct schema_key {
    bool by_guid;
    int32_t id;
    struct uuid guid;
};

/* Each moves `*bytes` past its part of a framing. False if they do not start with one. */
bool framing_take_key(struct slice *bytes, struct schema_key *out);
bool framing_take_path(struct slice *bytes, struct message_path *out);

/* Appends a framing by id. `message` is NULL unless the schema is Protobuf. */
void framing_put_id(struct buf *out, int32_t id, const struct message_path *message);

/* The value of the record's last header with this name, or a null slice. */
struct slice framing_in_header(const struct record *record, const char *name);
