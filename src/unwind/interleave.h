// Puts an interpreter's frames, which lie on the heap, among the native frames of a chain.
#pragma once

#include "event/sample.h"

#include "base/vec.h"

// What becomes of a native frame, in a sample whose heap frames were read.
enum loop_role {
    NATIVE_OTHER,      // it stays
    NATIVE_LOOP,       // a call of the interpreter's loop: its group takes its place
    NATIVE_HIDDEN,     // a part of the loop: it is left out
    NATIVE_TRAMPOLINE, // if it calls the loop, it only names the function, and is left out
    NATIVE_JIT,      // compiled code that the loop has called: it runs the group's innermost frame
    NATIVE_JIT_LOOP, // the same, but jumped to, so that it stands for the call of the loop as well
    NATIVE_SWITCHER, // it stays; a library's that switches stacks, and may unlist the outer groups
};

// As `struct heap_frame`, with the made-up address of its position.
struct interpreted_frame {
    uint64_t address;
    bool ends_group;
    uint64_t stack_address;
};

#define UNLISTED_CODE_NAME "[unlisted]"

struct interpreted_stack {
    const struct interpreted_frame *frames; // innermost first
    size_t count;
    bool is_cut;              // there are more
    uint64_t entry_address;   // see `struct heap_stack`
    bool loop_has_two_frames; // see `struct heap_reader`
    uint64_t wait;            // if not 0, it becomes the leaf
    // Takes the place of a call of the loop that has yet to link its frame in, or has taken it out.
    uint64_t entry;
    // Takes the place of one outside all groups. A library that switches stacks, as greenlet does,
    // keeps those frames to itself.
    uint64_t unlisted;
};

struct interleaving {
    struct words chain;
    // For each word of the chain, where that frame starts on the stack, or 0. May be NULL.
    const uint64_t *stack_pointers;
    enum loop_role (*role_of)(void *context, uint64_t address);
    // The address of an interpreted frame as compiled code; 0 for a native function's.
    uint64_t (*compiled_address)(void *context, size_t index);
    void *context;
};

// Each replaces `ret` by the new chain.

void interleave(const struct interleaving *native, const struct interpreted_stack *stack,
                u64_vec *ret);
// For a sample whose frames could not be read: `unread` takes the place of each call of the loop
// that no trampoline names. False if there is none.
bool interleave_unread(const struct interleaving *native, uint64_t unread, u64_vec *ret);
