/* A commit's contents are packed: its operation; the files, records and bytes added, deleted and in
 * all; a count of manifests, and for each its three commits, schema, files and rows by status, and
 * lowest commit of a file. */
#include "table/commit.h"

#include "table/packed.h"
#include "table/state.h"

struct commit commit_copy(const struct commit *commit)
{
    struct commit copy = *commit;
    copy.manifests.capacity = copy.manifests.count;
    copy.manifests.items =
        mem_copy(commit->manifests.items, commit->manifests.count * sizeof(struct manifest));
    return copy;
}

void commit_free(struct commit *commit)
{
    VEC_FREE(&commit->manifests);
}

void commits_free(commits *list)
{
    for (size_t i = 0; i < list->count; i++)
        commit_free(&list->items[i]);
    VEC_FREE(list);
}

static void pack_contents(const struct commit *commit, struct buf *out)
{
    packed_begin(out);
    buf_put_varint(out, commit->operation);
    const struct iceberg_amount *amounts[] = {&commit->added, &commit->deleted, &commit->total};
    for (size_t i = 0; i < ARRAY_COUNT(amounts); i++) {
        buf_put_zigzag(out, amounts[i]->files);
        buf_put_zigzag(out, amounts[i]->records);
        buf_put_zigzag(out, amounts[i]->bytes);
    }
    buf_put_varint(out, commit->manifests.count);
    for (size_t i = 0; i < commit->manifests.count; i++) {
        const struct manifest *manifest = &commit->manifests.items[i];
        buf_put_zigzag(out, manifest->first_commit);
        buf_put_zigzag(out, manifest->last_commit);
        buf_put_zigzag(out, manifest->written_commit);
        buf_put_zigzag(out, manifest->schema_id);
        for (size_t status = 0; status < ICEBERG_STATUS_COUNT; status++) {
            buf_put_zigzag(out, manifest->totals.files[status]);
            buf_put_zigzag(out, manifest->totals.rows[status]);
        }
        buf_put_zigzag(out, manifest->totals.min_sequence_number);
    }
}

static bool unpack_contents(struct slice packed, struct commit *commit, struct error *err)
{
    struct reader r = packed_open(packed);
    uint64_t operation = reader_varint(&r);
    r.failed |= operation > ICEBERG_DELETE;
    commit->operation = (enum iceberg_operation)operation;
    struct iceberg_amount *amounts[] = {&commit->added, &commit->deleted, &commit->total};
    for (size_t i = 0; i < ARRAY_COUNT(amounts); i++) {
        amounts[i]->files = reader_zigzag(&r);
        amounts[i]->records = reader_zigzag(&r);
        amounts[i]->bytes = reader_zigzag(&r);
    }
    for (size_t left = packed_count(&r); left > 0; left--) {
        struct manifest manifest = {.first_commit = reader_zigzag(&r)};
        manifest.last_commit = reader_zigzag(&r);
        manifest.written_commit = reader_zigzag(&r);
        manifest.schema_id = (int32_t)reader_zigzag(&r);
        for (size_t status = 0; status < ICEBERG_STATUS_COUNT; status++) {
            manifest.totals.files[status] = (int32_t)reader_zigzag(&r);
            manifest.totals.rows[status] = reader_zigzag(&r);
        }
        manifest.totals.min_sequence_number = reader_zigzag(&r);
        VEC_PUSH(&commit->manifests, manifest);
    }
    return packed_close(&r, packed, "a commit", err);
}

bool commits_load(struct table *table, int64_t first, int64_t last, commits *out, struct error *err)
{
    struct arena arena = {0};
    meta_commits rows = {0};
    bool ok = meta_list_commits(table->tables->meta, table->id, first, last, &arena, &rows, err);
    for (size_t i = 0; ok && i < rows.count; i++) {
        const struct meta_commit *row = &rows.items[i];
        struct commit commit = {
            .number = row->number,
            .time_ms = row->time_ms,
            .schema_id = row->schema_id,
            .sequence_end = row->sequence_end,
            .oldest_kept = row->oldest_kept,
        };
        ok = unpack_contents(row->contents, &commit, err);
        VEC_PUSH(out, commit);
    }
    VEC_FREE(&rows);
    arena_free(&arena);
    return ok;
}

