// An output that is written whole or not at all: it takes its name only when committed. It never
// takes the place of a file of another kind, and keeps the permissions of the one that it replaces.
#pragma once

#include "base/error.h"
#include "base/file_kind.h"

#include <stdio.h>

struct output_file {
    FILE *stream;
    char *path;
    const struct file_kind *kind;
    // A pipe or a device is written directly, and has neither of these.
    char *temporary_path;
    bool is_nameless;
};

// Fails if there is a regular file of another kind.
bool output_may_replace(const char *path, const struct file_kind *kind, struct error *err);

// A symbolic link is written through, unless another user planted it.
bool output_file_open(struct output_file *file, const char *path, const struct file_kind *kind,
                      struct error *err);
// Gives a nameless file its `temporary_path`, in a directory of the same file system or (NULL) its
// own.
bool output_file_link(struct output_file *file, const char *directory);
// Reports any failed write, a full disk included. The file is closed either way.
bool output_file_commit(struct output_file *file, struct error *err);
// Leaves no trace. Accepts all zeros and a committed file.
void output_file_discard(struct output_file *file);
