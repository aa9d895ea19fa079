#include "table/render.h"

#include "table/evolve.h"
#include "table/state.h"

#include <stdio.h>

struct name render_manifest_name(const struct manifest *manifest)
{
    return NAME(NAME_COLD_MANIFEST, manifest->first_commit, manifest->last_commit,
                manifest->written_commit, manifest->schema_id, manifest_file_count(manifest));
}

struct path render_manifest_path(const struct table *table, const struct manifest *manifest)
{
    struct name name = render_manifest_name(manifest);
    return name_format(table->secret, &name);
}

struct path render_list_path(const struct table *table, int64_t commit)
{
    return name_format(table->secret, &NAME(NAME_COLD_LIST, commit));
}

struct path render_published_path(int64_t commit)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "metadata/v%lld.metadata.json", (long long)commit);
    return path;
}

int64_t render_snapshot_id(const struct table *table, int64_t commit)
{
    if (commit <= 0)
        return ICEBERG_NO_SNAPSHOT;
    return name_snapshot_id(table->uuid, &NAME(NAME_COLD_LIST, commit));
}

int64_t render_oldest_published(const struct commit *commit)
{
    return MAX(commit->oldest_kept, commit->number - PUBLISHED_METADATA_MAX + 1);
}

struct uuid render_table_uuid(const struct table *table, enum table_view view)
{
    struct uuid uuid = table->uuid;
    uuid.bytes[15] ^= (uint8_t)(TABLE_COLD - view);
    return uuid;
}

static bool add_entries(struct table *table, const struct manifest *manifest,
                        const meta_files *files, struct iceberg_manifest_writer *writer,
                        struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < files->count; i++) {
        const struct meta_file *file = &files->items[i];
        bool is_new = file->added_commit == manifest->written_commit;
        struct iceberg_entry entry = {
            .status = is_new ? ICEBERG_ADDED : ICEBERG_EXISTING,
            .snapshot_id = render_snapshot_id(table, file->added_commit),
            .sequence_number = file->added_commit,
            .first_row_id = file->sequence_begin,
            .path = file->path,
            .size = file->size,
            .record_count = file->row_count,
        };
        struct arena arena = {0};
        ok = file_stats_unpack(file->stats, &arena, &entry, err);
        if (ok)
            iceberg_manifest_add(writer, &entry);
        arena_free(&arena);
    }
    return ok;
}

bool render_manifest(struct table *table, const char *location, const struct manifest *manifest,
                     struct buf *out, struct error *err)
{
    struct arena arena = {0};
    meta_files files = {0};
    struct version *version = NULL;
    bool ok =
        evolve_find(table, manifest->schema_id, &version, err) &&
        meta_list_added_files(table->tables->meta, table->id, FILE_ROWS, manifest->first_commit,
                              manifest->last_commit, manifest->written_commit, &arena, &files, err);
    /* Rows of files go when the last snapshot that had them expires. A shorter manifest under the
     * same path would silently be fewer rows. */
    if (ok && files.count != (size_t)manifest_file_count(manifest))
        ok = FAIL(err, ERROR_NOT_FOUND, "that manifest of %s has expired", table->topic_name);
    if (ok) {
        struct iceberg_manifest_writer *writer =
            iceberg_manifest_open(location, version->columns, version->typing.is_v3, out);
        ok = add_entries(table, manifest, &files, writer, err);
        iceberg_manifest_close(writer);
    }
    version_release(version);
    VEC_FREE(&files);
    arena_free(&arena);
    return ok;
}

bool render_manifest_files(struct table *table, const struct commit *commit,
                           struct manifest_sizer sizer, struct arena *arena, manifest_files *out,
                           struct error *err)
{
    for (size_t i = 0; i < commit->manifests.count; i++) {
        const struct manifest *manifest = &commit->manifests.items[i];
        struct iceberg_manifest_file file = {
            .path = arena_text(arena, slice_of_text(render_manifest_path(table, manifest).text)),
            .added_snapshot_id = render_snapshot_id(table, manifest->written_commit),
            .sequence_number = manifest->written_commit,
            .totals = manifest->totals,
            .first_row_id = manifest->first_row_id,
        };
        if (!sizer.size(sizer.context, manifest, &file.size, err))
            return false;
        VEC_PUSH(out, file);
    }
    return true;
}

bool render_list(struct table *table, const char *location, const struct commit *commit,
                 struct manifest_sizer sizer, struct buf *out, struct error *err)
{
    struct arena arena = {0};
    manifest_files files = {0};
    bool ok = render_manifest_files(table, commit, sizer, &arena, &files, err);
    struct iceberg_manifest_list list = {
        .snapshot_id = render_snapshot_id(table, commit->number),
        .parent_snapshot_id = render_snapshot_id(table, commit->number - 1),
        .sequence_number = commit->number,
        .manifests = files.items,
        .manifest_count = files.count,
        .is_v3 = commit->is_v3,
        .first_row_id = commit->first_row_id,
    };
    if (ok)
        iceberg_manifest_list_render(location, &list, out);
    VEC_FREE(&files);
    arena_free(&arena);
    return ok;
}

