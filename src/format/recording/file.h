// The file of a new recording. No earlier recording is ever deleted: once the new one has started,
// the last becomes NAME.old, and those before it NAME.old.1, NAME.old.2 and so on, oldest first.
#pragma once

#include "base/output_file.h"

#include <sys/stat.h>

#define EARLIER_SUFFIX ".old"

struct recording_file {
    struct output_file output;
    int fd; // stays open when the file takes its name
};

// Not yet under its name, and readable by its owner alone.
bool recording_file_create(struct recording_file *file, const char *path, struct error *err);
bool recording_file_take_name(struct recording_file *file, struct error *err);
// Removes it if it has not taken its name.
void recording_file_close(struct recording_file *file);

// Where the recording that was written to `path` is now, since later ones may have moved it aside.
// NULL if it is gone. The caller frees it.
char *recording_file_find(const char *path, const struct stat *written);
