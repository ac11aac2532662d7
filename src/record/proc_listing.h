// What was there before sampling began, from /proc.
#pragma once

#include "base/buffer.h"
#include "record/sampler.h"

// Appends to the log's changes, at time 0, the threads and the executable mappings of the target's
// processes. Those that have ended or are closed to us are left out. A command has none.
void proc_list_processes(const struct sampler_target *target, struct event_log *log);

void proc_list_threads(uint32_t pid, u32_vec *ret); // Appends them.

struct proc_mappings {
    VEC(struct mapping_event) all; // the executable ones, without build ids
    struct buffer text;            // their paths point here
};

struct proc_mappings proc_mappings_read(uint32_t pid); // None if they cannot be read.
void proc_mappings_free(struct proc_mappings *mappings);
struct build_id proc_mapping_build_id(uint32_t pid, const struct mapping_event *mapping);

// Replaces `ret` by the content of /proc/PID/NAME, where PID may be a thread.
bool proc_read(uint32_t pid, const char *name, struct buffer *ret);

struct proc_stat {
    char name[64];
    char state; // 'R' running, 'S' and 'D' blocked, 'T' and 't' stopped, 'Z' ended
    uint64_t thread_count;
    uint64_t start_ticks; // since the boot
};

bool proc_read_stat(uint32_t pid, uint32_t tid, struct proc_stat *ret);
// When it began, as Unix time; 0 if unknown.
uint64_t proc_birth_wall_ns(uint32_t pid);
