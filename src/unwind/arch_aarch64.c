#include "unwind/arch.h"

enum { X19 = 19, FP = 29, LR = 30, SP = 31, PERF_PC = 32 };

// Within a signal frame: siginfo, then the ucontext with x0 to x30, sp and pc.
enum { CONTEXT_X0 = 312, CONTEXT_PC = CONTEXT_X0 + 8 * 32 };

enum { MAX_INSTRUCTIONS = 256 };

enum effect {
    EFFECT_NONE,
    EFFECT_BUILDS_FRAME,
    EFFECT_NEEDS_FRAME,
    EFFECT_CALL,
    EFFECT_RETURN,
    EFFECT_TAIL_CALL,
    EFFECT_JUMP,
    EFFECT_ADDS_TO_SP,
    EFFECT_ADDS_REGISTERS,
    EFFECT_WRITES_SP,
    EFFECT_STOP,
};

// The first match counts.
static const struct {
    uint32_t mask, bits;
    enum effect effect;
} patterns[] = {
    {0xfe407fff, 0xa8007bfd, EFFECT_BUILDS_FRAME},   // stp x29, x30, [sp, ...]
    {0xffc003ff, 0x910003fd, EFFECT_BUILDS_FRAME},   // add x29, sp, #N
    {0xfe407fff, 0xa8407bfd, EFFECT_NEEDS_FRAME},    // ldp x29, x30, [sp, ...]
    {0xfc000000, 0x94000000, EFFECT_CALL},           // bl
    {0xfefff000, 0xd63f0000, EFFECT_CALL},           // blr, blraa, blrab
    {0xffffffff, 0xd65f03c0, EFFECT_RETURN},         // ret
    {0xfffffbff, 0xd65f0bff, EFFECT_RETURN},         // retaa, retab
    {0xffffffdf, 0xd61f0200, EFFECT_TAIL_CALL},      // br x16, br x17
    {0xfe000000, 0xd6000000, EFFECT_STOP},           // any other jump through a register
    {0xfc000000, 0x14000000, EFFECT_JUMP},           // b
    {0xffc003ff, 0x910003ff, EFFECT_ADDS_TO_SP},     // add sp, sp, #N
    {0x9f00001f, 0x9100001f, EFFECT_WRITES_SP},      // add, sub sp, ... (and cmp)
    {0xbfe0001f, 0x8b20001f, EFFECT_WRITES_SP},      // add, sub sp, ..., xN
    {0x3a8003e0, 0x288003e0, EFFECT_WRITES_SP},      // ldp, stp that move sp
    {0x3b2007e0, 0x380007e0, EFFECT_WRITES_SP},      // ldr, str that move sp
    {0xff000000, 0x8b000000, EFFECT_ADDS_REGISTERS}, // as before the jump of a switch
    {0xffe0001f, 0xd4200000, EFFECT_STOP},           // brk
    {0xffff0000, 0x00000000, EFFECT_STOP},           // udf
};

// 0, which is udf, where there is no code.
static uint32_t instruction_at(struct code_reader *code, uint64_t address)
{
    uint8_t bytes[4];
    return code_read_all(code, address, 4, bytes) ? load_u32(bytes, HOST_IS_BIG_ENDIAN) : 0;
}

static enum effect effect_of(uint32_t instruction)
{
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if ((instruction & patterns[i].mask) == patterns[i].bits)
            return patterns[i].effect;
    return EFFECT_NONE;
}

static bool follows_call(struct code_reader *code, uint64_t address)
{
    return effect_of(instruction_at(code, address - 4)) == EFFECT_CALL;
}

static struct unwind_rule frameless(struct formula cfa, enum rule_kind kind)
{
    struct unwind_rule rule = arch_aarch64.entry_guess;
    rule.cfa = cfa;
    rule.kind = kind;
    return rule;
}

