#include "testing.h"

#include "os/cpu_list.h"

TEST(gaps_are_skipped)
{
    static const uint32_t expected[] = {0, 1, 4, 6, 7};
    u32_vec cpus = {0};
    assert_true(cpu_list_parse("0-1,4,6-7\n", &cpus));
    assert_int_equal(cpus.count, COUNT_OF(expected));
    assert_memory_equal(cpus.items, expected, sizeof expected);
    vec_free(&cpus);
}

TEST(nonsense_is_refused)
{
    static const char *const lists[] = {"3-1", "0,", "-2", "0-4294967295", "1 2", "a", "0-9,0-9"};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        u32_vec cpus = {0};
        assert_false(cpu_list_parse(lists[i], &cpus));
        vec_free(&cpus);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(gaps_are_skipped),
                                       cmocka_unit_test(nonsense_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
