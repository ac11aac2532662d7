// The file of a new recording. An earlier one of its name becomes NAME.old, and only once the new
// one has started.
#pragma once

#include "base/output_file.h"

struct recording_file {
    struct output_file output;
    int fd; // stays open when the file takes its name
};

// Not yet under its name, and readable by its owner alone.
bool recording_file_create(struct recording_file *file, const char *path, struct error *err);
bool recording_file_take_name(struct recording_file *file, struct error *err);
// Removes it if it has not taken its name.
void recording_file_close(struct recording_file *file);
