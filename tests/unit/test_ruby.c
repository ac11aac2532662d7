// The Ruby reader, on saved memory.
#include "testing.h"

#include "fake_ruby.h"

#define CALLERS "Cart#each:0 Cart#sum:11|"

static void for_each_series(void (*check)(const struct fake_ruby *, struct fake_process *))
{
    for (const struct ruby_layout *layout = ruby_layouts; layout->series; layout++) {
        struct fake_ruby ruby = fake_ruby_create(layout);
        check(&ruby, ruby.process);
        fake_process_destroy(ruby.process);
    }
}

static void check_lines(const struct fake_ruby *ruby, struct fake_process *fake)
{
    static const uint32_t lines[][2] = {{0, 20},   {9, 20},   {10, 21},
                                        {570, 21}, {571, 22}, {600, 22}};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        fake_set(fake, ruby->frame, ruby->bytecode + UINT64_C(8) * lines[i][0]);
        AUTO_FREE char *expected = xasprintf("block in Cart#sum:%u|" CALLERS, lines[i][1]);
        assert_string_equal(fake_read(fake), expected);
    }
    assert_int_equal(fake->stack.frames[0].stack_address, ruby->tags[0]);
    assert_int_equal(fake->stack.frames[2].stack_address, ruby->tags[2]);
}

TEST(frames_have_classes_lines_and_groups)
{
    for_each_series(check_lines);
}

static void check_stray_instruction(const struct fake_ruby *ruby, struct fake_process *fake)
{
    fake_set(fake, ruby->frame, ruby->bytecode + UINT64_C(8) * (RUBY_WORDS + 1));
    assert_string_equal(fake_read(fake), "unread");
    fake_set(fake, ruby->frame + ruby->layout->frame_bytes - 8, 0x1234);
    assert_string_equal(fake_read(fake), "block in Cart#sum:0|" CALLERS);
    assert_string_equal(fake->reader->jit->tier_word, "YJIT");
}

TEST(only_compiled_code_may_be_outside_its_bytecode)
{
    for_each_series(check_stray_instruction);
}

static void check_reuse(const struct fake_ruby *ruby, struct fake_process *fake)
{
    fake_read(fake);
    fake_set(fake, ruby->body + 8, ruby->bytecode + 0x4000);
    fake_set(fake, ruby->frame, ruby->bytecode + 0x4000);
    fake_set(fake, ruby->body + ruby->layout->body_location + 16, ruby_string(ruby, "other"));
    assert_string_equal(fake_read(fake), "other:20|" CALLERS);
}

TEST(other_bytecode_at_the_same_address_has_its_own_name)
{
    for_each_series(check_reuse);
}

static void check_beginning(const struct fake_ruby *ruby, struct fake_process *fake)
{
    fake_read(fake);
    fake_set(fake, ruby->context + 24, ruby->tags[1]);
    assert_string_equal(fake_read(fake), "block in Cart#sum:21 " CALLERS);
    assert_int_equal(fake->stack.frames[2].stack_address, ruby->tags[2]);
}

TEST(a_group_without_a_tag_joins_its_callers)
{
    for_each_series(check_beginning);
}

static void check_other_stack(const struct fake_ruby *ruby, struct fake_process *fake)
{
    fake_read(fake);
    fake->registers[0] = RUBY_STACK - 8;
    assert_string_equal(fake_read(fake), "");
    fake->registers[0] = ruby->tags[0];
    assert_string_equal(fake_read(fake), "block in Cart#sum:21|" CALLERS);
}

TEST(another_threads_context_is_not_taken)
{
    for_each_series(check_other_stack);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_have_classes_lines_and_groups),
        cmocka_unit_test(only_compiled_code_may_be_outside_its_bytecode),
        cmocka_unit_test(other_bytecode_at_the_same_address_has_its_own_name),
        cmocka_unit_test(a_group_without_a_tag_joins_its_callers),
        cmocka_unit_test(another_threads_context_is_not_taken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
