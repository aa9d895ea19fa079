#include "log/internal.h"
#include "support/log_rig.h"
#include "support/test.h"

#define SMALL ((struct rig_batch){.value_size = 100})
#define LARGE ((struct rig_batch){.value_size = 1000})

#define SENT_BY(id, epoch, sequence) \
    ((struct rig_batch){.producer = &(struct batch_producer){id, epoch, sequence}})

static void produce_many(struct rig *rig, struct rig_batch batch, int count)
{
    for (int i = 0; i < count; i++)
        assert_int_equal(rig_produce(rig, batch).code, ERROR_NONE);
}

static size_t count_log_files(struct rig *rig)
{
    store_entries objects = {0};
    struct error err;
    assert_ok(store_list(rig->options.store, ".tarn/log/", &objects, &err), &err);
    size_t count = objects.count;
    store_entries_free(&objects);
    return count;
}

static size_t count_readable(struct rig *rig, int topic)
{
    struct buf bytes = {0};
    struct error err;
    struct log_topic *handle = rig->topics[topic].handle;
    struct log_read read = {.offset = log_offsets(handle, 0).begin, .bytes_max = GIB};
    assert_ok(log_read(handle, &read, &bytes, &err), &err);
    size_t count = 0;
    for (struct slice run = buf_slice(&bytes), batch; batch_split(&run, &batch);)
        count++;
    buf_free(&bytes);
    return count;
}

static void waiting_appends_share_one_sync_and_keep_their_order(void **state)
{
    struct rig *rig = *state;
    rig->options.segment_bytes = 64 * KIB;
    rig_start(rig);
    produce_many(rig, SMALL, 1);
    uint64_t syncs = memory_fs_sync_count(rig->fs);
    memory_fs_pause_syncs(rig->fs, true);
    struct rig_append appends[40] = {0};
    for (int i = 0; i < 40; i++) {
        rig_add_batch(&appends[i], SENT_BY(7, 0, i / 2)); /* each is sent twice */
        rig_send(rig, &appends[i]);
    }
    assert_int_equal(log_offsets(rig->topics[0].handle, 0).end, 1);
    memory_fs_pause_syncs(rig->fs, false);
    for (int i = 0; i < 40; i++) {
        assert_true(rig_wait(&appends[i]));
        assert_int_equal(appends[i].batches[0].base_offset, 1 + i / 2);
        rig_append_free(&appends[i]);
    }
    assert_in_range(memory_fs_sync_count(rig->fs) - syncs, 1, 2);
    assert_in_range(rig->topics[0].heard, 2, 3);
    assert_int_equal(rig->topics[1].heard, 0);
    assert_int_equal(count_readable(rig, 0), 21);
}

static void a_refused_batch_drops_the_states_but_not_the_other_batches(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    assert_produced(rig, SENT_BY(1, 5, 0), ERROR_NONE, 0);
    struct rig_append append = {0};
    rig_add_batch(&append, SMALL);
    rig_add_batch(&append, SENT_BY(1, 4, 1));
    rig_set_state(&append, "key", SLICE_LITERAL("value"));
    rig_send(rig, &append);
    assert_true(rig_wait(&append));
    assert_int_equal(append.batches[0].base_offset, 1);
    assert_int_equal(append.batches[1].refusal, ERROR_PRODUCER_FENCED);
    assert_int_equal(append.batches[1].base_offset, -1);
    struct buf value = {0};
    assert_false(log_get_state(rig->log, SLICE_LITERAL("key"), &value));
    struct log_view *view = log_view_open(rig->topics[0].handle, (struct log_span){1, 2});
    assert_int_equal(log_view_count(view), 1);
    assert_true(log_view_entry(view, 0)->ends_append);
    log_view_close(view);
    rig_append_free(&append);
}

static void producers_are_forgotten_by_age_and_by_number(void **state)
{
    struct rig *rig = *state;
    rig->options.producers_max = 2;
    rig_start(rig);
    for (int64_t id = 0; id < 3; id++) {
        assert_produced(rig, SENT_BY(id, 0, 0), ERROR_NONE, id);
        rig_reclaim(rig);
    }
    rig_stop(rig);
    rig->options.producers_max = 100;
    rig_start(rig);
    assert_produced(rig, SENT_BY(1, 0, 9), ERROR_PRODUCER_SEQUENCE, -1);
    assert_produced(rig, SENT_BY(0, 0, 9), ERROR_NONE, 3);
    rig->wall_ms += LOG_PRODUCER_EXPIRY_MS - 1;
    assert_produced(rig, SENT_BY(2, 0, 9), ERROR_PRODUCER_SEQUENCE, -1);
    rig->wall_ms += 1;
    assert_produced(rig, SENT_BY(2, 0, 9), ERROR_NONE, 4);
}

