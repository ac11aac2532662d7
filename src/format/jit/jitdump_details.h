// Reading all that a jitdump says of one piece of code.
#pragma once

#include "format/jit/file_window.h"
#include "format/jit/jitdump.h"

bool jitdump_read_details(struct file_window *window, const struct jitdump_header *header,
                          const struct code_event *load, enum code_parts parts, struct arena *arena,
                          struct code_details *ret);
// Where the load's own record ends, or 0 if that cannot be found.
uint64_t jitdump_end_of_load(struct file_window *window, const struct jitdump_header *header,
                             const struct code_event *load);
