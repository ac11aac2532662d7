#include "sampler/zydis.h"

#include <Zydis/Zydis.h>
#include <dlfcn.h>
#include <stdio.h>

// Atomic, since one recording may start while another unwinds.
static __typeof__(ZydisDecoderInit) *_Atomic init;
static __typeof__(ZydisDecoderDecodeFull) *_Atomic decode_full;
static __typeof__(ZydisDecoderDecodeInstruction) *_Atomic decode_instruction;
static __typeof__(ZydisDecoderDecodeOperands) *_Atomic decode_operands;
static __typeof__(ZydisRegisterGetLargestEnclosing) *_Atomic largest_enclosing;

const char *load_zydis(void)
{
#if defined __x86_64__ || defined __i386__
    char name[64];
    snprintf(name, sizeof name, "libZydis.so.%d.%d", ZYDIS_VERSION_MAJOR(ZYDIS_VERSION),
             ZYDIS_VERSION_MINOR(ZYDIS_VERSION));
    void *library = dlopen(name, RTLD_NOW | RTLD_NODELETE);
    if (!library)
        return dlerror();
    init = dlsym(library, "ZydisDecoderInit");
    decode_full = dlsym(library, "ZydisDecoderDecodeFull");
    decode_instruction = dlsym(library, "ZydisDecoderDecodeInstruction");
    decode_operands = dlsym(library, "ZydisDecoderDecodeOperands");
    largest_enclosing = dlsym(library, "ZydisRegisterGetLargestEnclosing");
    if (!init || !decode_full || !decode_instruction || !decode_operands || !largest_enclosing)
        return "the installed Zydis lacks a function that the unwinder needs";
#endif
    return NULL;
}

// The unwinder's calls end up in these, which the library does not export.
ZyanStatus ZydisDecoderInit(ZydisDecoder *decoder, ZydisMachineMode machine_mode,
                            ZydisStackWidth stack_width)
{
    return init(decoder, machine_mode, stack_width);
}

ZyanStatus ZydisDecoderDecodeFull(const ZydisDecoder *decoder, const void *buffer, ZyanUSize length,
                                  ZydisDecodedInstruction *instruction,
                                  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT])
{
    return decode_full(decoder, buffer, length, instruction, operands);
}

ZyanStatus ZydisDecoderDecodeInstruction(const ZydisDecoder *decoder, ZydisDecoderContext *context,
                                         const void *buffer, ZyanUSize length,
                                         ZydisDecodedInstruction *instruction)
{
    return decode_instruction(decoder, context, buffer, length, instruction);
}

ZyanStatus ZydisDecoderDecodeOperands(const ZydisDecoder *decoder,
                                      const ZydisDecoderContext *context,
                                      const ZydisDecodedInstruction *instruction,
                                      ZydisDecodedOperand *operands, ZyanU8 operand_count)
{
    return decode_operands(decoder, context, instruction, operands, operand_count);
}

ZydisRegister ZydisRegisterGetLargestEnclosing(ZydisMachineMode mode, ZydisRegister reg)
{
    return largest_enclosing(mode, reg);
}
