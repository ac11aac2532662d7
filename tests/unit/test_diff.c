#include "testing.h"

#include "analysis/diff/diff.h"
#include "analysis/diff/noise.h"

#include <math.h>

#define ANONYMOUS "(anonymous)"
#define SCRIPT(name, file, line)                                                                   \
    {                                                                                              \
        name, NULL, file, line, 5, JIT_LIBRARY                                                     \
    }
#define NATIVE(name, file, line, library)                                                          \
    {                                                                                              \
        name, NULL, file, line, 0, library, name                                                   \
    }
#define FUNCTIONS(...) ((struct function[]){__VA_ARGS__, {0}})
#define NONE (-1)

static struct profile profile_of(struct function *functions)
{
    struct profile profile = {.functions.items = functions};
    while (functions[profile.functions.count].name)
        profile.functions.count++;
    return profile;
}

// `expected` has, for each of `base`, its index in `next`.
static void assert_matches(struct function *base, struct function *next, const int *expected)
{
    struct profile a = profile_of(base), b = profile_of(next);
    CLEANUP(function_matches_free) struct function_matches matches;
    function_matches_init(&matches, &a, &b);
    for (uint32_t id = 0; id < a.functions.count; id++) {
        assert_int_equal((int)matches.other[SIDE_BASE][id], expected[id]);
        if (expected[id] != NONE)
            assert_int_equal(matches.other[SIDE_NEXT][expected[id]], id);
    }
}

TEST(a_checkout_may_move_without_mixing_files_of_one_name)
{
    assert_matches(FUNCTIONS(SCRIPT("f", "/x/a/index.js", 1), SCRIPT("f", "/x/b/index.js", 1)),
                   FUNCTIONS(SCRIPT("f", "/y/z/b/index.js", 1), SCRIPT("f", "/y/z/a/index.js", 1)),
                   (int[]){1, 0});
}

TEST(a_file_that_one_side_never_sampled_is_not_taken_for_its_namesake)
{
    assert_matches(FUNCTIONS(SCRIPT("main", "/x/main.js", 1), SCRIPT("f", "/x/a/index.js", 1)),
                   FUNCTIONS(SCRIPT("main", "/y/main.js", 1), SCRIPT("f", "/y/b/index.js", 1)),
                   (int[]){0, NONE});
    assert_matches(FUNCTIONS(SCRIPT("f", "/x/a.js", 1)), FUNCTIONS(SCRIPT("f", "/x/b.js", 1)),
                   (int[]){NONE});
}

TEST(a_namesake_may_move_onto_the_line_of_the_next)
{
    assert_matches(FUNCTIONS(SCRIPT(ANONYMOUS, "/a.js", 10), SCRIPT(ANONYMOUS, "/a.js", 13)),
                   FUNCTIONS(SCRIPT(ANONYMOUS, "/a.js", 13), SCRIPT(ANONYMOUS, "/a.js", 16)),
                   (int[]){0, 1});
}

TEST(in_an_unchanged_stretch_namesakes_stay_apart)
{
    assert_matches(FUNCTIONS(SCRIPT("f", "/a.js", 1), SCRIPT(ANONYMOUS, "/a.js", 10),
                             SCRIPT("run", "/a.js", 20), SCRIPT("g", "/a.js", 30)),
                   FUNCTIONS(SCRIPT("f", "/a.js", 1), SCRIPT(ANONYMOUS, "/a.js", 12),
                             SCRIPT("run", "/a.js", 90), SCRIPT("g", "/a.js", 30)),
                   (int[]){0, NONE, NONE, 3});
}

TEST(a_binary_may_be_renamed_and_lose_its_debug_information)
{
    assert_matches(FUNCTIONS(NATIVE("f", "/x/a.c", 3, "/x/old"), NATIVE("g", NULL, 0, "/x/old"),
                             NATIVE("g", NULL, 0, "/lib/libc.so.6")),
                   FUNCTIONS(NATIVE("g", NULL, 0, "/lib/libc.so.6"), NATIVE("g", NULL, 0, "/y/new"),
                             NATIVE("f", NULL, 0, "/y/new")),
                   (int[]){2, 1, 0});
}

TEST(static_functions_and_overloads_stay_apart)
{
    assert_matches(FUNCTIONS(NATIVE("f", "/a.c", 3, "/app"), {"g", "g(int)", .library = "/app"}),
                   FUNCTIONS(NATIVE("f", "/b.c", 3, "/app"), {"g", "g(char)", .library = "/app"}),
                   (int[]){NONE, NONE});
}

