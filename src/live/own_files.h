// The dumps, maps and marker files that exist only because of us. Paths are as their processes see
// them.
#pragma once

#include <stdbool.h>

// All zeros owns nothing.
struct own_files {
    bool (*contains)(void *context, const char *path);
    void (*remove)(void *context, const char *path); // Leaves a file that is not ours.
    void (*end)(void *context); // None is read any more, so their writers are to stop.
    void *context;
};

static inline void own_files_end(const struct own_files *files)
{
    if (files->end)
        files->end(files->context);
}

static inline bool is_own_file(const struct own_files *files, const char *path)
{
    return files->contains && files->contains(files->context, path);
}
