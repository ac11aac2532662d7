#include "unwind/arch.h"

enum { R7 = 7, R11 = 11, R12, SP, LR, PC };

// Where a 64-bit kernel puts a 32-bit program's registers.
enum { COMPAT_LR = 30, COMPAT_SP, COMPAT_PC };

// The mode bit is gone by now, so a call of either instruction set counts.
static bool follows_call(struct code_reader *code, uint64_t address)
{
    uint8_t bytes[4];
    if (!code_read_all(code, address - 4, 4, bytes))
        return false;
    uint32_t word = load_u32(bytes, HOST_IS_BIG_ENDIAN);
    bool is_arm_call = (word & 0x0f000000) == 0x0b000000 ||   // bl
                       (word & 0xfe000000) == 0xfa000000 ||   // blx label
                       (word & 0x0ffffff0) == 0x012fff30;     // blx register
    bool is_thumb_call = (word & 0xc000f800) == 0xc000f000 || // bl, blx label
                         (word & 0xff870000) == 0x47800000;   // blx register
    return is_thumb_call || (address % 4 == 0 && is_arm_call);
}

const struct arch arch_arm = {
    .elf_machine = EM_ARM,
    .word_bytes = 4,
    .address_mask = UINT32_MAX - 1, // bit 0 says Thumb
    .perf_mask = 1u << R7 | 0x1fu << R11,
    .sampled = {[R7] = SAMPLED_AS(R7),
                [R11] = SAMPLED_AS(R11),
                SAMPLED_AS(R12),
                SAMPLED_AS(SP),
                SAMPLED_AS(LR),
                SAMPLED_AS(SAMPLED_PC),
                [COMPAT_LR] = SAMPLED_AS(LR),
                SAMPLED_AS(SP),
                SAMPLED_AS(SAMPLED_PC)},
    .registers = {.tracked = {R11, R7}, .pc = PC, .sp = SP},
    .link = LR,
    .signal_link = 4 * (LR - PC),
    // Clang's Thumb code, Clang's ARM code, and GCC's, whose r11 points at the return address.
    .frame_rules =
        {
            {
                .cfa = FORMULA_SUM(R7, 8),
                .return_address = FORMULA_AT(R7, 4),
                .tracked = {FORMULA_SUM(R11, 0), FORMULA_AT(R7, 0)},
                .kind = RULE_FRAME_POINTER,
            },
            {
                .cfa = FORMULA_SUM(R11, 8),
                .return_address = FORMULA_AT(R11, 4),
                .tracked = {FORMULA_AT(R11, 0), FORMULA_SUM(R7, 0)},
                .kind = RULE_FRAME_POINTER,
            },
            {
                .cfa = FORMULA_SUM(R11, 4),
                .return_address = FORMULA_AT(R11, 0),
                .tracked = {FORMULA_AT(R11, -4), FORMULA_SUM(R7, 0)},
                .kind = RULE_FRAME_POINTER,
            },
        },
    .record_ends_frame = true,
    .entry_guess =
        {
            .cfa = FORMULA_UNKNOWN,
            .return_address = FORMULA_SUM(LR, 0),
            .tracked = {FORMULA_SUM(R11, 0), FORMULA_SUM(R7, 0)},
            .kind = RULE_GUESS,
        },
    .follows_call = follows_call,
};