static void producer_ids_are_never_given_twice(void **state)
{
    struct rig *rig = *state;
    int64_t last = -1;
    for (int start = 0; start < 3; start++) {
        rig_start(rig);
        for (int i = 0; i < 1500; i++) {
            int64_t id;
            struct error err;
            assert_ok(log_new_producer_id(rig->log, &id, &err), &err);
            assert_true(id > last);
            last = id;
        }
        rig_kill(rig);
    }
}

static void a_slow_topic_does_not_pin_the_wal(void **state)
{
    struct rig *rig = *state;
    rig->options.wal_bytes_max = 16 * KIB;
    rig_start(rig);
    produce_many(rig, LARGE, 60);
    assert_eventually(rig_status(rig).wal_bytes <= (16 + WAL_SPARES_MAX * 4) * KIB);
    assert_true(count_log_files(rig) > 0);
    rig_kill(rig);
    memory_fs_lose_power(rig->fs, false);
    rig_start(rig);
    assert_int_equal(count_readable(rig, 0), 60);
    rig_tier(rig, 0);
    assert_eventually(count_log_files(rig) == 0);
}

static void large_topics_move_to_files_of_their_own(void **state)
{
    struct rig *rig = *state;
    rig->options.segment_bytes = MIB;
    rig->options.wal_bytes_max = MIB;
    rig_start(rig);
    for (int topic = 0; topic < RIG_TOPICS; topic++)
        produce_many(rig, (struct rig_batch){.topic = topic, .value_size = topic ? 10 : MIB / 2},
                     1);
    produce_many(rig, (struct rig_batch){.topic = 1, .value_size = MIB * 3 / 4}, 1);
    rig_reclaim(rig);
    assert_int_equal(count_log_files(rig), 2);
    rig_tier(rig, 0);
    rig_reclaim(rig);
    assert_int_equal(count_log_files(rig), 1);
    assert_int_equal(count_readable(rig, 1) + count_readable(rig, 2), 3);
}

static void an_idle_log_gives_its_disk_back(void **state)
{
    struct rig *rig = *state;
    rig->options.idle_ms = 20;
    rig_start(rig);
    assert_int_equal(memory_fs_used(rig->fs), 0);
    for (int round = 0; round < 2; round++) {
        produce_many(rig, (struct rig_batch){.topic = 1}, 1);
        produce_many(rig, LARGE, 20);
        rig_tier(rig, 0);
        assert_eventually(rig_status(rig).wal_bytes == 0);
    }
    assert_int_equal(count_readable(rig, 1), 2);
    rig_tier(rig, 1);
    assert_eventually(memory_fs_used(rig->fs) == 0);
}

static void no_segment_goes_until_the_checkpoint_is_saved(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    rig_break_meta(rig, true);
    assert_produced(rig, SENT_BY(1, 0, 0), ERROR_NONE, 0);
    produce_many(rig, LARGE, 10);
    rig_tier(rig, 0);
    struct error err;
    assert_refused(log_reclaim(rig->log, &err), &err, ERROR_IO, "metadata");
    rig_kill(rig);
    rig_start(rig);
    assert_produced(rig, SENT_BY(1, 0, 0), ERROR_NONE, 0);
}

static int fill_until_throttled(struct rig *rig, struct rig_append *waiting)
{
    int count = 0;
    for (; (size_t)count * INDEX_BYTES_PER_BATCH + rig_status(rig).hot_bytes <=
           rig->options.hot_bytes_max;
         count++)
        produce_many(rig, (struct rig_batch){0}, 1);
    rig_add_batch(waiting, SENT_BY(1, 0, 0));
    rig_send(rig, waiting);
    return count;
}

static void appends_wait_for_tiering(void **state)
{
    struct rig *rig = *state;
    rig->options.hot_bytes_max = 10 * KIB;
    rig_start(rig);
    assert_false(rig_status(rig).wants_tiering);
    struct rig_append waiting = {0};
    int count = fill_until_throttled(rig, &waiting);
    assert_eventually(rig_status(rig).throttling);
    assert_true(rig_status(rig).wants_tiering && rig->asked_to_tier > 0);
    assert_int_equal(log_offsets(rig->topics[0].handle, 0).end, count);
    rig_tier(rig, 0);
    assert_true(rig_wait(&waiting));
    assert_int_equal(waiting.batches[0].base_offset, count);
    assert_false(rig_status(rig).throttling);
    rig_append_free(&waiting);
}

static void appends_do_not_wait_for_ever(void **state)
{
    struct rig *rig = *state;
    rig->options.hot_bytes_max = 10 * KIB;
    rig->options.wait_ms_max = 10;
    rig_start(rig);
    struct rig_append waiting = {0};
    int count = fill_until_throttled(rig, &waiting);
    assert_refused(rig_wait(&waiting), &waiting.err, ERROR_UNAVAILABLE,
                   "tiering is too far behind");
    rig_append_free(&waiting);
    rig_tier(rig, 0);
    assert_produced(rig, SENT_BY(1, 0, 1), ERROR_PRODUCER_SEQUENCE, -1);
    assert_produced(rig, SENT_BY(1, 0, 0), ERROR_NONE, count);
}

