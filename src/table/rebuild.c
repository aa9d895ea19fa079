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
    size_t next_index;      /* in the table's files, which meanwhile only grow at their end */
    size_t files_left;      /* after the last step; SIZE_MAX before the first */
    cold_files files;
};

static void add_to_fingerprint(const struct field *field, uint64_t *fingerprint)
{
    const int64_t shape[] = {field->id, field->type, field->precision, field->scale};
    *fingerprint = hash_bytes(*fingerprint, slice_of(shape, sizeof shape));
    for (size_t i = 0; i < field->child_count; i++)
        add_to_fingerprint(field->children[i], fingerprint);
}

static void find_pending(const struct field *field, struct pending *pending)
{
    if (field->successor) {
        add_to_fingerprint(field->successor, &pending->fingerprint);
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
    if (pending.first_field_id == INT32_MAX || table->rebuilding_all)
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

static void start_again(struct table *table)
{
    if (table->rebuild == NULL)
        table->rebuild = mem_zeroed(1, sizeof *table->rebuild);
    converted_discard(table, &table->rebuild->files);
    table->rebuild->next_index = 0;
    table->rebuild->files_left = SIZE_MAX;
}

static bool needs_rewriting(const struct table *table, const struct cold_file *file)
{
    return table->rebuilding_all || file->last_field_id >= table->rebuild->pending.first_field_id;
}

/* Finds the next file. Those that were written for other successors are of no use. */
static void resume(struct table *table, const struct schema *value)
{
    struct pending pending = pending_of(value);
    if (table->rebuild == NULL || pending.fingerprint != table->rebuild->pending.fingerprint)
        start_again(table);
    struct rebuild *rebuild = table->rebuild;
    rebuild->pending = pending;
    while (rebuild->next_index < table->files.count &&
           !needs_rewriting(table, &table->files.items[rebuild->next_index]))
        rebuild->next_index++;
}

/* The second copy must leave producers their room, and one record must not take it from them. */
static bool check_room(struct table *table, struct error *err)
{
    uint64_t needed = 0;
    for (size_t i = table->rebuild->next_index; i < table->files.count; i++)
        needed += needs_rewriting(table, &table->files.items[i]) ? table->files.items[i].size : 0;
    uint64_t room;
    if (!log_measure_room(table->tables->log, &room, err))
        return false;
    if (needed <= room / 2)
        return true;
    error_set(err, ERROR_NO_SPACE, "it needs %llu more bytes of free disk",
              (unsigned long long)(2 * needed - room));
    error_hint(err, "free some space; values that fit no column are in _rescued meanwhile");
    return false;
}

static bool rewrite_file(struct table *table, struct version *target, struct error *err)
{
    struct rebuild *rebuild = table->rebuild;
    struct log_span sequences = table->files.items[rebuild->next_index].sequences;
    struct converted converted = {0};
    bool ok = check_room(table, err) &&
              convert_as(table, target, sequences, FOR_STORE, &converted, err) &&
              converted_store(table, &converted, &rebuild->files, err);
    rebuild->next_index += ok;
    converted_free(&converted);
    if (!ok && err->code == ERROR_NO_SPACE)
        start_again(table);
    return ok;
}

static bool rewrite_or_swap(struct table *table, struct error *err)
{
    struct draft draft;
    if (!draft_begin(table, &draft, err))
        return false;
    resume(table, draft.value);
    draft.changed = successor_apply_all(draft.value);
    struct version *target = draft_version(&draft);
    bool ok;
    if (table->rebuild->next_index < table->files.count) {
        draft_end(&draft);
        ok = rewrite_file(table, target, err);
    } else {
        ok = commit_files(table, &table->rebuild->files, target, err);
        draft_end(&draft);
        rebuild_free(table->rebuild);
        table->rebuild = NULL;
        table->rebuilding_all = table->rebuilding_all && !ok;
        ok = ok && publish_commits(table, err);
    }
    version_release(target);
    return ok;
}

bool rebuild_step(struct table *table, bool *more, struct error *err)
{
    struct version *current;
    if (!evolve_current(table, &current, err))
        return false;
    *more = table->rebuild || table->rebuilding_all || successor_any(current->value);
    version_release(current);
    /* A step gains on the files that tiering added since the last, or the rebuild might never end.
     */
    while (*more) {
        if (!rewrite_or_swap(table, err))
            return false;
        *more = table->rebuild != NULL;
        size_t left = *more ? table->files.count - table->rebuild->next_index : 0;
        if (left > 0 && left < table->rebuild->files_left) {
            table->rebuild->files_left = left;
            break;
        }
    }
    return true;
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
    start_again(table);
    table->rebuilding_all = true;
}
