// Reads one process's mailbox. Nothing in it is trusted, and it can speak only of its own process.
#pragma once

#include "sampler/timer/mappings.h"

// The caller sets the first two and the ids in `mappings`; the rest starts as zeros.
struct timer_process {
    struct mailbox mailbox;
    uint64_t identity;
    struct timer_mappings mappings;
    struct id_map name_of_thread; // its hash
    struct id_map is_sampled;     // by thread; else NO_ID
    struct timer_holds *holds;    // the sampler's, once the process is observed
};

struct timer_reader {
    struct timer_output *output;
    struct warnings *warnings;
    // The pid of the process with this identity, or 0. May be NULL.
    uint32_t (*find_pid)(void *context, uint64_t identity);
    void *context;
};

void timer_process_drain(struct timer_process *process, const struct timer_reader *reader);
// Unmaps the mailbox.
void timer_process_free(struct timer_process *process);

// Why the timer cannot sample a program, for one of the ENTRY_..._PROGRAM kinds. Else NULL.
const char *timer_obstacle(enum entry_kind kind);
