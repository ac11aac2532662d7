// The files of a rotating recording: BASE.000001, BASE.000002, and so on. Numbers go on after those
// of earlier runs, whose files are neither replaced nor deleted. One thread at a time.
#pragma once

#include "store/memory_file.h"

#include <sys/stat.h>

struct rotated_file {
    char *path;
    struct stat status; // once it is complete
};

// Takes over each complete file of a rotation in memory.
struct rotation_consumer {
    void (*take)(void *context, struct memory_file file);
    void *context;
};

struct rotation {
    // Set by the caller; the rest starts as zeros.
    const char *base;
    uint64_t interval_ns;
    uint64_t kept_files;               // complete ones; 0: all
    struct rotation_consumer consumer; // if set, no file is on a disk, and `base` is not used

    VEC(struct rotated_file) complete; // oldest first
    char *path;                        // of the one being written, or NULL
    int fd;
    uint64_t number;
    struct memory_file in_memory;
};

// Completes the current file, if there is one, and creates the next.
bool rotation_next(struct rotation *rotation, struct error *err);
// Completes the current file, or removes it.
void rotation_end(struct rotation *rotation, bool keeps_file);
void rotation_free(struct rotation *rotation);
