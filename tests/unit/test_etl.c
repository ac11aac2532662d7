#include "testing.h"

#include "event/clock.h"
#include "format/etl/xpress.h"

static void assert_unpacks(const char *packed, size_t packed_size, const void *wanted, size_t size)
{
    AUTO_FREE uint8_t *out = xmalloc(size + XPRESS_SLACK_BYTES);
    struct cursor c = cursor_over(packed, packed_size, HOST_IS_BIG_ENDIAN);
    assert_int_equal(xpress_unpack(c, out, size), size);
    assert_memory_equal(out, wanted, size);
}

TEST(xpress_lengths_spill_into_nibbles_bytes_and_words)
{
    char wanted[400];
    for (size_t i = 0; i < sizeof wanted; i++)
        wanted[i] = (char)('a' + i % 3);
    assert_unpacks("\xff\xff\xff\x1f"
                   "abc\x11\0",
                   9, wanted, 3 + 4);
    assert_unpacks("\xff\xff\xff\x1f"
                   "abc\x17\0\x21\x17\0",
                   12, wanted, 3 + 11 + 12);
    assert_unpacks("\xff\xff\xff\x1f"
                   "abc\x17\0\x0f\x05",
                   11, wanted, 3 + 30);
    assert_unpacks("\xff\xff\xff\x1f"
                   "abc\x17\0\x0f\xff\x26\x01",
                   13, wanted, 300);
    assert_unpacks("\xff\xff\xff\x1f"
                   "abc\x17\0\x0f\xff\0\0\x26\x01\0\0",
                   17, wanted, 300);
}

// The sanitizers watch both ends. A cut input must give a prefix of what the whole one gives.
TEST(xpress_stays_in_bounds_on_any_input)
{
    uint64_t seed = 1, total = 0;
    for (int round = 0; round < 5000; round++) {
        size_t packed_size = 1 + random_below(&seed, 200), size = random_below(&seed, 600);
        AUTO_FREE uint8_t *packed = xmalloc(packed_size);
        AUTO_FREE uint8_t *whole = xmalloc(size + XPRESS_SLACK_BYTES);
        AUTO_FREE uint8_t *part = xmalloc(size + XPRESS_SLACK_BYTES);
        for (size_t i = 0; i < packed_size; i++)
            packed[i] = random_below(&seed, 3) ? 0 : (uint8_t)random_word(&seed);
        size_t done = xpress_unpack(cursor_over(packed, packed_size, false), whole, size);
        size_t cut = xpress_unpack(cursor_over(packed, packed_size / 2, false), part, size);
        assert_true(cut <= done && done <= size);
        assert_memory_equal(whole, part, cut);
        total += done;
    }
    assert_true(total > 100000);
}

TEST(ticks_convert_exactly_after_years)
{
    uint64_t ten_years = UINT64_C(315360000);
    assert_int_equal(ticks_to_ns(ten_years * 3579545 + 1, 3579545),
                     ten_years * NS_PER_SECOND + 279);
    assert_int_equal(ticks_to_ns(MAX_TICKS_PER_SECOND - 1, MAX_TICKS_PER_SECOND),
                     NS_PER_SECOND - 1);
    assert_int_equal(ticks_to_ns(UINT64_MAX, 1), UINT64_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(xpress_lengths_spill_into_nibbles_bytes_and_words),
        cmocka_unit_test(xpress_stays_in_bounds_on_any_input),
        cmocka_unit_test(ticks_convert_exactly_after_years),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
