#include "testing.h"

#include "base/text.h"
#include "runtime/dotnet/assembly.h"

TEST(state_machines_have_their_methods_names)
{
    static const char *const examples[][2] = {
        {"A.B+<LoadAsync>d__12::MoveNext", "LoadAsync"},
        {"B`1+<Load>d__1`1[System.__Canon,A.C+D]::MoveNext", "Load"},
        {"B+<>c+<<Main>b__0_1>d::MoveNext", "<Main>b__0_1"},
        {"B+<<Main>$>d__0::MoveNext", "<Main>$"},
        {"B+<System-IEnumerable<T>-Get>d__5::MoveNext", "System.IEnumerable<T>.Get"},
        {"B+VB$StateMachine_3_Load_All::MoveNext", "Load_All"},
        {"B+load@12-3::MoveNext", "load@12-3"},
        {"B+<Load>d__1::Dispose", "Dispose"},
        {"B+Enumerator[A+<Load>d__1]::MoveNext", "MoveNext"},
        {"B+<>d__1::MoveNext", "MoveNext"},
    };
    CLEANUP(arena_free) struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        AUTO_FREE char *raw =
            xasprintf("instance class [Lib]T`1<int32[]> [App] %s()[Optimized]", examples[i][0]);
        struct method_name name;
        assert_true(split_method_name(raw, &name));
        assert_string_equal(arena_text(&arena, name.assembly.text, name.assembly.length), "App");
        struct slice method = source_method_name(&name, &arena);
        assert_string_equal(arena_text(&arena, method.text, method.length), examples[i][1]);
    }
}

// The standard's own examples.
TEST(compressed_numbers)
{
    static const char bytes[] = "\x06\x7b\x80\x80\x01\xc0\x00\x40\x00\x80\x01\xc0\x00\x00\x01";
    static const int32_t values[] = {3, -3, 64, -64, 8192, -8192, -268435456};
    struct cursor c = cursor_over(bytes, sizeof bytes - 1, false);
    for (size_t i = 0; i < COUNT_OF(values); i++)
        assert_int_equal(take_compressed_signed(&c), values[i]);
    assert_false(c.failed || cursor_left(&c));
}

static size_t count_bounds(const struct clr_layout *layout, const char *bytes, uint32_t code_bytes,
                           struct il_bound *ret_loop)
{
    struct saved_pages pages = {0, (const uint8_t *)bytes, 24};
    struct remote_memory *memory = remote_memory_of_saved(&pages, 1);
    AUTO_VEC il_bounds bounds = {0};
    read_il_bounds(memory, layout, 0, code_bytes, &bounds);
    remote_memory_close(memory);
    *ret_loop = bounds.count > 2 ? bounds.items[2] : (struct il_bound){0};
    return bounds.count;
}

// Both are of one loop of 29 bytes, as .NET 8 and 10 compiled it.
TEST(both_encodings_of_bounds_agree_and_must_fit_their_code)
{
    static const char plain[32] =
        "\x00\x59\x29\x07\x21\x34\x22\x27\x29\x3a\x22\x7a\x72\x7b\x22\x20\x03\x39";
    static const char packed[32] =
        "\x00\x49\x29\x37\x04\x42\x90\x86\x72\xd4\xa9\x5c\xef\x2b\x00\x03\x39";
    const struct clr_layout *eight = &clr_layouts[0], *ten = &clr_layouts[2];
    struct il_bound first, second;
    assert_int_equal(count_bounds(eight, plain, 29, &first), 7);
    assert_int_equal(count_bounds(ten, packed, 29, &second), 7);
    assert_memory_equal(&first, &second, sizeof first);
    assert_int_equal(first.il_offset, 4);
    assert_int_equal(count_bounds(eight, plain, 20, &first), 0);
    assert_int_equal(count_bounds(ten, packed, 20, &first), 0);
    assert_int_equal(count_bounds(ten, plain, 29, &first), 0);
    assert_int_equal(count_bounds(eight, packed, 29, &first), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(state_machines_have_their_methods_names),
        cmocka_unit_test(compressed_numbers),
        cmocka_unit_test(both_encodings_of_bounds_agree_and_must_fit_their_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
