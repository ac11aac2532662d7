// A temporary folder whose files other processes can map as code.
#pragma once

#include "base/error.h"

#include <sys/types.h>

#define SCRATCH_NAME_PREFIX "jitsight-scratch."

struct scratch_folder {
    char *path; // NULL if there is none
    int fd;     // locked, which tells it from a folder that a killed jitsight left behind
};

// Makes it in the first of `places` that will do, and clears that place of abandoned ones. `places`
// ends with NULL. If `mode` lets other users in, a place that they can reach is preferred.
bool scratch_folder_create(struct scratch_folder *folder, const char *const *places, mode_t mode,
                           struct error *err);
// Removes it with all that it holds. Follows no link. Accepts all zeros.
void scratch_folder_remove(struct scratch_folder *folder);
// Removal renames the folder, and /proc tells the new name for a file of it that is still mapped.
// Turns such a path back into the one that the file had, in place. Leaves others as they are.
void scratch_path_restore(char *path);

// Whether code can be mapped from this folder, and its path can stand in LD_PRELOAD or in a
// runtime's options. With `for_all_users`, each of them must also be able to reach it.
bool is_fit_for_other_processes(const char *folder, bool for_all_users);
