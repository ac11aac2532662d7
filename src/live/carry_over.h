// What is left of a space when it is compacted: all that a later sample can still need, with the
// times that it had.
#pragma once

#include "live/live.h"
#include "live/process_table.h"

// `changes` are those that built the space. It leaves in them the forks, execs and mappings that
// living processes depend on, and adds their threads' names. The code that they can still run goes
// back into its sources' events, so that these and the changes build the next space.
void carry_over(const struct space *space, const struct process_table *table, change_vec *changes);
