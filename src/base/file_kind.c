#include "base/file_kind.h"

#include "base/file.h"

#include <fnmatch.h>
#include <zlib.h>

// A line of folded stacks may be very long.
enum { START_BYTES = 4096, LINES_BYTES = 4 << 20 };

static bool has_only_lines(char *text, const struct file_kind *kind)
{
    for (char *end; (end = strchr(text, '\n')); text = end + 1) {
        *end = '\0';
        if (!kind->is_line(text))
            return false;
    }
    return true;
}

bool file_is_of_kind(const char *path, const struct file_kind *kind)
{
    struct error unreadable;
    int fd = open_regular(path, &unreadable);
    gzFile file = fd < 0 ? NULL : gzdopen(fd, "r");
    if (!file) {
        close_descriptor(&fd);
        return false;
    }
    unsigned limit = kind->is_line ? LINES_BYTES : START_BYTES;
    AUTO_FREE char *start = xcalloc(limit + 1, 1);
    int size = gzread(file, start, limit);
    gzclose(file);
    if (size <= 0)
        return size == 0;
    for (size_t i = 0; i < COUNT_OF(kind->starts) && kind->starts[i]; i++)
        if (fnmatch(kind->starts[i], start, 0) == 0)
            return true;
    return kind->is_line && strlen(start) == (size_t)size && strchr(start, '\n') &&
           (start[size - 1] == '\n' || size == LINES_BYTES) && has_only_lines(start, kind);
}