// Whether the frame exists shows in what comes first: building it, needing it, or leaving.
static struct unwind_rule scan_forward(struct code_reader *code, uint64_t address)
{
    struct formula cfa = formula_sum(SP, 0);
    for (int count = 0; count < MAX_INSTRUCTIONS; count++) {
        uint32_t instruction = instruction_at(code, address);
        int32_t step = 4;
        switch (effect_of(instruction)) {
        case EFFECT_BUILDS_FRAME:
            return frameless(formula_unknown(), RULE_EXACT);
        case EFFECT_NEEDS_FRAME:
        case EFFECT_CALL:
            return arch_aarch64.frame_rules[0];
        case EFFECT_RETURN:
            return frameless(cfa, RULE_EXACT);
        case EFFECT_TAIL_CALL:
            if (effect_of(instruction_at(code, address - 4)) == EFFECT_ADDS_REGISTERS)
                return (struct unwind_rule){0};
            return frameless(cfa, RULE_GUESS);
        case EFFECT_STOP:
            return (struct unwind_rule){0};
        case EFFECT_JUMP:
            step = (int32_t)(instruction << 6) / 16;
            break;
        case EFFECT_ADDS_TO_SP:
            cfa.offset += (int32_t)(instruction >> 10 & 0xfff);
            break;
        case EFFECT_WRITES_SP:
            cfa.base = instruction >> 29 == 7 ? cfa.base : REGISTER_UNKNOWN; // 7: cmp
            break;
        default:
            break;
        }
        address += (uint64_t)step;
    }
    return (struct unwind_rule){0};
}

static struct unwind_rule inspect(struct code_reader *code, uint64_t address, bool is_exact)
{
    static const struct unwind_rule signal_rule = {
        .cfa = FORMULA_AT(SP, CONTEXT_X0 + 8 * SP),
        .return_address = FORMULA_AT(SP, CONTEXT_PC),
        .tracked = {FORMULA_AT(SP, CONTEXT_X0 + 8 * FP), FORMULA_AT(SP, CONTEXT_X0 + 8 * X19)},
        .kind = RULE_SIGNAL,
    };
    // mov x8, #139; svc #0. The vdso has no tables for it.
    if (instruction_at(code, address) == 0xd2801168 &&
        instruction_at(code, address + 4) == 0xd4000001)
        return signal_rule;
    return is_exact ? scan_forward(code, address) : arch_aarch64.frame_rules[0];
}

const struct arch arch_aarch64 = {
    .elf_machine = EM_AARCH64,
    .word_bytes = 8,
    // Pointer authentication signs the bits above the kernel's address size.
    .address_mask = (UINT64_C(1) << 52) - 1,
    .narrower_bits = {48, 47, 42, 39, 36},
    // Stack probes base their rules on x9 to x12. A 32-bit program needs r7 and r11. Readers'
    // interpreters keep their state in x8, x12, x13, x20 and x22.
    .perf_mask = 0x7fu << 7 | 3u << X19 | 1u << 22 | UINT64_C(0xf) << FP,
    .sampled = {[8] = SAMPLED_AS(8),
                SAMPLED_AS(9),
                SAMPLED_AS(10),
                SAMPLED_AS(11),
                SAMPLED_AS(12),
                SAMPLED_AS(13),
                [X19] = SAMPLED_AS(X19),
                SAMPLED_AS(20),
                [22] = SAMPLED_AS(22),
                [FP] = SAMPLED_AS(FP),
                SAMPLED_AS(LR),
                SAMPLED_AS(SP),
                [PERF_PC] = SAMPLED_AS(SAMPLED_PC)},
    .registers = {.tracked = {FP, X19}, .pc = REGISTER_UNKNOWN, .sp = SP},
    .link = LR,
    .signal_link = CONTEXT_X0 + 8 * LR - CONTEXT_PC,
    .frame_rules = {{
        .cfa = FORMULA_SUM(FP, 16),
        .return_address = FORMULA_AT(FP, 8),
        .tracked = {FORMULA_AT(FP, 0), FORMULA_UNKNOWN},
        .kind = RULE_FRAME_POINTER,
    }},
    .kernel_walks_alike = true,
    .entry_guess =
        {
            .cfa = FORMULA_UNKNOWN,
            .return_address = FORMULA_SUM(LR, 0),
            .tracked = {FORMULA_SUM(FP, 0), FORMULA_SUM(X19, 0)},
            .kind = RULE_GUESS,
        },
    .follows_call = follows_call,
    .inspect = inspect,
};
