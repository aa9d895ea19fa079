/* A container's header needs the sizes of its values and the ids of its keys, so values are first
 * only listed. At the end the keys are sorted, containers are measured from the innermost out, and
 * everything is written in the order of the list. */
#include "format/variant/builder.h"

void variant_begin(struct variant_builder *builder)
{
    builder->items.count = builder->names.count = 0;
    builder->values.size = builder->keys.size = 0;
}

void variant_add_key(struct variant_builder *builder, struct slice key)
{
    VEC_PUSH(&builder->names,
             (struct variant_name){{.size = key.size}, (uint32_t)builder->items.count});
    buf_put_slice(&builder->keys, key);
}

/* Lists the value that was written to `values` from `start` on. */
static void add_item(struct variant_builder *builder, enum variant_basic basic, size_t start)
{
    VEC_PUSH(&builder->items,
             (struct variant_item){.basic = basic,
                                   .start = (uint32_t)start,
                                   .size = (uint32_t)(builder->values.size - start),
                                   .after = (uint32_t)builder->items.count + 1});
}

void variant_add_primitive(struct variant_builder *builder, enum variant_kind kind,
                           struct slice bytes)
{
    size_t start = builder->values.size;
    buf_put_byte(&builder->values, (uint8_t)(kind << 2));
    buf_put_slice(&builder->values, bytes);
    add_item(builder, VARIANT_BASIC_PRIMITIVE, start);
}

void variant_add_string(struct variant_builder *builder, struct slice text)
{
    size_t start = builder->values.size;
    if (text.size <= VARIANT_SHORT_BYTES_MAX) {
        buf_put_byte(&builder->values, (uint8_t)(text.size << 2 | VARIANT_BASIC_SHORT));
    } else {
        buf_put_byte(&builder->values, VARIANT_STRING << 2);
        buf_put_le32(&builder->values, (uint32_t)text.size);
    }
    buf_put_slice(&builder->values, text);
    add_item(builder, VARIANT_BASIC_PRIMITIVE, start);
}

void variant_add_integer(struct variant_builder *builder, int64_t value)
{
    unsigned step = (unsigned)((value != (int8_t)value) + (value != (int16_t)value) +
                               (value != (int32_t)value));
    variant_add_primitive(builder, VARIANT_INT8 + step, slice_of(&value, (size_t)1 << step));
}

/* Readers take the scale to be no more than the kind's precision, so it counts as digits do. */
void variant_add_decimal(struct variant_builder *builder, __int128 unscaled, unsigned scale)
{
    __int128 magnitude = unscaled < 0 ? -unscaled : unscaled;
    unsigned step = (unsigned)((scale > 9 || magnitude >= 1000000000) +
                               (scale > 18 || magnitude >= 1000000000000000000));
    uint8_t bytes[1 + sizeof unscaled] = {(uint8_t)scale};
    memcpy(bytes + 1, &unscaled, sizeof unscaled);
    variant_add_primitive(builder, VARIANT_DECIMAL4 + step, slice_of(bytes, 1 + (4U << step)));
}

size_t variant_add_container(struct variant_builder *builder, enum variant_basic basic)
{
    add_item(builder, basic, builder->values.size);
    return builder->items.count - 1;
}

void variant_end_container(struct variant_builder *builder, size_t container)
{
    builder->items.items[container].after = (uint32_t)builder->items.count;
}

static size_t width_of(size_t number)
{
    return 1U + (number > 0xff) + (number > 0xffff) + (number > 0xffffff);
}

static void put_number(struct buf *out, size_t number, size_t width)
{
    store_le32(buf_extend(out, width), (uint32_t)number); /* the excess lands in the padding */
}

static int compare_names(const void *a, const void *b)
{
    return slice_compare(((const struct variant_name *)a)->text,
                         ((const struct variant_name *)b)->text);
}

/* Leaves each name once, in order, and gives the items their ids. Returns the names' bytes. */
static size_t number_names(struct variant_builder *builder)
{
    struct variant_name *names = builder->names.items;
    const uint8_t *at = buf_slice(&builder->keys).data;
    for (size_t i = 0; i < builder->names.count; at += names[i++].text.size)
        names[i].text.data = at;
    VEC_SORT(&builder->names, compare_names);
    size_t kept = 0;
    size_t bytes = 0;
    for (size_t i = 0; i < builder->names.count; i++) {
        if (kept == 0 || !slice_equal(names[i].text, names[kept - 1].text)) {
            bytes += names[i].text.size;
            names[kept++].text = names[i].text;
        }
        builder->items.items[names[i].item].id = (uint32_t)kept - 1;
    }
    builder->names.count = kept;
    return bytes;
}

