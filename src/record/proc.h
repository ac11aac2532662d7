// What /proc says of a running process.
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct proc_status {
    uid_t owner;        // of the files that it makes
    uint32_t inner_pid; // in its own pid namespace
};

// False if it has ended.
bool proc_read_status(uint32_t pid, struct proc_status *ret);
// Opens a folder as the process sees it, with O_PATH. -1 on failure.
int proc_open_folder(uint32_t pid, const char *path);
