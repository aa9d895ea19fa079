#include "table/scan.h"

#include "format/batch/reader.h"
#include "table/cold_reader.h"
#include "table/state.h"

/* Records of one partition with consecutive offsets: a hot batch, or a part of a cold file. */
struct run {
    int32_t partition;
    struct log_span offsets;
    const char *path; /* NULL for a batch */
    size_t view_index;
};

struct scan {
    struct table *table;
    struct log_view *view;
    struct log_span cold_sequences;
    VEC(struct run) runs;
    struct arena paths;
    struct buf batch;
    struct batch_reader reader;

    record_visitor *visit;
    void *context;
    int64_t visited;
    bool stopped;
};

static int compare_runs(const void *left, const void *right)
{
    const struct run *a = left;
    const struct run *b = right;
    int order = COMPARE(a->partition, b->partition);
    return order != 0 ? order : COMPARE(a->offsets.begin, b->offsets.begin);
}

static void list_hot_runs(struct scan *scan)
{
    for (size_t i = 0; i < log_view_count(scan->view); i++) {
        const struct log_entry *entry = log_view_entry(scan->view, i);
        struct log_span offsets = {entry->offset, entry->offset + entry->record_count};
        VEC_PUSH(&scan->runs, (struct run){entry->partition, offsets, NULL, i});
    }
}

static void list_cold_runs(struct scan *scan)
{
    struct table *table = scan->table;
    struct log_span wanted = scan->cold_sequences;
    pthread_mutex_lock(&table->lock);
    for (size_t i = 0; wanted.begin < wanted.end && i < table->files.count; i++) {
        const struct cold_file *file = &table->files.items[i];
        if (file->sequences.end <= wanted.begin || file->sequences.begin >= wanted.end)
            continue;
        const char *path = arena_text(&scan->paths, slice_of_text(file->path));
        for (size_t j = 0; j < file->ranges.count; j++) {
            const struct partition_range *range = &file->ranges.items[j];
            VEC_PUSH(&scan->runs, (struct run){range->partition, range->offsets, path, 0});
        }
    }
    pthread_mutex_unlock(&table->lock);
}

static bool pass_on(void *context, const struct placed_record *placed)
{
    struct scan *scan = context;
    scan->visited++;
    scan->stopped = !scan->visit(scan->context, placed);
    return !scan->stopped;
}

static bool read_run(struct scan *scan, const struct run *run, struct error *err)
{
    if (run->path) {
        struct cold_read read = {run->path, run->partition, run->offsets, scan->cold_sequences,
                                 INT64_MIN};
        return cold_read(scan->table, &read, pass_on, scan, err);
    }
    scan->batch.size = 0;
    if (!log_view_read(scan->view, run->view_index, &scan->batch, err) ||
        !batch_reader_open_checked(&scan->reader, buf_slice(&scan->batch), err))
        return false;
    struct placed_record placed = {
        .partition = run->partition,
        .sequence = log_view_entry(scan->view, run->view_index)->sequence,
    };
    while (batch_reader_next(&scan->reader, &placed.record) && pass_on(scan, &placed))
        placed.sequence++;
    return true;
}

bool scan_records(struct table *table, struct log_span sequences, record_visitor *visit,
                  void *context, struct error *err)
{
    /* The view comes first: the log is trimmed only after the table lists the new files. */
    struct scan scan = {
        .table = table,
        .view = log_view_open(table->log, sequences),
        .cold_sequences = sequences,
        .visit = visit,
        .context = context,
    };
    if (log_view_count(scan.view) > 0)
        scan.cold_sequences.end = log_view_entry(scan.view, 0)->sequence;
    list_hot_runs(&scan);
    list_cold_runs(&scan);
    VEC_SORT(&scan.runs, compare_runs);

    bool ok = true;
    for (size_t i = 0; ok && !scan.stopped && i < scan.runs.count; i++)
        ok = table_check_open(table, err) && read_run(&scan, &scan.runs.items[i], err);
    if (ok && !scan.stopped && scan.visited != sequences.end - sequences.begin)
        ok = table_check_open(table, err) &&
             FAIL(err, ERROR_CORRUPT, "topic %s has %lld records for sequences %lld to %lld",
                  table->topic_name, (long long)scan.visited, (long long)sequences.begin,
                  (long long)sequences.end - 1);

    batch_reader_free(&scan.reader);
    buf_free(&scan.batch);
    arena_free(&scan.paths);
    VEC_FREE(&scan.runs);
    log_view_close(scan.view);
    return ok;
}

static bool piece_is_full(const struct piece *piece, uint64_t bytes, uint64_t bytes_left)
{
    if (piece->plain_bytes >= 2 * bytes)
        return true;
    /* A small rest joins the piece, rather than become a small file. */
    return piece->plain_bytes >= bytes && piece->ends_append && bytes_left >= bytes / 2;
}

void scan_pieces(struct table *table, struct log_span sequences, uint64_t bytes, pieces *out)
{
    struct log_view *view = log_view_open(table->log, sequences);
    uint64_t bytes_left = 0;
    for (size_t i = 0; i < log_view_count(view); i++)
        bytes_left += log_view_entry(view, i)->plain_size;
    for (size_t i = 0; i < log_view_count(view); i++) {
        const struct log_entry *entry = log_view_entry(view, i);
        if (i == 0 || piece_is_full(&out->items[out->count - 1], bytes, bytes_left))
            VEC_PUSH(out, (struct piece){.sequences.begin = entry->sequence});
        struct piece *piece = &out->items[out->count - 1];
        piece->sequences.end = entry->sequence + entry->record_count;
        piece->plain_bytes += entry->plain_size;
        piece->ends_append = entry->ends_append;
        bytes_left -= entry->plain_size;
    }
    log_view_close(view);
}
