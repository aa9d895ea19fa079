#include "base/map.h"

#include "support/test.h"

static void agrees_with_an_array_under_random_changes(void **state)
{
    enum {
        KEYS = 300
    };
    struct random random = test_random();
    struct map map = {0};
    char values[KEYS];
    void *model[KEYS] = {0};
    for (int step = 0; step < 50000; step++) {
        uint64_t key = random_below(&random, KEYS);
        assert_ptr_equal(map_get(&map, MAP_KEY(key)), model[key]);
        if (random_below(&random, 2)) {
            model[key] = &values[random_below(&random, KEYS)];
            map_put(&map, MAP_KEY(key), model[key]);
        } else {
            assert_ptr_equal(map_remove(&map, MAP_KEY(key)), model[key]);
            model[key] = NULL;
        }
    }
    size_t expected = 0;
    for (size_t key = 0; key < KEYS; key++)
        expected += model[key] != NULL;
    size_t visited = 0;
    for (size_t cursor = 0; map_next(&map, &cursor);)
        visited++;
    assert_int_equal(visited, expected);
    assert_int_equal(map.count, expected);
    map_free(&map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_with_an_array_under_random_changes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
