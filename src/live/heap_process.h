// One runtime with frames on the heap, in one process: its reader, which the sampler's threads
// call, and the code source that stores its functions, which is `live`'s.
#pragma once

#include "runtime/heap_reader.h"
#include "sampler/observer.h"
#include "space/reader.h"

#include <stdatomic.h>

struct found_symbol {
    const char *name;
    struct remote_symbol symbol;
};

struct observed_thread {
    uint32_t inner_tid;
    uint64_t next_name_ns;
};

// For a call of the interpreter's loop whose frames are unread or unlisted, or that has none now.
enum stand_in { STAND_IN_UNREAD, STAND_IN_UNLISTED, STAND_IN_ENTRY, STAND_IN_COUNT };

struct stored_function {
    const struct heap_function *function;
    const struct heap_jit *jit; // that compiled it, or NULL
    uint64_t address;           // made up; 0 until a sample has needed it
};

// Destroying its code source destroys it.
struct heap_process {
    struct reader code;
    VEC(struct stored_function) stored; // the stand-ins, then each function as it is and compiled

    // These stay as they were opened.
    const struct runtime *runtime;
    uint32_t pid;
    struct heap_target target;
    VEC(struct found_symbol) symbols; // all that the reader asked for, which serve a child too
    struct heap_reader *reader;
    bool is_readable, has_own_pids;

    // For whoever has set `is_busy`.
    atomic_bool is_busy;
    atomic_bool has_failed; // the reader's `failure` is final, and anyone may read it
    VEC(struct observed_thread) threads;
    struct id_map index_of_tid;
    struct heap_stack *stack;
};

struct observed_frame {
    const struct heap_function *function;
    struct heap_frame frame;
};

// What was read at one sample. It is one allocation, and points into the process's functions.
struct observation {
    uint32_t count;
    bool is_cut;
    uint64_t entry_address;
    struct observed_frame wait; // its function may be NULL
    const char *thread_name;    // or NULL
    struct observed_frame frames[];
};

// `bias`, added to an svma of the runtime's binary, gives the address. Without `is_readable` in the
// result, errno tells why.
struct heap_process *heap_process_open(const struct runtime *runtime, uint32_t pid,
                                       const char *path, const struct elf_file *elf, uint64_t bias);
// Any thread may call it, and it touches no file of the program's.
struct heap_process *heap_process_fork(const struct heap_process *parent, uint32_t pid);
// Any thread may call it. NULL if the frames could not be read, or may be stale. Unless it
// `needs_name`, the thread's name is read only now and then.
struct observation *heap_process_observe(struct heap_process *process,
                                         const struct still_thread *thread, bool needs_name);

// Each gives a made-up address, and may add to the source's events.
uint64_t heap_process_address(struct heap_process *process, const struct observed_frame *frame);
uint64_t heap_process_stand_in(struct heap_process *process, enum stand_in kind);
