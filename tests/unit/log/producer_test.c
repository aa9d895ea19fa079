#include "log/producer.h"
#include "support/test.h"

static struct batch_header batch_of(int16_t epoch, int32_t sequence, int32_t count, int64_t offset)
{
    return (struct batch_header){
        .base_offset = offset, .producer = {1, epoch, sequence}, .record_count = count};
}

static enum producer_verdict check(const struct producer_state *state, int16_t epoch,
                                   int32_t sequence, int32_t count)
{
    struct batch_header batch = batch_of(epoch, sequence, count, 0);
    struct producer_batch copy;
    return producer_check(state, &batch, &copy);
}

static void epochs_fence_and_restart_the_sequence(void **unused)
{
    assert_int_equal(check(NULL, 3, 42, 2), PRODUCER_ACCEPT);
    struct batch_header first = batch_of(3, 42, 2, 100);
    struct producer_state state = producer_advance(NULL, &first, 0);
    assert_int_equal(check(&state, 2, 44, 1), PRODUCER_FENCED);
    assert_int_equal(check(&state, 2, 42, 2), PRODUCER_FENCED);
    assert_int_equal(check(&state, 3, 42, 1), PRODUCER_OUT_OF_ORDER);
    assert_int_equal(check(&state, 3, 0, 1), PRODUCER_OUT_OF_ORDER);
    assert_int_equal(check(&state, 4, 44, 1), PRODUCER_OUT_OF_ORDER);
    assert_int_equal(check(&state, 4, 0, 1), PRODUCER_ACCEPT);

    struct batch_header bumped = batch_of(4, 0, 1, 102);
    state = producer_advance(&state, &bumped, 0);
    assert_int_equal(check(&state, 4, 42, 2), PRODUCER_OUT_OF_ORDER);
    assert_int_equal(check(&state, 3, 44, 1), PRODUCER_FENCED);
}

static void a_marker_restarts_the_sequence_only_with_a_higher_epoch(void **unused)
{
    struct batch_header first = batch_of(3, 0, 2, 100);
    struct producer_state state = producer_advance(NULL, &first, 0);
    struct batch_marker marker = {1, 3, true, 9, 1234};
    state = producer_end_transaction(&state, &marker, 0);
    assert_int_equal(check(&state, 3, 0, 2), PRODUCER_DUPLICATE);
    assert_int_equal(check(&state, 3, 2, 1), PRODUCER_ACCEPT);
    assert_int_equal(producer_last_sequence(&state), 1);

    marker.producer_epoch = 4;
    state = producer_end_transaction(&state, &marker, 0);
    marker.producer_epoch = 2; /* a stale marker lowers nothing */
    state = producer_end_transaction(&state, &marker, 0);
    assert_int_equal(check(&state, 3, 2, 1), PRODUCER_FENCED);
    assert_int_equal(check(&state, 4, 2, 1), PRODUCER_OUT_OF_ORDER);
    assert_int_equal(check(&state, 4, 0, 2), PRODUCER_ACCEPT);
    assert_int_equal(producer_last_sequence(&state), -1);
    assert_int_equal(state.coordinator_epoch, 9);
    assert_int_equal(state.last_timestamp_ms, 1234);
}

static void the_last_five_batches_are_known_across_the_wrap_and_storage(void **unused)
{
    struct random random = test_random();
    for (int run = 0; run < 200; run++) {
        struct batch_header sent[20];
        struct producer_state state;
        int64_t sequence = INT32_MAX - (int64_t)random_below(&random, 20);
        for (int i = 0; i < 20; i++) {
            int32_t count = 1 + (int32_t)random_below(&random, 4);
            sent[i] = batch_of(0, (int32_t)(sequence % ((int64_t)INT32_MAX + 1)), count, 1000 * i);
            sequence += count;
            struct producer_batch copy;
            assert_int_equal(producer_check(i ? &state : NULL, &sent[i], &copy), PRODUCER_ACCEPT);
            struct producer_state next = producer_advance(i ? &state : NULL, &sent[i], run);

            struct buf bytes = {0};
            producer_encode(&next, &bytes);
            assert_false(producer_decode(slice_of(bytes.data, bytes.size - 1), &state));
            assert_true(producer_decode(buf_slice(&bytes), &state));
            assert_int_equal(state.last_append_ms, run);
            buf_free(&bytes);

            for (int j = 0; j <= i; j++) {
                bool is_recent = i - j < 5;
                copy.base_offset = -1;
                assert_int_equal(producer_check(&state, &sent[j], &copy),
                                 is_recent ? PRODUCER_DUPLICATE : PRODUCER_OUT_OF_ORDER);
                assert_int_equal(copy.base_offset, is_recent ? 1000 * j : -1);
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(epochs_fence_and_restart_the_sequence),
        cmocka_unit_test(a_marker_restarts_the_sequence_only_with_a_higher_epoch),
        cmocka_unit_test(the_last_five_batches_are_known_across_the_wrap_and_storage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
