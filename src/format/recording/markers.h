// Markers, as a recording stores them: in blocks that each carry the schemas that they use.
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "event/log.h"

void stored_markers_encode(const struct marker_event *markers, size_t count, struct buffer *ret);
// Adds them to the log. False if the block is damaged; the markers before the damage are kept.
bool stored_markers_read(struct cursor block, struct event_log *log);
