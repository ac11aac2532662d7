// A code source that reads a running process, and so learns of code only when it is asked. Its
// loads are stamped with the first sample that needed them, and it can still describe them once the
// process has ended. The space takes note of it when its source is added. One thread at a time.
#pragma once

#include "space/deopt_reader.h"
#include "space/space.h"

struct remote_memory;
struct runtime_step;

// No processor has addresses here, and they are still exact as JSON numbers. An interpreted
// function is stored as code in this range, with one address for each bytecode position.
#define MADE_UP_ADDRESSES (UINT64_C(1) << 52)
#define MADE_UP_BYTES_OF_A_READER (UINT64_C(1) << 44)

static inline bool is_made_up_address(uint64_t address)
{
    return address - MADE_UP_ADDRESSES < MADE_UP_ADDRESSES;
}

// The name of the made-up code that stands for a frame which a reader could not read.
#define UNREAD_CODE_NAME "[unread]"

// A runtime's reader embeds this as its first member, and its ops have `look_up` and `close_file`.
struct reader {
    struct code_source source;
    struct runtime_step *step; // for the unwinder; or NULL
    // The thread's whole name in the runtime, which lives until `compact`; or NULL. May be NULL.
    const char *(*thread_name)(struct reader *reader, uint32_t tid, uint64_t time_ns);
    // For a reader that adds to the code of a dump or map; else NULL. The first gets each piece
    // once, at its first sample, while the process most likely lives. The second gets its details.
    void (*inspect_code)(struct reader *reader, const struct code_event *load, const char *raw_name,
                         uint64_t time_ns);
    void (*complete_code)(struct reader *reader, const struct space *space,
                          const struct jit_code *code, enum code_parts parts, struct arena *arena,
                          struct code_details *details);
    // The address to store for a frame that its runtime's hook has listed (hooks/protocol.h). It
    // may add to the source's events. May be NULL.
    uint64_t (*place_frame)(struct reader *reader, uint64_t function, uint64_t position,
                            uint64_t time_ns);
    // For the call in which its runtime's hook has just sampled an allocation: the last byte of the
    // instruction that stands for that, which may be the same, or else its code's start. May be
    // NULL.
    uint64_t (*place_allocation)(struct reader *reader, uint64_t address, uint64_t time_ns);
    // Between two spaces, when the source's events are the code that is carried over. It may forget
    // what its runtime has freed, take that out of the events, and change their keys. May be NULL.
    void (*compact)(struct reader *reader);
    struct deopt_reader deopts;     // all zeros if it finds none
    const char *note, *stored_note; // it sets the first to what a profile's reader should know
    bool finds_compilations;        // also unsampled ones, which a dump must not then count again
    bool omits_frame_pointers;      // in the code that its step owns
    // Of its runtime's generated code that nothing names, once known. Any thread may set it.
    const struct frame_shape *_Atomic unnamed_code;
    uint64_t next_made_up_address;
    struct reader *next; // of the same process
};

// What a runtime's descriptor opens its reader with.
struct reader_options {
    struct reader reader; // to start from: all but its ops and its step are set
    enum architecture architecture;
    struct remote_memory *memory; // a reader takes it over
    const struct elf_file *elf;   // the runtime's binary; valid only during the call
    uint64_t bias;                // added to an svma of that, gives the address
};

// Appends a load to the source's events. `key` comes back to `describe`.
void reader_load(struct reader *reader, uint64_t address, uint32_t size, uint64_t key,
                 uint64_t time_ns);
// The same for code that has no address, which it is given.
uint64_t reader_load_made_up(struct reader *reader, uint32_t size, uint64_t key, uint64_t time_ns);
// The `look_up` of a reader that has no code of its own.
uint64_t reader_look_up_nothing(struct code_source *source, uint64_t address, uint64_t time_ns);

// Does for details that came straight from a reader what `space_describe` does for the space's.
void space_finish_details(struct space *space, const struct process *process, struct arena *arena,
                          struct code_details *details);

struct reader *process_readers(const struct process *process); // The first, or NULL.
// Has the reader inspect the code that held the address then, unless it has before.
void space_offer_code(struct space *space, const struct process *process, struct reader *reader,
                      uint64_t address, uint64_t time_ns);
// Has the process's readers add the code that held the address then. Returns the address to store.
uint64_t space_ask_readers(struct space *space, const struct process *process, uint64_t address,
                           uint64_t time_ns);
