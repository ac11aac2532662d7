// The CPython reader, on saved memory.
#include "testing.h"

#include "fake_python.h"

#define for_each_release(fake)                                                                     \
    for (size_t release = 0; release < cpython_release_count; release++)                           \
        for (struct fake_python *fake = fake_python_create(&cpython_releases[release]); fake;      \
             fake_python_destroy(fake), fake = NULL)

static uint32_t line_at(const struct heap_line *lines, size_t count, uint32_t position)
{
    while (count && lines[count - 1].position > position)
        count--;
    return count ? lines[count - 1].line : 0;
}

TEST(frames_have_names_lines_and_groups)
{
    static const char *const names[] = {"inner", "middle", "outer"};
    static const uint32_t lines[] = {10, 21, 31};
    for_each_release(fake)
    {
        assert_true(fake_python_read(fake, PYTHON_TID, 0));
        assert_int_equal(fake->stack.count, 3);
        for (size_t i = 0; i < 3; i++) {
            const struct heap_function *function = python_function(fake, i);
            struct heap_frame frame = fake->stack.frames[i];
            assert_string_equal(function->name.name, names[i]);
            assert_string_equal(function->name.file, "/a.py");
            assert_int_equal(line_at(function->lines, function->line_count, frame.position),
                             lines[i]);
            assert_int_equal(frame.ends_group, i != 1 || fake->layout.version < CPYTHON(11));
            assert_int_equal(frame.stack_address, i == 1 ? 0 : fake->group_addresses[i / 2]);
        }
        assert_true(fake_python_read(fake, PYTHON_TID + 1, 0));
        assert_int_equal(fake->stack.count, 0);
    }
}

TEST(a_frame_that_is_half_made_leaves_the_stack_unread)
{
    for_each_release(fake)
    {
        python_move(fake, 1, PYTHON_CODE_UNITS);
        assert_false(fake_python_read(fake, PYTHON_TID, 0));
        python_move(fake, 1, PYTHON_CODE_UNITS - 1);
        assert_true(fake_python_read(fake, PYTHON_TID, 0));

        python_set(fake, fake->frames[1] + fake->layout.frame_previous, 0);
        assert_int_equal(fake_python_read(fake, PYTHON_TID, 0), fake->layout.version < CPYTHON(11));
        python_set(fake, fake->frames[0] + fake->layout.frame_code, python_text(fake, "no code"));
        assert_false(fake_python_read(fake, PYTHON_TID, 0));
    }
}

TEST(a_chain_without_end_is_cut)
{
    for_each_release(fake)
    {
        python_set(fake, fake->frames[1] + fake->layout.frame_previous, fake->frames[1]);
        assert_true(fake_python_read(fake, PYTHON_TID, 0));
        assert_true(fake->stack.is_cut);
        assert_int_equal(fake->stack.count, MAX_HEAP_FRAMES);
    }
}

TEST(new_code_at_all_the_same_addresses_has_its_own_name)
{
    for_each_release(fake)
    {
        const struct cpython_layout *layout = &fake->layout;
        assert_true(fake_python_read(fake, PYTHON_TID, 0));
        uint64_t name = remote_u64(fake->target.memory, fake->codes[0] + layout->code_name);
        python_put(fake, name + layout->text_ascii_data, "other", 5);
        if (layout->code_serial)
            python_put(fake, fake->codes[0] + layout->code_serial, "\xff", 1);
        assert_true(fake_python_read(fake, PYTHON_TID, 0));
        assert_string_equal(python_function(fake, 0)->name.name, "other");
    }
}

TEST(only_a_futex_in_the_gil_is_a_wait_for_it)
{
    for_each_release(fake)
    {
        assert_true(fake_python_read(fake, PYTHON_TID, fake->gil + 64));
        assert_string_equal(heap_functions_at(fake->target.functions, fake->stack.wait)->name.name,
                            "[waiting for the GIL]");
        assert_true(fake_python_read(fake, PYTHON_TID, fake->gil + 256));
        assert_int_equal(fake->stack.wait, NO_ID);
    }
}

TEST(offsets_come_from_the_process_where_it_tells_them)
{
    struct cpython_release moved = cpython_releases[cpython_release_count - 1];
    moved.layout.thread_frame += 512;
    struct fake_python *fake = fake_python_create(&moved);
    assert_true(fake_python_read(fake, PYTHON_TID, 0));
    assert_int_equal(fake->stack.count, 3);
    fake_python_destroy(fake);
}

TEST(unknown_versions_are_refused_by_name)
{
    static const struct {
        uint32_t version;
        const char *said;
    } cases[] = {{.version = 0x036300f0, .said = "know CPython 3.99;"},
                 {.version = 0x030e00a3, .said = "know this preview of CPython 3.14;"},
                 {.version = 0x030800f0, .said = "know CPython 3.8 or older;"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct fake_python *fake = fake_python_create(&cpython_releases[cpython_release_count - 1]);
        python_set(fake, PYTHON_VERSION, cases[i].version);
        assert_false(fake_python_read(fake, PYTHON_TID, 0));
        assert_int_equal(fake->reader->failure.kind, ERR_UNSUPPORTED);
        assert_non_null(strstr(fake->reader->failure.text, cases[i].said));
        fake_python_destroy(fake);
    }
}

TEST(damaged_memory_gives_only_frames_within_their_functions)
{
    uint64_t seed = 1;
    for_each_release(fake)
    {
        for (int i = 0; i < 300; i++) {
            uint8_t *byte = &fake->bytes[PYTHON_OBJECTS - PYTHON_START +
                                         random_below(&seed, fake->next - PYTHON_OBJECTS) / 8 * 8];
            uint8_t before = *byte;
            *byte = (uint8_t)random_word(&seed);
            bool ok = fake_python_read(fake, PYTHON_TID, 0);
            for (size_t n = 0; ok && n < fake->stack.count; n++)
                assert_true(fake->stack.frames[n].position < python_function(fake, n)->size);
            *byte = before;
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_have_names_lines_and_groups),
        cmocka_unit_test(a_frame_that_is_half_made_leaves_the_stack_unread),
        cmocka_unit_test(a_chain_without_end_is_cut),
        cmocka_unit_test(new_code_at_all_the_same_addresses_has_its_own_name),
        cmocka_unit_test(only_a_futex_in_the_gil_is_a_wait_for_it),
        cmocka_unit_test(offsets_come_from_the_process_where_it_tells_them),
        cmocka_unit_test(unknown_versions_are_refused_by_name),
        cmocka_unit_test(damaged_memory_gives_only_frames_within_their_functions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