static void put_metadata(struct variant_builder *builder, struct buf *out)
{
    size_t bytes = number_names(builder);
    size_t count = builder->names.count;
    size_t width = width_of(MAX(bytes, count));
    builder->id_width = width_of(count);
    buf_put_byte(out, (uint8_t)(VARIANT_VERSION | VARIANT_SORTED | (width - 1) << 6));
    put_number(out, count, width);
    for (size_t i = 0, offset = 0; i < count; offset += builder->names.items[i++].text.size)
        put_number(out, offset, width);
    put_number(out, bytes, width);
    for (size_t i = 0; i < count; i++)
        buf_put_slice(out, builder->names.items[i].text);
}

static int compare_members(const void *a, const void *b)
{
    const struct variant_member *left = a;
    const struct variant_member *right = b;
    return left->id != right->id ? COMPARE(left->id, right->id) : COMPARE(left->item, right->item);
}

/* Lists a container's items in the order of its header. Returns the size of their values. */
static size_t list_members(struct variant_builder *builder, size_t container)
{
    const struct variant_item *items = builder->items.items;
    uint32_t offset = 0;
    builder->members.count = 0;
    for (uint32_t i = (uint32_t)container + 1; i < items[container].after; i = items[i].after) {
        if (items[i].dropped)
            continue;
        VEC_PUSH(&builder->members, (struct variant_member){items[i].id, i, offset});
        offset += items[i].size;
    }
    if (items[container].basic == VARIANT_BASIC_OBJECT)
        VEC_SORT(&builder->members, compare_members);
    return offset;
}

static void measure(struct variant_builder *builder, size_t container)
{
    struct variant_item *items = builder->items.items;
    bool is_object = items[container].basic == VARIANT_BASIC_OBJECT;
    size_t bytes = list_members(builder, container);
    size_t count = builder->members.count;
    for (size_t i = 1; is_object && i < builder->members.count; i++) {
        const struct variant_member *earlier = &builder->members.items[i - 1];
        if (earlier->id == builder->members.items[i].id) {
            items[earlier->item].dropped = true;
            bytes -= items[earlier->item].size;
            count--;
        }
    }
    size_t header = 1 + (count > UINT8_MAX ? 4U : 1U) + is_object * count * builder->id_width +
                    (count + 1) * width_of(bytes);
    items[container].size = (uint32_t)(header + bytes);
}

static void put_header(struct variant_builder *builder, size_t container, struct buf *out)
{
    enum variant_basic basic = builder->items.items[container].basic;
    size_t bytes = list_members(builder, container);
    size_t count = builder->members.count;
    size_t width = width_of(bytes);
    size_t large = count > UINT8_MAX;
    size_t flags = basic == VARIANT_BASIC_OBJECT ? large << 2 | (builder->id_width - 1) : large;
    buf_put_byte(out, (uint8_t)(flags << 4 | (width - 1) << 2 | basic));
    put_number(out, count, large ? 4 : 1);
    for (size_t i = 0; basic == VARIANT_BASIC_OBJECT && i < count; i++)
        put_number(out, builder->members.items[i].id, builder->id_width);
    for (size_t i = 0; i < count; i++)
        put_number(out, builder->members.items[i].offset, width);
    put_number(out, bytes, width);
}

void variant_finish(struct variant_builder *builder, struct buf *out)
{
    const struct variant_item *items = builder->items.items;
    ASSERT(builder->items.count > 0 && items[0].after == builder->items.count);
    put_metadata(builder, out);
    for (size_t i = builder->items.count; i-- > 0;) {
        if (items[i].basic != VARIANT_BASIC_PRIMITIVE)
            measure(builder, i);
    }
    for (size_t i = 0; i < builder->items.count; i = items[i].dropped ? items[i].after : i + 1) {
        if (items[i].dropped)
            continue;
        if (items[i].basic == VARIANT_BASIC_PRIMITIVE)
            buf_put(out, builder->values.data + items[i].start, items[i].size);
        else
            put_header(builder, i, out);
    }
}

void variant_builder_free(struct variant_builder *builder)
{
    VEC_FREE(&builder->items);
    VEC_FREE(&builder->names);
    VEC_FREE(&builder->members);
    buf_free(&builder->values);
    buf_free(&builder->keys);
}
