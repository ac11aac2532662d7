#include "runtime/hotspot/emulate/machine.h"

// Number 31 is the stack pointer in an address or a sum, and zero elsewhere.
enum { FP = 29, LR = 30, SP = 31, ZERO = 31 };

static uint32_t field(uint32_t instruction, unsigned low, unsigned width)
{
    return instruction >> low & ((1u << width) - 1);
}

static int64_t signed_field(uint32_t instruction, unsigned low, unsigned width)
{
    int64_t sign = INT64_C(1) << (width - 1);
    return ((int64_t)field(instruction, low, width) ^ sign) - sign;
}

static struct value get_data(const struct machine *machine, unsigned number)
{
    return number == ZERO ? value_of(0) : frame_get(&machine->frame, number);
}

static void set_data(struct machine *machine, unsigned number, struct value value)
{
    if (number != ZERO)
        frame_set(&machine->frame, number, value);
}

static void transfer(struct machine *machine, bool is_load, unsigned number, struct value address)
{
    if (is_load)
        set_data(machine, number, machine_load(machine, address));
    else
        machine_store(machine, address, get_data(machine, number));
}

// How a load or store uses its offset, in the two bits that both encodings have for that.
enum { POST_INDEX = 1, PRE_INDEX = 3 };

static struct value index_base(struct machine *machine, uint32_t in, unsigned mode, int64_t offset)
{
    struct value base = frame_get(&machine->frame, field(in, 5, 5));
    if (mode == POST_INDEX || mode == PRE_INDEX)
        frame_set(&machine->frame, field(in, 5, 5), value_plus(base, offset));
    return mode == POST_INDEX ? base : value_plus(base, offset);
}

// ldp and stp, of any registers
static enum effect load_or_store_pair(struct machine *machine, uint32_t in)
{
    bool is_vector = field(in, 26, 1), is_load = field(in, 22, 1);
    unsigned scale = 2 + (is_vector ? field(in, 30, 2) : field(in, 31, 1));
    struct value address =
        index_base(machine, in, field(in, 23, 2), signed_field(in, 15, 7) * (1 << scale));
    if (is_vector)
        return EFFECT_NONE;
    address.is_known &= scale == 3;
    transfer(machine, is_load, field(in, 0, 5), address);
    transfer(machine, is_load, field(in, 10, 5), value_plus(address, 8));
    return is_load && field(in, 0, 5) == FP && field(in, 10, 5) == LR ? EFFECT_RESTORE_FP
                                                                      : EFFECT_NONE;
}

// ldr and str with an immediate offset, of any register
static enum effect load_or_store(struct machine *machine, uint32_t in)
{
    struct value address = field(in, 24, 1)
                               ? index_base(machine, in, 0, field(in, 10, 12) << field(in, 30, 2))
                               : index_base(machine, in, field(in, 10, 2), signed_field(in, 12, 9));
    address.is_known &= field(in, 30, 2) == 3;
    if (!field(in, 26, 1))
        transfer(machine, field(in, 22, 2), field(in, 0, 5), address);
    return EFFECT_NONE;
}

static enum effect add(struct machine *machine, uint32_t in, struct value amount)
{
    unsigned to = field(in, 0, 5), from = field(in, 5, 5);
    struct value sum = frame_get(&machine->frame, from);
    sum.bits += field(in, 30, 1) ? -amount.bits : amount.bits;
    sum.is_known &= amount.is_known;
    frame_set(&machine->frame, to, sum);
    return to == FP && from == SP ? EFFECT_SET_FP : EFFECT_NONE;
}

static enum effect add_immediate(struct machine *machine, uint32_t in)
{
    return add(machine, in, value_of((uint64_t)field(in, 10, 12) << 12 * field(in, 22, 1)));
}

static enum effect add_register(struct machine *machine, uint32_t in)
{
    struct value amount = get_data(machine, field(in, 16, 5));
    amount.bits <<= field(in, 10, 3);
    return add(machine, in, amount);
}

static enum effect align(struct machine *machine, uint32_t in)
{
    struct value value = get_data(machine, field(in, 5, 5));
    value.bits &= ~UINT64_C(15);
    frame_set(&machine->frame, field(in, 0, 5), value);
    return EFFECT_NONE;
}

static enum effect move(struct machine *machine, uint32_t in)
{
    set_data(machine, field(in, 0, 5), get_data(machine, field(in, 16, 5)));
    return EFFECT_NONE;
}

// movz and movk
static enum effect move_wide(struct machine *machine, uint32_t in)
{
    unsigned shift = 16 * field(in, 21, 2);
    struct value value = field(in, 29, 1) ? get_data(machine, field(in, 0, 5)) : value_of(0);
    value.bits = (value.bits & ~(UINT64_C(0xffff) << shift)) | (uint64_t)field(in, 5, 16) << shift;
    set_data(machine, field(in, 0, 5), value);
    return EFFECT_NONE;
}

static enum effect page_address(struct machine *machine, uint32_t in)
{
    int64_t pages = signed_field(in, 5, 19) * 4 + field(in, 29, 2);
    uint64_t page = (machine->frame.pc - 4) & ~UINT64_C(0xfff);
    set_data(machine, field(in, 0, 5), value_plus(value_of(page), pages * 4096));
    return EFFECT_NONE;
}

