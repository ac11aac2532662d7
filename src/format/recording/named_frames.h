// The named frames of an input, as a recording stores them. Parts append to the log's list.
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "event/log.h"

void stored_frames_encode(const struct named_frame *frames, size_t count, struct buffer *ret);
// False if the part is damaged.
bool stored_frames_read(struct cursor payload, struct event_log *log);
// What only some formats tell of those frames. It is empty if there is nothing, and else is the
// part that follows theirs.
void stored_frame_details_encode(const struct named_frame *frames, size_t count,
                                 struct buffer *ret);
bool stored_frame_details_read(struct cursor payload, struct event_log *log);
const char *optional_string(struct cursor *c, struct event_log *log); // Pooled; NULL for "".
