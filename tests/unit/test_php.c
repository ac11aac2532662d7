// The PHP reader, on saved memory.
#include "testing.h"

#include "fake_php.h"

#define CALLERS "outer:11 {main}:2|"

TEST(frames_have_classes_lines_and_groups)
{
    for (const struct php_layout *layout = php_layouts; layout->series; layout++) {
        struct fake_php php = fake_php_create(layout, "cli");
        assert_string_equal(fake_read(php.process), "md5:0 A\\B::inner:21|" CALLERS);
        fake_process_destroy(php.process);
    }
}

TEST(the_running_instruction_is_in_a_register)
{
    struct fake_php php = fake_php_create(php_layouts, "cli");
    struct fake_process *fake = php.process;
    fake_set(fake, php.globals + php.layout->globals_frame, php.frame);
    fake->registers[2] = php.instructions;
    assert_string_equal(fake_read(fake), "A\\B::inner:21|" CALLERS);
    fake->registers[1] = php.frame;
    assert_string_equal(fake_read(fake), "A\\B::inner:20|" CALLERS);
    fake->registers[2]++;
    fake_set(fake, php.frame + FRAME_INSTRUCTION, php.instructions - INSTRUCTION_BYTES);
    assert_string_equal(fake_read(fake), "A\\B::inner:0|" CALLERS);
    fake_process_destroy(fake);
}

TEST(what_can_be_freed_is_read_each_time)
{
    static const struct {
        const char *server;
        uint32_t flags;
    } cases[] = {{"fpm-fcgi", 0}, {"cli-server", 0}, {"cli", IS_CLOSURE}, {"cli", IS_TRAMPOLINE}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct fake_php php = fake_php_create(php_layouts, cases[i].server);
        fake_set_u32(php.process, php.function + FUNCTION_FLAGS, cases[i].flags);
        fake_read(php.process);
        fake_put(php.process, php.name + STRING_TEXT, "other", 5);
        assert_string_equal(fake_read(php.process), "md5:0 A\\B::other:21|" CALLERS);
        fake_process_destroy(php.process);
    }
}

TEST(a_broken_chain_is_unread)
{
    for (int i = 0; i < 4; i++) {
        struct fake_php php = fake_php_create(php_layouts, "cli");
        const uint64_t changes[][2] = {{php.function, 3},
                                       {php.name, 0},
                                       {php.frame + FRAME_PREVIOUS, 8},
                                       {php.frame + FRAME_FUNCTION, 8}};
        fake_set(php.process, changes[i][0], changes[i][1]);
        assert_string_equal(fake_read(php.process), "unread");
        fake_process_destroy(php.process);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_have_classes_lines_and_groups),
        cmocka_unit_test(the_running_instruction_is_in_a_register),
        cmocka_unit_test(what_can_be_freed_is_read_each_time),
        cmocka_unit_test(a_broken_chain_is_unread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
