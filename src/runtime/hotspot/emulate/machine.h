// Runs the instructions after a sampled one on the sampled registers and stack, to see where the
// frame is. Only what moves the stack pointer, the frame pointer and return addresses is followed.
// Any path will do, since the depth of the stack at an instruction is the same along each.
#pragma once

#include "unwind/runtime_step.h"

enum { MAX_EMULATED_STORES = 64 };

struct value {
    uint64_t bits;
    bool is_known;
};

struct machine {
    const struct runtime_walk *walk;
    struct frame frame;
    struct {
        uint64_t address;
        struct value value;
    } stores[MAX_EMULATED_STORES];
    size_t store_count;
    uint64_t branch_target; // of the last conditional branch
    uint8_t length;         // of the last instruction
};

enum effect {
    EFFECT_NONE,
    EFFECT_CALL,       // it is stepped over
    EFFECT_RETURN,     // the pc is now the caller's
    EFFECT_JUMP,       // the pc is now the target, or 0 if that is unknown
    EFFECT_SET_FP,     // from the stack pointer
    EFFECT_RESTORE_FP, // from the stack
    EFFECT_STOP,       // it traps, or is no instruction
};

// What differs between processors. Registers have their DWARF numbers, and slots count words from
// the frame pointer.
struct cpu {
    uint8_t sp, fp, link; // `link` is REGISTER_UNKNOWN where a call pushes its return address
    uint8_t method, bytecode_pointer;
    uint8_t sender_sp[2];         // up to Java 19, and from 20 on
    int8_t bytecode_pointer_slot; // from Java 9 on
    int8_t call_wrapper_slot;
    uint8_t post_call_bytes; // of no-ops, from Java 19 on
    uint64_t address_mask;   // takes the signature off a return address
    // Executes the instruction at the pc, of which `size` bytes are at hand.
    enum effect (*execute)(struct machine *machine, const uint8_t *bytes, size_t size);
    // The offset after the first instruction that sets up a frame pointer; else `size`.
    size_t (*find_frame_set)(const uint8_t *bytes, size_t size);
};

extern const struct cpu hotspot_x86_64, hotspot_aarch64;

static inline struct value value_of(uint64_t bits)
{
    return (struct value){.bits = bits, .is_known = true};
}

static inline struct value value_plus(struct value value, int64_t amount)
{
    return (struct value){.bits = value.bits + (uint64_t)amount, .is_known = value.is_known};
}

static inline struct value frame_get(const struct frame *frame, unsigned number)
{
    return frame->known >> number & 1 ? value_of(frame->registers[number]) : (struct value){0};
}

static inline void frame_set(struct frame *frame, unsigned number, struct value value)
{
    frame->registers[number] = value.bits;
    frame->known = (frame->known & ~(UINT64_C(1) << number)) | (uint64_t)value.is_known << number;
}

static inline struct value machine_load(const struct machine *machine, struct value address)
{
    struct value value = {0};
    if (!address.is_known)
        return value;
    for (size_t i = machine->store_count; i--;)
        if (machine->stores[i].address == address.bits)
            return machine->stores[i].value;
    value.is_known = runtime_walk_read(machine->walk, address.bits, &value.bits);
    return value;
}

// Later stores matter less: return addresses and frame pointers are saved first.
static inline void machine_store(struct machine *machine, struct value address, struct value value)
{
    if (!address.is_known || machine->store_count == MAX_EMULATED_STORES)
        return;
    machine->stores[machine->store_count].address = address.bits;
    machine->stores[machine->store_count++].value = value;
}
