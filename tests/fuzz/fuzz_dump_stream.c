// The stream that writes a runtime's dump from inside the profiled process. Whatever it is given,
// and in whatever pieces, the file must hold the same bytes.
#include "fuzz.h"

#include "base/file.h"

#include <fcntl.h>
#include <stdio.h>

// As in preload/preload.h, which cannot be included beside the program's headers.
FILE *open_dump_stream(int fd, bool is_diverted);
int open_diverted(const char *name, int flags);
void announce_file(int fd);

// Only a forked child calls these two.
int open_diverted(const char *name, int flags)
{
    (void)name, (void)flags;
    abort();
}

void announce_file(int fd)
{
    (void)fd;
    abort();
}

void fuzz_dump_stream(struct cursor input)
{
    const char *path = write_input("stream", cursor_over(input.data, 0, false));
    FILE *stream = open_dump_stream(open(path, O_WRONLY), true);
    while (cursor_left(&input)) {
        size_t size = MIN(input.data[input.pos] + (size_t)1, cursor_left(&input));
        fwrite(cursor_take(&input, size), 1, size, stream);
    }
    fclose(stream);
    CLEANUP(buffer_free) struct buffer written = {0};
    struct error err;
    if (!read_file(path, input.end + 1, &written, &err) || written.count != input.end ||
        (input.end && memcmp(written.items, input.data, input.end) != 0))
        abort();
}
