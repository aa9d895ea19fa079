#include "table/rebuild.h"

#include "base/hash.h"
#include "column/successor.h"
#include "table/convert.h"
#include "table/evolve.h"
#include "table/publish.h"
#include "table/state.h"

/* The successors that a schema has. */
struct pending {
    uint64_t fingerprint;
    int32_t first_field_id; /* the lowest that has one; a file without it needs no rewriting */
};

struct rebuild {
    struct pending pending; /* that `files` were written for */
    bool every_file;
    size_t next_index; /* in the table's files, which meanwhile only grow at their end */
    cold_files files;
};

static void find_pending(const struct field *field, struct pending *pending)
{
    if (field->successor) {
        pending->fingerprint =
            hash_bytes(pending->fingerprint, slice_of(&field->successor->id, sizeof(int32_t)));
        pending->first_field_id = MIN(pending->first_field_id, field->id);
    }
    for (size_t i = 0; i < field->child_count; i++)
        find_pending(field->children[i], pending);
}

static struct pending pending_of(const struct schema *value)
{
    struct pending pending = {0, INT32_MAX};
    find_pending(value->root, &pending);
    return pending;
}

bool rebuild_is_small(struct table *table, const struct version *version)
{
    struct pending pending = pending_of(version->value);
    if (pending.first_field_id == INT32_MAX)
        return false;
    uint64_t bytes = 0;
    pthread_mutex_lock(&table->lock);
    for (size_t i = 0; i < table->files.count; i++) {
        const struct cold_file *file = &table->files.items[i];
        bytes += file->last_field_id >= pending.first_field_id ? file->size : 0;
    }
    pthread_mutex_unlock(&table->lock);
    return bytes <= table->tables->small_table_bytes;
}

void rebuild_free(struct rebuild *rebuild)
{
    if (rebuild)
        cold_files_free(&rebuild->files);
    free(rebuild);
}

/* Files that were written for other successors are of no use. */
static struct rebuild *start_or_resume(struct table *table, const struct schema *value)
{
    if (table->rebuild == NULL)
        table->rebuild = mem_zeroed(1, sizeof *table->rebuild);
    struct rebuild *rebuild = table->rebuild;
    struct pending pending = pending_of(value);
    if (pending.fingerprint != rebuild->pending.fingerprint) {
        converted_discard(table, &rebuild->files);
        rebuild->next_index = 0;
    }
    rebuild->pending = pending;
    while (!rebuild->every_file && rebuild->next_index < table->files.count &&
           table->files.items[rebuild->next_index].last_field_id < pending.first_field_id)
        rebuild->next_index++;
    return rebuild;
}

static bool rewrite_file(struct table *table, struct rebuild *rebuild, struct version *target,
                         struct error *err)
{
    struct log_span sequences = table->files.items[rebuild->next_index].sequences;
    struct converted converted;
    bool ok = convert_as(table, target, sequences, FOR_STORE, &converted, err) &&
              converted_store(table, &converted, &rebuild->files, err);
    rebuild->next_index += ok;
    converted_free(&converted);
    return ok;
}

bool rebuild_step(struct table *table, bool *more, struct error *err)
{
    struct version *current;
    if (!evolve_current(table, &current, err))
        return false;
    *more = table->rebuild || successor_any(current->value);
    version_release(current);
    struct draft draft;
    if (!*more || !draft_begin(table, &draft, err))
        return !*more;

    struct rebuild *rebuild = start_or_resume(table, draft.value);
    draft.changed = successor_apply_all(draft.value);
    struct version *target = draft_version(&draft);
    bool ok;
    if (rebuild->next_index < table->files.count) {
        draft_end(&draft);
        ok = rewrite_file(table, rebuild, target, err);
    } else {
        ok = commit_files(table, &rebuild->files, target, err);
        draft_end(&draft);
        rebuild_free(rebuild);
        table->rebuild = NULL;
        *more = false;
        ok = ok && publish_commits(table, err);
    }
    version_release(target);
    return ok;
}

bool rebuild_infer(struct table *table, size_t index, struct error *err)
{
    struct draft draft;
    if (!draft_begin(table, &draft, err))
        return false;
    bool grew;
    bool ok = draft_infer(&draft, table->files.items[index].sequences, 0, INT64_MAX, &grew, err) &&
              draft_commit(&draft, err);
    draft_end(&draft);
    return ok;
}

void rebuild_every_file(struct table *table)
{
    if (table->rebuild)
        converted_discard(table, &table->rebuild->files);
    else
        table->rebuild = mem_alloc(sizeof *table->rebuild);
    *table->rebuild = (struct rebuild){.every_file = true};
}
