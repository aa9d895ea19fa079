#include "table/snapshot.h"

#include "base/hash.h"
#include "table/blob.h"
#include "table/evolve.h"
#include "table/state.h"

void snapshot_free(struct snapshot *snapshot)
{
    commit_free(&snapshot->commit);
    version_release(snapshot->version);
    snapshot->version = NULL;
    hot_files_free(&snapshot->hot);
    VEC_FREE(&snapshot->own_files);
    arena_free(&snapshot->arena);
}

static bool list_own_files(struct snapshot *snapshot, struct error *err)
{
    struct table *table = snapshot->table;
    int64_t commit = snapshot->commit.number;
    enum file_kind kind =
        snapshot->address.view == TABLE_DEAD_LETTERS ? FILE_DEAD_LETTERS : FILE_ROWS;
    if (kind == FILE_DEAD_LETTERS &&
        !meta_list_added_files(table->tables->meta, table->id, FILE_DEAD_LETTERS, 1, commit, commit,
                               &snapshot->arena, &snapshot->own_files, err))
        return false;
    for (size_t i = 0; i < snapshot->hot.count; i++) {
        const struct hot_file *file = &snapshot->hot.items[i];
        const struct hot_part *part = &file->parts[kind];
        if (part->row_count == 0)
            continue;
        struct path path = hot_file_path(table, file, kind);
        VEC_PUSH(&snapshot->own_files,
                 (struct meta_file){.path = arena_text(&snapshot->arena, slice_of_text(path.text)),
                                    .size = part->size,
                                    .row_count = part->row_count,
                                    .sequence_begin = file->sequences.begin,
                                    .stats = buf_slice(&part->stats)});
    }
    return true;
}

/* `*settled` is false if the table changed in a way that the files may not suit. */
static bool try_taking(struct snapshot *snapshot, bool *settled, struct error *err)
{
    struct table *table = snapshot->table;
    bool is_cold = snapshot->address.view == TABLE_COLD;
    if (!is_cold && log_backlog(table->log).plain_bytes > table->tables->hot_tail_bytes &&
        !table_flush(table, err))
        return false;
    bool had_lineage = atomic_load(&table->has_lineage);
    int64_t revision = 0;
    struct version *loaded = NULL;
    bool ok = evolve_current(table, &loaded, err) &&
              (is_cold || hot_catch_up(table, &snapshot->commit, &snapshot->hot, &revision, err));
    version_release(loaded);
    if (!ok)
        return false;
    /* Encoding the tail may just have met a fraction. A rebuild, whichever thread does it, raises
     * the revision together with the version. */
    upkeep_rebuild_if_small(table);
    pthread_mutex_lock(&table->lock);
    snapshot->version = version_retain(table->version);
    if (is_cold)
        snapshot->commit = commit_copy(&table->commit);
    *settled = is_cold || revision == table->revision;
    pthread_mutex_unlock(&table->lock);
    if (had_lineage || !snapshot->version->typing.is_v3)
        return true;
    *settled = false;
    return upkeep_begin_lineage(table, err);
}

bool snapshot_take(struct snapshot *snapshot, struct error *err)
{
    bool ok = table_check_open(snapshot->table, err);
    for (bool settled = false; ok && !settled;) {
        snapshot_free(snapshot);
        ok = try_taking(snapshot, &settled, err);
    }
    return ok && list_own_files(snapshot, err);
}

static int64_t sequence_end(const struct snapshot *snapshot)
{
    size_t count = snapshot->hot.count;
    return count > 0 ? snapshot->hot.items[count - 1].sequences.end : snapshot->commit.sequence_end;
}

struct name snapshot_name(const struct snapshot *snapshot, enum name_kind kind)
{
    struct name name =
        NAME(kind, snapshot->commit.number, version_id(snapshot->version), sequence_end(snapshot));
    if (kind == NAME_LOGICAL_METADATA)
        return name;
    uint64_t digest = 0;
    for (size_t i = 0; i < snapshot->hot.count; i++) {
        const struct hot_file *file = &snapshot->hot.items[i];
        const int64_t hashes[] = {file->parts[FILE_ROWS].hash, file->parts[FILE_DEAD_LETTERS].hash};
        digest = hash_bytes(digest, slice_of(hashes, sizeof hashes));
        name.numbers[name.count++] = file->sequences.end - file->sequences.begin;
        name.numbers[name.count++] = file->schema_id;
    }
    name.numbers[2] = (int64_t)(digest >> 1);
    return name;
}

