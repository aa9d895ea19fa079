#include "base/arena.h"

#include "support/test.h"

#include <stdalign.h>

static void allocations_are_zeroed_aligned_and_apart(void **state)
{
    struct random random = test_random();
    struct arena arena = {0};
    struct slice parts[250];
    size_t total = 0;
    for (size_t i = 0; i < ARRAY_COUNT(parts); i++) {
        size_t size = i % 100 == 99 ? 300 * KIB : random_below(&random, 2000);
        uint8_t *memory = arena_alloc(&arena, size, 1);
        assert_int_equal((uintptr_t)memory % alignof(max_align_t), 0);
        for (size_t at = 0; at < size; at++)
            memory[at] += (uint8_t)i;
        parts[i] = slice_of(memory, size);
        total += size;
    }
    for (size_t i = 0; i < ARRAY_COUNT(parts); i++) {
        for (size_t at = 0; at < parts[i].size; at++)
            assert_int_equal(parts[i].data[at], i);
    }
    assert_in_range(arena.bytes, total, 2 * total);
    arena_free(&arena);
    assert_int_equal(arena.bytes, 0);
}

static void copies_end_in_a_nul_and_null_stays_null(void **state)
{
    struct arena arena = {0};
    assert_slice_equal(arena_copy(&arena, SLICE_NULL), SLICE_NULL);
    assert_slice_equal(arena_copy(&arena, SLICE_LITERAL("")), SLICE_LITERAL(""));
    assert_string_equal((const char *)arena_copy(&arena, slice_of("abcdef", 3)).data, "abc");
    assert_string_equal(arena_text(&arena, SLICE_NULL), "");
    assert_string_equal(arena_format(&arena, "%s-%d", "a", 7), "a-7");
    arena_free(&arena);
}

static void adopted_memory_lives_until_its_new_arena_is_freed(void **state)
{
    struct arena arena = {0};
    struct arena other = {0};
    const char *own = arena_format(&arena, "own");
    const char *first = arena_format(&other, "first");
    const char *second = arena_format(&other, "%5000s", "second");
    size_t bytes = arena.bytes + other.bytes;
    arena_adopt(&arena, &other);
    arena_adopt(&arena, &other);
    arena_free(&other);
    assert_int_equal(arena.bytes, bytes);
    assert_string_equal(arena_format(&arena, "%s %s %s", own, first, second + 4994),
                        "own first second");
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(allocations_are_zeroed_aligned_and_apart),
        cmocka_unit_test(copies_end_in_a_nul_and_null_stays_null),
        cmocka_unit_test(adopted_memory_lives_until_its_new_arena_is_freed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
