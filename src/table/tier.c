#include "table/tier.h"

#include "table/committing.h"
#include "table/convert.h"
#include "table/scan.h"
#include "table/state.h"

static bool store_piece(struct table *table, const struct piece *piece, struct change *change,
                        struct error *err)
{
    struct converted converted;
    bool ok = convert_evolving(table, piece->sequences, FOR_STORE, &converted, err);
    for (size_t kind = 0; ok && kind < SIBLINGS_MAX; kind++) {
        converted.files[kind].file.original = true;
        ok = change_add(table, change, &converted.files[kind], err);
    }
    converted_free(&converted);
    return ok;
}

bool tier_records(struct table *table, int64_t sequence_end, size_t commits_max, struct error *err)
{
    pieces list = {0};
    struct change change = {0};
    struct log_span sequences = {table->commit.sequence_end, sequence_end};
    if (sequences.begin < sequences.end)
        scan_pieces(table, sequences, table->tables->tier_bytes, &list);
    bool ok = true;
    for (size_t i = 0; ok && commits_max > 0 && i < list.count; i++) {
        ok = store_piece(table, &list.items[i], &change, err);
        if (ok && list.items[i].ends_append) {
            ok = commit_and_publish(table, &change, err);
            cleaning_note_tiering(table);
            commits_max--;
        }
    }
    change_discard(table, &change);
    VEC_FREE(&list);
    return ok;
}

bool tier_nothing(struct table *table, struct error *err)
{
    return commit_and_publish(table, &(struct change){0}, err);
}

bool tier_settle_doubt(struct table *table, struct error *err)
{
    if (table->doubtful.count == 0)
        return true;
    if (!tier_nothing(table, err))
        return false;
    change_discard_files(table, &table->doubtful);
    return true;
}