bool commit_load(struct table *table, int64_t number, struct commit *out, struct error *err)
{
    *out = (struct commit){0};
    if (number == 0)
        return true;
    commits list = {0};
    bool ok = commits_load(table, number, number, &list, err);
    if (ok && list.count == 0) {
        ok = FAIL(err, ERROR_NOT_FOUND, "that snapshot of %s has expired", table->topic_name);
        error_hint(err, "load the table again, or raise tarn.table.snapshot.ms");
    }
    if (ok)
        *out = commit_copy(&list.items[0]);
    commits_free(&list);
    return ok;
}

/* A commit while it is made. Its vectors borrow their files. */
struct plan {
    struct commit commit;
    cold_files live;
    cold_files replaced;
    struct meta_change change;
    struct arena arena;
};

static void add_amount(struct iceberg_amount *amount, const struct cold_file *file)
{
    amount->files++;
    amount->records += file->row_count;
    amount->bytes += (int64_t)file->size;
}

static void plan_files(struct plan *plan, const cold_files *before, cold_files *added)
{
    struct commit *commit = &plan->commit;
    for (size_t old = 0, next = 0; old < before->count || next < added->count;) {
        struct cold_file *file = next < added->count ? &added->items[next] : NULL;
        const struct cold_file *kept = old < before->count ? &before->items[old++] : NULL;
        if (kept && (file == NULL || file->sequences.begin != kept->sequences.begin)) {
            VEC_PUSH(&plan->live, *kept);
            add_amount(&commit->total, kept);
            continue;
        }
        ASSERT(file != NULL);
        if (kept) {
            ASSERT(file->sequences.end == kept->sequences.end);
            VEC_PUSH(&plan->replaced, *kept);
            VEC_PUSH(&plan->change.removed, cold_file_to_meta(kept, &plan->arena));
            add_amount(&commit->deleted, kept);
        } else {
            ASSERT(file->sequences.begin == commit->sequence_end);
            commit->sequence_end = file->sequences.end;
            for (size_t i = 0; i < file->ranges.count; i++) {
                const struct partition_range *range = &file->ranges.items[i];
                struct meta_partition partition = {range->partition, range->offsets.end};
                VEC_PUSH(&plan->change.partitions, partition);
            }
        }
        file->added_commit = commit->number;
        VEC_PUSH(&plan->live, *file);
        VEC_PUSH(&plan->change.added, cold_file_to_meta(file, &plan->arena));
        add_amount(&commit->added, file);
        add_amount(&commit->total, file);
        next++;
    }
    commit->operation = plan->replaced.count > 0 ? ICEBERG_REPLACE : ICEBERG_APPEND;
}

static bool covers(const struct manifest *manifest, const struct cold_file *file)
{
    return file->added_commit >= manifest->first_commit &&
           file->added_commit <= manifest->last_commit;
}

/* Adds a manifest that this commit writes, unless it would be empty. */
static void write_manifest(struct plan *plan, int64_t first_commit, int64_t last_commit)
{
    struct commit *commit = &plan->commit;
    struct manifest manifest = {first_commit, last_commit, commit->number, commit->schema_id,
                                .totals.min_sequence_number = commit->number};
    for (size_t i = 0; i < plan->live.count; i++) {
        const struct cold_file *file = &plan->live.items[i];
        if (!covers(&manifest, file))
            continue;
        size_t status = file->added_commit == commit->number ? ICEBERG_ADDED : ICEBERG_EXISTING;
        manifest.totals.files[status]++;
        manifest.totals.rows[status] += file->row_count;
        manifest.totals.min_sequence_number =
            MIN(manifest.totals.min_sequence_number, file->added_commit);
    }
    if (manifest_file_count(&manifest) > 0)
        VEC_PUSH(&commit->manifests, manifest);
}

/* Merges the last few manifests if the first of them is not much longer than the last. */
static bool merge_manifests(struct plan *plan)
{
    struct commit *commit = &plan->commit;
    if (commit->manifests.count < MANIFESTS_MERGED)
        return false;
    const struct manifest *run =
        &commit->manifests.items[commit->manifests.count - MANIFESTS_MERGED];
    int32_t files = 0;
    for (size_t i = 0; i < MANIFESTS_MERGED; i++)
        files += manifest_file_count(&run[i]);
    if (files > MANIFEST_MERGED_FILES_MAX ||
        manifest_file_count(run) >=
            MANIFESTS_MERGED * manifest_file_count(&run[MANIFESTS_MERGED - 1]))
        return false;
    commit->manifests.count -= MANIFESTS_MERGED;
    write_manifest(plan, run->first_commit, run[MANIFESTS_MERGED - 1].last_commit);
    return true;
}

