// An output that is written whole or not at all: it takes its name only when committed.
#pragma once

#include "base/error.h"

#include <stdio.h>
#include <sys/types.h>

struct output_file {
    FILE *stream;
    char *path;
    // A pipe or a device is written directly, and has neither of these.
    char *temporary_path;
    bool is_nameless;
};

// `mode` is narrowed by the umask. A symbolic link is written through, unless another user planted
// it.
bool output_file_open(struct output_file *file, const char *path, mode_t mode, struct error *err);
// Reports any failed write, a full disk included. The file is closed either way.
bool output_file_commit(struct output_file *file, struct error *err);
// Leaves no trace. Accepts all zeros and a committed file.
void output_file_discard(struct output_file *file);
