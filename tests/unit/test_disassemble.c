#include "testing.h"

#include "binary/disasm/map.h"
#include "runtime/runtimes.h"

enum { ADDRESS = 0x1000 };

#define BYTES(text) (const uint8_t *)(text), sizeof(text) - 1

struct example {
    const uint8_t *bytes;
    size_t size;
    const char *text;
    enum flow flow;
    uint64_t target;
    bool is_conditional;
};

static struct disassembler *create(struct disassembler_options options)
{
    struct error err;
    struct disassembler *disassembler = disassembler_create(options, &err);
    if (!disassembler)
        fail_msg("%s", err.text);
    return disassembler;
}

static void check(struct disassembler_options options, const struct example *examples)
{
    struct disassembler *disassembler = create(options);
    for (const struct example *example = examples; example->text; example++) {
        struct instruction got;
        assert_true(disassemble(disassembler, example->bytes, example->size, ADDRESS, &got));
        assert_string_equal(got.text, example->text);
        if (got.size != example->size || got.flow != example->flow ||
            got.is_conditional != example->is_conditional ||
            (got.has_target ? got.target : 0) != example->target)
            fail_msg("%s: size %d, flow %d, conditional %d", got.text, got.size, got.flow,
                     got.is_conditional);
        assert_false(disassemble(disassembler, example->bytes, example->size - 1, ADDRESS, &got));
    }
    disassembler_destroy(disassembler);
}

TEST(x86_64_decodes)
{
    check((struct disassembler_options){ARCH_X86_64},
          (const struct example[]){{BYTES("\x48\x89\xe5"), "mov rbp, rsp"},
                                   {BYTES("\x62\xf1\x7d\x48\xfe\xc1"), "vpaddd zmm0, zmm0, zmm1"},
                                   {BYTES("\xe8\x0b\0\0\0"), "call 0x1010", FLOW_CALL, 0x1010},
                                   {BYTES("\xff\x15\x0a\0\0\0"), "call [0x1010]", FLOW_CALL},
                                   {BYTES("\x49\xba\x10\x20\0\0\x01\0\0\0"), "mov r10, 0x100002010",
                                    FLOW_NEXT, 0x100002010},
                                   {BYTES("\x48\x8d\x47\x08"), "lea rax, [rdi+0x8]"},
                                   {BYTES("\x74\xfe"), "jz 0x1000", FLOW_JUMP, 0x1000, true},
                                   {BYTES("\x0f\x1f\x40\0"), "nop [rax]"},
                                   {BYTES("\xff\xe1"), "jmp rcx", FLOW_JUMP},
                                   {BYTES("\xc2\x08\0"), "ret 0x8", FLOW_RETURN},
                                   {BYTES("\x0f\x0b"), "ud2", FLOW_TRAP},
                                   {0}});
    check((struct disassembler_options){ARCH_X86_64, .is_att = true},
          (const struct example[]){{BYTES("\x48\x89\xe5"), "mov %rsp, %rbp"}, {0}});
}

TEST(x86_decodes)
{
    check((struct disassembler_options){ARCH_X86},
          (const struct example[]){{BYTES("\x48"), "dec eax"},
                                   {BYTES("\x55"), "push ebp"},
                                   {BYTES("\xe9\xfb\xf7\xff\xff"), "jmp 0x800", FLOW_JUMP, 0x800},
                                   {0}});
}

TEST(aarch64_decodes)
{
    check((struct disassembler_options){ARCH_AARCH64},
          (const struct example[]){
              {BYTES("\x20\x00\x02\x8b"), "add x0, x1, x2"},
              {BYTES("\x04\x00\x00\x94"), "bl #0x1010", FLOW_CALL, 0x1010},
              {BYTES("\x00\x02\x3f\xd6"), "blr x16", FLOW_CALL},
              {BYTES("\x04\x00\x00\x14"), "b #0x1010", FLOW_JUMP, 0x1010},
              {BYTES("\x41\x00\x00\x54"), "b.ne #0x1008", FLOW_JUMP, 0x1008, true},
              {BYTES("\x40\x00\x08\x36"), "tbz w0, #1, #0x1008", FLOW_JUMP, 0x1008, true},
              {BYTES("\xc0\x03\x5f\xd6"), "ret", FLOW_RETURN},
              {BYTES("\xff\x0b\x5f\xd6"), "retaa", FLOW_RETURN},
              {BYTES("\x11\x0e\x3f\xd7"), "blrab x16, x17", FLOW_CALL},
              {BYTES("\x1f\x0a\x1f\xd6"), "braaz x16", FLOW_JUMP},
              {BYTES("\xff\xff\xff\xff"), ".inst 0xffffffff"},
              {0}});
}

TEST(arm_decodes)
{
    check((struct disassembler_options){ARCH_ARM},
          (const struct example[]){
              {BYTES("\x02\x00\x81\xe0"), "add r0, r1, r2"},
              {BYTES("\x04\x00\x9f\xe5"), "ldr r0, [pc, #4]"},
              {BYTES("\x00\x00\x8f\xe0"), "add r0, pc, r0"},
              {BYTES("\x02\x00\x00\xeb"), "bl #0x1010", FLOW_CALL, 0x1010},
              {BYTES("\xfe\xff\xff\x1a"), "bne #0x1000", FLOW_JUMP, 0x1000, true},
              {BYTES("\x04\xf0\x1f\xe5"), "ldr pc, [pc, #-4]", FLOW_JUMP},
              {BYTES("\x1e\xff\x2f\x01"), "bxeq lr", FLOW_RETURN, 0, true},
              {BYTES("\x10\x80\xbd\xe8"), "pop {r4, pc}", FLOW_RETURN},
              {BYTES("\x04\xf0\x9d\xe4"), "pop {pc}", FLOW_RETURN},
              {BYTES("\x0e\xf0\xa0\xe1"), "mov pc, lr", FLOW_RETURN},
              {0}});
}

