// Chains are spelled leaf first: L is a call of the loop, T a trampoline, H a hidden part, J
// compiled code, K such code in the loop's frame, S a switch of stacks, and other letters native
// functions. Digits are interpreted frames, of which a full stop ends a group; 0 is a native
// function's, and P to R are 1 to 3 compiled. _ stands in for a loop without frames, ? for an
// unread, and ! for an unlisted one.
#include "testing.h"

#include "base/buffer.h"
#include "unwind/interleave.h"

enum { STACK = 0x7000, FRAME_BYTES = 0x100 };

static enum loop_role role_of(void *context, uint64_t address)
{
    (void)context;
    return address == 'L'   ? NATIVE_LOOP
           : address == 'T' ? NATIVE_TRAMPOLINE
           : address == 'H' ? NATIVE_HIDDEN
           : address == 'J' ? NATIVE_JIT
           : address == 'S' ? NATIVE_SWITCHER
           : address == 'K' ? NATIVE_JIT_LOOP
                            : NATIVE_OTHER;
}

static uint64_t compiled_address(void *context, size_t index)
{
    uint64_t address = ((const struct interpreted_frame *)context)[index].address;
    return address == '0' ? 0 : address - '1' + 'P';
}

struct example {
    const char *native, *heap; // the heap is NULL if it is unread
    uint8_t runners[4];        // for each group, the native frame that holds its address, from 1
    enum walk_end end, expected_end;
    bool is_cut, has_two_frames;
    const char *expected;
};

static void check(const struct example *example)
{
    uint64_t words[32] = {CHAIN_USER}, stack_pointers[32] = {0};
    size_t count = 1;
    for (const char *at = example->native; *at; at++, count++) {
        words[count] = (uint64_t)*at + (count > 1);
        stack_pointers[count] = STACK + count * FRAME_BYTES;
    }
    enum walk_end end = example->end ? example->end : WALK_COMPLETE;
    for (unsigned i = 0; i < end; i++)
        words[count++] = CHAIN_WALK_END;
    struct interpreted_frame frames[16] = {0};
    struct interleaving native = {.chain = words_over(words, count),
                                  .stack_pointers = stack_pointers,
                                  .role_of = role_of,
                                  .compiled_address = compiled_address,
                                  .context = frames};

    struct interpreted_stack stack = {.frames = frames,
                                      .is_cut = example->is_cut,
                                      .loop_has_two_frames = example->has_two_frames,
                                      .entry = '_',
                                      .unlisted = '!'};
    const uint8_t *runner = example->runners;
    for (const char *at = example->heap; at && *at; at++) {
        struct interpreted_frame *frame = &frames[stack.count++];
        *frame = (struct interpreted_frame){.address = (uint64_t)*at, .ends_group = at[1] == '.'};
        at += frame->ends_group;
        if (frame->ends_group && *runner++)
            frame->stack_address = STACK + runner[-1] * (uint64_t)FRAME_BYTES + 8;
    }
    AUTO_VEC u64_vec chain = {0};
    if (example->heap)
        interleave(&native, &stack, &chain);
    else
        assert_int_equal(interleave_unread(&native, '?', &chain),
                         strchr(example->expected, '?') != NULL);

    CLEANUP(buffer_free) struct buffer spelled = {0};
    unsigned ends = 0;
    for (size_t i = 1; i < chain.count; i++) {
        if (chain.items[i] == CHAIN_WALK_END)
            ends++;
        else
            buffer_u8(&spelled, (uint8_t)(chain.items[i] - (i > 1)));
    }
    assert_string_equal(buffer_text(&spelled), example->expected);
    assert_int_equal(ends, example->expected_end ? example->expected_end : end);
}

#define CHECK(...) check(&(struct example){__VA_ARGS__})

TEST(a_group_replaces_the_frame_that_holds_its_address)
{
    CHECK("aLbLc", "12.3.", {2, 4}, .expected = "a12b3c");
    CHECK("axbLc", "12.3.", {2, 4}, .expected = "a12b3c"); // a part of the loop without a symbol
    CHECK("LbLc", "3.", {3}, .expected = "_b3c");
}

TEST(a_loop_outside_all_groups_is_no_entry)
{
    CHECK("aLbLcLd", "1.", {2}, .expected = "a1b!c!d");
    CHECK("LbLcLd", "1.", {3}, .expected = "_b1c!d");
    CHECK("SLSLSLd", "1.", .expected = "S1S!S!d");
    CHECK("LbLSLd", "1.", .expected = "_b1S!d");
    CHECK("LSLSLd", "1.2.", .expected = "1S2S!d"); // the library has only called back
}

TEST(groups_without_addresses_go_in_order)
{
    CHECK("aLbLc", "1.2.", .expected = "a1b2c");
    CHECK("LbLc", "2.", .expected = "_b2c");
    CHECK("aLc", "1.2.", .expected = "a12c");
}

TEST(frames_beyond_the_native_walk_are_kept)
{
    CHECK("aLb", "1.2.3.", .end = WALK_STACK_EXHAUSTED, .expected = "a1b23");
    CHECK("aLbL", "1.2.3.", {2, 4, 9}, WALK_STACK_EXHAUSTED, .expected = "a1b23");
}

TEST(a_cut_stack_has_no_outer_native_frames)
{
    CHECK("aLbLc", "1.23", {2}, .is_cut = true, .expected = "a1b23", .expected_end = WALK_TOO_DEEP);
}

TEST(no_function_comes_twice)
{
    CHECK("LTbLTc", "1.2.", {1, 4}, .expected = "1b2c");
    CHECK("aTLc", "1.", {3}, .expected = "aT1c"); // another JIT's code
}

TEST(compiled_code_gives_way_to_the_frames_that_it_runs)
{
    CHECK("aJHLc", "12.", {4}, .expected = "aP2c");
    CHECK("aJxLc", "012.", {4}, .expected = "a0P2c");
    CHECK("JJJLc", "123.", {4}, .expected = "PQ3c");
    CHECK("KbKc", "1.23.", .expected = "PbQ3c");
    CHECK("aJ", "12.", {9}, WALK_NO_RULE, .expected = "aP2");
    CHECK("JxyzLc", "01.", {5}, .expected = "Jxyz01c"); // a library's
}

TEST(a_loop_of_two_frames_loses_both)
{
    CHECK("axLbyLc", "1.2.", {3, 6}, .has_two_frames = true, .expected = "a1b2c");
    CHECK("LLc", "1.2.", {1, 2}, .has_two_frames = true, .expected = "12c");
}

TEST(an_unread_loop_is_marked_unless_a_trampoline_names_it)
{
    CHECK("aLbLc", .expected = "a?b?c");
    CHECK("JLbKc", .expected = "??b?c");
    CHECK("aLTc", .expected = "aLTc");
    CHECK("abc", .expected = "abc");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_group_replaces_the_frame_that_holds_its_address),
        cmocka_unit_test(a_loop_outside_all_groups_is_no_entry),
        cmocka_unit_test(groups_without_addresses_go_in_order),
        cmocka_unit_test(frames_beyond_the_native_walk_are_kept),
        cmocka_unit_test(a_cut_stack_has_no_outer_native_frames),
        cmocka_unit_test(no_function_comes_twice),
        cmocka_unit_test(compiled_code_gives_way_to_the_frames_that_it_runs),
        cmocka_unit_test(a_loop_of_two_frames_loses_both),
        cmocka_unit_test(an_unread_loop_is_marked_unless_a_trampoline_names_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
