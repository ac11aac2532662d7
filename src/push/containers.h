// The containers of the processes that were sampled in one interval. All zeros is an empty table.
#pragma once

#include "os/cgroup.h"
#include "space/space.h"

struct containers {
    struct id_map parent_of_pid, index_of_process;
    VEC(struct container_id) ids;
};

// While recording, in the order of the events.
void containers_note_change(struct containers *containers, const struct space_event *change);
void containers_note_sample(struct containers *containers, const struct process *process);
// As `container_of` of a labelling, whose context is the table, for a process of its interval.
const char *containers_find(const void *context, const struct process *process);
void containers_free(struct containers *containers);