static bool restore_file(struct snapshot *snapshot, int64_t count, int64_t schema_id,
                         struct error *err)
{
    int64_t begin = sequence_end(snapshot);
    struct log_span sequences = {begin, begin + MIN(count, INT64_MAX - begin)};
    struct hot_file file;
    if (!hot_file_make(snapshot->table, sequences, schema_id, &file, FILE_ROWS, NULL, err))
        return false;
    VEC_PUSH(&snapshot->hot, file);
    return true;
}

bool snapshot_restore(struct snapshot *snapshot, const struct name *name, struct error *err)
{
    struct table *table = snapshot->table;
    bool ok = commit_load(table, name->numbers[0], &snapshot->commit, err) &&
              evolve_find(table, name->numbers[1], &snapshot->version, err);
    /* The metadata's name is the same however the tail was cut, so here it becomes one file. */
    int64_t hot_count = name->numbers[2] - snapshot->commit.sequence_end;
    if (ok && name->kind == NAME_LOGICAL_METADATA && hot_count != 0)
        ok = restore_file(snapshot, hot_count, name->numbers[1], err);
    for (size_t i = 3; ok && i < name->count; i += 2)
        ok = restore_file(snapshot, name->numbers[i], name->numbers[i + 1], err);
    if (ok && snapshot_name(snapshot, name->kind).numbers[2] != name->numbers[2]) {
        ok = FAIL(err, ERROR_CORRUPT, "the hot files of that snapshot of %s came out differently",
                  table->topic_name);
        error_hint(err, "load the table again");
    }
    return ok && list_own_files(snapshot, err);
}

static struct iceberg_amount own_amount(const struct snapshot *snapshot)
{
    struct iceberg_amount amount = {.files = (int64_t)snapshot->own_files.count};
    for (size_t i = 0; i < snapshot->own_files.count; i++) {
        amount.records += snapshot->own_files.items[i].row_count;
        amount.bytes += (int64_t)snapshot->own_files.items[i].size;
    }
    return amount;
}

/* The version whose columns its view has, for version_release(). */
static struct version *shown_version(const struct snapshot *snapshot)
{
    return snapshot->address.view == TABLE_DEAD_LETTERS ? version_undecoded(FORMAT_DEAD_LETTERS)
                                                        : version_retain(snapshot->version);
}

static bool is_v3(const struct snapshot *snapshot)
{
    return snapshot->version->typing.is_v3 && snapshot->address.view != TABLE_DEAD_LETTERS;
}

struct iceberg_amount snapshot_total(const struct snapshot *snapshot)
{
    struct iceberg_amount total = own_amount(snapshot);
    if (snapshot_has_cold_rows(snapshot)) {
        total.files += snapshot->commit.total.files;
        total.records += snapshot->commit.total.records;
        total.bytes += snapshot->commit.total.bytes;
    }
    return total;
}

static int64_t snapshot_id(const struct snapshot *snapshot)
{
    struct name state = snapshot_name(snapshot, NAME_LOGICAL_METADATA);
    return name_snapshot_id(render_table_uuid(snapshot->table, snapshot->address.view), &state);
}

static int64_t parent_id(const struct snapshot *snapshot)
{
    bool has_cold = snapshot->address.view == TABLE_MERGED;
    return render_snapshot_id(snapshot->table, has_cold ? snapshot->commit.number : 0);
}

static struct path path_of(const struct snapshot *snapshot, enum name_kind kind)
{
    struct name name = snapshot_name(snapshot, kind);
    return name_format(snapshot->table->secret, &name);
}

static bool render_hot_manifest(const struct snapshot *snapshot, struct buf *out,
                                struct iceberg_manifest_totals *totals, struct error *err)
{
    struct version *version = shown_version(snapshot);
    struct iceberg_manifest_writer *writer =
        iceberg_manifest_open(snapshot->address.location, version->columns, is_v3(snapshot), out);
    struct arena arena = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < snapshot->own_files.count; i++) {
        const struct meta_file *file = &snapshot->own_files.items[i];
        struct iceberg_entry entry = {
            .status = ICEBERG_ADDED,
            .snapshot_id = snapshot_id(snapshot),
            .sequence_number = snapshot->commit.number + 1,
            .first_row_id = file->sequence_begin,
            .path = file->path,
            .size = file->size,
            .record_count = file->row_count,
        };
        ok = file_stats_unpack(file->stats, &arena, &entry, err);
        if (ok)
            iceberg_manifest_add(writer, &entry);
    }
    *totals = iceberg_manifest_close(writer);
    version_release(version);
    arena_free(&arena);
    return ok;
}

