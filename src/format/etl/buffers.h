// The buffers that a trace consists of. Each holds events of one processor, and may be compressed.
#pragma once

#include "format/etl/event.h"
#include "format/source.h"

enum { BUFFER_HEADER_BYTES = 72 };

struct buffer_reader {
    const struct source *source;
    // Gets each event. It tells of a malformed one by leaving the payload's cursor failed.
    void (*take)(void *context, struct etl_event *event);
    void *context;

    size_t offset;         // of the buffer that is being read
    uint64_t buffer_count; // read so far
    uint64_t fault_count, unpacked_bytes;
    bool is_rereading; // faults have been told already
    size_t released_until;
    struct buffer unpacked;
};

// Reads all buffers, and steps over what is damaged with a warning.
void buffers_read_all(struct buffer_reader *reader);
// Reads the buffers at these offsets again.
void buffers_reread(struct buffer_reader *reader, const u64_vec *offsets);
void buffer_reader_free(struct buffer_reader *reader);
