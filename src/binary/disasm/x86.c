#include "binary/disasm/private.h"

#include <Zydis/Zydis.h>

struct x86_disassembler {
    struct disassembler base;
    ZydisDecoder decoder;
    ZydisFormatter formatter;
};

static enum flow flow_of(const ZydisDecodedInstruction *info)
{
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        return FLOW_TRAP;
    case ZYDIS_MNEMONIC_CALL:
        return FLOW_CALL;
    case ZYDIS_MNEMONIC_JMP:
        return FLOW_JUMP;
    default:
        if (info->meta.category == ZYDIS_CATEGORY_RET)
            return FLOW_RETURN;
        return info->meta.category == ZYDIS_CATEGORY_COND_BR ? FLOW_JUMP : FLOW_NEXT;
    }
}

static bool find_target(const ZydisDecodedInstruction *info, const ZydisDecodedOperand *operands,
                        uint64_t address, uint64_t *ret)
{
    for (size_t i = 0; i < info->operand_count_visible; i++) {
        const ZydisDecodedOperand *operand = &operands[i];
        bool is_immediate = operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
        if ((is_immediate && operand->imm.is_relative) ||
            (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && info->mnemonic == ZYDIS_MNEMONIC_LEA))
            return ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(info, operand, address, ret));
        if (is_immediate && info->raw.imm[0].size == 64) {
            *ret = operand->imm.value.u;
            return true;
        }
    }
    return false;
}

static bool decode(struct disassembler *base, const uint8_t *bytes, size_t size, uint64_t address,
                   struct instruction *ret)
{
    const struct x86_disassembler *self = (const struct x86_disassembler *)base;
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&self->decoder, bytes, size, &info, operands)))
        return false;
    // Zydis lists the unused register field of a long nop, which no assembler takes.
    if (info.mnemonic == ZYDIS_MNEMONIC_NOP && info.operand_count_visible > 1)
        info.operand_count_visible = 1;
    if (!ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&self->formatter, &info, operands,
                                                      info.operand_count_visible, ret->text,
                                                      sizeof ret->text, address, NULL)))
        return false;
    ret->size = info.length;
    ret->flow = flow_of(&info);
    ret->is_conditional = info.meta.category == ZYDIS_CATEGORY_COND_BR;
    ret->has_target = find_target(&info, operands, address, &ret->target);
    return true;
}

struct disassembler *x86_disassembler_create(struct disassembler_options options)
{
    static const struct {
        ZydisFormatterProperty property;
        ZyanUPointer value;
    } style[] = {
        {ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, false},
        {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED},
    };
    struct x86_disassembler *self = xcalloc(1, sizeof *self);
    self->base = (struct disassembler){.decode = decode, .alignment = 1};
    if (options.architecture == ARCH_X86_64)
        ZydisDecoderInit(&self->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    else
        ZydisDecoderInit(&self->decoder, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
    ZydisFormatterInit(&self->formatter,
                       options.is_att ? ZYDIS_FORMATTER_STYLE_ATT : ZYDIS_FORMATTER_STYLE_INTEL);
    for (size_t i = 0; i < COUNT_OF(style); i++)
        ZydisFormatterSetProperty(&self->formatter, style[i].property, style[i].value);
    return &self->base;
}
