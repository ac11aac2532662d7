#include "binary/branch_scan.h"

#include "base/cursor.h"

// Each decoder gives the target of the branch at `c`, which lies at `svma`; else `svma` itself.
typedef uint64_t branch_decoder(struct cursor c, uint64_t svma);

static uint64_t sign_extend(uint32_t value, unsigned bits)
{
    uint64_t sign = UINT64_C(1) << (bits - 1);
    return ((value & (2 * sign - 1)) ^ sign) - sign;
}

static uint64_t x86_target(struct cursor c, uint64_t svma)
{
    uint8_t opcode = cursor_u8(&c);
    if (opcode == 0xeb || opcode >> 4 == 7) // jmp, jcc rel8
        return svma + 2 + sign_extend(cursor_u8(&c), 8);
    if (opcode == 0xe8 || opcode == 0xe9) // call, jmp rel32
        return svma + 5 + sign_extend(cursor_u32(&c), 32);
    if (opcode == 0x0f && cursor_u8(&c) >> 4 == 8) // jcc rel32
        return svma + 6 + sign_extend(cursor_u32(&c), 32);
    return svma;
}

static uint64_t aarch64_target(struct cursor c, uint64_t svma)
{
    uint32_t word = cursor_u32(&c);
    if ((word & 0x7c000000) == 0x14000000) // b, bl
        return svma + 4 * sign_extend(word, 26);
    if ((word & 0xff000010) == 0x54000000 || (word & 0x7e000000) == 0x34000000) // b.cond, cbz, cbnz
        return svma + 4 * sign_extend(word >> 5, 19);
    return svma;
}

static uint64_t arm_target(struct cursor c, uint64_t svma)
{
    uint32_t word = cursor_u32(&c);
    if ((word & 0x0e000000) != 0x0a000000) // b, bl, blx
        return svma;
    uint32_t blx_halfword = word >> 28 == 0xf ? word >> 23 & 2 : 0;
    return svma + 8 + 4 * sign_extend(word, 24) + blx_halfword;
}

static uint64_t thumb_target(struct cursor c, uint64_t svma)
{
    uint32_t first = cursor_u16(&c), second = cursor_u16(&c);
    if (first >> 11 == 0x1c) // b.n
        return svma + 4 + 2 * sign_extend(first, 11);
    if (first >> 11 != 0x1e || !(second & 0x8000) || !(second & 0x5000)) // b.w, bl, blx
        return svma;
    uint32_t sign = first >> 10 & 1;
    uint32_t i1 = (second >> 13 & 1) == sign, i2 = (second >> 11 & 1) == sign;
    uint32_t halfwords =
        sign << 23 | i1 << 22 | i2 << 21 | (first & 0x3ff) << 11 | (second & 0x7ff);
    uint64_t target = svma + 4 + 2 * sign_extend(halfwords, 24);
    return second & 0x1000 ? target : target & ~UINT64_C(3);
}

void scan_branch_targets(enum architecture architecture, const struct symbol *function,
                         const uint8_t *code, u64_vec *ret)
{
    static const struct scanner {
        branch_decoder *decode;
        size_t step;
    } thumb = {thumb_target, 2}, scanners[ARCH_COUNT] = {
                                     [ARCH_X86_64] = {x86_target, 1},
                                     [ARCH_X86] = {x86_target, 1},
                                     [ARCH_AARCH64] = {aarch64_target, 4},
                                     [ARCH_ARM] = {arm_target, 4},
                                 };
    const struct scanner *scanner = function->is_thumb ? &thumb : &scanners[architecture];
    for (size_t at = 0; scanner->decode && at < function->size; at += scanner->step) {
        struct cursor c = cursor_over(code + at, function->size - at, HOST_IS_BIG_ENDIAN);
        uint64_t target = scanner->decode(c, function->svma + at);
        if (target - function->svma >= function->size)
            vec_push(ret, target);
    }
}
