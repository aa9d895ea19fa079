#include "table/committing.h"

#include "table/evolve.h"
#include "table/publish.h"
#include "table/state.h"

/* A commit while it is made. Its vectors borrow their files. */
struct plan {
    struct commit commit;
    cold_files live;
    cold_files removed;
    struct meta_change change;
    struct arena arena;
};

static void add_amount(struct iceberg_amount *amount, const struct cold_file *file)
{
    if (!cold_file_has_rows(file))
        return;
    amount->files++;
    amount->records += file->row_count;
    amount->bytes += (int64_t)file->size;
}

static void plan_old_file(struct plan *plan, struct cold_file file, enum ending ending)
{
    struct meta_file row = {.path = file.path, .added_commit = file.added_commit};
    if (ending != ENDING_NONE)
        add_amount(&plan->commit.deleted, &file);
    if (ending == ENDING_REMOVED) {
        VEC_PUSH(&plan->change.removed, row);
        VEC_PUSH(&plan->removed, file);
        return;
    }
    if (ending == ENDING_UNLISTED) {
        VEC_PUSH(&plan->change.unlisted, row);
        file.listed = false;
    }
    VEC_PUSH(&plan->live, file);
    add_amount(&plan->commit.total, &file);
}

static void plan_new_file(struct plan *plan, struct cold_file file)
{
    struct commit *commit = &plan->commit;
    file.added_commit = commit->number;
    if (file.original) {
        ASSERT(file.sequences.begin == commit->sequence_end ||
               file.sequences.end == commit->sequence_end);
        commit->sequence_end = file.sequences.end;
        file.tiered_ms = commit->time_ms;
    }
    for (size_t i = 0; file.original && i < file.ranges.count; i++) {
        const struct partition_range *range = &file.ranges.items[i];
        VEC_PUSH(&plan->change.partitions,
                 (struct meta_partition){range->partition, .cold_end = range->offsets.end});
    }
    VEC_PUSH(&plan->live, file);
    VEC_PUSH(&plan->change.added, cold_file_to_meta(&file, &plan->arena));
    add_amount(&commit->added, &file);
    add_amount(&commit->total, &file);
}

static enum iceberg_operation operation_of(const struct commit *commit)
{
    if (commit->deleted.files == 0)
        return ICEBERG_APPEND;
    if (commit->added.files == 0)
        return ICEBERG_DELETE;
    return commit->added.records == commit->deleted.records ? ICEBERG_REPLACE : ICEBERG_OVERWRITE;
}

static void plan_files(struct plan *plan, const cold_files *before, const struct change *change)
{
    const cold_files *added = &change->added;
    size_t next = 0;
    for (size_t i = 0; i < before->count; i++) {
        const struct cold_file *old = &before->items[i];
        while (next < added->count && added->items[next].sequences.begin < old->sequences.begin)
            plan_new_file(plan, added->items[next++]);
        plan_old_file(plan, *old, change_ending(change, old));
    }
    while (next < added->count)
        plan_new_file(plan, added->items[next++]);
    plan->commit.operation = operation_of(&plan->commit);
}

static bool covers(const struct manifest *manifest, int64_t added_commit)
{
    return added_commit >= manifest->first_commit && added_commit <= manifest->last_commit;
}

/* Adds a manifest that this commit writes, unless it would be empty. */
static void write_manifest(struct plan *plan, int64_t first_commit, int64_t last_commit)
{
    struct commit *commit = &plan->commit;
    struct manifest manifest = {first_commit,
                                last_commit,
                                commit->number,
                                commit->schema_id,
                                .totals.min_sequence_number = commit->number,
                                .first_row_id = commit->first_row_id};
    for (size_t i = 0; i < plan->live.count; i++) {
        const struct cold_file *file = &plan->live.items[i];
        if (!cold_file_has_rows(file) || !covers(&manifest, file->added_commit))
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
        bool changed = plan->commit.is_v3 != before->is_v3;
        for (size_t j = 0; !changed && j < plan->change.unlisted.count; j++)
            changed = covers(manifest, plan->change.unlisted.items[j].added_commit);
        for (size_t j = 0; !changed && j < plan->removed.count; j++)
            changed = cold_file_has_rows(&plan->removed.items[j]) &&
                      covers(manifest, plan->removed.items[j].added_commit);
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
    commit_pack(commit, &contents);
    char *definition = new_version ? version_encode(new_version, NULL) : NULL;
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
    cold_files_free(&plan->removed);
    log_trim(table->log, table->commit.sequence_end);
}

bool commit_change(struct table *table, struct change *change, struct version *version,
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
                            .is_v3 = version->typing.is_v3,
                            .first_row_id = before->is_v3 ? before->sequence_end : 0,
                        }};
    plan_files(&plan, &table->files, change);
    plan_manifests(&plan, before);
    ok = ok && save_plan(table, &plan, new_version, err);
    if (ok)
        adopt_plan(table, &plan, new_version);
    for (size_t i = 0; !ok && i < change->added.count; i++)
        VEC_PUSH(&table->doubtful, change->added.items[i]);
    change->added.count = 0;
    change_free(change);
    commit_free(&plan.commit);
    VEC_FREE(&plan.live);
    VEC_FREE(&plan.removed);
    VEC_FREE(&plan.change.added);
    VEC_FREE(&plan.change.unlisted);
    VEC_FREE(&plan.change.removed);
    VEC_FREE(&plan.change.partitions);
    arena_free(&plan.arena);
    return ok;
}

bool commit_and_publish(struct table *table, struct change *change, struct error *err)
{
    struct version *version = NULL;
    bool ok = evolve_current(table, &version, err) && commit_change(table, change, version, err) &&
              publish_commits(table, err);
    change_discard(table, change);
    version_release(version);
    return ok;
}
