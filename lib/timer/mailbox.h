// The memory through which one process hands its samples and mappings to the recorder.
//
// It is a set of slots and not a ring, so that a writer who is preempted, or killed, holds up
// nobody. Writers take the lowest free slot, so only the first few pages are ever touched. The
// process can write anything here: the recorder copies each entry out, and checks the copy.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    TIMER_NAME_BYTES = 16,
    TIMER_REGISTER_COUNT = 33,
    TIMER_BUILD_ID_BYTES = 20,
    SMALL_SLOT_BYTES = 256,
    SMALL_SLOT_COUNT = 4096,
    LARGE_SLOT_BYTES = 64 * 1024,
    MOST_LARGE_SLOTS = 1024,
    SLOTS_PER_WORD = 32,
    SLOT_WORDS = (SMALL_SLOT_COUNT + MOST_LARGE_SLOTS) / SLOTS_PER_WORD,
};

enum entry_kind {
    ENTRY_NONE,
    ENTRY_SAMPLE, // followed by the stack
    ENTRY_EXEC,
    ENTRY_FORK,
    ENTRY_MAPPING,         // followed by the path, which is empty for anonymous memory
    ENTRY_MADE_EXECUTABLE, // a mapping by mprotect, which does not know what is there
    // A program was started that cannot be sampled. Each is followed by its path.
    ENTRY_STATIC_PROGRAM,
    ENTRY_SETUID_PROGRAM,
    ENTRY_FOREIGN_PROGRAM,
    ENTRY_UNREACHABLE_PROGRAM,
    ENTRY_THREAD_END,
    ENTRY_BARE_SAMPLE, // taken when no large slot was free, and followed only by `ip`
    // Only the hooks write these. hooks/protocol.h describes them.
    ENTRY_LISTED_SAMPLE,
    ENTRY_FREED,
    ENTRY_TYPED,
    ENTRY_COLLECTION,
    ENTRY_WARNING,
};

struct hook_fields {
    uint64_t weight, object;
    uint64_t start_ns; // of a collection
    uint16_t event, flags;
    uint16_t text_bytes; // the last of the tail, without a NUL
};

struct timer_mapping {
    uint64_t start, size, file_offset, inode;
    uint32_t build_id_bytes;
    uint8_t build_id[TIMER_BUILD_ID_BYTES];
};

struct timer_entry {
    uint32_t kind, tid;
    uint64_t time_ns;
    char thread_name[TIMER_NAME_BYTES];
    uint64_t tail_bytes;
    union {
        uint64_t period_ns; // of a sample
        struct {
            uint64_t cpu_ns;
            uint64_t routine; // that the thread was started in, or 0
        } end;
        struct {
            uint64_t identity; // of its mailbox
            uint32_t pid, tid;
        } parent;
        struct timer_mapping mapping;
        struct hook_fields hook;
    };
    uint8_t tail[];
};

// A sample's tail.
struct timer_state {
    uint64_t ip;
    uint64_t registers[TIMER_REGISTER_COUNT]; // by perf's numbers
    uint8_t stack[];
};

struct mailbox_header {
    atomic_uint is_closed; // by the recorder
    atomic_uint lost_samples, untimed_threads;
    // A bit for each slot, the small ones first.
    _Atomic uint32_t claimed[SLOT_WORDS], ready[SLOT_WORDS];
    // While the recorder has set `is_observed`, a sampled thread sets its slot's bit in `held`,
    // counts `holds` up, and waits until the bit is cleared. Both are futexes.
    _Atomic uint32_t is_observed, holds, held[SLOT_WORDS];
};

// One side's own view of the shared memory.
struct mailbox {
    struct mailbox_header *header; // NULL if there is none
    size_t bytes;
};

size_t mailbox_usual_bytes(void); // for this machine
bool mailbox_size_is_valid(uint64_t bytes);

// The writer's side: lock-free, and safe in a signal handler. Claiming stamps the entry with the
// time and the calling thread, and gives NULL if no slot is free.
struct timer_entry *mailbox_claim(struct mailbox box, enum entry_kind kind, size_t tail_bytes);
// Stands still, for a short while at most, so that the recorder can read the thread's memory.
void mailbox_hold(struct mailbox box, const struct timer_entry *entry);
void mailbox_publish(struct mailbox box, struct timer_entry *entry);
bool mailbox_is_piling_up(struct mailbox box);
uint64_t timer_now_ns(void);

// The reader's side. `copy` has room for LARGE_SLOT_BYTES. `take` gets it with each entry in turn,
// if the entry's tail fits its slot. Nothing else has been checked.
void mailbox_drain(struct mailbox box, struct timer_entry *copy,
                   void (*take)(void *context, struct timer_entry *entry), void *context);

// For a thread of the reader's own. Waits until `*holds` is outdated or `mailbox_interrupt` is
// called; then calls `look` as `take` above, for each thread that stands still, and lets that go.
void mailbox_serve_holds(struct mailbox box, uint32_t *holds, struct timer_entry *copy,
                         void (*look)(void *context, struct timer_entry *entry, size_t slot),
                         void *context);
// Whether the writer of the entry with this time still waits.
bool mailbox_is_held(struct mailbox box, size_t slot, uint64_t time_ns);
void mailbox_interrupt(struct mailbox box);
// Ends all writing, and gives the slots' memory back, since a process that runs on keeps them
// mapped.
void mailbox_close(struct mailbox box);
