#include "base/text.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

struct pair {
    uint64_t key, order;
};

static void sorting_is_stable(void **state)
{
    (void)state;
    LOCAL_VECTOR(struct pair, pairs);
    for (uint64_t i = 0; i < 5000; i++)
        assert_true(vector_push(&pairs, (struct pair){hash_mix(0, i % 700), i}));
    assert_true(vector_sort_by(&pairs, key));
    for (size_t i = 1; i < pairs.count; i++) {
        const struct pair *before = &pairs.items[i - 1], *pair = &pairs.items[i];
        assert_true(before->key < pair->key || (before->key == pair->key && before->order < pair->order));
        assert_true(before->key == pair->key || vector_count_up_to(&pairs, key, before->key) == i);
    }
}

static void a_map_keeps_the_order_of_first_use(void **state)
{
    (void)state;
    LOCAL_MAP(struct pair, counts);
    for (uint64_t i = 0; i < 3000; i++) {
        uint64_t key = i % 1000 << 32;
        map_put(&counts, &key)->order++;
    }
    assert_int_equal(counts.count, 1000);
    vector_each (count, &counts)
        assert_true(count->key == (uint64_t)(count - counts.items) << 32 && count->order == 3);
}

static void a_map_keeps_its_entries_when_it_is_given_room(void **state)
{
    (void)state;
    LOCAL_MAP(struct pair, counts);
    for (uint64_t key = 0; key < 100; key++)
        map_put(&counts, &key)->order = key;
    assert_true(map_make_room(&counts.raw, 5000, sizeof(struct pair)));
    const struct pair *items = counts.items;
    for (uint64_t key = 0; key < 5000; key++)
        assert_int_equal(map_put(&counts, &key)->order, key < 100 ? key : 0);
    assert_ptr_equal(counts.items, items);
}

// On the way it moves into huge pages, between them, and out again.
static void a_vector_keeps_its_items_as_it_grows_large(void **state)
{
    (void)state;
    LOCAL_VECTOR(uint64_t, numbers);
    for (uint64_t i = 0; i < 5 << 20; i++)
        (void)vector_push(&numbers, i);
    size_t wrong = 0;
    for (size_t i = 0; i < numbers.count; i++)
        wrong += numbers.items[i] != i;
    assert_true(numbers.count == 5 << 20 && !wrong);
}

static void only_valid_utf8_is_printable(void **state)
{
    (void)state;
    struct pool pool = {0};
    assert_string_equal(pool_printable(&pool, "caf\xc3\xa9 \xc0\xaf \xed\xa0\x80 \xc2\x9b \x7f"),
                        "caf\xc3\xa9 \\xc0\\xaf \\xed\\xa0\\x80 \\xc2\\x9b \\x7f");
    assert_ptr_equal(pool_printable(&pool, "same"), pool_intern(&pool, "samest", 4));
    pool_free(&pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sorting_is_stable), cmocka_unit_test(a_map_keeps_the_order_of_first_use),
        cmocka_unit_test(a_map_keeps_its_entries_when_it_is_given_room),
        cmocka_unit_test(a_vector_keeps_its_items_as_it_grows_large), cmocka_unit_test(only_valid_utf8_is_printable)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
