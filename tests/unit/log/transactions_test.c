/* What the model test cannot say of transactions: refusals, pressure, forgetting and times. */
#include "format/batch/reader.h"
#include "log/internal.h"
#include "support/log_rig.h"
#include "support/test.h"

#define SENT_BY(id, epoch, sequence, ...) \
    ((struct rig_batch){.producer = &(struct batch_producer){id, epoch, sequence}, __VA_ARGS__})
#define IN_TRANSACTION(id, epoch, sequence) SENT_BY(id, epoch, sequence, .is_transactional = true)
#define ELSEWHERE ((struct rig_batch){.partition = 1, .value_size = 1000})

/* With a state, as a coordinator does. */
static void commit(struct rig *rig, int64_t id, int16_t epoch)
{
    struct rig_append append = {0};
    rig_add_marker(&append, 0, 0, (struct batch_marker){id, epoch, true, 0, 0});
    rig_set_state(&append, "outcome", SLICE_LITERAL("committed"));
    rig_send(rig, &append);
    assert_ok(rig_wait(&append), &append.err);
    assert_int_equal(append.batches[0].refusal, ERROR_NONE);
    rig_append_free(&append);
}

static struct log_offsets offsets_of(struct rig *rig)
{
    return log_offsets(rig->topics[0].handle, 0);
}

static void a_marker_fences_the_epoch_that_it_ends(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    assert_produced(rig, IN_TRANSACTION(1, 0, 0), ERROR_NONE, 0);
    assert_produced(rig, SENT_BY(1, 0, 1), ERROR_TRANSACTION_STATE, -1);
    commit(rig, 1, 1);
    rig_tier(rig, 0);
    rig_stop(rig);
    rig_start(rig);
    assert_produced(rig, IN_TRANSACTION(1, 0, 1), ERROR_PRODUCER_FENCED, -1);
    assert_produced(rig, IN_TRANSACTION(1, 1, 1), ERROR_PRODUCER_SEQUENCE, -1);
    assert_produced(rig, IN_TRANSACTION(1, 1, 0), ERROR_NONE, 2);
}

static void a_new_producer_that_bumps_epochs_starts_at_zero(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    struct rig_append append = {0};
    rig_add_batch(&append, IN_TRANSACTION(1, 0, 1));
    rig_add_batch(&append, IN_TRANSACTION(2, 0, 1));
    append.batches[0].bumps_epoch = true;
    rig_send(rig, &append);
    assert_true(rig_wait(&append));
    assert_int_equal(append.batches[0].refusal, ERROR_PRODUCER_SEQUENCE);
    assert_int_equal(append.batches[1].refusal, ERROR_NONE);
    rig_append_free(&append);
}

static void a_marker_for_a_dropped_topic_keeps_its_states(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    assert_produced(rig, IN_TRANSACTION(1, 0, 0), ERROR_NONE, 0);
    log_drop_topic(rig->topics[0].handle);
    assert_int_equal(rig_status(rig).hot_bytes, 0);
    commit(rig, 1, 0);
    struct buf value = {0};
    assert_true(log_get_state(rig->log, SLICE_LITERAL("outcome"), &value));
    buf_free(&value);
}

static void a_producer_in_a_transaction_is_never_forgotten(void **state)
{
    struct rig *rig = *state;
    rig->options.producers_max = 2;
    rig_start(rig);
    assert_produced(rig, IN_TRANSACTION(1, 3, 0), ERROR_NONE, 0);
    for (int64_t id = 10; id < 20; id++) {
        rig->wall_ms += LOG_PRODUCER_EXPIRY_MS / 2;
        assert_produced(rig, SENT_BY(id, 0, 0, .partition = 1), ERROR_NONE, id - 10);
        rig_stop(rig);
        rig_start(rig);
    }
    assert_produced(rig, IN_TRANSACTION(1, 2, 1), ERROR_PRODUCER_FENCED, -1);
    assert_produced(rig, IN_TRANSACTION(1, 3, 0), ERROR_NONE, 0);
    commit(rig, 1, 3);
    rig->wall_ms += LOG_PRODUCER_EXPIRY_MS;
    assert_produced(rig, SENT_BY(1, 2, 9), ERROR_NONE, 2);
}

