#include "table/change.h"

#include "base/logging.h"
#include "base/random.h"
#include "table/cold_reader.h"
#include "table/evolve.h"
#include "table/names.h"
#include "table/state.h"

/* For the map to point at. */
static const enum ending ENDINGS[] = {ENDING_NONE, ENDING_UNLISTED, ENDING_REMOVED};

bool change_add(struct table *table, struct change *change, struct written *written,
                struct error *err)
{
    struct cold_file *file = &written->file;
    if (file->row_count == 0)
        return true;
    uint32_t unique;
    random_secure(&unique, sizeof unique);
    enum name_kind listed_kind = file->kind == FILE_ROWS ? NAME_COLD_FILE : NAME_DEAD_FILE;
    struct name name = NAME(file->listed ? listed_kind : NAME_SIDE_FILE, file->sequences.begin,
                            file->sequences.end, unique);
    file->path = mem_copy_text(name_format(table->secret, &name).text);
    if (!table_put(table, file->path, buf_slice(&written->bytes), err))
        return false;
    VEC_PUSH(&change->added, *file);
    *file = (struct cold_file){0};
    return true;
}

void change_end(struct change *change, const struct cold_file *file, enum ending ending)
{
    map_put(&change->endings, slice_of_text(file->path), (void *)&ENDINGS[ending]);
}

enum ending change_ending(const struct change *change, const struct cold_file *file)
{
    const enum ending *ending = map_get(&change->endings, slice_of_text(file->path));
    return ending ? *ending : ENDING_NONE;
}

struct copying {
    const struct cold_file *file;
    struct rewriting rewriting;
    struct file_writer writer;
};

static bool copy_record(void *context, const struct placed_record *placed)
{
    struct copying *copying = context;
    struct placed_record copy = *placed;
    const struct cold_file *file = copying->file;
    copy.lineage = lineage_inherit(placed->lineage, file->kind == FILE_DEAD_LETTERS,
                                   file->sequences, file->added_commit);
    if (copying->rewriting.filter(copying->rewriting.context, &copy))
        file_writer_add(&copying->writer, &copy);
    return true;
}

/* The file's own version, but with row ids if the table has come to need them. */
static bool version_for(struct table *table, const struct cold_file *file, struct version **out,
                        struct error *err)
{
    struct version *current = NULL;
    struct version *own = NULL;
    bool ok =
        evolve_current(table, &current, err) && cold_read_version(table, file->path, &own, err);
    if (ok)
        *out = current->typing.is_v3 && file->listed ? version_upgraded(own) : version_retain(own);
    version_release(own);
    version_release(current);
    return ok;
}

bool change_rewrite(struct table *table, struct change *change, const struct cold_file *file,
                    struct rewriting rewriting, struct error *err)
{
    struct version *own = NULL;
    if (!version_for(table, file, &own, err))
        return false;
    struct copying copying = {.file = file, .rewriting = rewriting};
    file_writer_init(&copying.writer, own, FOR_STORE, table->tables->budget);
    copying.writer.rows.takes_all = true;
    struct written written = {0};
    bool ok = cold_read_file(table, file->path, copy_record, &copying, err);
    if (ok) {
        written = file_writer_finish(&copying.writer);
        written.file.sequences = file->sequences;
        written.file.kind = file->kind;
        written.file.listed = file->listed;
        written.file.tiered_ms = file->tiered_ms;
        written.file.compacted_ms = file->compacted_ms;
        ok = change_add(table, change, &written, err);
    }
    if (ok)
        change_end(change, file, ENDING_REMOVED);
    written_free(&written);
    file_writer_free(&copying.writer);
    version_release(own);
    return ok;
}

void change_discard_files(struct table *table, cold_files *files)
{
    struct error err;
    for (size_t i = 0; i < files->count; i++) {
        if (!table_delete(table, files->items[i].path, &err))
            logging_error(&err, "leaving an unused file until the next start");
    }
    cold_files_free(files);
}

void change_discard(struct table *table, struct change *change)
{
    change_discard_files(table, &change->added);
    change_free(change);
}

void change_free(struct change *change)
{
    cold_files_free(&change->added);
    map_free(&change->endings);
    *change = (struct change){0};
}
