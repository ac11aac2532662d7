// Event traces from Windows (.etl).
#pragma once

#include "format/source.h"

// Whether the log is a trace's, or that of a recording made from one.
bool log_is_from_windows(const struct event_log *log);
