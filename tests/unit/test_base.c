#include "testing.h"

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/map.h"
#include "base/sort.h"
#include "base/string_pool.h"
#include "base/text.h"

TEST(map_agrees_with_an_array)
{
    enum { KEYS = 5000 };
    static uint32_t expected[KEYS];
    memset(expected, 0xff, sizeof expected);
    struct id_map map = {0};
    uint64_t seed = 1;
    for (uint32_t step = 0; step < 50000; step++) {
        uint64_t key = random_below(&seed, KEYS);
        assert_int_equal(id_map_get(&map, key << 32), expected[key]);
        if (random_below(&seed, 2))
            *id_map_slot(&map, key << 32) = expected[key] = step;
    }
    id_map_free(&map);
}

TEST(sort_is_ordered_and_stable)
{
    uint64_t seed = 2;
    for (int round = 0; round < 200; round++) {
        struct sort_entry entries[500];
        size_t count = random_below(&seed, COUNT_OF(entries));
        uint64_t mask = random_word(&seed), id_sum = 0;
        mask &= round % 2 ? UINT64_MAX : 0x8000000000100003u;
        for (size_t i = 0; i < count; i++)
            entries[i] = (struct sort_entry){random_word(&seed) & mask, (uint32_t)i};
        sort_by_key(entries, count);
        for (size_t i = 1; i < count; i++) {
            assert_true(entries[i - 1].key <= entries[i].key);
            assert_true(entries[i - 1].key < entries[i].key || entries[i - 1].id < entries[i].id);
        }
        for (size_t i = 0; i < count; i++)
            id_sum += entries[i].id;
        assert_int_equal(id_sum, count * (count - 1) / 2);
    }
}

TEST(pool_gives_one_pointer_for_equal_strings)
{
    struct string_pool pool = {0};
    const char *first = pool_text(&pool, "name 7");
    for (int i = 0; i < 1000; i++)
        pool_format(&pool, "name %d", i);
    assert_ptr_equal(pool_slice(&pool, "name 77", 6), first);
    assert_int_equal(pool.strings.count, 1000);
    pool_free(&pool);
}

TEST(cursor_reads_back_a_buffer_and_its_failure_sticks)
{
    struct buffer buffer = {0};
    buffer_varint(&buffer, UINT64_MAX);
    buffer_string(&buffer, "text");
    buffer_u32(&buffer, 7);
    struct cursor c = cursor_over(buffer.items, buffer.count, false);
    assert_int_equal(cursor_varint(&c), UINT64_MAX);
    assert_string_equal(cursor_string(&c), "text");
    assert_null(cursor_take_array(&c, UINT64_MAX / 2 + 1, 2));
    assert_int_equal(cursor_u32(&c), 0);
    assert_true(c.failed);
    buffer_free(&buffer);
}

TEST(durations_and_sizes_take_units)
{
    uint64_t value;
    assert_true(parse_duration("1.5", &value) && value == 1500000000);
    assert_true(parse_duration("200ms", &value) && value == 200000000);
    assert_true(parse_size("64K", &value) && value == 65536);
    assert_false(parse_duration("-1", &value));
    assert_false(parse_duration("1e99", &value));
    assert_false(parse_size("12 apples", &value));
}

TEST(utf8_refuses_what_is_malformed)
{
    uint32_t point;
    assert_true(utf8_decode("\xe2\x82\xac", &point) == 3 && point == 0x20ac);
    assert_int_equal(utf8_decode("\xc0\x80", &point), 0);
    assert_int_equal(utf8_decode("\xed\xa0\x80", &point), 0);
    assert_int_equal(utf8_decode("\xe2\x82", &point), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_an_array),
        cmocka_unit_test(sort_is_ordered_and_stable),
        cmocka_unit_test(pool_gives_one_pointer_for_equal_strings),
        cmocka_unit_test(cursor_reads_back_a_buffer_and_its_failure_sticks),
        cmocka_unit_test(durations_and_sizes_take_units),
        cmocka_unit_test(utf8_refuses_what_is_malformed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
