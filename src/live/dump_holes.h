// Gives back the disk space of dead code in a running process's dump. The file keeps its offsets
// and stays a valid dump, each hole being one record of an unknown kind.
#pragma once

#include "event/code.h"
#include "live/own_files.h"

// Does nothing unless the dump is our own. The loads among the source's events are those to
// keep; with `has_ended` there are no others to come.
void dump_cut_dead_code(const struct code_source *source, bool has_ended,
                        const struct own_files *own);
