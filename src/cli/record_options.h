// The options of `record`, checked against one another.
#pragma once

#include "cli/command.h"
#include "os/cgroup.h"
#include "record/record_command.h"

// The options, and what they point to.
struct record_call {
    struct record_options options;
    u32_vec pids;
    struct cgroup cgroup;
    VEC(struct event_request) events;
    struct string_pool strings;
};

bool record_call_read(struct record_call *ret, struct call *call); // Free it even on failure.
void record_call_free(struct record_call *record);
