// Rules for generated x86-64 code: from its instructions, and from a jitdump's unwinding records.
#include "testing.h"

#include "unwind/code_rules.h"

enum { RCX = 2, RBP = 6, RSP = 7 };

#define CODE(text) ((struct generated_code){(const uint8_t *)(text), sizeof(text) - 1})

static struct unwind_rule rule_at(struct generated_code code, uint64_t offset, bool is_exact)
{
    struct unwind_rule rule = rules_in_generated_code(&arch_x86_64, &code, offset, is_exact).rule;
    cfi_destroy(code.table);
    return rule;
}

static void assert_formula(struct formula actual, struct formula expected)
{
    assert_int_equal(actual.base, expected.base);
    assert_int_equal(actual.offset, expected.offset);
    assert_int_equal(actual.is_loaded, expected.is_loaded);
}

static void assert_returns(struct unwind_rule rule, enum rule_kind kind, uint8_t base, int offset)
{
    assert_int_equal(rule.kind, kind);
    assert_formula(rule.return_address, formula_at(base, offset));
}

TEST(every_instruction_of_a_framed_function)
{
    // push %rbp; mov %rsp,%rbp; push %rsi; nop; mov %rbp,%rsp; pop %rbp; ret $8
    struct generated_code code = CODE("\x55\x48\x89\xe5\x56\x90\x48\x89\xec\x5d\xc2\x08\x00");
    assert_returns(rule_at(code, 0, true), RULE_EXACT, RSP, 0);
    assert_formula(rule_at(code, 0, true).tracked[TRACKED_FRAME], formula_sum(RBP, 0));
    assert_returns(rule_at(code, 1, true), RULE_EXACT, RSP, 8);
    for (uint64_t offset = 4; offset <= 6; offset++)
        assert_returns(rule_at(code, offset, true), RULE_FRAME_POINTER, RBP, 8);
    assert_returns(rule_at(code, 9, true), RULE_EXACT, RSP, 8);
    assert_formula(rule_at(code, 9, true).tracked[TRACKED_FRAME], formula_at(RSP, 0));
    assert_returns(rule_at(code, 10, true), RULE_EXACT, RSP, 0);
}

TEST(a_frameless_loop_is_left_by_its_branch)
{
    // 0: dec %rdi; je 7; jmp 0; 7: add $24,%rsp; ret
    struct generated_code code = CODE("\x48\xff\xcf\x74\x02\xeb\xf9\x48\x83\xc4\x18\xc3");
    assert_returns(rule_at(code, 5, true), RULE_EXACT, RSP, 24);
}

TEST(dropping_arguments_moves_the_return_address)
{
    // pop %rcx; add %rbx,%rsp; push %rcx; ret
    struct generated_code code = CODE("\x59\x48\x01\xdc\x51\xc3");
    assert_returns(rule_at(code, 0, true), RULE_EXACT, RSP, 0);
    assert_formula(rule_at(code, 1, true).return_address, formula_sum(RCX, 0));
}

TEST(a_dispatch_is_a_guess_and_a_switch_is_nothing)
{
    assert_returns(rule_at(CODE("\x49\x8b\x0c\xdf\xff\xe1"), 0, true), RULE_GUESS, RSP, 0);
    assert_int_equal(rule_at(CODE("\x53\x41\xff\x24\xca"), 1, true).kind, RULE_NONE);
}

TEST(a_frame_may_be_dropped_without_popping)
{
    // push %rbp; ...; mov (%rbp),%rbp; add $64,%rsp; jmp *%rcx
    struct generated_code code = CODE("\x55\x48\x8b\x6d\x00\x48\x83\xc4\x40\xff\xe1");
    assert_returns(rule_at(code, 1, true), RULE_FRAME_POINTER, RBP, 8);
    assert_returns(rule_at(code, 5, true), RULE_GUESS, RSP, 64);
}

TEST(a_callee_may_build_the_frame)
{
    // mov $8,%ebx; call *%rcx; nop; leave; ret
    struct generated_code code = CODE("\xbb\x08\x00\x00\x00\xff\xd1\x90\xc9\xc3");
    assert_returns(rule_at(code, 5, true), RULE_GUESS, RSP, 0);
    assert_returns(rule_at(code, 7, true), RULE_FRAME_POINTER, RBP, 8);
}

