// The threads of `perf script` text, whose lines may give a name, a thread id, both ids or nothing.
// All zeros is an empty set.
#pragma once

#include "base/map.h"
#include "base/sort.h"
#include "format/spool.h"
#include "format/text/script_header.h"

struct script_threads {
    VEC(struct script_thread) threads; // one for each name that an id had
    struct hash_index index;
    struct id_map pid_of_tid;
    struct id_map current;            // by ids: the thread of the latest sample
    VEC(struct sort_entry) renamings; // the time from which a thread is the current one
};

// The thread of a sample, as an index into the spool's threads.
uint32_t script_thread_of(struct script_threads *set, const struct script_header *header,
                          struct string_pool *strings);
// Takes what a change tells of which process a thread is in.
void script_threads_note_change(struct script_threads *set, const struct space_event *change);
// Takes the pid in the name of a perf map that the thread ran code from.
void script_threads_note_pid(struct script_threads *set, uint32_t thread, uint32_t pid);
// Fills the spool's threads, names them in the log, and releases the set.
void script_threads_finish(struct script_threads *set, struct spool *spool, struct event_log *log);
