#include "binary/disasm/private.h"

struct disassembler *disassembler_create(struct disassembler_options options, struct error *err)
{
    switch (options.architecture) {
    case ARCH_X86_64:
    case ARCH_X86:
        return x86_disassembler_create(options);
    case ARCH_AARCH64:
    case ARCH_ARM:
        return arm_disassembler_create(options, err);
    default:
        error_set(err, ERR_UNSUPPORTED,
                  "only code for x86-64, x86, AArch64 and ARM can be disassembled");
        return NULL;
    }
}

void disassembler_destroy(struct disassembler *disassembler)
{
    if (disassembler && disassembler->close)
        disassembler->close(disassembler);
    free(disassembler);
}

bool disassemble(struct disassembler *disassembler, const uint8_t *bytes, size_t size,
                 uint64_t address, struct instruction *ret)
{
    *ret = (struct instruction){0};
    return size && disassembler->decode(disassembler, bytes, size, address, ret);
}

size_t instruction_alignment(const struct disassembler *disassembler)
{
    return disassembler->alignment;
}
