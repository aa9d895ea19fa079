#include "protocol/kafka/consumer_protocol.h"

#include "base/reader.h"

#define VERSION_MAX 3

static struct slice read_string(struct reader *r)
{
    return reader_slice(r, reader_be16(r));
}

static bool subscribes(struct slice subscription, struct slice topic)
{
    struct reader r = reader_of(subscription);
    reader_be16(&r);
    for (uint32_t left = reader_be32(&r); left > 0 && !r.failed; left--)
        if (slice_equal(read_string(&r), topic))
            return true;
    return r.failed;
}

typedef void partition_visitor(void *context, struct slice topic, int32_t partition);

static void visit_partitions(struct reader *r, partition_visitor *visit, void *context)
{
    for (uint32_t topics = reader_be32(r); topics > 0 && !r->failed; topics--) {
        struct slice topic = read_string(r);
        for (uint32_t left = reader_be32(r); left > 0 && !r->failed; left--) {
            int32_t partition = (int32_t)reader_be32(r);
            if (!r->failed)
                visit(context, topic, partition);
        }
    }
}

void consumer_protocol_visit(struct slice assignment, partition_visitor *visit, void *context)
{
    struct reader r = reader_of(assignment);
    reader_be16(&r);
    visit_partitions(&r, visit, context);
}

/* Only counts, until there is room. */
static void collect(void *context, struct slice topic, int32_t partition)
{
    struct named_partitions *all = context;
    if (all->items)
        all->items[all->count] = (struct named_partition){topic, partition};
    all->count++;
}

static struct named_partitions read_partitions(struct reader *r, struct arena *arena)
{
    struct named_partitions counted = {0};
    struct reader ahead = *r;
    visit_partitions(&ahead, collect, &counted);
    struct named_partitions all = {.items = arena_alloc(arena, counted.count, sizeof *all.items)};
    visit_partitions(r, collect, &all);
    return all;
}

static struct slice read_nullable(struct reader *r, int32_t size)
{
    return size < 0 ? SLICE_NULL : reader_slice(r, (size_t)size);
}

static bool read_subscription(struct slice metadata, struct arena *arena,
                              struct consumer_subscription *out)
{
    struct reader r = reader_of(metadata);
    *out = (struct consumer_subscription){.version = (int16_t)reader_be16(&r)};
    out->name_count = reader_be32(&r);
    if (out->version < 0 || out->name_count > r.left / sizeof(uint16_t))
        return false;
    out->names = arena_alloc(arena, out->name_count, sizeof *out->names);
    for (size_t i = 0; i < out->name_count; i++)
        out->names[i] = read_string(&r);
    read_nullable(&r, (int32_t)reader_be32(&r));
    if (out->version >= 1)
        out->owned = read_partitions(&r, arena);
    if (out->version >= 2)
        reader_be32(&r);
    if (out->version >= 3)
        out->rack = read_nullable(&r, (int16_t)reader_be16(&r));
    return !r.failed;
}

static bool read_assignment(struct slice bytes, struct arena *arena,
                            struct consumer_assignment *out)
{
    struct reader r = reader_of(bytes);
    int16_t version = (int16_t)reader_be16(&r);
    out->partitions = read_partitions(&r, arena);
    out->has_user_data = read_nullable(&r, (int32_t)reader_be32(&r)).size > 0;
    return version >= 0 && !r.failed;
}

static size_t end_of_topic(struct named_partitions partitions, size_t first)
{
    size_t end = first + 1;
    while (end < partitions.count &&
           slice_equal(partitions.items[end].topic, partitions.items[first].topic))
        end++;
    return end;
}

static void write_assignment(int16_t version, struct named_partitions partitions, struct buf *out)
{
    uint32_t topics = 0;
    for (size_t i = 0; i < partitions.count; i = end_of_topic(partitions, i))
        topics++;
    buf_put_be16(out, (uint16_t)MIN(version, VERSION_MAX));
    buf_put_be32(out, topics);
    for (size_t i = 0; i < partitions.count;) {
        size_t end = end_of_topic(partitions, i);
        buf_put_be16(out, (uint16_t)partitions.items[i].topic.size);
        buf_put_slice(out, partitions.items[i].topic);
        buf_put_be32(out, (uint32_t)(end - i));
        for (; i < end; i++)
            buf_put_be32(out, (uint32_t)partitions.items[i].index);
    }
    buf_put_be32(out, UINT32_MAX); /* no user data */
}

const struct consumer_format CONSUMER_PROTOCOL = {subscribes, read_subscription, read_assignment,
                                                  write_assignment};
