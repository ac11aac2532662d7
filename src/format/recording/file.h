// The file of a new recording. No earlier recording is ever deleted: once the new one has started,
// the last becomes NAME.old, and those before it NAME.old.1, NAME.old.2 and so on, oldest first.
#pragma once

#include "base/output_file.h"

#include <sys/stat.h>

#define EARLIER_SUFFIX ".old"

struct recording_file {
    struct output_file output;
    char *path;          // without symbolic links
    int fd;              // stays open when the file takes its name
    struct stat earlier; // what had the name at first, or zeros
};

// Not yet under its name, and readable by its owner alone.
bool recording_file_create(struct recording_file *file, const char *path, struct error *err);
bool recording_file_take_name(struct recording_file *file, struct error *err);
// For one that grows while a command runs, which must neither see it nor write to it. It gets a
// hidden name, so that it outlasts us.
bool recording_file_hide(struct recording_file *file, struct error *err);
// Brings a hidden or deleted one to its name, or to a name for earlier ones if another file has
// taken that meanwhile. Nothing may be writing to it.
bool recording_file_put_in_place(struct recording_file *file, struct error *err);
// Removes it if it has not taken its name.
void recording_file_close(struct recording_file *file);

// Where the recording that was written to `path` is now, since later ones may have moved it aside.
// NULL if it is gone. The caller frees it.
char *recording_file_find(const char *path, const struct stat *written);
