// A Windows trace does not announce dumps and marker files, so those under the paths that the user
// gives are taken by their names.
#pragma once

#include "base/map.h"
#include "format/jit/files.h"

// All zeros but `set` is a new one.
struct unannounced {
    struct jit_file_set *set;
    struct id_map taken; // by device and inode; the caller frees it
};

// Takes `fd`, whichever process the file is of.
void unannounced_use(struct unannounced *files, struct jit_file_name name, int fd,
                     const char *path);
// Only if its name says that it is of one of the trace's processes.
void unannounced_try(struct unannounced *files, const char *path);
// Tries the files in the folder, and perhaps in those that our library made there.
void unannounced_scan(struct unannounced *files, const char *folder, bool with_library_folders);

// A process may tell of the same code and markers twice: to the trace, and in files. Drops those of
// the trace, the first `own_code` sources and `own_markers` markers, that the files repeat, since a
// dump also has bytes and lines.
void drop_twins(struct event_log *log, size_t own_code, size_t own_markers);
