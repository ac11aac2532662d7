#include "base/file_kind.h"

#include "base/file.h"

#include <fnmatch.h>
#include <zlib.h>

// A line of folded stacks may be very long.
enum { START_BYTES = 4096, LINES_BYTES = 4 << 20 };

bool file_is_of_kind(const char *path, const struct file_kind *kind)
{
    int fd = open_regular(path, NULL);
    gzFile file = fd < 0 ? NULL : gzdopen(fd, "r");
    if (!file) {
        close_descriptor(&fd);
        return false;
    }
    unsigned limit = kind->has_lines ? LINES_BYTES : START_BYTES;
    AUTO_FREE char *start = xcalloc(limit + 1, 1);
    int size = gzread(file, start, limit);
    gzclose(file);
    if (size <= 0)
        return size == 0;
    for (size_t i = 0; i < COUNT_OF(kind->starts) && kind->starts[i]; i++)
        if (fnmatch(kind->starts[i], start, 0) == 0)
            return true;
    return kind->has_lines && strlen(start) == (size_t)size && strchr(start, '\n') &&
           (start[size - 1] == '\n' || size == LINES_BYTES) && kind->has_lines(path, start);
}
