/* A manifest is an Avro container of the records that ENTRY describes. Every entry states its own
 * snapshot id, sequence number and first row id, so its meaning does not depend on the list that
 * names it. */
#include "format/iceberg/manifest.h"

#include "base/arena.h"
#include "base/jansson.h"
#include "base/vec.h"
#include "format/iceberg/render.h"
#include "format/iceberg/schema.h"

static const struct iceberg_avro_field PARTITION[] = {{0}};

static const struct iceberg_avro_field DATA_FILE[] = {
    {134, "content", .type = "int"},
    {100, "file_path", .type = "string"},
    {101, "file_format", .type = "string"},
    {102, "partition", .type = "r102", .fields = PARTITION},
    {103, "record_count", .type = "long"},
    {104, "file_size_in_bytes", .type = "long"},
    {108, "column_sizes", .type = "long", .optional = true, .key_id = 117, .value_id = 118},
    {109, "value_counts", .type = "long", .optional = true, .key_id = 119, .value_id = 120},
    {110, "null_value_counts", .type = "long", .optional = true, .key_id = 121, .value_id = 122},
    {137, "nan_value_counts", .type = "long", .optional = true, .key_id = 138, .value_id = 139},
    {125, "lower_bounds", .type = "bytes", .optional = true, .key_id = 126, .value_id = 127},
    {128, "upper_bounds", .type = "bytes", .optional = true, .key_id = 129, .value_id = 130},
    {131, "key_metadata", .type = "bytes", .optional = true},
    {132, "split_offsets", .type = "long", .optional = true, .element_id = 133},
    {135, "equality_ids", .type = "int", .optional = true, .element_id = 136},
    {140, "sort_order_id", .type = "int", .optional = true},
    {142, "first_row_id", .type = "long", .optional = true, .needs_v3 = true},
    {0},
};

static const struct iceberg_avro_field ENTRY[] = {
    {0, "status", .type = "int"},
    {1, "snapshot_id", .type = "long", .optional = true},
    {3, "sequence_number", .type = "long", .optional = true},
    {4, "file_sequence_number", .type = "long", .optional = true},
    {2, "data_file", .type = "r2", .fields = DATA_FILE},
    {0},
};

/* The maps of DATA_FILE, in its order. */
enum metric {
    METRIC_SIZE,
    METRIC_VALUES,
    METRIC_NULLS,
    METRIC_NANS,
    METRIC_LOWER,
    METRIC_UPPER,
    METRIC_COUNT,
};

/* The encoded pairs of one such map. */
struct pairs {
    struct buf bytes;
    int64_t count;
};

struct leaf {
    int32_t id;
    bool repeated; /* inside a list or a map, where counts say nothing about rows */
};

struct iceberg_manifest_writer {
    const char *location;
    bool is_v3;
    struct avro_container container;
    VEC(struct leaf) leaves; /* by id */
    struct pairs metrics[METRIC_COUNT];
    struct iceberg_manifest_totals totals;
};

static int compare_leaves(const void *a, const void *b)
{
    return COMPARE(((const struct leaf *)a)->id, ((const struct leaf *)b)->id);
}

static void collect_leaves(struct iceberg_manifest_writer *writer, const struct field *field,
                           bool repeated)
{
    if (!type_is_nested(field->type))
        VEC_PUSH(&writer->leaves, (struct leaf){field->id, repeated});
    for (size_t i = 0; i < field->child_count; i++)
        collect_leaves(writer, field->children[i], repeated || field->type != TYPE_STRUCT);
}

static const struct leaf *find_leaf(const struct iceberg_manifest_writer *writer, int32_t id)
{
    if (writer->leaves.count == 0)
        return NULL;
    struct leaf key = {.id = id};
    return bsearch(&key, writer->leaves.items, writer->leaves.count, sizeof key, compare_leaves);
}

struct iceberg_manifest_writer *iceberg_manifest_open(const char *location,
                                                      const struct schema *schema, bool is_v3,
                                                      struct buf *out)
{
    struct iceberg_manifest_writer *writer = mem_zeroed(1, sizeof *writer);
    writer->location = location;
    writer->is_v3 = is_v3;
    writer->totals.min_sequence_number = -1;
    collect_leaves(writer, schema->root, false);
    VEC_SORT(&writer->leaves, compare_leaves);

    struct buf schema_text = {0};
    jansson_put(&schema_text, iceberg_schema_json(schema));
    struct arena arena = {0};
    const struct avro_property properties[] = {
        {"schema", buf_text(&schema_text)},
        {"schema-id", arena_format(&arena, "%d", schema->id)},
        {"partition-spec", "[]"},
        {"partition-spec-id", arena_format(&arena, "%d", ICEBERG_SPEC_ID)},
        {"format-version", iceberg_format_version(is_v3)},
        {"content", "data"},
    };
    iceberg_avro_start(&writer->container, "manifest_entry", ENTRY, is_v3, properties,
                       ARRAY_COUNT(properties), out);
    arena_free(&arena);
    buf_free(&schema_text);
    return writer;
}

