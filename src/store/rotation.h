// The files of a rotating recording: BASE.000001, BASE.000002, and so on. Numbers go on after those
// of earlier runs, whose files are neither replaced nor deleted. One thread at a time.
#pragma once

#include "store/memory_file.h"

#include <sys/stat.h>

struct rotated_file {
    char *path;
    struct stat status; // once it is complete
};

struct process;
struct space_event;

// Gets each complete file. Of the first two it has one.
struct rotation_consumer {
    void (*take)(void *context, struct memory_file file);    // so that no file is on a disk
    void (*borrow)(void *context, int fd, const char *path); // of files that stay where they are
    // While the processes still run, these are shown what goes into the file. Each may be NULL.
    void (*note_change)(void *context, const struct space_event *change);
    void (*note_sample)(void *context, const struct process *process);
    void *context;
};

struct rotation {
    // Set by the caller; the rest starts as zeros.
    const char *base;
    uint64_t interval_ns;
    uint64_t kept_files;               // complete ones; 0: all
    struct rotation_consumer consumer; // may be all zeros; with `take`, `base` is not used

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
