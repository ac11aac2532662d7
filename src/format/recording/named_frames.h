// The named frames of a text input, as a recording stores them. Parts append to the log's list.
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "event/log.h"

void stored_frames_encode(const struct named_frame *frames, size_t count, struct buffer *ret);
// False if the part is damaged.
bool stored_frames_read(struct cursor payload, struct event_log *log);
const char *optional_string(struct cursor *c, struct event_log *log); // Pooled; NULL for "".
