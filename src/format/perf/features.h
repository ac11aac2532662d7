// The feature sections of a perf.data: what it says of the machine, the events and the binaries.
#pragma once

#include "format/perf/layout.h"

// False if the section is damaged; what could be read of it is kept. Unknown features are ignored.
bool perf_read_feature(unsigned feature, struct cursor section, const struct perf_layouts *layouts,
                       struct event_log *log);
bool perf_read_build_id(const struct perf_record *record, struct event_log *log);