static void an_open_transaction_pins_neither_the_wal_nor_the_index(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    assert_produced(rig, IN_TRANSACTION(1, 0, 0), ERROR_NONE, 0);
    for (int i = 0; i < 40; i++)
        assert_produced(rig, ELSEWHERE, ERROR_NONE, i);
    rig_tier(rig, 0);
    rig_reclaim(rig);
    assert_int_equal(rig_status(rig).wal_bytes, 0);
    assert_int_equal(rig->topics[0].handle->index.batches.capacity, 0);

    rig->wall_ms += 60000;
    commit(rig, 1, 0);
    for (int start = 0; start < 2; start++) {
        struct log_backlog backlog = log_backlog(rig->topics[0].handle);
        assert_int_equal(backlog.sequences.begin, 40);
        assert_int_equal(backlog.sequences.end, 42);
        assert_int_equal(backlog.oldest_append_ms, rig->wall_ms);
        rig_kill(rig);
        rig_start(rig);
    }
}

static void too_much_held_refuses_only_what_would_be_held(void **state)
{
    struct rig *rig = *state;
    rig->options.hot_bytes_max = 10 * KIB;
    rig_start(rig);
    int32_t count = 0;
    while (rig_produce(rig, IN_TRANSACTION(1, 0, count)).code == ERROR_NONE)
        assert_true(count++ < 1000);
    assert_produced(rig, IN_TRANSACTION(1, 0, count), ERROR_UNAVAILABLE, -1);
    assert_produced(rig, IN_TRANSACTION(1, 0, count - 1), ERROR_NONE, count - 1);
    assert_produced(rig, SENT_BY(2, 0, 5), ERROR_UNAVAILABLE, -1);
    assert_produced(rig, ELSEWHERE, ERROR_NONE, 0);
    assert_false(rig_status(rig).wants_tiering);
    commit(rig, 1, 0);
    rig_tier(rig, 0);
    assert_produced(rig, SENT_BY(2, 0, 6), ERROR_PRODUCER_SEQUENCE, -1);
    assert_produced(rig, SENT_BY(2, 0, 5), ERROR_NONE, count + 1);
}

static void a_forgotten_transaction_leaves_room_for_those_of_other_partitions(void **state)
{
    struct rig *rig = *state;
    rig->options.hot_bytes_max = 10 * KIB;
    rig_start(rig);
    assert_produced(rig, IN_TRANSACTION(1, 0, 0), ERROR_NONE, 0);
    for (int count = 0; rig_produce(rig, (struct rig_batch){0}).code == ERROR_NONE; count++)
        assert_true(count < 1000);
    rig_kill(rig);
    rig_start(rig);
    assert_produced(rig, SENT_BY(3, 0, 0), ERROR_UNAVAILABLE, -1);
    assert_produced(rig, SENT_BY(2, 0, 0, .is_transactional = true, .partition = 1), ERROR_NONE, 0);
}

static void a_marker_overtakes_throttled_batches_but_not_its_own(void **state)
{
    struct rig *rig = *state;
    rig->options.hot_bytes_max = KIB;
    rig_start(rig);
    assert_produced(rig, IN_TRANSACTION(1, 0, 0), ERROR_NONE, 0);
    assert_produced(rig, ELSEWHERE, ERROR_NONE, 0);
    struct rig_append other = {0};
    struct rig_append own = {0};
    rig_add_batch(&other, SENT_BY(2, 0, 0));
    rig_add_batch(&own, IN_TRANSACTION(1, 0, 1));
    rig_send(rig, &other);
    rig_send(rig, &own);
    assert_eventually(rig_status(rig).throttling);
    commit(rig, 1, 0);
    assert_refused(rig_wait(&own), &own.err, ERROR_UNAVAILABLE, "tiering");
    assert_int_equal(offsets_of(rig).stable, 2);
    rig_tier(rig, 0);
    assert_true(rig_wait(&other));
    assert_int_equal(other.batches[0].base_offset, 2);
    rig_append_free(&other);
    rig_append_free(&own);
}

