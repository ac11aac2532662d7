// How a runtime takes part in a walk up the stack: it steps over its own frames, whose layout only
// it knows, and the unwinder does the native frames in between. Or the unwinder finds all frames,
// and the runtime only says what they are.
#pragma once

#include "unwind/walk.h"

struct process;
struct space;

struct runtime_walk {
    const struct arch *arch;
    struct rule_source *rules; // for native code
    const struct space *space; // these two only for `load_leaf` and `name_frames`
    const struct process *process;
    uint32_t tid;
    uint64_t time_ns;
    const uint8_t *stack;
    uint64_t stack_start; // the address of its first byte
    size_t stack_bytes;

    struct frame frame;
    bool is_exact; // the frame was sampled or interrupted, and is not waiting for a callee
    struct chain *chain;
};

// It has either `owns` and `walk`, or the last three.
struct runtime_step {
    // Whether the address is in the runtime's generated code. It is asked of every frame.
    bool (*owns)(struct runtime_step *step, uint64_t address, uint64_t time_ns);
    // Appends the frame, which it owns, and any of its callers. A frame need not be stored under
    // its own address: an interpreter's gets a made-up one that names its function. Returns
    // WALK_UNTOLD with `frame` moved on to the next caller, or else why the walk ends.
    enum walk_end (*walk)(struct runtime_step *step, struct runtime_walk *walk);
    // Native frames could not be unwound. If the runtime knows where its own go on, further up
    // than `frame`, it moves `frame` there. May be NULL.
    bool (*resume)(struct runtime_step *step, struct runtime_walk *walk);
    uint64_t memo; // the runtime's own; 0 at the start of each walk

    // Whether a return address is known to be in code with a frame record, which needs no rule.
    bool (*keeps_record)(const struct runtime_step *step, uint64_t address);
    // In both, `frame` is the leaf. The first comes before the walk, which needs the leaf's code.
    void (*load_leaf)(struct runtime_step *step, const struct runtime_walk *walk);
    // Loads the code of the chain's words from `first` on. It may replace them, and add to them.
    void (*name_frames)(struct runtime_step *step, const struct runtime_walk *walk, size_t first);
};

// False outside the copy of the stack.
static inline bool runtime_walk_read(const struct runtime_walk *walk, uint64_t address,
                                     uint64_t *ret)
{
    uint64_t offset = address - walk->stack_start;
    if (offset >= walk->stack_bytes || walk->stack_bytes - offset < sizeof *ret)
        return false;
    *ret = load_u64(walk->stack + offset, HOST_IS_BIG_ENDIAN);
    return true;
}

// False if the chain is full.
static inline bool runtime_walk_append(struct runtime_walk *walk, uint64_t address, bool is_exact)
{
    struct chain *chain = walk->chain;
    if (chain->count >= CHAIN_MAX_WORDS - CHAIN_SPARE_WORDS)
        return false;
    if (is_exact)
        chain->words[chain->count++] = CHAIN_USER;
    chain->words[chain->count++] = address;
    return true;
}
