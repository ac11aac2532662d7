// A recording that is on no disk, and goes when it is closed.
#pragma once

#include "base/error.h"

struct memory_file {
    int fd;
    char path[32]; // by which this process opens it
};

bool memory_file_create(struct memory_file *file, struct error *err);
void memory_file_close(struct memory_file *file); // Accepts one whose creation failed.
