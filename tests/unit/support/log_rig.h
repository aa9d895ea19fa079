/* A log on a disk in memory, with topics, a wall clock that the test sets, and blocking appends. */
#pragma once

#include "base/clock.h"
#include "format/batch/marker.h"
#include "log/log.h"
#include "support/memory_fs.h"

#include <semaphore.h>
#include <stdatomic.h>

#define RIG_TOPICS 3
#define RIG_PARTITIONS 3
#define RIG_BATCHES_MAX 4
#define RIG_WAL "/data/wal"
#define RIG_STORE "/data/store"

struct rig_topic {
    struct log_topic *handle;
    int64_t id;
    int64_t cold_sequence; /* what the next start is told */
    int64_t cold_offsets[RIG_PARTITIONS];
    atomic_int heard; /* calls of the listener */
};

struct rig {
    struct fs *fs;
    struct log_options options; /* may be changed before a start */
    struct clock clock;
    _Atomic int64_t wall_ms;
    atomic_int asked_to_tier;
    struct log *log;
    struct rig_topic topics[RIG_TOPICS];
};

/* With segments of 4 KiB, and no limit or timer that a test would meet. Not started. */
struct rig *rig_new(uint64_t seed);
void rig_free(struct rig *rig);

/* A cmocka test whose state is such a rig. */
#define RIG_TEST(name) cmocka_unit_test_setup_teardown(name, rig_set_up, rig_tear_down)
int rig_set_up(void **state);
int rig_tear_down(void **state);

/* After a failure the rig is stopped. */
MUST_USE bool rig_try_start(struct rig *rig, struct error *err);
void rig_start(struct rig *rig);
void rig_stop(struct rig *rig);

/* Ends the log without letting it touch the disk or the metadata again. */
void rig_kill(struct rig *rig);

/* While it is set, the metadata refuses writes. */
void rig_break_meta(struct rig *rig, bool broken);

/* Makes all that is stable of the topic cold. */
void rig_tier(struct rig *rig, int topic);
void rig_reclaim(struct rig *rig);
struct log_status rig_status(struct rig *rig);

/* An append, with room for its parts. Start with a zeroed struct. */
struct rig_append {
    struct log_append append;
    struct log_batch batches[RIG_BATCHES_MAX];
    struct buf bytes[RIG_BATCHES_MAX];
    int topics[RIG_BATCHES_MAX];
    struct log_state state;
    struct error err; /* ERROR_NONE if it succeeded */
    sem_t answered;
};

struct rig_batch {
    int topic;
    int32_t partition;
    uint32_t record_count; /* 0 means 1 */
    size_t value_size;
    int64_t timestamp_ms;
    const struct batch_producer *producer; /* or NULL */
    bool is_transactional;
};

/* The values differ from those of every other batch. */
void rig_add_batch(struct rig_append *append, struct rig_batch batch);
void rig_add_marker(struct rig_append *append, int topic, int32_t partition,
                    struct batch_marker marker);
void rig_set_state(struct rig_append *append, const char *key, struct slice value);

/* An append can be sent again, even after a restart. */
void rig_send(struct rig *rig, struct rig_append *append);
bool rig_wait(struct rig_append *append);
void rig_append_free(struct rig_append *append);

struct rig_outcome {
    enum error_code code; /* the append's error, or else the batch's refusal */
    int64_t offset;
};

struct rig_outcome rig_produce(struct rig *rig, struct rig_batch batch);

#define assert_produced(rig, batch, expected_code, expected_offset) \
    do { \
        struct rig_outcome outcome = rig_produce(rig, batch); \
        assert_int_equal(outcome.code, expected_code); \
        assert_int_equal(outcome.offset, expected_offset); \
    } while (0)

/* Waits for the log's threads to bring it about, and fails the test if they never do. */
#define assert_eventually(condition) \
    for (int tries = 0; !(condition); tries++) \
    rig_pause(tries, #condition)

void rig_pause(int tries, const char *condition);
