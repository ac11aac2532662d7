// Gathers the pieces in which a runtime writes its jitdump into whole records. Some
// runtimes buffer their dumps, and would lose the end when a signal kills them.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { DUMP_HEADER_SIZE = 40, DUMP_HEADER_PID_OFFSET = 20 };

// All zeros is the start of a dump.
struct dump_records {
    bool has_header;
    char header[DUMP_HEADER_SIZE];
    char *pending;
    size_t size, capacity;
    size_t whole_size; // of the whole records in `pending`, which wait for their load
};

// False if memory ran out.
bool dump_records_add(struct dump_records *dump, const void *bytes, size_t size);
// How many bytes of `pending` are ready to be written: the header, or all up to a whole load.
size_t dump_records_ready(struct dump_records *dump);
void dump_records_drop(struct dump_records *dump, size_t size);
