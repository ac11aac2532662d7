// How a runtime whose frames lie on the heap is read from outside. The reader is called while the
// sampled thread stands still, and lists that thread's frames; the unwinder later puts them among
// the native ones. The caller finds out whether the thread really stood still, whatever the
// sampler.
//
// The program waits while `read` runs, so every system call counts: a stack should take a handful.
#pragma once

#include "event/sample.h"
#include "os/remote_memory.h"
#include "runtime/heap_functions.h"
#include "space/runtime.h"
#include "unwind/interleave.h"

enum { MAX_HEAP_FRAMES = 1024 };

// Frames come in groups: one group is what one native call of the interpreter's loop runs.
struct heap_frame {
    uint32_t function; // from `heap_functions_add`
    uint32_t position; // below the function's `size`
    bool is_compiled;  // known to run as the JIT's code, though it is not its group's innermost
    bool ends_group;   // it is its group's outermost
    // With `ends_group`: an address on the native stack, inside the frame of the call that runs the
    // group. If 0, groups are matched in order with the native frames that are NATIVE_LOOP.
    uint64_t stack_address;
};

struct heap_stack {
    struct heap_frame frames[MAX_HEAP_FRAMES]; // innermost first
    uint32_t count;
    bool is_cut; // there are more
    // Where the thread's first function keeps something too large for any copy of the stack; or 0.
    // A walk that comes that far is whole.
    uint64_t entry_address;
    // A function that stands for what a blocked thread waits for, such as the interpreter's lock.
    // It starts as NO_ID.
    uint32_t wait;
};

// False, with the stack marked as cut, if it is full.
static inline bool heap_stack_push(struct heap_stack *stack, struct heap_frame frame)
{
    stack->is_cut = stack->count == MAX_HEAP_FRAMES;
    if (!stack->is_cut)
        stack->frames[stack->count++] = frame;
    return !stack->is_cut;
}

struct heap_thread {
    uint32_t tid; // as the program knows it, in its own pid namespace
    bool is_blocked;
    uint64_t first_argument; // of the system call that it is blocked in, or 0
    // For its time, its user registers and its copy of the stack. It may lack the last two.
    const struct sample_event *sample;
};

// A JIT that keeps the frames up as the interpreter does, and tells nothing of its code. A running
// frame's position is then out of date, so each function's last position must have no line.
struct heap_jit {
    const char *tier_word;
    struct frame_shape shape; // of all its code
};

struct heap_reader;

// One thread at a time calls these, except `role_of`.
struct heap_reader_ops {
    // `ret` starts empty, and stays so for a thread that runs none of the runtime's code, or before
    // the runtime has started. False if any check failed: the sample then counts as unread. The
    // memory's cache has just been dropped.
    bool (*read)(struct heap_reader *reader, const struct heap_thread *thread,
                 struct heap_stack *ret);
    // `address` lies inside an instruction; `is_generated` if in the runtime's generated code. It
    // runs beside `read`, so it may use only what `open` has set.
    enum loop_role (*role_of)(const struct heap_reader *reader, uint64_t address,
                              bool is_generated);
    // The runtime's own name for a thread that `read` has just read, valid until the next call; or
    // NULL. It is asked now and then. May be NULL.
    const char *(*thread_name)(struct heap_reader *reader, uint32_t tid);
    void (*destroy)(struct heap_reader *reader);
};

// A reader embeds this as its first member.
struct heap_reader {
    const struct heap_reader_ops *ops;
    // The call that runs a group has the loop as its callee, so the group takes the place of both.
    bool loop_has_two_frames;
    const char *switcher; // how the file name of a NATIVE_SWITCHER's library starts, or NULL
    const struct heap_jit *_Atomic jit; // a constant; NULL while there is none
    // ERR_UNSUPPORTED once it is certain that this process cannot be read. The text names the
    // version and the cause, and is shown to the user. `read` is not called again.
    struct error failure;
};

struct remote_symbol {
    uint64_t address, size; // in the process; both 0 if there is no such symbol
};

// The process, and the binary in it by which the runtime was recognised.
struct heap_target {
    enum architecture architecture;
    struct remote_memory *memory;     // outlives the reader
    struct heap_functions *functions; // likewise
    // These serve only during `open`. Data and functions, from .dynsym or .symtab; `name` is a
    // literal.
    const char *path;
    uint64_t data_start, data_end; // its writable segment, with .bss
    struct remote_symbol (*find_symbol)(const struct heap_target *target, const char *name);
};

// The binary has just been mapped, so its data may not be there yet: leave reading to `read`. A
// forked child gets a reader of its own. Never NULL; a refusal goes into `failure`.
typedef struct heap_reader *heap_reader_open(const struct heap_target *target);
