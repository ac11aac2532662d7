// Finds and follows the dumps, maps and marker files of running processes, in their own namespaces.
#pragma once

#include "base/map.h"
#include "format/jit/files.h"
#include "live/own_files.h"
#include "space/space.h"

struct followed_files {
    // These, with the set's log and warnings, are set by the caller; the rest starts as zeros.
    struct own_files own;
    struct jit_file_set jit_files;

    VEC(struct announced_file) removable; // our own, until their processes are forgotten
    VEC(struct awaited_map) awaited;
    struct id_map opened; // a file's identity to the pid that it is open for, or NO_ID
};

// Looks at a change for what it announces or ends. Returns whether it opened a file.
bool followed_files_note(struct followed_files *files, const struct space_event *change,
                         uint64_t process_start_ns);
// Looks for the maps that have not appeared yet, and reads all files on.
void followed_files_read(struct followed_files *files);
// Reads the files of a process that has ended, or of EVERY_PID, to their ends.
void followed_files_finish(struct followed_files *files, uint32_t pid);
// Removes our own files of the processes that the space has forgotten.
void followed_files_remove_forgotten(struct followed_files *files, const struct space *space);
void followed_files_free(struct followed_files *files);
