#include "store/store.h"
#include "support/memory_fs.h"
#include "support/test.h"

#include "base/thread.h"

#define WORKERS 4

struct fixture {
    struct fs *fs;
    char *root;
    struct store *store;
};

static void open_store(struct fixture *fixture)
{
    struct error err;
    assert_ok(store_open_directory(fixture->fs, fixture->root, &fixture->store, &err), &err);
}

static int on_disk(void **state)
{
    struct fixture *fixture = *state = mem_alloc(sizeof *fixture);
    *fixture = (struct fixture){fs_system(), test_folder_new(), NULL};
    open_store(fixture);
    return 0;
}

static int in_memory(void **state)
{
    struct fixture *fixture = *state = mem_alloc(sizeof *fixture);
    *fixture = (struct fixture){memory_fs_open(1), mem_copy_text("/var/store"), NULL};
    open_store(fixture);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    store_close(fixture->store);
    if (fixture->fs == fs_system()) {
        test_folder_remove(fixture->root);
    } else {
        memory_fs_close(fixture->fs);
        free(fixture->root);
    }
    free(fixture);
    return 0;
}

static void put(struct store *store, const char *key, const char *text)
{
    struct error err;
    assert_ok(store_put(store, key, slice_of_text(text), &err), &err);
}

/* Whether the objects under the prefix are these, written as "key=content ". */
static bool holds(struct store *store, const char *prefix, const char *expected)
{
    struct error err;
    struct buf text = {0};
    store_entries entries = {0};
    assert_ok(store_list(store, prefix, &entries, &err), &err);
    for (size_t i = 0; i < entries.count; i++) {
        buf_printf(&text, "%s=", entries.items[i].key);
        size_t before = text.size;
        assert_ok(store_read_all(store, entries.items[i].key, MIB, &text, &err), &err);
        assert_int_equal(text.size - before, entries.items[i].size);
        buf_put_byte(&text, ' ');
    }
    bool same = strcmp(buf_text(&text), expected) == 0;
    store_entries_free(&entries);
    buf_free(&text);
    return same;
}

static void assert_only_own_folder_is_left(struct fixture *fixture)
{
    struct error err;
    fs_entries entries = {0};
    assert_ok(fs_list(fixture->fs, fixture->root, &entries, &err), &err);
    assert_int_equal(entries.count, 1);
    assert_string_equal(entries.items[0].name, ".tarn");
    fs_entries_free(&entries);
}

static void objects_are_put_listed_and_deleted(void **state)
{
    struct fixture *fixture = *state;
    struct store *store = fixture->store;
    struct error err;
    put(store, "t/data/2", "old");
    put(store, "t/data/2", "two");
    put(store, "t/data/10", "");
    put(store, "t/date", "x");
    put(store, "t-2/a b%", "y");
    assert_true(holds(store, "", "t-2/a b%=y t/data/10= t/data/2=two t/date=x "));
    assert_true(holds(store, "t/dat", "t/data/10= t/data/2=two t/date=x "));
    assert_true(holds(store, "t/data/", "t/data/10= t/data/2=two "));
    assert_true(holds(store, "t/date/", "") && holds(store, "no/such/", ""));

    static const char *const absent[] = {"t/data/3", "t/data", "t/date/x", "no/such/key"};
    for (size_t i = 0; i < ARRAY_COUNT(absent); i++) {
        struct store_object *object;
        assert_refused(store_object_open(store, absent[i], &object, &err), &err, ERROR_NOT_FOUND,
                       absent[i]);
        assert_ok(store_delete(store, absent[i], &err), &err);
    }
    assert_ok(store_delete_prefix(store, "t/", &err), &err);
    assert_true(holds(store, "", "t-2/a b%=y "));
    assert_refused(store_delete_prefix(store, "", &err), &err, ERROR_INVALID, "whole store");
    assert_ok(store_delete(store, "t-2/a b%", &err), &err);
    assert_only_own_folder_is_left(fixture);
}

static void an_open_object_is_read_by_range_and_outlives_its_key(void **state)
{
    struct store *store = ((struct fixture *)*state)->store;
    struct error err;
    put(store, "a", "0123456789");
    struct buf all = {0};
    assert_refused(store_read_all(store, "a", 9, &all, &err), &err, ERROR_TOO_LARGE, "9 bytes");
    struct store_object *object;
    assert_ok(store_object_open(store, "a", &object, &err), &err);
    put(store, "a", "other");
    char text[4] = {0};
    assert_int_equal(store_object_size(object), 10);
    assert_ok(store_object_read(object, 7, text, 3, &err), &err);
    assert_string_equal(text, "789");
    assert_refused(store_object_read(object, 8, text, 3, &err), &err, ERROR_OUT_OF_RANGE, "\"a\"");
    assert_refused(store_object_read(object, UINT64_MAX, text, 2, &err), &err, ERROR_OUT_OF_RANGE,
                   "\"a\"");
    store_object_close(object);
}

