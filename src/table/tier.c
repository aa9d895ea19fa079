#include "table/tier.h"

#include "table/convert.h"
#include "table/evolve.h"
#include "table/publish.h"
#include "table/scan.h"
#include "table/state.h"

static bool commit_and_publish(struct table *table, cold_files *files, struct error *err)
{
    struct version *version = NULL;
    bool ok = evolve_current(table, &version, err) && commit_files(table, files, version, err) &&
              publish_commits(table, err);
    version_release(version);
    return ok;
}

static bool store_piece(struct table *table, const struct piece *piece, cold_files *files,
                        struct error *err)
{
    struct converted converted;
    bool ok = convert_evolving(table, piece->sequences, FOR_STORE, &converted, err) &&
              converted_store(table, &converted, files, err);
    converted_free(&converted);
    return ok;
}

bool tier_records(struct table *table, int64_t sequence_end, size_t commits_max, struct error *err)
{
    pieces list = {0};
    cold_files files = {0};
    struct log_span sequences = {table->commit.sequence_end, sequence_end};
    if (sequences.begin < sequences.end)
        scan_pieces(table, sequences, table->tables->tier_bytes, &list);
    bool ok = true;
    for (size_t i = 0; ok && commits_max > 0 && i < list.count; i++) {
        ok = store_piece(table, &list.items[i], &files, err);
        if (!ok)
            converted_discard(table, &files);
        if (ok && list.items[i].ends_append) {
            ok = commit_and_publish(table, &files, err);
            commits_max--;
        }
    }
    cold_files_free(&files);
    VEC_FREE(&list);
    return ok;
}

bool tier_nothing(struct table *table, struct error *err)
{
    cold_files none = {0};
    return commit_and_publish(table, &none, err);
}

bool tier_settle_doubt(struct table *table, struct error *err)
{
    if (table->doubtful.count == 0)
        return true;
    if (!tier_nothing(table, err))
        return false;
    converted_discard(table, &table->doubtful);
    return true;
}
