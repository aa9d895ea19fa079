#include "table/rebuild.h"

#include "base/hash.h"
#include "column/successor.h"
#include "table/committing.h"
#include "table/evolve.h"
#include "table/publish.h"
#include "table/state.h"

/* The successors that a schema has. */
struct pending {
    uint64_t fingerprint;
    int32_t first_field_id; /* the lowest that has one; a file without it needs no rewriting */
};

struct rebuild {
    struct pending pending; /* that the new files were written for */
    int64_t next_sequence;  /* the files before it are done */
    size_t files_left;      /* after the last step; SIZE_MAX before the first */
    struct change change;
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
        bytes += file->listed && file->last_field_id >= pending.first_field_id ? file->size : 0;
    }
    pthread_mutex_unlock(&table->lock);
    return bytes <= table->tables->small_table_bytes;
}

void rebuild_free(struct rebuild *rebuild)
{
    if (rebuild)
        change_free(&rebuild->change);
    free(rebuild);
}

static void start_again(struct table *table)
{
    if (table->rebuild == NULL)
        table->rebuild = mem_zeroed(1, sizeof *table->rebuild);
    change_discard(table, &table->rebuild->change);
    table->rebuild->next_sequence = 0;
    table->rebuild->files_left = SIZE_MAX;
}

bool rebuild_has_begun(const struct table *table)
{
    return table->rebuild && table->rebuild->next_sequence > 0;
}

static bool needs_rewriting(const struct table *table, const struct cold_file *file)
{
    return file->listed &&
           (table->rebuilding_all || file->last_field_id >= table->rebuild->pending.first_field_id);
}

/* The index of the next file to write again, or the count. */
static size_t next_index(const struct table *table)
{
    size_t index = cold_files_find(&table->files, table->rebuild->next_sequence);
    while (index < table->files.count && !needs_rewriting(table, &table->files.items[index]))
        index++;
    return index;
}

/* Files that were written for other successors are of no use. */
static void resume(struct table *table, const struct schema *value)
{
    struct pending pending = pending_of(value);
    if (table->rebuild == NULL || pending.fingerprint != table->rebuild->pending.fingerprint)
        start_again(table);
    table->rebuild->pending = pending;
}

/* The second copy must leave producers their room, and one record must not take it from them. */
static bool check_room(struct table *table, struct error *err)
{
    uint64_t needed = 0;
    for (size_t i = next_index(table); i < table->files.count; i++)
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
    const struct cold_file *file = &table->files.items[next_index(table)];
    bool ok = check_room(table, err) && change_rewrite(table, &rebuild->change, file,
                                                       (struct rewriting){.version = target}, err);
    if (ok)
        rebuild->next_sequence = file->sequences.end;
    else if (err->code == ERROR_NO_SPACE)
        start_again(table);
    return ok;
}

/* Meanwhile retention may have taken files from the table, though it writes none again. */
static void forget_expired(struct table *table, struct change *change)
{
    cold_files written = change->added;
    cold_files unwanted = {0};
    change->added = (cold_files){0};
    change_free(change);
    for (size_t i = 0; i < written.count; i++) {
        const struct cold_file *source =
            cold_files_listed(&table->files, written.items[i].sequences);
        if (source)
            change_end(change, source, ENDING_REMOVED);
        cold_files *to = source ? &change->added : &unwanted;
        VEC_PUSH(to, written.items[i]);
    }
    change_discard_files(table, &unwanted);
    VEC_FREE(&written);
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
    if (next_index(table) < table->files.count) {
        draft_end(&draft);
        ok = rewrite_file(table, target, err);
    } else {
        forget_expired(table, &table->rebuild->change);
        ok = commit_change(table, &table->rebuild->change, target, err);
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
        size_t left = *more ? table->files.count - next_index(table) : 0;
        if (left > 0 && left < table->rebuild->files_left) {
            table->rebuild->files_left = left;
            break;
        }
    }
    return true;
}

bool rebuild_infer(struct table *table, int64_t *sequence, bool *more, struct error *err)
{
    size_t index = cold_files_find(&table->files, *sequence);
    *more = index < table->files.count;
    if (!*more)
        return true;
    struct log_span sequences = table->files.items[index].sequences;
    const struct cold_file *file = cold_files_listed(&table->files, sequences);
    *sequence = sequences.end;
    struct draft draft;
    if (file == NULL || !draft_begin(table, &draft, err))
        return file == NULL;
    bool ok = draft_infer_file(&draft, file->path, err) && draft_commit(&draft, err);
    draft_end(&draft);
    return ok;
}

void rebuild_every_file(struct table *table)
{
    start_again(table);
    table->rebuilding_all = true;
}
