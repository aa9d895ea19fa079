/* Google's rules for reading a payload, as a rewriting: the last value of a field wins, messages
 * merge, a oneof keeps its last member, a map its last entry for a key, and either packing is read.
 * In a tidy payload each field's records stand together, in its own packing and with the shortest
 * varints; a map's entries have a key and then a value; and unknown fields come last. */
#pragma once

#include "format/protobuf/model.h"

enum tidy_order {
    TIDY_AS_WRITTEN, /* fields stay in the order in which they first appear */
    TIDY_NUMBERED,
    TIDY_SORTED, /* by number too, and the entries of maps by their keys' bytes */
};

/* Appends the tidy form of a message that lies inside `depth` others. */
MUST_USE bool proto_tidy(const struct proto_message *message, struct slice payload,
                         enum tidy_order order, size_t depth, struct buf *out, struct error *err);

/* Steps through a tidy payload. Start with the first two members. */
struct tidy_reader {
    const struct proto_message *message;
    struct slice rest;
    const struct proto_field *field;
    struct slice packed;
};

/* False after the last known field. */
bool tidy_next_field(struct tidy_reader *reader);

/* False after the field's last value. */
bool tidy_next_value(struct tidy_reader *reader, struct wire_record *out);
