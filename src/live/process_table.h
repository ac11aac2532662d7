// Which processes and threads are alive, going by the changes so far. All zeros is an empty census.
#pragma once

#include "base/map.h"
#include "event/log.h"

struct census_process {
    uint32_t pid, thread_count;
};

struct census {
    VEC(struct census_process) processes; // fork and exec each begin a new one
    struct id_map process_of_pid, process_of_tid;
};

// Returns whether the change ends a program: by an exec, or with its last thread, which need not be
// its first. Being told twice of a thread does no harm.
bool census_note(struct census *census, const struct space_event *change);
bool census_has_process(const struct census *census, uint32_t pid);
// The pid of a living thread, else NO_ID.
uint32_t census_pid_of_thread(const struct census *census, uint32_t tid);
void census_forget_the_dead(struct census *census);
void census_free(struct census *census);
