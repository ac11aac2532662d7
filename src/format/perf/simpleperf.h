// The feature sections that Android's simpleperf adds. Damage fails the cursor.
#pragma once

#include "base/cursor.h"
#include "event/log.h"

// The symbols of each sampled binary, in the older and the newer encoding.
void simpleperf_read_files(struct cursor *c, struct event_log *log);
void simpleperf_read_files2(struct cursor *c, struct event_log *log);
// The names of the events.
void simpleperf_read_meta(struct cursor *c, struct event_log *log);
