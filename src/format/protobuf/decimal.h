/* confluent.type.Decimal: an unscaled value in big-endian two's complement, a precision and a
 * scale. It has a decimal column where its field declares both in (confluent.field_meta).params.
 *
 * It is written back with the declared scale, and its own number of digits as the precision. For
 * anything else its script holds the precision as a varint, and the scale as a zigzag varint. */
#pragma once

#include "format/protobuf/model.h"

__extension__ typedef __int128 int128;

MUST_USE bool proto_decimal_declared(const struct proto_field *field, uint8_t *precision,
                                     uint8_t *scale);

/* Reads a message into `*out`, at the declared scale, and appends its script if it needs one.
 * Clears `*exact` if it cannot be written back. */
MUST_USE bool proto_decimal_read(struct slice message, uint8_t precision, uint8_t scale,
                                 int128 *out, struct buf *script, bool *exact, struct error *err);

/* Appends the message's records. False if the script does not suit the value. */
MUST_USE bool proto_decimal_put(int128 value, uint8_t scale, struct slice script, struct buf *out);
