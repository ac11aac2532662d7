// Sampled JIT code, as a recording stores it.
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/map.h"
#include "event/log.h"

// The beginning or the end of one piece of code.
struct stored_code_event {
    uint32_t pid;
    uint64_t process_time_ns; // a time at which the process lived
    enum code_timing timing;
    uint64_t complete_until_ns;
    uint32_t serial; // the same for its load and its unload; orders events of equal time
    struct code_event event;
};

// `details` is NULL for an unload.
void stored_code_encode(const struct stored_code_event *stored, const struct code_details *details,
                        struct buffer *ret);

// Gathers the parts into one code source for each process and timing. All zeros is an empty one.
struct stored_code_reader {
    VEC(struct stored_source *) sources;
    struct hash_index index;
};

// Copies the payload into the log. False if it is damaged.
bool stored_code_read(struct stored_code_reader *reader, struct cursor payload,
                      enum code_change change, const char *path, struct event_log *log);
// Orders the events, and releases the reader. The sources belong to the log.
void stored_code_finish(struct stored_code_reader *reader);
