#include "base/cursor.h"
#include "binary/disasm/private.h"

#include <capstone/capstone.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>

#define QUOTED(number) #number
#define CAPSTONE_SONAME_OF(major) "libcapstone.so." QUOTED(major)
#define CAPSTONE_SONAME CAPSTONE_SONAME_OF(CS_API_MAJOR)

// Relocating Capstone's tables takes longer than the rest of our start, so it is not linked.
struct capstone {
    __typeof__(cs_open) *open;
    __typeof__(cs_close) *close;
    __typeof__(cs_option) *option;
    __typeof__(cs_malloc) *allocate;
    __typeof__(cs_free) *release;
    __typeof__(cs_disasm_iter) *decode;
};

struct arm_disassembler {
    struct disassembler base;
    struct capstone capstone;
    csh handle;
    cs_insn *decoded;
    bool is_64_bit;
};

static bool capstone_load(struct capstone *ret)
{
    void *library = dlopen(CAPSTONE_SONAME, RTLD_LAZY | RTLD_NODELETE);
    return library && (ret->open = dlsym(library, "cs_open")) &&
           (ret->close = dlsym(library, "cs_close")) &&
           (ret->option = dlsym(library, "cs_option")) &&
           (ret->allocate = dlsym(library, "cs_malloc")) &&
           (ret->release = dlsym(library, "cs_free")) &&
           (ret->decode = dlsym(library, "cs_disasm_iter"));
}

static void classify_aarch64(const cs_insn *decoded, struct instruction *ret)
{
    static const uint8_t flows[] = {
        [ARM64_INS_BL] = FLOW_CALL,  [ARM64_INS_BLR] = FLOW_CALL, [ARM64_INS_RET] = FLOW_RETURN,
        [ARM64_INS_B] = FLOW_JUMP,   [ARM64_INS_CBZ] = FLOW_JUMP, [ARM64_INS_CBNZ] = FLOW_JUMP,
        [ARM64_INS_BR] = FLOW_JUMP,  [ARM64_INS_TBZ] = FLOW_JUMP, [ARM64_INS_TBNZ] = FLOW_JUMP,
        [ARM64_INS_BRK] = FLOW_TRAP, [ARM64_INS_HLT] = FLOW_TRAP,
    };
    const cs_arm64 *detail = &decoded->detail->arm64;
    ret->flow = decoded->id < COUNT_OF(flows) ? flows[decoded->id] : FLOW_NEXT;
    if (ret->flow != FLOW_CALL && ret->flow != FLOW_JUMP)
        return;
    bool tests_register = ret->flow == FLOW_JUMP && detail->op_count > 1; // cbz, tbz and the like
    ret->is_conditional =
        tests_register || (detail->cc != ARM64_CC_INVALID && detail->cc < ARM64_CC_AL);
    const cs_arm64_op *last = &detail->operands[MAX(detail->op_count, 1) - 1];
    ret->has_target = last->type == ARM64_OP_IMM;
    ret->target = ret->has_target ? (uint64_t)last->imm : 0;
}

// Capstone 4 knows nothing of pointer authentication, whose branches no tracer may miss.
static void classify_authenticated(uint32_t word, struct instruction *ret)
{
    static const struct {
        uint32_t mask, bits;
        const char *name;
        enum flow flow;
    } forms[] = {
        {.mask = 0xfffffbff, .bits = 0xd65f0bff, .name = "reta", .flow = FLOW_RETURN},
        {.mask = 0xfefff800, .bits = 0xd63f0800, .name = "blra", .flow = FLOW_CALL},
        {.mask = 0xfefff800, .bits = 0xd61f0800, .name = "bra", .flow = FLOW_JUMP},
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if ((word & forms[i].mask) != forms[i].bits)
            continue;
        char key = word >> 10 & 1 ? 'b' : 'a';
        unsigned destination = word >> 5 & 31, modifier = word & 31;
        ret->flow = forms[i].flow;
        int length = snprintf(ret->text, sizeof ret->text, "%s%c", forms[i].name, key);
        char *rest = ret->text + length;
        size_t room = sizeof ret->text - (size_t)length;
        if (ret->flow == FLOW_RETURN)
            return;
        if (!(word >> 24 & 1))
            snprintf(rest, room, "z x%u", destination);
        else if (modifier == 31)
            snprintf(rest, room, " x%u, sp", destination);
        else
            snprintf(rest, room, " x%u, x%u", destination, modifier);
    }
}

static bool is_register(const cs_arm_op *operand, arm_reg reg)
{
    return operand->type == ARM_OP_REG && operand->reg == (int)reg;
}

// Any instruction that writes pc branches. It returns if pc comes from lr or from the stack.
static enum flow arm_flow_of_write(const cs_insn *decoded)
{
    const cs_arm *detail = &decoded->detail->arm;
    bool writes_pc = false, reads_link = decoded->id == ARM_INS_POP;
    for (const cs_arm_op *op = detail->operands; op < detail->operands + detail->op_count; op++) {
        writes_pc |= is_register(op, ARM_REG_PC) && (op->access & CS_AC_WRITE);
        reads_link |= is_register(op, ARM_REG_LR) || is_register(op, ARM_REG_SP) ||
                      (op->type == ARM_OP_MEM && op->mem.base == ARM_REG_SP);
    }
    if (!writes_pc)
        return FLOW_NEXT;
    return reads_link ? FLOW_RETURN : FLOW_JUMP;
}

