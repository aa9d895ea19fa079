#include "table/convert.h"

#include "base/logging.h"
#include "base/random.h"
#include "format/json/encoder.h"
#include "table/chunks.h"
#include "table/evolve.h"
#include "table/names.h"
#include "table/scan.h"
#include "table/state.h"

/* When records outgrow the version early in a file, a look at the next few usually finds all that
 * is new, and starting again costs little. Otherwise all the rest is looked at. */
#define GLANCE_RECORDS 4096
#define GLANCES_MAX 3

#define TEXT_OF(number) #number
#define SLICE_OF_NUMBER(number) SLICE_LITERAL(TEXT_OF(number))

struct conversion {
    struct budget *budget;
    size_t budgeted;
    struct converted *out;
    struct rows rows;
    struct parquet_writer *writer;
    struct chunk chunk;
    chunks chunks;
    bool must_fit;
    bool outgrown;
};

static void write_chunk(struct conversion *conversion)
{
    struct rows *rows = &conversion->rows;
    if (rows->count == 0)
        return;
    rows_finish(rows, rows->count);
    parquet_write(conversion->writer, (const struct column *const *)rows->columns, rows->count);
    VEC_PUSH(&conversion->chunks, conversion->chunk);
    conversion->chunk = (struct chunk){0};

    size_t held =
        rows->bytes + parquet_writer_memory(conversion->writer) + conversion->out->bytes.capacity;
    if (held > conversion->budgeted) {
        budget_take(conversion->budget, held - conversion->budgeted);
        conversion->budgeted = held;
    }
    rows_clear(rows);
}

static void extend_ranges(partition_ranges *ranges, const struct placed_record *placed)
{
    const struct record *record = &placed->record;
    if (ranges->count == 0 || ranges->items[ranges->count - 1].partition != placed->partition) {
        struct partition_range first = {placed->partition, {record->offset, 0}, INT64_MIN};
        VEC_PUSH(ranges, first);
    }
    struct partition_range *range = &ranges->items[ranges->count - 1];
    range->offsets.end = record->offset + 1;
    range->max_timestamp_ms = MAX(range->max_timestamp_ms, record->timestamp_ms);
}

static bool convert_record(void *context, const struct placed_record *placed)
{
    struct conversion *conversion = context;
    struct rows *rows = &conversion->rows;
    bool oversized = record_is_oversized(&placed->record);
    if (oversized)
        write_chunk(conversion);
    if (!rows_add(rows, placed) && conversion->must_fit) {
        conversion->outgrown = true;
        return false;
    }
    conversion->out->file.row_count++;
    if (rows->replayable) {
        chunk_add(&conversion->chunk, placed);
        extend_ranges(&conversion->out->file.ranges, placed);
    }
    if (oversized || rows->count >= CHUNK_ROWS_MAX || rows->bytes >= CHUNK_BYTES_MAX)
        write_chunk(conversion);
    return true;
}

static void finish_file(struct conversion *conversion)
{
    write_chunk(conversion);
    bool replayable = conversion->rows.replayable;
    char *schema = replayable ? version_encode(conversion->rows.version) : mem_copy_text("");
    struct buf chunk_list = {0};
    chunks_encode(&conversion->chunks, &chunk_list);
    const struct parquet_property footer[] = {
        {FOOTER_VERSION, SLICE_OF_NUMBER(COLD_FILE_VERSION)},
        {FOOTER_ENCODER, SLICE_OF_NUMBER(JSON_ENCODER_VERSION)},
        {FOOTER_SCHEMA, slice_of_text(schema)},
        {FOOTER_CHUNKS, buf_slice(&chunk_list)},
    };
    struct parquet_summary summary =
        parquet_writer_finish(conversion->writer, footer, replayable ? ARRAY_COUNT(footer) : 0);
    conversion->out->file.size = (uint64_t)summary.file_bytes;
    file_stats_pack(&summary, &conversion->out->file.stats);
    buf_free(&chunk_list);
    free(schema);
}

/* Where `misfit` is given, a record that has outgrown the version ends the attempt with no file,
 * and `*misfit` is its place in scan order. It is -1 if all records fit. */
