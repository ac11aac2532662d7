#include "binary/dwarf/cfi_expression.h"

#include <dwarf.h>

enum { MAX_DEPTH = 8, CONSTANT = UINT8_MAX };

// Like a formula, but its base may be CONSTANT, and it has room for any number.
struct term {
    uint64_t offset, addend;
    uint8_t base;
    bool is_loaded;
};

struct machine {
    struct term stack[MAX_DEPTH];
    size_t depth;
    unsigned pc_register;
    uint64_t pc;
};

static bool push(struct machine *m, uint8_t base, uint64_t offset)
{
    if (m->depth == MAX_DEPTH)
        return false;
    m->stack[m->depth++] = (struct term){.base = base, .offset = offset};
    return true;
}

// The rule of a PLT depends on the low bits of the address, which no load address changes.
static bool push_register(struct machine *m, uint64_t number, uint64_t offset)
{
    if (number == m->pc_register)
        return push(m, CONSTANT, m->pc + offset);
    return number < REGISTER_CFA && push(m, (uint8_t)number, offset);
}

static bool add(struct machine *m, uint64_t amount)
{
    if (m->depth == 0)
        return false;
    struct term *top = &m->stack[m->depth - 1];
    *(top->is_loaded ? &top->addend : &top->offset) += amount;
    return true;
}

static bool load(struct machine *m)
{
    if (m->depth == 0 || m->stack[m->depth - 1].is_loaded)
        return false;
    m->stack[m->depth - 1].is_loaded = true;
    return true;
}

static bool combine(struct machine *m, uint8_t operation)
{
    if (m->depth < 2)
        return false;
    struct term right = m->stack[--m->depth], *left = &m->stack[m->depth - 1];
    if (right.base != CONSTANT || right.is_loaded)
        return false;
    if (operation == DW_OP_plus || operation == DW_OP_minus)
        return add(m, operation == DW_OP_plus ? right.offset : -right.offset);
    if (left->base != CONSTANT || left->is_loaded)
        return false;
    if (operation == DW_OP_and)
        left->offset &= right.offset;
    else if (operation == DW_OP_ge)
        left->offset = (int64_t)left->offset >= (int64_t)right.offset;
    else
        left->offset = right.offset < 64 ? left->offset << right.offset : 0;
    return true;
}

static bool execute(struct machine *m, const Dwarf_Op *op)
{
    switch (op->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return push(m, CONSTANT, op->atom - DW_OP_lit0);
    case DW_OP_const1u ... DW_OP_consts:
        return push(m, CONSTANT, op->number);
    case DW_OP_breg0 ... DW_OP_breg31:
        return push_register(m, op->atom - DW_OP_breg0, op->number);
    case DW_OP_bregx:
        return push_register(m, op->number, op->number2);
    case DW_OP_regx:
        return push_register(m, op->number, 0);
    case DW_OP_call_frame_cfa:
        return push(m, REGISTER_CFA, 0);
    case DW_OP_plus_uconst:
        return add(m, op->number);
    case DW_OP_deref:
        return load(m);
    case DW_OP_plus:
    case DW_OP_minus:
    case DW_OP_and:
    case DW_OP_ge:
    case DW_OP_shl:
        return combine(m, op->atom);
    default:
        return op->atom == DW_OP_stack_value;
    }
}

struct formula cfi_reduce(const Dwarf_Op *ops, size_t count, bool is_location, unsigned pc_register,
                          uint64_t pc)
{
    struct machine m = {.pc_register = pc_register, .pc = pc};
    for (size_t i = 0; i < count; i++) {
        if (!execute(&m, &ops[i]))
            return formula_unknown();
        is_location &= ops[i].atom != DW_OP_stack_value && ops[i].atom != DW_OP_regx;
    }
    if (m.depth == 0 || (is_location && !load(&m)))
        return formula_unknown();
    struct term top = m.stack[m.depth - 1];
    struct formula formula = {(int32_t)top.offset, (int16_t)top.addend, top.base, top.is_loaded};
    bool fits = formula.offset == (int64_t)top.offset && formula.addend == (int64_t)top.addend;
    return fits && top.base != CONSTANT ? formula : formula_unknown();
}
