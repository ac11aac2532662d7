// The kernel tells nothing of a process that is moved into a cgroup or out of it. This gives `live`
// the changes that it would have needed.
#pragma once

#include "live/live.h"
#include "sampler/sampler.h"

struct cgroup_members {
    const struct cgroup *cgroup; // set by the caller; the rest starts as zeros

    struct id_map missed; // the pids that the last check did not find
    uint64_t next_check_ns;
};

// Before `live` takes the event: lists its process, if that is a newcomer.
void cgroup_members_admit(const struct cgroup_members *members, struct live *live,
                          const struct sampler_event *event);
// At the end of a round. Now and then, it ends the processes that have left.
void cgroup_members_check(struct cgroup_members *members, struct live *live, uint64_t time_ns);
void cgroup_members_free(struct cgroup_members *members);