static bool attempt(struct table *table, struct version *version, struct log_span sequences,
                    enum purpose purpose, int64_t *misfit, struct converted *out, struct error *err)
{
    const int32_t unbounded[] = {version_own_id(OWN_LAYOUT), version_own_id(OWN_RESIDUAL)};
    const struct parquet_options options = {
        .unbounded_ids = unbounded,
        .unbounded_count = ARRAY_COUNT(unbounded),
    };
    *out = (struct converted){
        .file = {.sequences = sequences, .last_field_id = version->value->last_field_id},
        .version_id = version_id(version),
    };
    struct conversion conversion = {
        .budget = table->tables->budget,
        .out = out,
        .must_fit = misfit != NULL,
    };
    rows_init(&conversion.rows, version, purpose == FOR_STORE);
    conversion.writer = parquet_writer_open(conversion.rows.root, &options, &out->bytes);
    bool ok = scan_records(table, sequences, convert_record, &conversion, err);
    if (misfit)
        *misfit = conversion.outgrown ? out->file.row_count : -1;
    if (ok && !conversion.outgrown)
        finish_file(&conversion);
    parquet_writer_close(conversion.writer);
    if (!ok || conversion.outgrown)
        converted_free(out);
    VEC_FREE(&conversion.chunks);
    rows_free(&conversion.rows);
    budget_give(conversion.budget, conversion.budgeted);
    return ok;
}

bool convert_as(struct table *table, struct version *version, struct log_span sequences,
                enum purpose purpose, struct converted *out, struct error *err)
{
    return attempt(table, version, sequences, purpose, NULL, out, err);
}

/* The draft is committed only when the whole file fits, so that a field that is whole at first and
 * a fraction later in the same file is a double from its start. */
static bool convert_with_draft(struct draft *draft, struct log_span sequences, enum purpose purpose,
                               int64_t misfit, struct converted *out, struct error *err)
{
    bool ok = true;
    for (int round = 0; ok && misfit >= 0; round++) {
        bool glance = round < GLANCES_MAX && misfit < (sequences.end - sequences.begin) / 4;
        bool grew;
        if (!draft_infer(draft, sequences, misfit, glance ? GLANCE_RECORDS : INT64_MAX, &grew, err))
            return false;
        /* In the first round another thread may have added the columns. Later, a misfit that
         * inference cannot help is rescued: no record may stop a table. */
        bool stuck = !grew && round > 0;
        misfit = -1;
        struct version *version = draft_version(draft);
        ok = attempt(draft->table, version, sequences, purpose, stuck ? NULL : &misfit, out, err);
        version_release(version);
    }
    return ok && draft_commit(draft, err);
}

bool convert_evolving(struct table *table, struct log_span sequences, enum purpose purpose,
                      struct converted *out, struct error *err)
{
    *out = (struct converted){0};
    struct version *version;
    int64_t misfit = -1;
    bool ok = evolve_current(table, &version, err) &&
              attempt(table, version, sequences, purpose, &misfit, out, err);
    version_release(version);
    if (!ok || misfit < 0)
        return ok;
    struct draft draft;
    if (!draft_begin(table, &draft, err))
        return false;
    ok = convert_with_draft(&draft, sequences, purpose, misfit, out, err);
    draft_end(&draft);
    if (!ok)
        converted_free(out);
    return ok;
}

bool converted_store(struct table *table, struct converted *converted, cold_files *files,
                     struct error *err)
{
    struct cold_file *file = &converted->file;
    uint32_t unique;
    random_secure(&unique, sizeof unique);
    struct name name = NAME(NAME_COLD_FILE, file->sequences.begin, file->sequences.end, unique);
    file->path = mem_copy_text(name_format(table->secret, &name).text);
    if (!table_put(table, file->path, buf_slice(&converted->bytes), err))
        return false;
    VEC_PUSH(files, *file);
    *file = (struct cold_file){0};
    return true;
}

void converted_discard(struct table *table, cold_files *files)
{
    struct error err;
    for (size_t i = 0; i < files->count; i++) {
        if (!table_delete(table, files->items[i].path, &err))
            logging_error(&err, "leaving an unused file until the next start");
    }
    cold_files_free(files);
}

void converted_free(struct converted *converted)
{
    buf_free(&converted->bytes);
    cold_file_free(&converted->file);
}
