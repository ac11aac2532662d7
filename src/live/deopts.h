// Collects the deoptimisations that runtimes' readers find, as markers in the log.
#pragma once

#include "space/reader.h"

struct deopts;

// Borrows the log. Breakpoints are perf events, so only a recording that has those may set any.
struct deopts *deopts_create(struct event_log *log, bool may_set_breakpoints);
void deopts_destroy(struct deopts *deopts); // Accepts NULL.

// Before the change is applied: lets go of what it ends.
void deopts_take_change(struct deopts *deopts, struct space *space,
                        const struct space_event *change);
void deopts_end_process(struct deopts *deopts, struct space *space, uint32_t pid);
// After the process may have got a reader, and after each of its samples.
void deopts_watch(struct deopts *deopts, const struct process *process, uint32_t tid,
                  uint64_t time_ns);
// Takes all up to now. The code has just been thrown away, so this does not wait for the samples.
void deopts_read(struct deopts *deopts, struct space *space);
