// The files in which a process tells of its code and its markers. It announces one by mapping it.
#pragma once

#include "event/log.h"

enum jit_file_kind { JIT_FILE_NONE, JIT_FILE_DUMP, JIT_FILE_MAP, JIT_FILE_SIDE, JIT_FILE_MARKERS };

struct jit_file_name {
    enum jit_file_kind kind;
    uint32_t pid; // as the process knows itself, which differs in a container
    uint32_t tid; // or 0
};

// What the path's last part says that the file is.
struct jit_file_name jit_file_classify(const char *path);

// Whose file it is, as the samples know them.
struct jit_file_owner {
    uint32_t pid, tid;
    uint64_t time_ns; // a time at which the process lived; UINT64_MAX for the last of its pid
    // While recording: a time before all of the file's content. Else UINT64_MAX.
    uint64_t watched_since_ns;
};

struct jit_file;

// The open JIT files of one recording. What they hold goes into the log, which owns their code
// sources and must outlive the set.
struct jit_file_set {
    // Set by the caller; the rest starts as zeros.
    struct event_log *log;
    struct warnings *warnings;

    VEC(struct jit_file) open;
};

// Takes `fd`, and copies `path`. A dump and the side file in its folder may come in either order,
// if nothing is read in between.
void jit_file_add(struct jit_file_set *set, enum jit_file_kind kind, int fd, const char *path,
                  struct jit_file_owner owner);
// Reads what the files have gained.
void jit_files_read(struct jit_file_set *set, uint64_t now_ns);
// Reads the files of `pid`, or with EVERY_PID all, to their end, and stops watching them.
void jit_files_finish(struct jit_file_set *set, uint32_t pid, uint64_t now_ns);
void jit_file_set_free(struct jit_file_set *set);

#define EVERY_PID UINT32_MAX