static bool render_logical_list(const struct snapshot *snapshot, struct manifest_sizer sizer,
                                struct buf *out, struct error *err)
{
    struct arena arena = {0};
    manifest_files files = {0};
    struct buf hot_manifest = {0};
    struct path hot_path = path_of(snapshot, NAME_HOT_MANIFEST);
    struct iceberg_manifest_file hot = {
        .path = hot_path.text,
        .added_snapshot_id = snapshot_id(snapshot),
        .sequence_number = snapshot->commit.number + 1,
        .first_row_id = snapshot->commit.sequence_end,
    };
    bool ok = !snapshot_has_cold_rows(snapshot) ||
              render_manifest_files(snapshot->table, &snapshot->commit, sizer, &arena, &files, err);
    if (ok && snapshot->own_files.count > 0 &&
        (ok = render_hot_manifest(snapshot, &hot_manifest, &hot.totals, err))) {
        hot.size = hot_manifest.size;
        VEC_PUSH(&files, hot);
        /* Whoever reads the list reads this next. */
        blob_release(snapshot->table, blob_put(snapshot->table, snapshot->address.location,
                                               hot.path, &hot_manifest));
    }
    struct iceberg_manifest_list list = {
        hot.added_snapshot_id, parent_id(snapshot), hot.sequence_number, files.items,
        files.count,           is_v3(snapshot),     hot.first_row_id};
    if (ok)
        iceberg_manifest_list_render(snapshot->address.location, &list, out);
    buf_free(&hot_manifest);
    VEC_FREE(&files);
    arena_free(&arena);
    return ok;
}

static void render_logical_metadata(const struct snapshot *snapshot, struct buf *out)
{
    struct path list_path = path_of(snapshot, NAME_LOGICAL_LIST);
    struct version *version = shown_version(snapshot);
    const struct schema *columns = version->columns;
    struct iceberg_snapshot only = {
        .id = snapshot_id(snapshot),
        .parent_id = parent_id(snapshot),
        .sequence_number = snapshot->commit.number + 1,
        .timestamp_ms = clock_wall_ms(snapshot->table->tables->clock) - BACKDATE_MS,
        .manifest_list_path = list_path.text,
        .schema_id = columns->id,
        .operation = ICEBERG_APPEND,
        .added = own_amount(snapshot),
        .total = snapshot_total(snapshot),
        .has_row_ids = is_v3(snapshot),
        .first_row_id = snapshot->commit.sequence_end,
        .added_rows = sequence_end(snapshot) - snapshot->commit.sequence_end,
    };
    bool is_empty = only.total.files == 0;
    struct iceberg_metadata metadata = {
        .last_sequence_number = only.sequence_number,
        .last_updated_ms = only.timestamp_ms,
        .last_column_id = columns->last_field_id,
        .is_v3 = is_v3(snapshot),
        .next_row_id = sequence_end(snapshot),
        .schemas = &columns,
        .schema_count = 1,
        .current_schema_id = columns->id,
        .snapshots = &only,
        .snapshot_count = !is_empty,
        .current_snapshot_id = is_empty ? ICEBERG_NO_SNAPSHOT : only.id,
    };
    render_view_metadata(snapshot->table, snapshot->address, &metadata, out);
    version_release(version);
}

bool snapshot_render(const struct snapshot *snapshot, enum name_kind kind,
                     struct manifest_sizer sizer, struct buf *out, struct error *err)
{
    struct iceberg_manifest_totals ignored;
    if (kind == NAME_HOT_MANIFEST)
        return render_hot_manifest(snapshot, out, &ignored, err);
    if (kind == NAME_LOGICAL_LIST)
        return render_logical_list(snapshot, sizer, out, err);
    render_logical_metadata(snapshot, out);
    return true;
}

bool table_columns(struct table *table, struct schema **out, struct error *err)
{
    struct snapshot snapshot = {.table = table, .address.view = TABLE_MERGED};
    bool ok = snapshot_take(&snapshot, err);
    if (ok)
        *out = schema_copy(snapshot.version->columns);
    snapshot_free(&snapshot);
    return ok;
}