static void markers_use_the_reserve_of_a_full_disk(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    assert_produced(rig, SENT_BY(1, 0, 0, .is_transactional = true, .value_size = MIB), ERROR_NONE,
                    0);
    memory_fs_set_capacity(rig->fs, MIB + MIB / 2); /* too little to tier that */

    /* While the first marker syncs, a batch and a second marker come to share a group. */
    struct rig_append appends[3] = {0};
    rig_add_marker(&appends[0], 1, 0, (struct batch_marker){.producer_id = 2});
    rig_add_batch(&appends[1], ELSEWHERE);
    rig_add_marker(&appends[2], 0, 0, (struct batch_marker){.producer_id = 1});
    memory_fs_pause_syncs(rig->fs, true);
    for (int i = 0; i < 3; i++)
        rig_send(rig, &appends[i]);
    memory_fs_pause_syncs(rig->fs, false);
    for (int i = 0; i < 3; i++) {
        rig_wait(&appends[i]);
        assert_int_equal(appends[i].err.code, i == 1 ? ERROR_NO_SPACE : ERROR_NONE);
        rig_append_free(&appends[i]);
    }
    assert_int_equal(offsets_of(rig).stable, 2);
    for (int i = 0; i < 100; i++) /* more than a segment takes */
        commit(rig, 3, 0);
}

static void the_append_time_is_stamped_and_repeated(void **state)
{
    struct rig *rig = *state;
    rig_start(rig);
    int64_t first_ms = rig->wall_ms;
    struct rig_append append = {0};
    rig_add_batch(&append, SENT_BY(1, 0, 0, .record_count = 2, .timestamp_ms = 5));
    append.batches[0].takes_append_time = true;
    for (int copy = 0; copy < 2; copy++) {
        rig_send(rig, &append);
        assert_true(rig_wait(&append));
        assert_int_equal(append.batches[0].append_time_ms, first_ms);
        rig->wall_ms += 1000;
        rig_kill(rig);
        rig_start(rig);
    }
    struct buf bytes = {0};
    struct batch_reader reader = {0};
    struct error err;
    assert_ok(log_read(rig->topics[0].handle, &(struct log_read){.bytes_max = MIB}, &bytes, &err),
              &err);
    assert_ok(batch_reader_open(&reader, buf_slice(&bytes), &err), &err);
    assert_int_equal(reader.min_timestamp_ms, first_ms);
    assert_int_equal(log_max_time(rig->topics[0].handle, 0, 0), first_ms);
    batch_reader_free(&reader);
    buf_free(&bytes);
    rig_append_free(&append);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_marker_fences_the_epoch_that_it_ends),
        RIG_TEST(a_new_producer_that_bumps_epochs_starts_at_zero),
        RIG_TEST(a_marker_for_a_dropped_topic_keeps_its_states),
        RIG_TEST(a_producer_in_a_transaction_is_never_forgotten),
        RIG_TEST(an_open_transaction_pins_neither_the_wal_nor_the_index),
        RIG_TEST(too_much_held_refuses_only_what_would_be_held),
        RIG_TEST(a_forgotten_transaction_leaves_room_for_those_of_other_partitions),
        RIG_TEST(a_marker_overtakes_throttled_batches_but_not_its_own),
        RIG_TEST(markers_use_the_reserve_of_a_full_disk),
        RIG_TEST(the_append_time_is_stamped_and_repeated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