TEST(numbers_that_change_with_each_run_do_not_count)
{
    assert_matches(FUNCTIONS({"run", "App$$Lambda$14/0x00007f01.run()", .library = JIT_LIBRARY},
                             {"sum", "wasm-function[3]", .library = JIT_LIBRARY}),
                   FUNCTIONS({"run", "App$$Lambda$15/0x00007fab.run()", .library = JIT_LIBRARY},
                             {"sum", "wasm-function[12]", .library = JIT_LIBRARY}),
                   (int[]){0, 1});
}

TEST(namesakes_follow_lines_added_anywhere)
{
    enum { COUNT = 30 };
    static const char *const names[] = {"a", "b", "c", "d", "e", "f"};
    for (uint64_t seed = 1, round = 0; round < 300; round++) {
        struct function base[COUNT + 1] = {0}, next[COUNT + 1] = {0};
        int expected[COUNT];
        uint32_t line = 1, shift = 0;
        for (int i = 0; i < COUNT; i++) {
            line += 1 + (uint32_t)random_below(&seed, 12);
            // A few lines are added once in each run of namesakes, just before the next name.
            shift += i % 5 ? 0 : (uint32_t)random_below(&seed, 6);
            const char *name = i % 5 ? ANONYMOUS : names[i / 5];
            base[i] = (struct function)SCRIPT(name, "/x/a.js", line);
            next[expected[i] = COUNT - 1 - i] =
                (struct function)SCRIPT(name, "/y/a.js", line + shift);
        }
        assert_matches(base, next, expected);
    }
}

TEST(the_tests_give_the_textbook_values)
{
    assert_true(fabs(p_of_shares(3, 4, 1, 4) - 34.0 / 70) < 1e-9); // the lady tasting tea
    assert_true(fabs(p_of_shares(0, 4, 4, 4) - 2.0 / 70) < 1e-9);
    assert_true(fabs(p_of_counts(9, 1, 0.5) - 22.0 / 1024) < 1e-9);
    assert_true(p_of_shares(500000, 1000000, 500000, 1000000) == 1);
    double p[] = {0.04, 0.01, 0.03};
    correct_for_many(p, COUNT_OF(p));
    assert_true(fabs(p[0] - 0.06) + fabs(p[1] - 0.03) + fabs(p[2] - 0.06) < 1e-12);
}

TEST(chance_flags_no_more_often_than_stated)
{
    enum { ROUNDS = 300, FUNCTION_COUNT = 100, SAMPLES = 5000 };
    unsigned corrected = 0, uncorrected = 0;
    for (uint64_t seed = 1, round = 0; round < ROUNDS; round++) {
        uint64_t counts[SIDE_COUNT][FUNCTION_COUNT] = {0};
        for (size_t i = 0; i < SIDE_COUNT * SAMPLES; i++)
            counts[i % SIDE_COUNT][random_below(&seed, 1 + random_below(&seed, FUNCTION_COUNT))]++;
        double p[FUNCTION_COUNT], least = 1, least_corrected = 1;
        for (size_t i = 0; i < FUNCTION_COUNT; i++) {
            p[i] = p_of_shares(counts[0][i], SAMPLES, counts[1][i], SAMPLES);
            least = fmin(least, p[i]);
        }
        correct_for_many(p, FUNCTION_COUNT);
        for (size_t i = 0; i < FUNCTION_COUNT; i++)
            least_corrected = fmin(least_corrected, p[i]);
        uncorrected += least < 0.05;
        corrected += least_corrected < 0.05;
    }
    assert_in_range(corrected, 1, ROUNDS / 20);
    assert_true(uncorrected > ROUNDS / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_checkout_may_move_without_mixing_files_of_one_name),
        cmocka_unit_test(a_file_that_one_side_never_sampled_is_not_taken_for_its_namesake),
        cmocka_unit_test(a_namesake_may_move_onto_the_line_of_the_next),
        cmocka_unit_test(in_an_unchanged_stretch_namesakes_stay_apart),
        cmocka_unit_test(a_binary_may_be_renamed_and_lose_its_debug_information),
        cmocka_unit_test(static_functions_and_overloads_stay_apart),
        cmocka_unit_test(numbers_that_change_with_each_run_do_not_count),
        cmocka_unit_test(namesakes_follow_lines_added_anywhere),
        cmocka_unit_test(the_tests_give_the_textbook_values),
        cmocka_unit_test(chance_flags_no_more_often_than_stated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
