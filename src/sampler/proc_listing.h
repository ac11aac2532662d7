// What was there before sampling began, from /proc.
#pragma once

#include "sampler/sampler.h"

// Appends to the log's changes, at time 0, the threads and the executable mappings of the target's
// processes. Those that have ended or are closed to us are left out. A command has none.
void proc_list_processes(const struct sampler_target *target, struct event_log *log);
struct build_id proc_mapping_build_id(uint32_t pid, const struct mapping_event *mapping);
// The mapping of the kernel's own code, with its build id and where it lies in this boot.
struct space_event kernel_mapping(void);
