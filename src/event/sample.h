// One sample, as every source gives it. It points into the source's bytes, so it is valid only
// during the call that it is passed to.
#pragma once

#include "base/cursor.h"

// A call chain is a list of 64-bit words, leaf first, in perf's convention: a context word says in
// which mode the addresses after it ran. The first address after a context word is the very
// instruction; the others are return addresses. Three uses that perf ignores extend this:
//   - CHAIN_USER is repeated before a frame that a signal interrupted;
//   - the chain of a blocked thread has CHAIN_BLOCKED before its first context;
//   - a chain that we unwound ends in as many CHAIN_WALK_END words as its `enum walk_end` says.
// In place of an address, a chain or `ip` may hold a word of event/named_frame.h.
#define CHAIN_HYPERVISOR ((uint64_t)-32)
#define CHAIN_KERNEL ((uint64_t)-128)
#define CHAIN_USER ((uint64_t)-512)
#define CHAIN_FIRST_CONTEXT ((uint64_t)-4095)
#define CHAIN_WALK_END CHAIN_HYPERVISOR
#define CHAIN_BLOCKED CHAIN_HYPERVISOR

// The only frame of a blocked thread whose stack is not known. No code can have this address.
#define BLOCKED_ADDRESS UINT64_C(0x7fffb10c0000b10c)
// The only frame of CPU time that was used and not sampled.
#define UNSAMPLED_ADDRESS UINT64_C(0x7fffb10c00000c90)

// The name of either address, else NULL.
static inline const char *placeholder_name(uint64_t address)
{
    return address == BLOCKED_ADDRESS     ? "[blocked]"
           : address == UNSAMPLED_ADDRESS ? "[unsampled]"
                                          : NULL;
}

// The most words in one chain; with the other fields it still fits a perf record.
enum { CHAIN_MAX_WORDS = 8000 };

// Why a walk up the stack ended. Stored in recordings, so new reasons go at the end.
enum walk_end {
    WALK_UNTOLD,           // the source does not say, as with the kernel's frame-pointer chains
    WALK_COMPLETE,         // at the thread's first function
    WALK_STACK_EXHAUSTED,  // the copy of the stack ended
    WALK_NO_RULE,          // code with neither unwind tables nor a frame pointer
    WALK_BAD_FRAME,        // the next frame would be outside all code, or no further up the stack
    WALK_TOO_DEEP,         // at the limit on frames
    WALK_SKIPPED,          // the recorder was behind, and kept only the frame-pointer chain
    WALK_NO_FRAME_POINTER, // it was needed, and a blocked thread's registers lacked it
    WALK_FRAMES_ON_HEAP,   // the runtime has moved the outer frames off the stack
    WALK_UNKNOWN_FRAME,    // a runtime's reader could not step over one of its frames
    WALK_END_COUNT,
};

enum cpu_mode { MODE_USER, MODE_KERNEL, MODE_OTHER /* hypervisor or guest */ };

// As PERF_SAMPLE_REGS_ABI_*.
enum register_abi { REGISTERS_NONE, REGISTERS_32, REGISTERS_64 };

// Host-order 64-bit words that may be unaligned.
struct words {
    const uint8_t *bytes;
    uint32_t count;
};

static inline uint64_t word_at(struct words words, size_t index)
{
    return load_u64(words.bytes + 8 * index, false);
}

static inline struct words words_over(const uint64_t *array, size_t count)
{
    return (struct words){(const uint8_t *)array, (uint32_t)count};
}

enum { BRANCH_WORDS = 3 }; // from, to, flags (bit 0: mispredicted)

struct sample_event {
    uint64_t time_ns;
    uint64_t period; // the weight of all `count` samples together
    uint32_t count;  // 1, unless the source has added up equal samples
    uint32_t pid, tid;
    uint32_t type; // index into event_log.types
    uint64_t ip;
    uint64_t object_type; // an id in event_log.object_types, or 0
    enum cpu_mode mode;
    struct words chain; // may be empty; usually repeats `ip`

    // User registers, one for each set bit of the mask in perf's numbering, and the bytes from the
    // stack pointer upwards.
    enum register_abi register_abi;
    uint64_t register_mask;
    struct words registers;
    const uint8_t *stack;
    uint32_t stack_bytes;

    struct words branches; // BRANCH_WORDS each, newest first
};

// A user register by perf's number, or 0 if the sample lacks it.
static inline uint64_t sample_register(const struct sample_event *sample, unsigned number)
{
    uint64_t bit = UINT64_C(1) << number;
    size_t index = (size_t)__builtin_popcountll(sample->register_mask & (bit - 1));
    return sample->register_mask & bit && index < sample->registers.count
               ? word_at(sample->registers, index)
               : 0;
}
