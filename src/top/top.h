// One run of `top`: a recording that is rotated in memory each second, and shown as it goes.
#pragma once

#include "output/terminal.h"
#include "record/record_command.h"

struct top_options {
    struct record_options record; // its `path` is where a key saves to
    size_t window_seconds;        // that are shown; at most HISTORY_SECONDS
    size_t most_rows;             // in a table that is printed
    bool shows_native;
    struct terminal terminal; // on a descriptor that is closed on exec
    int keyboard_fd;          // likewise. If it is -1, a table is printed for each second.
};

bool top_run(const struct top_options *options, struct warnings *warnings,
             struct record_outcome *ret, struct error *err);
