/* Damage to the log's files is an error that names the file, and never fewer or other records. */
#include "log/frame.h"
#include "meta/meta.h"
#include "support/log_rig.h"
#include "support/test.h"

#define BATCH_COUNT 12
#define LOG_FILE RIG_STORE "/.tarn/log/0000000000000000.log"
#define MIDDLE_SEGMENT RIG_WAL "/0000000000000002.wal"
#define LAST_SEGMENT RIG_WAL "/0000000000000003.wal"

static const char *const FILES[] = {LOG_FILE, MIDDLE_SEGMENT, LAST_SEGMENT};

static bool read_everything(struct rig *rig, struct buf *out, struct error *err)
{
    return log_read(rig->topics[0].handle, &(struct log_read){.bytes_max = GIB}, out, err);
}

/* Three segments' worth, of which the first has moved to a log file. The last commit is later than
 * the checkpoint, and the metadata stays as it is from here on. */
static int set_up(void **state)
{
    struct rig *rig = *state = rig_new(1);
    rig->options.segment_bytes = 900;
    rig->options.wal_bytes_max = 1800;
    rig_start(rig);
    for (int i = 0; i < BATCH_COUNT; i++) {
        assert_int_equal(rig_produce(rig, (struct rig_batch){.value_size = 40}).offset, i);
        if (i == BATCH_COUNT - 3) {
            rig_reclaim(rig);
            rig_break_meta(rig, true);
        }
    }
    rig_stop(rig);
    return 0;
}

static int tear_down(void **state)
{
    rig_free(*state);
    return 0;
}

static void flip(struct rig *rig, const char *path, uint64_t position, uint8_t bits)
{
    struct file *file;
    uint8_t byte = 0;
    struct error err;
    assert_ok(fs_open(rig->fs, path, FS_WRITE, &file, &err), &err);
    assert_ok(file_read_at(file, position, &byte, 1, &err), &err);
    byte ^= bits;
    assert_ok(file_write_at(file, position, slice_of(&byte, 1), &err), &err);
    file_close(file);
}

static void assert_names(const struct error *err, const char *path)
{
    if ((err->code != ERROR_CORRUPT && err->code != ERROR_UNSUPPORTED) ||
        strstr(err->message, strrchr(path, '/')) == NULL)
        fail_msg("%s: code %d: %s", path, err->code, err->message);
}

static void any_flipped_bit_is_harmless_or_named(void **state)
{
    struct rig *rig = *state;
    struct random random = test_random();
    struct error err;
    struct buf original = {0};
    rig_start(rig);
    assert_ok(read_everything(rig, &original, &err), &err);
    rig_stop(rig);
    for (size_t i = 0; i < ARRAY_COUNT(FILES); i++) {
        struct buf content = {0};
        assert_ok(fs_read_all(rig->fs, FILES[i], MIB, &content, &err), &err);
        size_t noticed = 0;
        for (size_t position = 0; position < content.size; position++) {
            uint8_t bit = (uint8_t)(1 << random_below(&random, 8));
            flip(rig, FILES[i], position, bit);
            struct buf got = {0};
            if (rig_try_start(rig, &err) && read_everything(rig, &got, &err)) {
                assert_slice_equal(buf_slice(&got), buf_slice(&original));
            } else {
                assert_names(&err, FILES[i]);
                noticed++;
            }
            buf_free(&got);
            rig_stop(rig);
            flip(rig, FILES[i], position, bit);
        }
        assert_true(noticed > content.size / 2);
        buf_free(&content);
    }
    buf_free(&original);
}

static void a_missing_file_is_named(void **state)
{
    struct rig *rig = *state;
    struct error err;
    for (size_t i = 0; i < ARRAY_COUNT(FILES); i++) {
        assert_ok(fs_rename(rig->fs, FILES[i], "/elsewhere", &err), &err);
        assert_false(rig_try_start(rig, &err));
        assert_names(&err, FILES[i]);
        assert_ok(fs_rename(rig->fs, "/elsewhere", FILES[i], &err), &err);
    }
    rig_start(rig);
    assert_int_equal(log_offsets(rig->topics[0].handle, 0).end, BATCH_COUNT);
}

static void a_shortened_file_is_named(void **state)
{
    struct rig *rig = *state;
    struct error err;
    for (size_t i = ARRAY_COUNT(FILES); i-- > 0;) {
        for (uint64_t size = 300; size > 0; size /= 10) {
            struct file *file;
            assert_ok(fs_open(rig->fs, FILES[i], FS_WRITE, &file, &err), &err);
            assert_ok(file_truncate(file, size, &err), &err);
            file_close(file);
            assert_false(rig_try_start(rig, &err));
            assert_names(&err, FILES[i]);
        }
    }
}

static void a_newer_format_is_refused(void **state)
{
    struct rig *rig = *state;
    struct error err;
    flip(rig, LAST_SEGMENT, 8, FRAME_FORMAT_VERSION ^ 77);
    assert_refused(rig_try_start(rig, &err), &err, ERROR_UNSUPPORTED, "version 77 is newer");
}

static void lost_metadata_does_not_cost_the_records(void **state)
{
    struct rig *rig = *state;
    struct meta *original = rig->options.meta;
    struct error err;
    assert_ok(meta_open(":memory:", &rig->options.meta, &err), &err);
    assert_refused(rig_try_start(rig, &err), &err, ERROR_CORRUPT, "metadata knows nothing");
    meta_close(rig->options.meta);
    rig->options.meta = original;
    rig_start(rig);
    assert_int_equal(log_offsets(rig->topics[0].handle, 0).end, BATCH_COUNT);
}

static void a_gap_after_the_cold_records_is_an_error(void **state)
{
    struct rig *rig = *state;
    struct error err;
    rig->topics[0].cold_offsets[0] = 1;
    assert_refused(rig_try_start(rig, &err), &err, ERROR_CORRUPT, "does not continue");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(any_flipped_bit_is_harmless_or_named),
        TEST(a_missing_file_is_named),
        TEST(a_shortened_file_is_named),
        TEST(a_newer_format_is_refused),
        TEST(lost_metadata_does_not_cost_the_records),
        TEST(a_gap_after_the_cold_records_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
