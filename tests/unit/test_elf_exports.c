// Looking an export up by its hash, against the dynamic linker.
#include "testing.h"

#include "binary/elf/symbols.h"

#include <dlfcn.h>
#include <fcntl.h>

TEST(an_export_is_where_the_dynamic_linker_finds_it)
{
    Dl_info library;
    assert_true(dladdr(dlsym(RTLD_DEFAULT, "_cmocka_run_group_tests"), &library));
    struct hold_budget budget;
    hold_budget_init(&budget);
    struct elf_file *elf = elf_file_open(
        held_file_adopt(open(library.dli_fname, O_RDONLY | O_CLOEXEC), library.dli_fname, &budget));
    assert_non_null(elf_section_of_type(elf, SHT_GNU_HASH));
    const char *names[] = {"_cmocka_run_group_tests",
                           "_fail",
                           "_assert_true",
                           "_assert_int_equal",
                           "print_error",
                           "_test_malloc",
                           "_skip",
                           "mock_assert"};
    struct elf_export found;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_true(elf_find_export(elf, names[i], &found));
        // The lowest bit of an ARM function's address tells its instruction set.
        assert_int_equal(((uintptr_t)library.dli_fbase + found.svma) | 1,
                         (uintptr_t)dlsym(RTLD_DEFAULT, names[i]) | 1);
    }
    // An import, a prefix, and a name with the hash of `_fail`.
    const char *others[] = {"malloc", "_assert", "_fajK", ""};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_false(elf_find_export(elf, others[i], &found));
    elf_file_close(elf);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_export_is_where_the_dynamic_linker_finds_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
