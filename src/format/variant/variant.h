/* Reads variants. A column holds each as its metadata followed by its value. Numbers are unsigned
 * and little-endian, of the width that a header gives.
 *
 *   metadata   1 | sorted << 4 | width - 1 << 6, a count, count + 1 offsets, the keys
 *   primitive  variant_kind << 2, then what that kind takes
 *   short      size << 2 | 1, then a string of up to 63 bytes
 *   object     large << 6 | id width - 1 << 4 | width - 1 << 2 | 2, a count of 1 or 4 bytes, the
 *              ids of its keys in the keys' order, count + 1 offsets, the values in any order
 *   array      large << 4 | width - 1 << 2 | 3, a count, count + 1 offsets, the values */
#pragma once

#include "base/slice.h"

#define VARIANT_VERSION 1
#define VARIANT_SORTED 0x10
#define VARIANT_SHORT_BYTES_MAX 63

enum variant_basic {
    VARIANT_BASIC_PRIMITIVE,
    VARIANT_BASIC_SHORT,
    VARIANT_BASIC_OBJECT,
    VARIANT_BASIC_ARRAY,
};

/* The numbers are the format's, but for the last two. */
enum variant_kind {
    VARIANT_NULL,
    VARIANT_TRUE,
    VARIANT_FALSE,
    VARIANT_INT8,
    VARIANT_INT16,
    VARIANT_INT32,
    VARIANT_INT64,
    VARIANT_DOUBLE,
    VARIANT_DECIMAL4, /* a byte of scale, then the unscaled value */
    VARIANT_DECIMAL8,
    VARIANT_DECIMAL16,
    VARIANT_DATE,
    VARIANT_TIMESTAMPTZ,
    VARIANT_TIMESTAMP,
    VARIANT_FLOAT,
    VARIANT_BINARY, /* four bytes of size, then the bytes */
    VARIANT_STRING,
    VARIANT_TIME,
    VARIANT_TIMESTAMPTZ_NS,
    VARIANT_TIMESTAMP_NS,
    VARIANT_UUID,
    VARIANT_OBJECT,
    VARIANT_ARRAY,
};

struct variant {
    struct slice metadata;
    struct slice value;

    size_t key_count;
    size_t width;
    const uint8_t *key_offsets;
    struct slice keys;
};

struct variant_value {
    enum variant_kind kind;
    struct slice bytes; /* a primitive's, without any size; or a container's values */

    size_t count; /* the rest is of a container */
    size_t id_width;
    size_t width;
    const uint8_t *ids;
    const uint8_t *offsets;
};

/* Each of these fails if the bytes are cut short or of an unknown version or kind. */
MUST_USE bool variant_open(struct slice bytes, struct variant *out);
MUST_USE bool variant_key(const struct variant *variant, size_t id, struct slice *out);
MUST_USE bool variant_read(struct slice bytes, struct variant_value *out);

/* These take the index of a container's item, and check nothing. */
size_t variant_item_id(const struct variant_value *object, size_t index);
size_t variant_item_offset(const struct variant_value *container, size_t index);

/* The value of one to sixteen bytes of two's complement. */
__extension__ __int128 variant_signed(struct slice bytes);
