// The walk over arrays. Code lies from 0x1000 up, and each 0x1000 bytes of it share one rule.
#include "testing.h"

#include "unwind/walk.h"

enum { RBX = 3, RBP = 6, RSP = 7, STACK = 0x7f0000 };

enum function {
    PLAIN = 0x1000,   // tables; one local and no frame pointer
    FRAMED = 0x2000,  // tables; a frame pointer
    BARE = 0x3000,    // nothing is known
    START = 0x4000,   // the outermost
    HANDLER = 0x5000, // returns from a signal
    POPPED = 0x6000,  // an epilogue, after its pop %rbp
    ON_RBX = 0x7000,  // has realigned the stack
    CODE_END = 0x8000,
};

#define KEPT FORMULA_SUM(RBP, 0), FORMULA_SUM(RBX, 0)
#define SAVED FORMULA_AT(REGISTER_CFA, -16), FORMULA_SUM(RBX, 0)
#define RETURN FORMULA_AT(REGISTER_CFA, -8)

static const struct unwind_rule rules[CODE_END >> 12] = {
    [PLAIN >> 12] = {FORMULA_SUM(RSP, 16), RETURN, {KEPT}, RULE_EXACT},
    [FRAMED >> 12] = {FORMULA_SUM(RBP, 16), RETURN, {SAVED}, RULE_EXACT},
    [START >> 12] = {.kind = RULE_OUTERMOST},
    [HANDLER >> 12] = {FORMULA_AT(RSP, 0), FORMULA_AT(RSP, 8), {KEPT}, RULE_SIGNAL},
    [POPPED >> 12] = {FORMULA_SUM(RSP, 8), RETURN, {SAVED}, RULE_EXACT},
    [ON_RBX >> 12] = {FORMULA_SUM(RBX, 8), RETURN, {KEPT}, RULE_EXACT},
};

struct fake_source {
    struct rule_source source;
    struct frame_info info;
};

// Calls end at odd addresses.
static const struct frame_info *find(struct rule_source *source, uint64_t address, bool is_exact)
{
    struct frame_info *info = &((struct fake_source *)source)->info;
    *info = (struct frame_info){.is_code = address >= PLAIN && address < CODE_END,
                                .follows_call = !is_exact && address % 2};
    if (info->is_code)
        info->rule = rules[address >> 12];
    return info;
}

#define WORDS(...)                                                                                 \
    words_over((const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}) / 8)
#define SLOT(index) (STACK + 8 * (uint64_t)(index))
#define NO_CHAIN ((struct words){0})

static struct chain chain;

static enum walk_end walk(uint64_t pc, uint64_t rbp, struct words stack, struct words frame_chain)
{
    struct walk_input input = {
        .arch = &arch_x86_64,
        .leaf = {pc, {[RBX] = SLOT(3), [RBP] = rbp, [RSP] = STACK}, 1 << RBX | 1 << RBP | 1 << RSP},
        .stack = stack.bytes,
        .stack_bytes = 8 * (size_t)stack.count,
        .frame_chain = frame_chain,
    };
    chain.count = 0;
    return walk_stack(&input, &(struct fake_source){{find}}.source, &chain);
}

static void assert_frames(struct words expected)
{
    assert_int_equal(chain.words[0], CHAIN_USER);
    for (size_t i = 0; i < MIN(expected.count, chain.count - 1); i++)
        assert_int_equal(chain.words[i + 1], word_at(expected, i));
    assert_int_equal(chain.count - 1, expected.count);
}

TEST(each_frame_has_its_own_method)
{
    struct words stack = WORDS(0, BARE + 1, 0, SLOT(7), PLAIN + 1, 0, FRAMED + 1, 0, START + 1);
    assert_int_equal(walk(PLAIN, SLOT(3), stack, NO_CHAIN), WALK_COMPLETE);
    assert_frames(WORDS(PLAIN, BARE + 1, PLAIN + 1, FRAMED + 1, START + 1));
}

TEST(a_popped_register_is_taken_as_it_is)
{
    assert_int_equal(walk(POPPED, SLOT(1), WORDS(FRAMED + 1, 0, START + 1), NO_CHAIN),
                     WALK_COMPLETE);
    assert_frames(WORDS(POPPED, FRAMED + 1, START + 1));
}

TEST(the_second_base_register_is_followed)
{
    assert_int_equal(walk(PLAIN, 0, WORDS(0, ON_RBX + 1, 0, START + 1), NO_CHAIN), WALK_COMPLETE);
    assert_frames(WORDS(PLAIN, ON_RBX + 1, START + 1));
}

TEST(an_interrupted_frame_is_marked)
{
    struct words stack = WORDS(0, HANDLER, SLOT(4), PLAIN, 0, START + 1);
    assert_int_equal(walk(PLAIN, 0, stack, NO_CHAIN), WALK_COMPLETE);
    assert_frames(WORDS(PLAIN, CHAIN_USER, HANDLER, CHAIN_USER, PLAIN, START + 1));
}

TEST(a_guess_needs_a_call)
{
    assert_int_equal(walk(BARE, 0, WORDS(START + 1), NO_CHAIN), WALK_COMPLETE);
    assert_int_equal(walk(BARE, 0, WORDS(START + 2), NO_CHAIN), WALK_NO_RULE);
    assert_frames(WORDS(BARE));
}

