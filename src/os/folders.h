// Folders and links that other users may be able to change. No link at the end of a name is
// followed.
#pragma once

#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>

int open_folder(int parent_fd, const char *name); // -1 on failure.
void for_each_entry(int parent_fd, const char *name,
                    void (*visit)(int folder_fd, const char *entry, void *context), void *context);
// With all that it holds, but for what is mounted there.
void remove_folder(int parent_fd, const char *name);
// `ret` is empty on failure.
bool read_link(int folder_fd, const char *name, char ret[PATH_MAX]);
