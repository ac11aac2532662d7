// Two things that only a recorder does to the dump of a running process.
#pragma once

#include "record/rotation.h"
#include "space/space.h"

// Gives back the disk space of dead code, if the rotation owns the dump. The loads among the
// source's events are those to keep; with `has_ended` there are no others to come. The file keeps
// its offsets and stays a valid dump, each hole being one record of an unknown kind.
void dump_cut_dead_code(const struct code_source *source, bool has_ended,
                        const struct rotation *rotation);

// A runtime that writes through stdio holds its newest records back, and those are often of its
// hottest code. This reads them from its memory, as a source that follows on what the space has
// from `source`. NULL if there are none, or they cannot be read.
struct code_source *dump_open_unflushed(const struct code_source *source, const struct space *space,
                                        const struct clocks *clocks, struct warnings *warnings);
