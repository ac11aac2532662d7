#include "testing.h"

#include "base/buffer.h"
#include "binary/demangle.h"

static const struct {
    const char *symbol, *name, *full_name; // NULL: the symbol itself
} cases[] = {
    {"main"},
    {""},
    {"."},
    {"main.partition"},
    {"runtime.coldStart"},
    {"_Zbroken"},
    {"_Z3fooQQQ"},
    {"_Restart"},
    {"puts@plt"},
    {"work.cold", "work"},
    {"work.isra.0.cold", "work"},
    {"work.llvm.1234", "work"},
    {"_Z3fooi", "foo", "foo(int)"},
    {"_Z3fooi@plt", "foo@plt", "foo(int)@plt"},
    {"_Z3fooi.constprop.0", "foo", "foo(int) [clone .constprop.0]"},
    {"_ZNK3Box3getEv", "Box::get", "Box::get() const"},
    {"_Z3maxIiET_S0_S0_", "max<int>", "int max<int>(int, int)"},
    {"_Z1fIJidEEvDpT_", "f<int, double>", "void f<int, double>(int, double)"},
    {"_ZN12_GLOBAL__N_14workEv", "(anonymous namespace)::work", "(anonymous namespace)::work()"},
    {"_ZN3app4spin17h0123456789abcdefE", "app::spin", "app::spin::h0123456789abcdef"},
    {"_ZN3app4spin17h0123456789abcdefE.llvm.77", "app::spin",
     "app::spin::h0123456789abcdef.llvm.77"},
    {"_ZN27$LT$a..B$u20$as$u20$c.D$GT$3run17h0123456789abcdefE", "<a::B as c.D>::run",
     "<a::B as c.D>::run::h0123456789abcdef"},
    {"_RNvCs1_3app4spin", "app::spin", "app[3]::spin"},
};

TEST(names_are_decoded_by_their_own_language)
{
    CLEANUP(arena_free) struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct demangled got = demangle(cases[i].symbol, &arena);
        assert_string_equal(got.name, cases[i].name ? cases[i].name : cases[i].symbol);
        assert_string_equal(got.full_name,
                            cases[i].full_name ? cases[i].full_name : cases[i].symbol);
    }
}

static const char *repeated(struct buffer *text, const char *head, const char *piece, size_t count,
                            const char *tail)
{
    text->count = 0;
    buffer_append(text, head);
    while (count--)
        buffer_append(text, piece);
    buffer_append(text, tail);
    return buffer_text(text);
}

TEST(very_long_names_are_decoded)
{
    CLEANUP(arena_free) struct arena arena = {0};
    CLEANUP(buffer_free) struct buffer symbol = {0}, name = {0};
    repeated(&name, "", "a_long_namespace::", 400, "f");
    repeated(&symbol, "_ZN", "16a_long_namespace", 400, "1fEv");
    assert_string_equal(demangle(buffer_text(&symbol), &arena).name, buffer_text(&name));
    repeated(&symbol, "_ZN", "16a_long_namespace", 400, "1f17h0123456789abcdefE");
    assert_string_equal(demangle(buffer_text(&symbol), &arena).name, buffer_text(&name));
}

static void assert_unchanged(const char *symbol)
{
    CLEANUP(arena_free) struct arena arena = {0};
    assert_ptr_equal(demangle(symbol, &arena).name, symbol);
}

TEST(endless_nesting_is_left_alone)
{
    CLEANUP(buffer_free) struct buffer symbol = {0};
    for (size_t depth = 3000; depth < 1000000; depth *= 4) {
        assert_unchanged(repeated(&symbol, "_Z1f", "P", depth, "i"));
        assert_unchanged(repeated(&symbol, "_Z1f", "F", depth, "i"));
        assert_unchanged(repeated(&symbol, "_Z1fI", "J", depth, "i"));
        assert_unchanged(repeated(&symbol, "_RINvC1a1f", "R", depth, "lE"));
        assert_unchanged(repeated(&symbol, "_R", "Nv", depth, "C1a"));
    }
}

// A<T, T> where T is the same again, `depth` times, with each second T a back reference.
static const char *doubling_type(struct buffer *symbol, const char *head, unsigned depth)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    repeated(symbol, head, "S_I", depth, "S_IiE");
    for (unsigned i = 0; i < depth; i++)
        buffer_format(symbol, "S%c%c_E", digits[i / 36], digits[i % 36]);
    return buffer_text(symbol);
}

TEST(names_that_would_expand_for_ever_are_left_alone)
{
    CLEANUP(arena_free) struct arena arena = {0};
    CLEANUP(buffer_free) struct buffer symbol = {0};
    assert_string_equal(demangle(doubling_type(&symbol, "_Z1f1A", 1), &arena).full_name,
                        "f(A, A<A<int>, A<int> >)");
    assert_unchanged(doubling_type(&symbol, "_Z1f1A", 60));
    assert_unchanged(doubling_type(&symbol, "_Z1f1ADp", 60));
    assert_unchanged("_RINvC1a1fFGzzzzzzzz_EuE");
}

TEST(mutated_names_give_some_name)
{
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        CLEANUP(arena_free) struct arena arena = {0};
        AUTO_FREE char *symbol = xstrdup(cases[random_below(&seed, COUNT_OF(cases))].symbol);
        size_t length = strlen(symbol);
        for (int i = 0; i < 2 && length; i++)
            symbol[random_below(&seed, length)] = (char)(1 + random_below(&seed, 127));
        struct demangled got = demangle(symbol, &arena);
        assert_true(!length || (*got.name && *got.full_name));
    }
}

TEST(a_cold_part_is_told_by_its_suffix)
{
    assert_true(is_cold_part("work.cold") && is_cold_part("work.isra.0.cold.2"));
    assert_false(is_cold_part("runtime.coldStart") || is_cold_part("work.isra.0"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_decoded_by_their_own_language),
        cmocka_unit_test(a_cold_part_is_told_by_its_suffix),
        cmocka_unit_test(very_long_names_are_decoded),
        cmocka_unit_test(endless_nesting_is_left_alone),
        cmocka_unit_test(mutated_names_give_some_name),
        cmocka_unit_test(names_that_would_expand_for_ever_are_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
