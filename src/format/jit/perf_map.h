// Perf map files: lines of START SIZE NAME, without times.
#pragma once

#include "event/code.h"

struct perf_map_line {
    uint64_t address;
    uint32_t size;
    const char *name; // within the line
    size_t name_length;
};

// Parses one line, given without its newline. Returns what is wrong with it, or NULL.
const char *perf_map_parse_line(const char *line, size_t length, struct perf_map_line *ret);

#define MAP_NOT_WATCHED UINT64_MAX

// Takes `fd`, and borrows the rest. A map that is read while it grows has its lines stamped with
// the time between two readings; `watched_since_ns` is a time before all of its lines.
struct code_source *perf_map_open(int fd, const char *path, uint64_t watched_since_ns,
                                  struct warnings *warnings);