static void keys_cannot_leave_the_store(void **state)
{
    struct store *store = ((struct fixture *)*state)->store;
    assert_string_equal(store_location(store), "file:///var/store");
    char long_part[STORE_KEY_PART_BYTES_MAX + 2] = {0};
    memset(long_part, 'x', sizeof long_part - 1);
    const char *const keys[] = {"",   "..",   "../a", "a/../../b", "/a",
                                "a/", "a//b", "./a",  long_part};
    struct error err;
    for (size_t i = 0; i < ARRAY_COUNT(keys); i++) {
        struct store_object *object;
        assert_refused(store_put(store, keys[i], SLICE_NULL, &err), &err, ERROR_INVALID, "key");
        assert_refused(store_object_open(store, keys[i], &object, &err), &err, ERROR_INVALID,
                       "key");
        assert_refused(store_delete(store, keys[i], &err), &err, ERROR_INVALID, "key");
    }
    assert_refused(store_delete_prefix(store, "../", &err), &err, ERROR_INVALID, "key");
    assert_true(holds(store, "..", ""));
}

static void lose_power(struct fixture *fixture, bool tears)
{
    store_close(fixture->store);
    memory_fs_lose_power(fixture->fs, tears);
    open_store(fixture);
}

static void each_change_is_atomic_and_durable_whatever_fails(void **state)
{
    static const char *const stages[] = {"", "a/b/c=first ", "a/b/c=second ", ""};
    struct fixture *fixture = *state;
    for (uint64_t round = 0; round < 600; round++) {
        struct store *store = fixture->store;
        struct error err;
        memory_fs_fail(fixture->fs, round % 2 ? MEMORY_FS_DEAD : MEMORY_FS_ERROR_ONCE, round / 20);
        size_t done = store_put(store, "a/b/c", SLICE_LITERAL("first"), &err);
        done += done == 1 && store_put(store, "a/b/c", SLICE_LITERAL("second"), &err);
        done += done == 2 && store_delete(store, "a/b/c", &err);
        lose_power(fixture, round % 4 < 2);
        assert_true(holds(fixture->store, "", stages[done]) ||
                    (done < 3 && holds(fixture->store, "", stages[done + 1])));
        assert_ok(store_delete(fixture->store, "a/b/c", &err), &err);
        assert_int_equal(memory_fs_used(fixture->fs), 0);
    }
}

static void a_folder_that_a_killed_process_made_is_synced(void **state)
{
    struct fixture *fixture = *state;
    struct error err;
    assert_ok(fixture->fs->make_folder(fixture->fs, "/var/store/a", &err), &err);
    put(fixture->store, "a/b/c", "kept");
    lose_power(fixture, false);
    assert_true(holds(fixture->store, "", "a/b/c=kept "));
}

static void a_full_disk_leaves_nothing_behind(void **state)
{
    struct fixture *fixture = *state;
    struct error err;
    memory_fs_fail(fixture->fs, MEMORY_FS_NO_SPACE_ONCE, 1);
    assert_refused(store_put(fixture->store, "a/b", SLICE_LITERAL("0123456789abcdef"), &err), &err,
                   ERROR_NO_SPACE, "a/b");
    assert_int_equal(memory_fs_used(fixture->fs), 0);
    assert_only_own_folder_is_left(fixture);
}

struct worker {
    struct store *store;
    char *key;
    struct error err;
    bool ok;
};

static void *put_and_delete(void *argument)
{
    struct worker *worker = argument;
    worker->ok = true;
    for (int i = 0; worker->ok && i < 300; i++)
        worker->ok = store_put(worker->store, worker->key, SLICE_NULL, &worker->err) &&
                     store_delete(worker->store, worker->key, &worker->err);
    return NULL;
}

static void threads_share_a_folder_that_comes_and_goes(void **state)
{
    struct fixture *fixture = *state;
    struct worker workers[WORKERS];
    pthread_t threads[WORKERS];
    for (int i = 0; i < WORKERS; i++) {
        workers[i] = (struct worker){.store = fixture->store, .key = mem_format("a/b/%d", i)};
        threads[i] = thread_start("worker", put_and_delete, &workers[i]);
    }
    for (int i = 0; i < WORKERS; i++) {
        pthread_join(threads[i], NULL);
        assert_ok(workers[i].ok, &workers[i].err);
        free(workers[i].key);
    }
    assert_only_own_folder_is_left(fixture);
}

#define TEST(name, set_up) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(objects_are_put_listed_and_deleted, on_disk),
        TEST(objects_are_put_listed_and_deleted, in_memory),
        TEST(an_open_object_is_read_by_range_and_outlives_its_key, on_disk),
        TEST(keys_cannot_leave_the_store, in_memory),
        TEST(each_change_is_atomic_and_durable_whatever_fails, in_memory),
        TEST(a_folder_that_a_killed_process_made_is_synced, in_memory),
        TEST(a_full_disk_leaves_nothing_behind, in_memory),
        TEST(threads_share_a_folder_that_comes_and_goes, in_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
