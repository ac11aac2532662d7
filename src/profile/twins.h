// On Windows, a process may tell of the same code and markers twice: to the trace, and in files.
#pragma once

#include "event/log.h"

// The first `own_code` sources and `own_markers` markers are the trace's. Drops those that the
// files repeat, since a dump also has bytes and lines.
void drop_twins(struct event_log *log, size_t own_code, size_t own_markers);
