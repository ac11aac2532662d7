// The code of traced processes as it is now. No sampler tells of their mappings, so the snapshot
// looks whenever it is asked to. One thread at a time.
#pragma once

#include "event/place.h"
#include "live/live.h"
#include "space/space.h"
#include "trace/tracer.h"

struct snapshot {
    struct event_log log;
    struct live *live;
    struct space *space;              // that of `live`
    VEC(struct space_event) mappings; // that the space has been told of
};

// It must not move afterwards.
void snapshot_open(struct snapshot *snapshot, struct warnings *warnings);
void snapshot_close(struct snapshot *snapshot);

// A fork, exec or exit.
void snapshot_apply(struct snapshot *snapshot, const struct space_event *change);
// Takes in the process's new mappings as of `time_ns`, and the files that they announce. Returns
// how many there were; they are the last of `mappings`.
size_t snapshot_read_mappings(struct snapshot *snapshot, pid_t pid, uint64_t time_ns);
// The same after a system call, if that may have changed them.
size_t snapshot_follow_system_call(struct snapshot *snapshot, pid_t pid,
                                   const struct system_call *call);
// Applies a birth, an exec or a death, and ignores other stops.
void snapshot_follow_life(struct snapshot *snapshot, const struct stop *stop);
// Unlike the space, this knows of code that has been unmapped.
bool snapshot_has_mapping(const struct snapshot *snapshot, pid_t pid, uint64_t address);

struct owner snapshot_owner(const struct snapshot *snapshot, pid_t pid, uint64_t address);
// The strings live as long as the snapshot, and equal ones are the same pointer.
struct place snapshot_place(struct snapshot *snapshot, pid_t pid, uint64_t address,
                            bool with_source);
