// A kind of file that we write, told by how it starts. An output replaces only its own kind.
#pragma once

#include <stdbool.h>

struct file_kind {
    const char *name; // follows "is not" in a message
    // The content up to its first NUL, unpacked if it is gzipped, matches one of these globs,
    const char *starts[2];
    bool (*has_lines)(const char *path, char *text); // or else its first lines pass this
    bool is_private;                                 // for its owner alone
    // Gives a new file its name, like rename, for a kind whose earlier files are kept. Or NULL.
    int (*take_name)(const char *temporary, const char *path);
};

// Also true if it unpacks to nothing. False if it cannot be read.
bool file_is_of_kind(const char *path, const struct file_kind *kind);