static void stopping_answers_a_waiting_append(void **state)
{
    struct rig *rig = *state;
    rig->options.hot_bytes_max = KIB;
    rig_start(rig);
    struct rig_append waiting = {0};
    fill_until_throttled(rig, &waiting);
    log_stop(rig->log);
    assert_refused(rig_wait(&waiting), &waiting.err, ERROR_UNAVAILABLE, "tiering");
    rig_append_free(&waiting);
    assert_produced(rig, SMALL, ERROR_UNAVAILABLE, -1);
}

static void a_filling_disk_keeps_room_to_tier_all_that_is_hot(void **state)
{
    struct rig *rig = *state;
    rig->options.segment_bytes = 64 * MIB;
    memory_fs_set_capacity(rig->fs, MIB);
    rig_start(rig);
    int64_t count = 0;
    while (rig_produce(rig, LARGE).code == ERROR_NONE)
        count++;
    struct log_status status = rig_status(rig);
    assert_true(status.wants_tiering);
    assert_in_range(status.hot_bytes, MIB / 3, MIB / 2);
    assert_true(MIB - memory_fs_used(rig->fs) > status.hot_bytes);
    assert_int_equal(count_readable(rig, 0), count);
    rig_tier(rig, 0);
    rig_reclaim(rig);
    assert_produced(rig, LARGE, ERROR_NONE, count);
}

static void a_full_disk_refuses_appends_until_space_returns(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    assert_produced(rig, SENT_BY(1, 0, 0), ERROR_NONE, 0);
    rig_kill(rig);
    memory_fs_set_capacity(rig->fs, memory_fs_used(rig->fs));
    rig_start(rig);
    assert_int_equal(count_readable(rig, 0), 1);
    assert_produced(rig, SENT_BY(1, 0, 0), ERROR_NONE, 0);
    assert_produced(rig, SENT_BY(1, 0, 1), ERROR_NO_SPACE, -1);
    assert_produced(rig, SENT_BY(2, 0, 0), ERROR_NO_SPACE, -1);
    assert_int_equal(rig_status(rig).fault.code, ERROR_NO_SPACE);

    memory_fs_set_capacity(rig->fs, GIB);
    assert_eventually(rig_status(rig).fault.code == ERROR_NONE);
    assert_produced(rig, SENT_BY(1, 0, 2), ERROR_PRODUCER_SEQUENCE, -1);
    assert_produced(rig, SENT_BY(2, 0, 1), ERROR_PRODUCER_SEQUENCE, -1);
    assert_produced(rig, SENT_BY(1, 0, 1), ERROR_NONE, 1);
    assert_produced(rig, SENT_BY(2, 0, 0), ERROR_NONE, 2);
}

/* Fails one operation after another until it hits the sync, which a second try would let pass. */
static void a_failed_sync_ends_writing_until_a_restart(void **state)
{
    struct rig *rig = *state;
    rig->options.segment_bytes = MIB;
    rig_start(rig);
    produce_many(rig, LARGE, 1);
    for (uint64_t passes = 0; !strstr(rig_status(rig).fault.hint, "restart"); passes++) {
        assert_true(passes < 1000);
        memory_fs_fail(rig->fs, MEMORY_FS_ERROR_ONCE, passes % 5);
        rig_produce(rig, (struct rig_batch){.value_size = 20000});
    }
    size_t acknowledged = count_readable(rig, 0);
    uint64_t syncs = memory_fs_sync_count(rig->fs);
    assert_produced(rig, SMALL, ERROR_IO, -1);
    assert_int_equal(memory_fs_sync_count(rig->fs), syncs);

    /* The restart finds the whole commit in the cache. Having served it, it must never lose it. */
    rig_kill(rig);
    rig_start(rig);
    assert_int_equal(count_readable(rig, 0), acknowledged + 1);
    rig_kill(rig);
    memory_fs_lose_power(rig->fs, false);
    rig_start(rig);
    assert_int_equal(count_readable(rig, 0), acknowledged + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(waiting_appends_share_one_sync_and_keep_their_order),
        RIG_TEST(a_refused_batch_drops_the_states_but_not_the_other_batches),
        RIG_TEST(producers_are_forgotten_by_age_and_by_number),
        RIG_TEST(producer_ids_are_never_given_twice),
        RIG_TEST(a_slow_topic_does_not_pin_the_wal),
        RIG_TEST(large_topics_move_to_files_of_their_own),
        RIG_TEST(an_idle_log_gives_its_disk_back),
        RIG_TEST(no_segment_goes_until_the_checkpoint_is_saved),
        RIG_TEST(appends_wait_for_tiering),
        RIG_TEST(appends_do_not_wait_for_ever),
        RIG_TEST(stopping_answers_a_waiting_append),
        RIG_TEST(a_filling_disk_keeps_room_to_tier_all_that_is_hot),
        RIG_TEST(a_full_disk_refuses_appends_until_space_returns),
        RIG_TEST(a_failed_sync_ends_writing_until_a_restart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