TEST(thumb_decodes)
{
    check((struct disassembler_options){ARCH_ARM, .is_thumb = true},
          (const struct example[]){{BYTES("\x88\x18"), "adds r0, r1, r2"},
                                   {BYTES("\x00\xf0\x06\xf8"), "bl #0x1010", FLOW_CALL, 0x1010},
                                   {BYTES("\x10\xb1"), "cbz r0, #0x1008", FLOW_JUMP, 0x1008, true},
                                   {BYTES("\x10\xbd"), "pop {r4, pc}", FLOW_RETURN},
                                   {BYTES("\xbd\xe8\x10\x81"), "pop.w {r4, r8, pc}", FLOW_RETURN},
                                   {BYTES("\x08\xbf"), "it eq"},
                                   {BYTES("\x70\x47"), "bxeq lr", FLOW_RETURN, 0, true},
                                   {0}});
}

// `expected` has a character for each byte: S starts an instruction, b is another boundary.
static void check_map(const uint8_t *bytes, size_t size, uint64_t ran_at, const char *expected)
{
    struct code_map map = {create((struct disassembler_options){ARCH_X86_64}), bytes, size,
                           ADDRESS};
    code_map_fill(&map, &(u64_vec){&ran_at, 1});
    char got[32] = "";
    for (size_t i = 0; i < size; i++)
        got[i] = ".bS"[code_map_is_boundary(&map, i) + code_map_starts(&map, i)];
    assert_string_equal(got, expected);
    disassembler_destroy(map.disassembler);
    code_map_free(&map);
}

TEST(decoding_stays_in_step)
{
    // The data byte b8 would swallow the four that follow it.
    check_map(BYTES("\xeb\x01\xb8\x90\x90\x90\xc3"), 0, "S..SSSS");
    // Behind an indirect jump, only a sample shows where the code goes on.
    check_map(BYTES("\xff\xe1\xb8\xb8\x90\x90\x90\xc3"), 4, "S...SSSS");
    // A sample inside an instruction that is sure to be one changes nothing.
    check_map(BYTES("\xb8\x90\x90\x90\x90\xc3"), 2, "S....S");
    // Zeros decode, but after the last branch they are metadata.
    check_map(BYTES("\xc3\x50\xff\xe1\0\0\0\0"), 0, "SSS.....");
    // A jump over a lock prefix.
    check_map(BYTES("\x74\x01\xf0\xff\x07\xc3"), 0, "S.Sb.S");
}

TEST(instructions_never_overlap_in_random_bytes)
{
    uint64_t seed = 5;
    for (enum architecture architecture = ARCH_X86_64; architecture < ARCH_COUNT; architecture++) {
        struct disassembler *disassembler = create((struct disassembler_options){architecture});
        for (int round = 0; round < 200; round++) {
            size_t size = 1 + random_below(&seed, 200);
            AUTO_FREE uint8_t *bytes = xmalloc(size);
            for (size_t i = 0; i < size; i++)
                bytes[i] = (uint8_t)random_word(&seed);
            uint64_t ran[] = {random_below(&seed, size), random_below(&seed, 2 * size)};
            CLEANUP(code_map_free) struct code_map map = {disassembler, bytes, size, ADDRESS};
            code_map_fill(&map, &(u64_vec){ran, COUNT_OF(ran)});
            for (size_t at = 0, end = 0; at < size; at++) {
                struct instruction got;
                if (!code_map_starts(&map, at))
                    continue;
                assert_true(at >= end);
                assert_true(disassemble(disassembler, bytes + at, size - at, ADDRESS + at, &got));
                end = at + got.size;
            }
        }
        disassembler_destroy(disassembler);
    }
}

TEST(handlers_have_the_names_of_their_bytecodes)
{
    static const char *const names[][2] = {
        {"Builtins_AddHandler", "Add"},
        {"Builtins_AddWideHandler", "Add.Wide"},
        {"Builtins_AddSmiExtraWideHandler", "AddSmi.ExtraWide"},
        {"Builtins_ExtraWideHandler", "ExtraWide"},
        {"Builtins_WideHandler", "Wide"},
        {"Builtins_ShortStarHandler", "Star0"},
        {"BlinterpOp: GetProp", "GetProp"},
    };
    CLEANUP(pool_free) struct string_pool strings = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_string_equal(bytecode_of_handler(names[i][0], &strings), names[i][1]);
    assert_null(bytecode_of_handler("Builtins_Add", &strings));
    assert_null(bytecode_of_handler("SignalHandler", &strings));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(x86_64_decodes),
        cmocka_unit_test(x86_decodes),
        cmocka_unit_test(aarch64_decodes),
        cmocka_unit_test(arm_decodes),
        cmocka_unit_test(thumb_decodes),
        cmocka_unit_test(decoding_stays_in_step),
        cmocka_unit_test(instructions_never_overlap_in_random_bytes),
        cmocka_unit_test(handlers_have_the_names_of_their_bytecodes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
