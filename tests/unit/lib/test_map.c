#include "lib/map.h"

#include <stdio.h>

#include "tests/unit/unit.h"

#define KEYS 200

START_TEST(an_empty_map_holds_nothing)
{
    struct map map = {0};

    ck_assert(!map_get(&map, "") && !map_remove(&map, "") && !map_next(&map, &(size_t){0}));
    map_done(&map);
}

/* Many removals from a small table wrap probes round its end. An array is the model. */
START_TEST(random_changes_match_a_model)
{
    static int values[KEYS][2];
    CLEANUP(map_done) struct map map = {0};
    void *model[KEYS] = {0};
    unsigned seed = 7;
    char key[KEYS + 1];

    for (int step = 0; step < 100000; step++) {
        int at = rand_r(&seed) % KEYS;
        void *value = rand_r(&seed) % 3 ? &values[at][step % 2] : NULL;

        snprintf(key, sizeof(key), "%0*d", at % 40, at);
        if (map_get(&map, key) != model[at] ||
            (value ? map_put(&map, key, value) : map_remove(&map, key)) != model[at])
            ck_abort_msg("step %d", step);
        model[at] = value;
    }

    size_t cursor = 0;
    size_t visited = 0;
    for (int *value; (value = map_next(&map, &cursor)); visited++)
        ck_assert_ptr_eq(TAKE(model[(value - values[0]) / 2]), value);
    ck_assert_uint_eq(visited, map.count);
    for (int at = 0; at < KEYS; at++)
        ck_assert_ptr_null(model[at]);
}

START_TEST(every_byte_and_the_length_change_the_hash)
{
    char bytes[40] = "";

    for (size_t i = 0; i < sizeof(bytes); i++) {
        uint64_t before = hash_bytes(bytes, sizeof(bytes));
        ck_assert(hash_bytes(bytes, i) != hash_bytes(bytes, i + 1));
        bytes[i] = 1;
        ck_assert(hash_bytes(bytes, sizeof(bytes)) != before);
    }
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, an_empty_map_holds_nothing);
    tcase_add_test(tests, random_changes_match_a_model);
    tcase_add_test(tests, every_byte_and_the_length_change_the_hash);
}