static enum effect branch(struct machine *machine, uint32_t in)
{
    machine->frame.pc += (uint64_t)(signed_field(in, 0, 26) * 4 - 4);
    return EFFECT_JUMP;
}

// b.cond, cbz and tbz
static enum effect branch_if(struct machine *machine, uint32_t in)
{
    int64_t words = signed_field(in, 5, field(in, 25, 1) ? 14 : 19);
    machine->branch_target = machine->frame.pc + (uint64_t)(words * 4 - 4);
    return EFFECT_NONE;
}

// br and ret
static enum effect branch_to_register(struct machine *machine, uint32_t in)
{
    struct value target = get_data(machine, field(in, 5, 5));
    machine->frame.pc = target.is_known ? target.bits : 0;
    return field(in, 22, 1) ? EFFECT_RETURN : EFFECT_JUMP;
}

static enum effect call(struct machine *machine, uint32_t in)
{
    (void)in;
    frame_set(&machine->frame, LR, (struct value){0});
    return EFFECT_CALL;
}

static enum effect stop(struct machine *machine, uint32_t in)
{
    (void)machine, (void)in;
    return EFFECT_STOP;
}

static enum effect clobber(struct machine *machine, uint32_t in)
{
    set_data(machine, field(in, 0, 5), (struct value){0});
    return EFFECT_NONE;
}

// The first match counts.
static const struct {
    uint32_t mask, bits;
    enum effect (*execute)(struct machine *machine, uint32_t in);
} patterns[] = {
    {.mask = 0x3a000000, .bits = 0x28000000, .execute = load_or_store_pair},
    {.mask = 0x3b000000, .bits = 0x39000000, .execute = load_or_store},
    {.mask = 0x3b200000, .bits = 0x38000000, .execute = load_or_store},
    {.mask = 0xbf800000, .bits = 0x91000000, .execute = add_immediate},
    {.mask = 0xbfe0e000, .bits = 0x8b206000, .execute = add_register},
    {.mask = 0xfffffc00, .bits = 0x927cec00, .execute = align}, // and xD, xN, #-16
    {.mask = 0xffe0ffe0, .bits = 0xaa0003e0, .execute = move},
    {.mask = 0xdf800000, .bits = 0xd2800000, .execute = move_wide},
    {.mask = 0x9f000000, .bits = 0x90000000, .execute = page_address},
    {.mask = 0xfc000000, .bits = 0x14000000, .execute = branch},
    {.mask = 0xff000010, .bits = 0x54000000, .execute = branch_if},
    {.mask = 0x7c000000, .bits = 0x34000000, .execute = branch_if},
    {.mask = 0xffbffc1f, .bits = 0xd61f0000, .execute = branch_to_register},
    {.mask = 0xfc000000, .bits = 0x94000000, .execute = call},    // bl
    {.mask = 0xfffffc1f, .bits = 0xd63f0000, .execute = call},    // blr
    {.mask = 0xff000000, .bits = 0xd4000000, .execute = stop},    // brk, hlt, dcps1
    {.mask = 0xffff0000, .bits = 0x00000000, .execute = stop},    // udf
    {.mask = 0x1fe00410, .bits = 0x1a400000, .execute = NULL},    // ccmp
    {.mask = 0x1c000000, .bits = 0x10000000, .execute = clobber}, // arithmetic with an immediate
    {.mask = 0x0e000000, .bits = 0x0a000000, .execute = clobber}, // arithmetic with registers
    {.mask = 0x3f600c00, .bits = 0x38600800, .execute = clobber}, // ldr with an index
    {.mask = 0x3f000000, .bits = 0x18000000, .execute = clobber}, // ldr of a literal
};

static enum effect execute(struct machine *machine, const uint8_t *bytes, size_t size)
{
    if (size < 4)
        return EFFECT_STOP;
    uint32_t in = load_u32(bytes, HOST_IS_BIG_ENDIAN);
    machine->frame.pc += machine->length = 4;
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if ((in & patterns[i].mask) == patterns[i].bits)
            return patterns[i].execute ? patterns[i].execute(machine, in) : EFFECT_NONE;
    return EFFECT_NONE;
}

static size_t find_frame_set(const uint8_t *bytes, size_t size)
{
    for (size_t offset = 0; offset + 4 <= size; offset += 4)
        if ((load_u32(bytes + offset, HOST_IS_BIG_ENDIAN) & 0xffc003ff) == 0x910003fd)
            return offset + 4; // add x29, sp, #N
    return size;
}

const struct cpu hotspot_aarch64 = {
    .sp = SP,
    .fp = FP,
    .link = LR,
    .method = 12,
    .bytecode_pointer = 22,
    .sender_sp = {13, 19},
    .bytecode_pointer_slot = -9,
    .call_wrapper_slot = -8,
    .post_call_bytes = 12,
    .address_mask = (UINT64_C(1) << 48) - 1,
    .execute = execute,
    .find_frame_set = find_frame_set,
};