void render_view_metadata(const struct table *table, struct table_address address,
                          struct iceberg_metadata *metadata, struct buf *out)
{
    /* Engines that are shown this table by another catalog must not delete its files. */
    const struct iceberg_property properties[] = {
        {"gc.enabled", "false"},
        {"tarn.topic", table->topic_name},
    };
    struct iceberg_metadata complete = *metadata;
    complete.table_uuid = render_table_uuid(table, address.view);
    complete.properties = properties;
    complete.property_count = ARRAY_COUNT(properties);
    iceberg_metadata_render(address.location, &complete, out);
}

/* The parts of a metadata file, while it is made. */
struct history {
    struct arena arena;
    VEC(struct version *) versions; /* in rising order */
    VEC(const struct schema *) schemas;
    VEC(struct iceberg_snapshot) snapshots;
    VEC(struct iceberg_metadata_file) earlier;
};

static bool add_schema(struct table *table, struct history *history, int64_t id, struct error *err)
{
    size_t count = history->versions.count;
    if (count > 0 && version_id(history->versions.items[count - 1]) == id)
        return true;
    struct version *version;
    if (!evolve_find(table, id, &version, err))
        return false;
    VEC_PUSH(&history->versions, version);
    VEC_PUSH(&history->schemas, version->columns);
    return true;
}

static void add_snapshot(struct table *table, struct history *history, const struct commit *commit)
{
    struct path path = render_list_path(table, commit->number);
    struct iceberg_snapshot snapshot = {
        .id = render_snapshot_id(table, commit->number),
        .parent_id = render_snapshot_id(table, commit->number - 1),
        .sequence_number = commit->number,
        .timestamp_ms = commit->time_ms,
        .manifest_list_path = arena_text(&history->arena, slice_of_text(path.text)),
        .schema_id = commit->schema_id,
        .operation = commit->operation,
        .added = commit->added,
        .deleted = commit->deleted,
        .total = commit->total,
        .has_row_ids = commit->is_v3,
        .first_row_id = commit->first_row_id,
        .added_rows = commit->sequence_end - commit->first_row_id,
    };
    VEC_PUSH(&history->snapshots, snapshot);
}

static bool gather_history(struct table *table, const struct commit *commit, enum audience audience,
                           struct history *history, struct error *err)
{
    commits list = {0};
    int64_t first = MAX(commit->oldest_kept, commit->number - RENDERED_SNAPSHOTS_MAX + 1);
    bool ok = commits_load(table, first, commit->number, &list, err);
    for (size_t i = 0; ok && i < list.count; i++) {
        const struct commit *listed = &list.items[i];
        ok = add_schema(table, history, listed->schema_id, err);
        add_snapshot(table, history, listed);
        if (audience == PUBLISHED && listed->number >= render_oldest_published(commit) &&
            listed->number < commit->number) {
            struct path path = render_published_path(listed->number);
            struct iceberg_metadata_file file = {
                arena_text(&history->arena, slice_of_text(path.text)), listed->time_ms};
            VEC_PUSH(&history->earlier, file);
        }
    }
    if (audience == SERVED && history->snapshots.count > 0)
        history->snapshots.items[0].timestamp_ms -= BACKDATE_MS;
    commits_free(&list);
    return ok;
}

bool render_metadata(struct table *table, const char *location, const struct commit *commit,
                     int64_t schema_id, enum audience audience, struct buf *out, struct error *err)
{
    struct history history = {0};
    bool ok = gather_history(table, commit, audience, &history, err) &&
              add_schema(table, &history, schema_id, err);
    if (ok) {
        struct iceberg_metadata metadata = {
            .last_sequence_number = commit->number,
            .last_updated_ms = commit->time_ms,
            .last_column_id = history.schemas.items[history.schemas.count - 1]->last_field_id,
            .is_v3 = history.versions.items[history.versions.count - 1]->typing.is_v3,
            .next_row_id = commit->sequence_end,
            .schemas = history.schemas.items,
            .schema_count = history.schemas.count,
            .current_schema_id = (int32_t)schema_id,
            .snapshots = history.snapshots.items,
            .snapshot_count = history.snapshots.count,
            .current_snapshot_id = render_snapshot_id(table, commit->number),
            .metadata_log = history.earlier.items,
            .metadata_log_count = history.earlier.count,
        };
        render_view_metadata(table, (struct table_address){TABLE_COLD, location}, &metadata, out);
    }
    for (size_t i = 0; i < history.versions.count; i++)
        version_release(history.versions.items[i]);
    VEC_FREE(&history.versions);
    VEC_FREE(&history.schemas);
    VEC_FREE(&history.snapshots);
    VEC_FREE(&history.earlier);
    arena_free(&history.arena);
    return ok;
}
