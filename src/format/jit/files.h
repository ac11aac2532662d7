// The files in which a process tells of its code and its markers. It announces one by mapping it.
#pragma once

#include "event/log.h"

enum companion_kind {
    COMPANION_NONE,
    COMPANION_DUMP,
    COMPANION_MAP,
    COMPANION_SIDE,
    COMPANION_MARKERS
};

struct companion_name {
    enum companion_kind kind;
    uint32_t pid; // as the process knows itself, which differs in a container
    uint32_t tid; // or 0
};

// What the path's last part says that the file is.
struct companion_name companion_classify(const char *path);

// Whose file it is, as the samples know them.
struct companion_owner {
    uint32_t pid, tid;
    uint64_t time_ns; // a time at which the process lived; UINT64_MAX for the last of its pid
    // While recording: a time before all of the file's content. Else UINT64_MAX.
    uint64_t watched_since_ns;
};

struct companion;

// The open companions of one recording. What they hold goes into the log, which owns their code
// sources and must outlive the set.
struct companion_set {
    // Set by the caller; the rest starts as zeros.
    struct event_log *log;
    struct warnings *warnings;

    VEC(struct companion) open;
};

// Takes `fd`, and copies `path`. A dump and the side file in its folder may come in either order,
// if nothing is read in between.
void companion_add(struct companion_set *set, enum companion_kind kind, int fd, const char *path,
                   struct companion_owner owner);
// Reads what the files have gained.
void companions_read(struct companion_set *set, uint64_t now_ns);
// Reads the files of `pid`, or with EVERY_PID all, to their end, and stops watching them.
void companions_finish(struct companion_set *set, uint32_t pid, uint64_t now_ns);
void companion_set_free(struct companion_set *set);

#define EVERY_PID UINT32_MAX
