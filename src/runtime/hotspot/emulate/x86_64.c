#include "runtime/hotspot/emulate/machine.h"

#include <Zydis/Zydis.h>

enum { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15, NONE = -1 };

// The general register that `reg` is, or is a part of.
static int number_of(ZydisRegister reg)
{
    static const uint8_t numbers[] = {RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI,
                                      R8,  R9,  R10, R11, R12, R13, R14, R15};
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
               ? numbers[whole - ZYDIS_REGISTER_RAX]
               : NONE;
}

static int register_of(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? number_of(operand->reg.value) : NONE;
}

static struct value address_of(const struct machine *machine, const ZydisDecodedOperand *operand)
{
    int base = number_of(operand->mem.base);
    if (base == NONE || operand->mem.index != ZYDIS_REGISTER_NONE)
        return (struct value){0};
    return value_plus(frame_get(&machine->frame, (unsigned)base), operand->mem.disp.value);
}

static struct value get(const struct machine *machine, const ZydisDecodedOperand *operand)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return value_of(operand->imm.value.u + (operand->imm.is_relative ? machine->frame.pc : 0));
    if (operand->size == 64 && operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return machine_load(machine, address_of(machine, operand));
    int number = register_of(operand);
    return operand->size == 64 && number != NONE ? frame_get(&machine->frame, (unsigned)number)
                                                 : (struct value){0};
}

static void put(struct machine *machine, const ZydisDecodedOperand *operand, struct value value)
{
    value.is_known &= operand->size == 64;
    int number = register_of(operand);
    if (number != NONE)
        frame_set(&machine->frame, (unsigned)number, value);
    else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && number_of(operand->mem.base) == RSP &&
             value.is_known)
        machine_store(machine, address_of(machine, operand), value);
}

static void push(struct machine *machine, struct value value)
{
    struct value sp = value_plus(frame_get(&machine->frame, RSP), -8);
    frame_set(&machine->frame, RSP, sp);
    machine_store(machine, sp, value);
}

static struct value pop(struct machine *machine)
{
    struct value sp = frame_get(&machine->frame, RSP);
    frame_set(&machine->frame, RSP, value_plus(sp, 8));
    return machine_load(machine, sp);
}

static struct value calculate(ZydisMnemonic mnemonic, struct value a, struct value b)
{
    uint64_t bits = mnemonic == ZYDIS_MNEMONIC_ADD   ? a.bits + b.bits
                    : mnemonic == ZYDIS_MNEMONIC_SUB ? a.bits - b.bits
                                                     : a.bits & b.bits;
    return (struct value){.bits = bits, .is_known = a.is_known && b.is_known};
}

static enum effect go_to(struct machine *machine, struct value target, enum effect effect)
{
    machine->frame.pc = target.is_known ? target.bits : 0;
    return effect;
}

static enum effect execute(struct machine *machine, const uint8_t *bytes, size_t size)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecoderContext context;
    ZydisDecodedInstruction in;
    ZydisDecodedOperand operands[2] = {0}, *to = &operands[0], *from = &operands[1];
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, &context, bytes, size, &in)) ||
        !ZYAN_SUCCESS(ZydisDecoderDecodeOperands(&decoder, &context, &in, operands,
                                                 MIN(in.operand_count_visible, 2))))
        return EFFECT_STOP;
    machine->frame.pc += machine->length = in.length;
    // Zydis does not extend the sign of a mask.
    if (in.mnemonic == ZYDIS_MNEMONIC_AND && from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        from->imm.value.s =
            in.raw.imm[0].size == 8 ? (int8_t)from->imm.value.u : (int32_t)from->imm.value.u;
    switch (in.mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFQ:
        push(machine, get(machine, to));
        return EFFECT_NONE;
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_POPFQ:
        put(machine, to, pop(machine));
        return register_of(to) == RBP ? EFFECT_RESTORE_FP : EFFECT_NONE;
    case ZYDIS_MNEMONIC_LEAVE:
        frame_set(&machine->frame, RSP, frame_get(&machine->frame, RBP));
        frame_set(&machine->frame, RBP, pop(machine));
        return EFFECT_RESTORE_FP;
    case ZYDIS_MNEMONIC_MOV:
        put(machine, to, get(machine, from));
        return register_of(to) == RBP && register_of(from) == RSP ? EFFECT_SET_FP : EFFECT_NONE;
    case ZYDIS_MNEMONIC_LEA:
        put(machine, to, address_of(machine, from));
        return EFFECT_NONE;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_AND:
        put(machine, to, calculate(in.mnemonic, get(machine, to), get(machine, from)));
        return EFFECT_NONE;
    case ZYDIS_MNEMONIC_CALL:
        return EFFECT_CALL;
    case ZYDIS_MNEMONIC_RET:
        return go_to(machine, pop(machine), EFFECT_RETURN);
    case ZYDIS_MNEMONIC_JMP:
        return go_to(machine, get(machine, to), EFFECT_JUMP);
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD2:
        return EFFECT_STOP;
    default:
        if (in.meta.category == ZYDIS_CATEGORY_COND_BR)
            machine->branch_target = get(machine, to).bits;
        if (to->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            put(machine, to, (struct value){0});
        return EFFECT_NONE;
    }
}

static size_t find_frame_set(const uint8_t *bytes, size_t size)
{
    static const uint8_t enter[] = {0x55, 0x48, 0x8b, 0xec}; // push %rbp; mov %rsp, %rbp
    const uint8_t *found = memmem(bytes, size, enter, sizeof enter);
    return found ? (size_t)(found - bytes) + sizeof enter : size;
}

const struct cpu hotspot_x86_64 = {
    .sp = RSP,
    .fp = RBP,
    .link = REGISTER_UNKNOWN,
    .method = RBX,
    .bytecode_pointer = R13,
    .sender_sp = {R13, R13},
    .bytecode_pointer_slot = -8,
    .call_wrapper_slot = -6,
    .post_call_bytes = 8,
    .address_mask = UINT64_MAX,
    .execute = execute,
    .find_frame_set = find_frame_set,
};
