// Which processes and threads are alive, going by the changes so far. All zeros is an empty table.
#pragma once

#include "base/map.h"
#include "event/log.h"

struct table_process {
    uint32_t pid, thread_count;
};

struct process_table {
    VEC(struct table_process) processes; // fork and exec each begin a new one
    struct id_map process_of_pid, process_of_tid;
};

// Returns whether the change ends a program: by an exec, or with its last thread, which need not be
// its first. Being told twice of a thread does no harm.
bool process_table_note(struct process_table *table, const struct space_event *change);
bool process_table_has_process(const struct process_table *table, uint32_t pid);
// The pid of a living thread, else NO_ID.
uint32_t process_table_pid_of_thread(const struct process_table *table, uint32_t tid);
void process_table_forget_the_dead(struct process_table *table);
void process_table_free(struct process_table *table);