static void plan_manifests(struct plan *plan, const struct commit *before)
{
    for (size_t i = 0; i < before->manifests.count; i++) {
        const struct manifest *manifest = &before->manifests.items[i];
        bool changed = false;
        for (size_t j = 0; !changed && j < plan->replaced.count; j++)
            changed = covers(manifest, &plan->replaced.items[j]);
        if (changed)
            write_manifest(plan, manifest->first_commit, manifest->last_commit);
        else
            VEC_PUSH(&plan->commit.manifests, *manifest);
    }
    write_manifest(plan, plan->commit.number, plan->commit.number);
    while (merge_manifests(plan))
        continue;
}

static bool save_plan(struct table *table, struct plan *plan, const struct version *new_version,
                      struct error *err)
{
    const struct commit *commit = &plan->commit;
    struct buf contents = {0};
    pack_contents(commit, &contents);
    char *definition = new_version ? version_encode(new_version) : NULL;
    plan->change.schema_definition = definition;
    plan->change.commit =
        (struct meta_commit){commit->number,       commit->time_ms,     commit->schema_id,
                             commit->sequence_end, commit->oldest_kept, buf_slice(&contents)};
    bool ok = meta_commit_change(table->tables->meta, table->id, &plan->change, err);
    free(definition);
    buf_free(&contents);
    return ok;
}

/* Leaves the table's former commit and file vector in the plan. */
static void adopt_plan(struct table *table, struct plan *plan, struct version *new_version)
{
    for (size_t i = 0; i < plan->live.count; i++)
        buf_free(&plan->live.items[i].stats);
    pthread_mutex_lock(&table->lock);
    struct commit commit = table->commit;
    cold_files files = table->files;
    struct version *version = new_version ? table->version : NULL;
    table->commit = plan->commit;
    table->files = plan->live;
    if (new_version) {
        table->version = version_retain(new_version);
        table->revision++;
    }
    pthread_mutex_unlock(&table->lock);
    plan->commit = commit;
    plan->live = files;
    version_release(version);
    cold_files_free(&plan->replaced);
    log_trim(table->log, table->commit.sequence_end);
}

bool commit_files(struct table *table, cold_files *files, struct version *version,
                  struct error *err)
{
    pthread_mutex_lock(&table->lock);
    int64_t snapshot_ms = table->snapshot_ms;
    struct version *new_version = version_id(version) > version_id(table->version) ? version : NULL;
    pthread_mutex_unlock(&table->lock);

    /* A commit can have been served until the next was made, so the one that was the latest
     * tarn.table.snapshot.ms ago is the oldest that a reader may still be using. */
    const struct commit *before = &table->commit;
    int64_t now_ms = clock_wall_ms(table->tables->clock);
    int64_t oldest_used = 0;
    bool ok = meta_find_commit_at(table->tables->meta, table->id, now_ms - snapshot_ms,
                                  &oldest_used, err);
    struct plan plan = {.commit = {
                            .number = before->number + 1,
                            .time_ms = MAX(now_ms, before->time_ms + 1),
                            .schema_id = version_id(version),
                            .sequence_end = before->sequence_end,
                            .oldest_kept = MAX(MAX(oldest_used, 1), before->oldest_kept),
                        }};
    plan_files(&plan, &table->files, files);
    plan_manifests(&plan, before);
    ok = ok && save_plan(table, &plan, new_version, err);
    if (ok)
        adopt_plan(table, &plan, new_version);
    for (size_t i = 0; !ok && i < files->count; i++)
        VEC_PUSH(&table->doubtful, files->items[i]);
    files->count = 0;
    commit_free(&plan.commit);
    VEC_FREE(&plan.live);
    VEC_FREE(&plan.replaced);
    VEC_FREE(&plan.change.added);
    VEC_FREE(&plan.change.removed);
    VEC_FREE(&plan.change.partitions);
    arena_free(&plan.arena);
    return ok;
}
