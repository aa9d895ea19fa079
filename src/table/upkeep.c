#include "table/upkeep.h"

#include "base/logging.h"
#include "table/evolve.h"
#include "table/publish.h"
#include "table/rebuild.h"
#include "table/state.h"
#include "table/tier.h"

static int64_t now_ms(const struct table *table)
{
    return clock_wall_ms(table->tables->clock);
}

/* end_writing() must follow, whatever this returns. */
static bool begin_writing(struct table *table, struct error *err)
{
    pthread_mutex_lock(&table->writing);
    return table_check_open(table, err) && publish_check_store(table, err) &&
           publish_commits(table, err);
}

/* Records how the work went, and passes `ok` on. */
static bool end_writing(struct table *table, bool ok, const struct error *err)
{
    struct error ignored;
    bool is_fault = !ok && table_check_open(table, &ignored);
    pthread_mutex_lock(&table->lock);
    bool is_news = is_fault && (!table->fault || strcmp(table->fault->message, err->message) != 0);
    bool recovered = ok && table->fault;
    free(table->fault);
    table->fault = is_fault ? mem_copy(err, sizeof *err) : NULL;
    table->retry_delay_ms = ok ? 0 : MIN(table->retry_delay_ms * 2 + RETRY_MS_MIN, RETRY_MS_MAX);
    table->retry_ms = ok ? 0 : now_ms(table) + table->retry_delay_ms;
    pthread_mutex_unlock(&table->lock);
    pthread_mutex_unlock(&table->writing);
    if (is_news)
        logging_error(err, "topic %s cannot be tiered", table->topic_name);
    if (recovered)
        logging_info("topic %s is being tiered again", table->topic_name);
    return ok;
}

/* For work that is not the chore's own, which then looks at what is left. */
static bool end_urgent_writing(struct table *table, bool ok, const struct error *err)
{
    end_writing(table, ok, err);
    chore_schedule(&table->upkeep, 0);
    return ok;
}

static int64_t tiering_due_ms(struct table *table, const struct log_backlog *backlog)
{
    if (backlog->sequences.begin == backlog->sequences.end)
        return CHORE_NEVER;
    pthread_mutex_lock(&table->lock);
    bool is_large = backlog->plain_bytes >= table->tables->tier_bytes;
    int64_t due_ms = is_large ? 0 : backlog->oldest_append_ms + table->commit_ms;
    due_ms = MAX(due_ms, table->retry_ms);
    pthread_mutex_unlock(&table->lock);
    return due_ms;
}

static bool is_in_use(struct table *table)
{
    pthread_mutex_lock(&table->lock);
    bool in_use = now_ms(table) < table->loaded_ms + IN_USE_MS;
    pthread_mutex_unlock(&table->lock);
    return in_use;
}

void table_note_append(struct table *table)
{
    struct log_backlog backlog = log_backlog(table->log);
    int64_t due_ms = tiering_due_ms(table, &backlog);
    if (is_in_use(table))
        due_ms = MIN(due_ms, now_ms(table) + WORK_AHEAD_DELAY_MS);
    chore_schedule(&table->upkeep, due_ms);
    tables_note_append(table->tables);
}

static int64_t removal_due_ms(struct table *table)
{
    pthread_mutex_lock(&table->lock);
    int64_t snapshot_ms = table->snapshot_ms;
    pthread_mutex_unlock(&table->lock);
    return table->next_removal_ms == INT64_MAX ? CHORE_NEVER : table->next_removal_ms + snapshot_ms;
}

/* One bounded turn of each kind of work, so that tables share the pool fairly. */
static bool write_what_is_due(struct table *table, int64_t *next_ms, struct error *err)
{
    struct log_backlog backlog = log_backlog(table->log);
    struct log_status status;
    log_status(table->tables->log, &status);
    if ((status.wants_tiering || tiering_due_ms(table, &backlog) <= now_ms(table)) &&
        !tier_records(table, backlog.sequences.end, 1, err))
        return false;
    bool rebuilding;
    if (!rebuild_step(table, &rebuilding, err))
        return false;
    if (removal_due_ms(table) <= now_ms(table) && !tier_nothing(table, err))
        return false;
    *next_ms = rebuilding ? 0 : removal_due_ms(table);
    return true;
}

static int64_t retry_due_ms(struct table *table)
{
    pthread_mutex_lock(&table->lock);
    int64_t retry_ms = table->retry_ms;
    pthread_mutex_unlock(&table->lock);
    return retry_ms;
}

int64_t upkeep_run(struct chore *chore)
{
    struct table *table = CONTAINER_OF(chore, struct table, upkeep);
    struct error err;
    if (!table_check_open(table, &err))
        return CHORE_NEVER;
    int64_t next_ms = retry_due_ms(table);
    if (next_ms <= now_ms(table)) {
        bool ok = begin_writing(table, &err) && write_what_is_due(table, &next_ms, &err);
        if (!end_writing(table, ok, &err))
            next_ms = retry_due_ms(table);
    }
    struct log_backlog backlog = log_backlog(table->log);
    int64_t tier_ms = tiering_due_ms(table, &backlog);
    if (tier_ms > now_ms(table) && is_in_use(table))
        hot_work_ahead(table);
    return MIN(next_ms, tier_ms);
}

static bool finish_rebuild(struct table *table, struct error *err)
{
    bool ok = true;
    for (bool more = true; ok && more;)
        ok = rebuild_step(table, &more, err);
    return ok;
}

static bool has_small_rebuild(struct table *table)
{
    struct version *version;
    struct error ignored;
    bool found = evolve_current(table, &version, &ignored) && rebuild_is_small(table, version);
    version_release(version);
    return found;
}

bool upkeep_rebuild_if_small(struct table *table)
{
    if (retry_due_ms(table) > now_ms(table) || !has_small_rebuild(table))
        return false;
    struct error err;
    bool ok = begin_writing(table, &err) && finish_rebuild(table, &err);
    return end_urgent_writing(table, ok, &err);
}

bool table_flush(struct table *table, struct error *err)
{
    int64_t end = log_backlog(table->log).sequences.end;
    bool ok = begin_writing(table, err) && tier_records(table, end, SIZE_MAX, err) &&
              (table->commit.number > 0 || tier_nothing(table, err)) &&
              (!has_small_rebuild(table) || finish_rebuild(table, err));
    return end_urgent_writing(table, ok, err);
}

bool table_rebuild(struct table *table, struct error *err)
{
    bool ok = begin_writing(table, err) && rebuild_begin_all(table, err);
    /* The lock is given up between files, so that tiering goes on. */
    for (bool more = true; ok && more;) {
        end_writing(table, true, NULL);
        ok = begin_writing(table, err) && rebuild_step(table, &more, err);
    }
    return end_urgent_writing(table, ok, err);
}