TEST(code_after_a_call_is_doubted)
{
    // sub $8,%rsp; call *%rcx; add $8,%rsp; ret
    assert_returns(rule_at(CODE("\x48\x83\xec\x08\xff\xd1\x48\x83\xc4\x08\xc3"), 6, false),
                   RULE_GUESS, RSP, 8);
    // push %rbx; call *%rcx, which never returns; then another function.
    assert_int_equal(rule_at(CODE("\x53\xff\xd1\x55\x48\x89\xe5\x5d\xc3"), 1, true).kind,
                     RULE_NONE);
}

TEST(calls_are_recognised)
{
    // call rel32; call *%r10; call *0x10(%rax); nop
    struct generated_code code = CODE("\xe8\x01\x02\x03\x04\x41\xff\xd2\xff\x50\x10\x90");
    for (uint64_t offset = 1; offset <= code.size; offset++)
        assert_int_equal(rules_in_generated_code(&arch_x86_64, &code, offset, false).follows_call,
                         offset == 5 || offset == 8 || offset == 11);
}

// A CIE and an FDE for 11 bytes of code, whose frame grows to 48 bytes at offset 4. The table lies
// 16 bytes after the start of the code.
static const uint8_t eh_frame[] = {
    20,   0,    0,    0,    0,    0, 0, 0, 1,  'z',  'R',  0,  1,  0x78, 16, 1,
    0x1b, 0x0c, 7,    8,    0x90, 1, 0, 0, 16, 0,    0,    0,  28, 0,    0,  0,
    0xd0, 0xff, 0xff, 0xff, 11,   0, 0, 0, 0,  0x44, 0x0e, 48, 0,  0,    0,  0,
};

TEST(unwinding_records_in_either_order)
{
    enum { HEADER = 20, START_FIELD = 32 };
    for (int is_header_first = 0; is_header_first < 2; is_header_first++) {
        uint8_t data[sizeof eh_frame + HEADER] = {0}, *table = data + is_header_first * HEADER;
        data[is_header_first ? 0 : sizeof eh_frame] = 1;
        memcpy(table, eh_frame, sizeof eh_frame);
        table[START_FIELD] -= is_header_first * HEADER;
        struct generated_code code = {.size = 11, .unwind = {data, sizeof data, HEADER}};
        assert_formula(rule_at(code, 3, true).cfa, formula_sum(RSP, 8));
        assert_formula(rule_at(code, 4, false).cfa, formula_sum(RSP, 8));
        assert_formula(rule_at(code, 4, true).cfa, formula_sum(RSP, 48));
        assert_returns(rule_at(code, 10, true), RULE_EXACT, REGISTER_CFA, -8);
    }
}

TEST(damaged_code_and_records_give_sound_rules)
{
    uint64_t seed = 3;
    for (int round = 0; round < 3000; round++) {
        uint8_t bytes[64], data[sizeof eh_frame];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (uint8_t)random_word(&seed);
        memcpy(data, eh_frame, sizeof data);
        data[random_below(&seed, sizeof data)] = (uint8_t)random_word(&seed);
        struct generated_code code = {bytes, sizeof bytes, {data, sizeof data, 0}};
        code.size = round % 2 ? code.size : 11;
        struct unwind_rule rule = rule_at(code, random_below(&seed, code.size), round % 3);
        assert_int_not_equal(rule.kind, RULE_OUTERMOST);
        assert_true(rule.cfa.base < REGISTER_COUNT && rule.return_address.base < REGISTER_COUNT);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_instruction_of_a_framed_function),
        cmocka_unit_test(a_frameless_loop_is_left_by_its_branch),
        cmocka_unit_test(dropping_arguments_moves_the_return_address),
        cmocka_unit_test(a_dispatch_is_a_guess_and_a_switch_is_nothing),
        cmocka_unit_test(a_frame_may_be_dropped_without_popping),
        cmocka_unit_test(a_callee_may_build_the_frame),
        cmocka_unit_test(code_after_a_call_is_doubted),
        cmocka_unit_test(calls_are_recognised),
        cmocka_unit_test(unwinding_records_in_either_order),
        cmocka_unit_test(damaged_code_and_records_give_sound_rules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
