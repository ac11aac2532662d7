// Where things lie in the dump of a process on this machine.
#pragma once

#include "format/jit/jitdump_details.h"

// False also for -1, and for the other byte order.
bool dump_read_native_header(int fd, const char *path, struct jitdump_header *ret);
// Where the load's own record ends, or 0 if that cannot be found.
uint64_t dump_end_of_load(struct file_window *window, const struct code_event *load);
