#include "unwind/x86_code.h"

enum { EAX, ECX, EDX, EBX, ESP, EBP, ESI, EDI, EIP };

static const struct x86_mode mode = {
    .arch = &arch_x86,
    .numbers = {EAX, ECX, EDX, EBX, ESP, EBP, ESI, EDI},
};

static struct unwind_rule inspect(struct code_reader *code, uint64_t address, bool is_exact)
{
    return x86_inspect(&mode, code, address, is_exact);
}

static bool follows_call(struct code_reader *code, uint64_t address)
{
    return x86_follows_call(&mode, code, address);
}

const struct arch arch_x86 = {
    .elf_machine = EM_386,
    .word_bytes = 4,
    .address_mask = UINT32_MAX,
    .perf_mask = 0x1ff,
    .sampled = {SAMPLED_AS(EAX), SAMPLED_AS(EBX), SAMPLED_AS(ECX), SAMPLED_AS(EDX), SAMPLED_AS(ESI),
                SAMPLED_AS(EDI), SAMPLED_AS(EBP), SAMPLED_AS(ESP), SAMPLED_AS(SAMPLED_PC)},
    .registers = {.tracked = {EBP, EBX}, .pc = EIP, .sp = ESP},
    .link = REGISTER_UNKNOWN,
    .frame_rules = {{
        .cfa = FORMULA_SUM(EBP, 8),
        .return_address = FORMULA_AT(EBP, 4),
        .tracked = {FORMULA_AT(EBP, 0), FORMULA_UNKNOWN},
        .kind = RULE_FRAME_POINTER,
    }},
    .kernel_walks_alike = true,
    .record_ends_frame = true,
    .entry_guess =
        {
            .cfa = FORMULA_SUM(ESP, 4),
            .return_address = FORMULA_AT(ESP, 0),
            .tracked = {FORMULA_SUM(EBP, 0), FORMULA_SUM(EBX, 0)},
            .kind = RULE_GUESS,
        },
    .follows_call = follows_call,
    .inspect = inspect,
};
