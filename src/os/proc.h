// What /proc says of a running process. Each reader fails if the process has ended or is closed to
// us. Where a pid is asked for, a thread's id serves too.
#pragma once

#include "base/buffer.h"
#include "event/log.h"

#include <sys/types.h>

// Replaces `ret` by the content of /proc/PID/NAME.
bool proc_read(uint32_t pid, const char *name, struct buffer *ret);
// Opens an absolute path without links as the process sees it, with O_PATH. -1 on failure.
int proc_open_folder(uint32_t pid, const char *path);

// Each appends.
void proc_list_pids(u32_vec *ret);
void proc_list_threads(uint32_t pid, u32_vec *ret);
// Appends the children of these processes, and theirs in turn, but for us and ours.
void proc_add_descendants(u32_vec *pids);

struct proc_status {
    uid_t owner;        // of the files that it makes
    uint32_t inner_pid; // in its own pid namespace
    uint32_t inner_tid; // likewise; 0 if the kernel does not tell
    uint32_t pid;       // of a thread's process
    uint32_t parent, tracer;
    bool has_seccomp_filter;
    uint64_t pending_signals, blocked_signals, ignored_signals, caught_signals;
};

bool proc_read_status(uint32_t pid, struct proc_status *ret);
bool proc_parse_status(const char *text, struct proc_status *ret);

static inline bool has_signal(uint64_t signals, int number)
{
    return signals >> (number - 1) & 1;
}

struct proc_stat {
    char name[64];
    char state; // 'R' running, 'S' and 'D' blocked, 'T' and 't' stopped, 'Z' ended
    uint64_t thread_count;
    uint64_t start_ticks; // since the boot
    uint32_t cpu;         // that it runs on, waits for or last ran on
};

bool proc_read_stat(uint32_t pid, uint32_t tid, struct proc_stat *ret);
bool proc_parse_stat(const char *text, struct proc_stat *ret);
// When it began, as Unix time; 0 if unknown.
uint64_t proc_birth_wall_ns(uint32_t pid);

struct proc_mappings {
    VEC(struct mapping_event) all; // the executable ones, without build ids
    struct buffer text;            // their paths point here
};

struct proc_mappings proc_mappings_read(uint32_t pid);    // None if they cannot be read.
void proc_mappings_parse(struct proc_mappings *mappings); // Fills `all` from `text`.
void proc_mappings_free(struct proc_mappings *mappings);
