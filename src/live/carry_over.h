// What one file of a rotation hands to the next: all that a later sample can still need, with the
// times that it had.
#pragma once

#include "live/process_table.h"
#include "space/space.h"

typedef VEC(struct space_event) change_vec;

// `changes` are those that built the space. It leaves in them the forks, execs and mappings that
// living processes depend on, and adds their threads' names. The code that they can still run goes
// back into its sources' events, so that these and the changes build the next space.
void carry_over(const struct space *space, const struct process_table *table, change_vec *changes);
