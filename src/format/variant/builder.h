/* Makes a variant of values that are given in document order. An object's values are stored in that
 * order, so their offsets still tell it. Of an object's equal keys the last counts. The same calls
 * give the same bytes. The caller keeps keys and strings below 1 GiB in all. */
#pragma once

#include "base/buf.h"
#include "base/vec.h"
#include "format/variant/variant.h"

/* Of one variant, at any depth. */
#define VARIANT_VALUES_MAX ((size_t)4 << 20)

struct variant_item {
    enum variant_basic basic; /* primitive for any value that is no container */
    bool dropped;
    uint32_t id;    /* of its key */
    uint32_t start; /* of a primitive, in `values` */
    uint32_t size;  /* encoded; for a container, known only at the end */
    uint32_t after; /* the index of the first item that is not this one or within it */
};

struct variant_name {
    struct slice text; /* its data is set at the end, when `keys` no longer moves */
    uint32_t item;
};

struct variant_member {
    uint32_t id;
    uint32_t item;
    uint32_t offset;
};

/* Starts zeroed, and keeps its memory from one variant to the next. */
struct variant_builder {
    VEC(struct variant_item) items;
    VEC(struct variant_name) names;
    VEC(struct variant_member) members; /* of one container */
    struct buf values;
    struct buf keys;
    size_t id_width;
};

void variant_begin(struct variant_builder *builder);

/* Comes before each value of an object. */
void variant_add_key(struct variant_builder *builder, struct slice key);

/* For a kind of fixed size, whose bytes these are. */
void variant_add_primitive(struct variant_builder *builder, enum variant_kind kind,
                           struct slice bytes);

/* These choose the smallest kind. A decimal has at most 38 digits, and no larger scale. */
void variant_add_string(struct variant_builder *builder, struct slice text);
void variant_add_integer(struct variant_builder *builder, int64_t value);
__extension__ void variant_add_decimal(struct variant_builder *builder, __int128 unscaled,
                                       unsigned scale);

/* Starts an object or an array. Returns what variant_end_container() takes. */
size_t variant_add_container(struct variant_builder *builder, enum variant_basic basic);
void variant_end_container(struct variant_builder *builder, size_t container);

/* Appends the metadata and the one value that was added. */
void variant_finish(struct variant_builder *builder, struct buf *out);

void variant_builder_free(struct variant_builder *builder);
