// The fields that start a line of `perf script`. Any may be missing, but their order is fixed:
//
//     COMM PID/TID [CPU] MISC SECONDS: PERIOD EVENT: rest
#pragma once

#include "format/text/scan.h"

// The widths to which perf pads its fields.
enum { NAME_WIDTH = 16, ID_WIDTH = 5, PERIOD_WIDTH = 10, ADDRESS_WIDTH = 16 };

struct script_header {
    struct piece name, event; // empty if absent
    struct piece rest;        // with the blanks before it, which tell a field's width
    uint64_t time_ns, period;
    uint32_t pid, tid;
    bool has_pid, has_tid, has_cpu, has_time, has_period;
    bool is_record; // `rest` is what follows "PERF_RECORD_"
};

// What the first lines of a file have in common.
struct script_layout {
    bool has_headers; // else a call chain follows a blank line
    // Where a field is lacking, what looks like it is part of a thread's name.
    bool lacks_tid, lacks_cpu, lacks_time, lacks_event;
    bool has_libraries;
};

// False unless the line has a time, which is the one field that cannot be mistaken.
bool parse_timed_header(struct piece line, const struct script_layout *layout,
                        struct script_header *ret);
// For a line without a time. Whatever is no other field is taken for the name.
void parse_untimed_header(struct piece line, const struct script_layout *layout,
                          struct script_header *ret);

// The part of a header's `rest` from the sampled address on; empty if it has none.
struct piece find_sampled_address(struct piece rest);
