// Reads what one process's hooks wrote. Nothing in it is trusted, and it can speak only of its own
// process.
#pragma once

#include "hooks/protocol.h"
#include "sampler/timer/process.h"

// What all processes of one recording share. One thread at a time.
struct hook_output {
    struct event_sink sink; // set before each draining
    struct warnings *warnings;
    uint32_t types[HOOK_EVENT_COUNT]; // in the log; NO_ID for one that was not asked for
    uint64_t register_mask;
    bool finds_outer_tids;
    struct string_pool texts; // which events point to, so they stay until the end
    struct id_map known_texts;
    struct timer_entry *entry; // room for the one that is being read
};

struct hooked_process {
    struct timer_process timer; // only its mailbox, its ids and its holds
    struct id_map outer_of_tid;
};

void hooked_process_drain(struct hooked_process *process, struct hook_output *output);