static enum flow arm_flow(const cs_insn *decoded)
{
    static const uint8_t flows[] = {
        [ARM_INS_BL] = FLOW_CALL,   [ARM_INS_BLX] = FLOW_CALL,  [ARM_INS_B] = FLOW_JUMP,
        [ARM_INS_CBZ] = FLOW_JUMP,  [ARM_INS_CBNZ] = FLOW_JUMP, [ARM_INS_TBB] = FLOW_JUMP,
        [ARM_INS_TBH] = FLOW_JUMP,  [ARM_INS_UDF] = FLOW_TRAP,  [ARM_INS_BKPT] = FLOW_TRAP,
        [ARM_INS_TRAP] = FLOW_TRAP,
    };
    if (decoded->id == ARM_INS_BX)
        return is_register(decoded->detail->arm.operands, ARM_REG_LR) ? FLOW_RETURN : FLOW_JUMP;
    bool is_listed = decoded->id < COUNT_OF(flows) && flows[decoded->id] != FLOW_NEXT;
    return is_listed ? flows[decoded->id] : arm_flow_of_write(decoded);
}

static void classify_arm(const cs_insn *decoded, struct instruction *ret)
{
    const cs_arm *detail = &decoded->detail->arm;
    ret->flow = arm_flow(decoded);
    if (ret->flow == FLOW_NEXT)
        return;
    bool tests_register = decoded->id == ARM_INS_CBZ || decoded->id == ARM_INS_CBNZ;
    ret->is_conditional =
        tests_register || (detail->cc != ARM_CC_INVALID && detail->cc != ARM_CC_AL);
    const cs_arm_op *destination = &detail->operands[tests_register];
    ret->has_target = ret->flow != FLOW_TRAP && destination->type == ARM_OP_IMM;
    ret->target = ret->has_target ? (uint32_t)destination->imm : 0;
}

static bool decode_unknown(const struct arm_disassembler *self, const uint8_t *bytes, size_t size,
                           struct instruction *ret)
{
    if (self->base.alignment != 4 || size < 4)
        return false;
    uint32_t word = load_u32(bytes, HOST_IS_BIG_ENDIAN);
    ret->size = 4;
    snprintf(ret->text, sizeof ret->text, ".inst 0x%08" PRIx32, word);
    if (self->is_64_bit)
        classify_authenticated(word, ret);
    return true;
}

static bool decode(struct disassembler *base, const uint8_t *bytes, size_t size, uint64_t address,
                   struct instruction *ret)
{
    struct arm_disassembler *self = (struct arm_disassembler *)base;
    cs_insn *decoded = self->decoded;
    if (address % base->alignment)
        return false;
    if (!self->capstone.decode(self->handle, &(const uint8_t *){bytes}, &(size_t){size}, &address,
                               decoded))
        return decode_unknown(self, bytes, size, ret);
    ret->size = (uint8_t)decoded->size;
    snprintf(ret->text, sizeof ret->text, "%.31s%s%.159s", decoded->mnemonic,
             decoded->op_str[0] ? " " : "", decoded->op_str);
    (self->is_64_bit ? classify_aarch64 : classify_arm)(decoded, ret);
    return true;
}

static void close_handle(struct disassembler *base)
{
    struct arm_disassembler *self = (struct arm_disassembler *)base;
    if (self->decoded)
        self->capstone.release(self->decoded, 1);
    if (self->handle)
        self->capstone.close(&self->handle);
}

static bool open_handle(struct arm_disassembler *self, bool is_thumb)
{
    const struct capstone *capstone = &self->capstone;
    return capstone->open(self->is_64_bit ? CS_ARCH_ARM64 : CS_ARCH_ARM,
                          is_thumb ? CS_MODE_THUMB : CS_MODE_ARM, &self->handle) == CS_ERR_OK &&
           capstone->option(self->handle, CS_OPT_DETAIL, CS_OPT_ON) == CS_ERR_OK &&
           (self->decoded = capstone->allocate(self->handle));
}

struct disassembler *arm_disassembler_create(struct disassembler_options options, struct error *err)
{
    struct arm_disassembler *self = xcalloc(1, sizeof *self);
    self->is_64_bit = options.architecture == ARCH_AARCH64;
    bool is_thumb = options.is_thumb && !self->is_64_bit;
    self->base = (struct disassembler){decode, close_handle, .alignment = is_thumb ? 2 : 4};
    if (capstone_load(&self->capstone) && open_handle(self, is_thumb))
        return &self->base;
    disassembler_destroy(&self->base);
    error_set(err, ERR_UNSUPPORTED,
              "disassembling ARM code needs " CAPSTONE_SONAME "; install Capstone");
    return NULL;
}