static void add_count(struct pairs *pairs, int32_t id, int64_t count)
{
    if (count < 0)
        return;
    buf_put_zigzag(&pairs->bytes, id);
    buf_put_zigzag(&pairs->bytes, count);
    pairs->count++;
}

static void add_bound(struct pairs *pairs, int32_t id, struct slice bound)
{
    if (bound.data == NULL)
        return;
    buf_put_zigzag(&pairs->bytes, id);
    buf_put_sized(&pairs->bytes, bound);
    pairs->count++;
}

static void add_column(struct iceberg_manifest_writer *writer, const struct column_stats *stats)
{
    const struct leaf *leaf = find_leaf(writer, stats->field_id);
    if (leaf == NULL)
        return;
    add_count(&writer->metrics[METRIC_SIZE], leaf->id, stats->stored_bytes);
    if (leaf->repeated)
        return;
    add_count(&writer->metrics[METRIC_VALUES], leaf->id, stats->value_count);
    add_count(&writer->metrics[METRIC_NULLS], leaf->id, stats->null_count);
    add_count(&writer->metrics[METRIC_NANS], leaf->id, stats->nan_count);
    add_bound(&writer->metrics[METRIC_LOWER], leaf->id, stats->lower);
    add_bound(&writer->metrics[METRIC_UPPER], leaf->id, stats->upper);
}

/* Leaves `pairs` empty for the next entry. */
static void put_pairs(struct buf *out, struct pairs *pairs)
{
    iceberg_avro_put_present(out, true);
    if (pairs->count > 0) {
        buf_put_zigzag(out, pairs->count);
        buf_put_slice(out, buf_slice(&pairs->bytes));
    }
    buf_put_zigzag(out, 0);
    pairs->bytes.size = 0;
    pairs->count = 0;
}

static void put_split_offsets(struct buf *out, const struct iceberg_entry *entry)
{
    iceberg_avro_put_present(out, entry->split_offset_count > 0);
    if (entry->split_offset_count == 0)
        return;
    buf_put_zigzag(out, (int64_t)entry->split_offset_count);
    for (size_t i = 0; i < entry->split_offset_count; i++)
        buf_put_zigzag(out, entry->split_offsets[i]);
    buf_put_zigzag(out, 0);
}

static void put_data_file(struct iceberg_manifest_writer *writer, const struct iceberg_entry *entry,
                          struct buf *out)
{
    buf_put_zigzag(out, ICEBERG_CONTENT_DATA);
    iceberg_avro_put_path(out, writer->location, entry->path);
    buf_put_sized(out, SLICE_LITERAL("PARQUET"));
    buf_put_zigzag(out, entry->record_count);
    buf_put_zigzag(out, (int64_t)entry->size);
    for (size_t i = 0; i < entry->stats_count; i++)
        add_column(writer, &entry->stats[i]);
    for (size_t i = 0; i < METRIC_COUNT; i++)
        put_pairs(out, &writer->metrics[i]);
    iceberg_avro_put_present(out, false); /* key_metadata */
    put_split_offsets(out, entry);
    iceberg_avro_put_present(out, false); /* equality_ids */
    iceberg_avro_put_optional(out, ICEBERG_SORT_ORDER_ID);
    if (writer->is_v3)
        iceberg_avro_put_optional(out, entry->first_row_id);
}

static void count_entry(struct iceberg_manifest_totals *totals, const struct iceberg_entry *entry)
{
    totals->files[entry->status]++;
    totals->rows[entry->status] += entry->record_count;
    bool lowest =
        totals->min_sequence_number < 0 || entry->sequence_number < totals->min_sequence_number;
    if (lowest && entry->status != ICEBERG_DELETED)
        totals->min_sequence_number = entry->sequence_number;
}

void iceberg_manifest_add(struct iceberg_manifest_writer *writer, const struct iceberg_entry *entry)
{
    ASSERT(entry->status < ICEBERG_STATUS_COUNT && entry->sequence_number >= 0);
    struct buf *out = avro_container_record(&writer->container);
    buf_put_zigzag(out, entry->status);
    iceberg_avro_put_optional(out, entry->snapshot_id);
    iceberg_avro_put_optional(out, entry->sequence_number);
    iceberg_avro_put_optional(out, entry->sequence_number);
    put_data_file(writer, entry, out);
    count_entry(&writer->totals, entry);
}

struct iceberg_manifest_totals iceberg_manifest_close(struct iceberg_manifest_writer *writer)
{
    struct iceberg_manifest_totals totals = writer->totals;
    avro_container_finish(&writer->container);
    for (size_t i = 0; i < METRIC_COUNT; i++)
        buf_free(&writer->metrics[i].bytes);
    VEC_FREE(&writer->leaves);
    free(writer);
    return totals;
}