TEST(a_frame_must_be_code_and_further_up)
{
    assert_int_equal(walk(PLAIN, 0, WORDS(0, CODE_END + 1), NO_CHAIN), WALK_BAD_FRAME);
    assert_frames(WORDS(PLAIN));
    assert_int_equal(walk(FRAMED, SLOT(0), WORDS(SLOT(0), FRAMED + 1), NO_CHAIN), WALK_BAD_FRAME);
    assert_frames(WORDS(FRAMED, FRAMED + 1));
}

TEST(misleading_tables_give_way_to_the_frame_pointer)
{
    assert_int_equal(walk(PLAIN, SLOT(2), WORDS(0, 7, 0, START + 1), NO_CHAIN), WALK_COMPLETE);
    assert_frames(WORDS(PLAIN, START + 1));
}

TEST(a_recursion_joins_the_kernels_chain_at_the_same_record)
{
    enum { R = FRAMED + 1 };
    // The kernel misses the frameless leaf's caller, and the copy ends after two records.
    struct words stack = WORDS(0, R, SLOT(4), R, SLOT(6), R);
    assert_int_equal(walk(PLAIN, SLOT(2), stack, WORDS(PLAIN, R, R, R, R, START + 1)),
                     WALK_COMPLETE);
    assert_frames(WORDS(PLAIN, R, R, R, R, R, START + 1));
}

TEST(nothing_is_joined_across_a_gap)
{
    // The last frame in the copy keeps no record, so the next record is some outer function's.
    struct words kernel = WORDS(PLAIN, FRAMED + 1, START + 1);
    assert_int_equal(walk(PLAIN, SLOT(9), WORDS(0, PLAIN + 1), kernel), WALK_STACK_EXHAUSTED);
    assert_frames(WORDS(PLAIN, PLAIN + 1));

    kernel = WORDS(FRAMED, FRAMED + 1, PLAIN + 1, START + 1);
    assert_int_equal(walk(FRAMED, SLOT(9), WORDS(0), kernel), WALK_STACK_EXHAUSTED);
    assert_frames(WORDS(FRAMED, FRAMED + 1, PLAIN + 1));
}

TEST(a_chain_that_went_another_way_is_not_joined)
{
    struct words kernel = WORDS(FRAMED, BARE + 1, START + 1);
    assert_int_equal(walk(FRAMED, SLOT(0), WORDS(SLOT(2), FRAMED + 1), kernel),
                     WALK_STACK_EXHAUSTED);
    assert_frames(WORDS(FRAMED, FRAMED + 1));
}

TEST(a_loop_of_signal_frames_ends)
{
    assert_int_equal(walk(HANDLER, 0, WORDS(SLOT(0), HANDLER), NO_CHAIN), WALK_TOO_DEEP);
    assert_true(chain.count + WALK_END_COUNT <= CHAIN_MAX_WORDS);
}

// Wherever the copy is cut, a stack with frame pointers comes out the same.
TEST(the_join_is_seamless_at_any_cut)
{
    uint64_t seed = 1, stack[400], frames[41];
    for (int round = 0; round < 2000; round++) {
        size_t count = 2 + random_below(&seed, 39), first = random_below(&seed, 4), at = first;
        for (size_t i = 0; i < COUNT_OF(stack); i++)
            stack[i] = FRAMED + 1; // stale
        for (size_t i = 0; i < count; i++)
            frames[i] = (i == count - 1 ? START : random_below(&seed, 2) ? FRAMED : BARE) + 1;
        for (size_t i = 1; i < count; i++) {
            size_t next = at + 2 + random_below(&seed, 6);
            stack[at] = SLOT(next);
            stack[at + 1] = frames[i];
            at = next;
        }
        struct words copy = words_over(stack, random_below(&seed, at + 2));
        assert_int_equal(walk(frames[0], SLOT(first), copy, words_over(frames, count)),
                         WALK_COMPLETE);
        assert_frames(words_over(frames, count));
    }
}

TEST(random_bytes_yield_only_code)
{
    uint64_t seed = 2;
    for (int round = 0; round < 5000; round++) {
        size_t count = 1 + random_below(&seed, 64);
        AUTO_FREE uint64_t *stack = xcalloc(count, 8);
        for (size_t i = 0; i < count; i++) {
            uint64_t choices[] = {random_word(&seed), random_below(&seed, CODE_END + PLAIN),
                                  STACK - 64 + random_below(&seed, 8 * count + 128)};
            stack[i] = choices[random_below(&seed, 3)];
        }
        walk(PLAIN + random_below(&seed, CODE_END - PLAIN), stack[0], words_over(stack, count),
             words_over(stack, count));
        for (size_t i = 0; i < chain.count; i++)
            if (chain.words[i] != CHAIN_USER)
                assert_in_range(chain.words[i], PLAIN, CODE_END - 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_frame_has_its_own_method),
        cmocka_unit_test(a_popped_register_is_taken_as_it_is),
        cmocka_unit_test(the_second_base_register_is_followed),
        cmocka_unit_test(an_interrupted_frame_is_marked),
        cmocka_unit_test(a_guess_needs_a_call),
        cmocka_unit_test(a_frame_must_be_code_and_further_up),
        cmocka_unit_test(misleading_tables_give_way_to_the_frame_pointer),
        cmocka_unit_test(a_recursion_joins_the_kernels_chain_at_the_same_record),
        cmocka_unit_test(nothing_is_joined_across_a_gap),
        cmocka_unit_test(a_chain_that_went_another_way_is_not_joined),
        cmocka_unit_test(a_loop_of_signal_frames_ends),
        cmocka_unit_test(the_join_is_seamless_at_any_cut),
        cmocka_unit_test(random_bytes_yield_only_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
