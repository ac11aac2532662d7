#include "testing.h"

#include "agent/java_names.h"
#include "base/memory.h"

TEST(descriptors_read_as_java_source)
{
    static const struct {
        const char *descriptor, *expected;
    } cases[] = {
        {"()V", "void a.B.f()"},
        {"([[JLjava/lang/String;Z)[I", "int[] a.B.f(long[][], java.lang.String, boolean)"},
        {"(La/T$x (y);I)La/T$x (y)$1;", "a.T$x (y)$1 a.B.f(a.T$x (y), int)"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *name = java_method_name("La/B;", "f", cases[i].descriptor);
        assert_string_equal(name, cases[i].expected);
    }
    assert_null(java_method_name("La/B;", "f", "(La/C)V"));
}

TEST(a_package_stands_for_the_folder)
{
    AUTO_FREE char *nested = java_source_path("La/b/C$D;", "C.java");
    AUTO_FREE char *bare = java_source_path("LC;", "C.java");
    assert_string_equal(nested, "a/b/C.java");
    assert_string_equal(bare, "C.java");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(descriptors_read_as_java_source),
                                       cmocka_unit_test(a_package_stands_for_the_folder)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
