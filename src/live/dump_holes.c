#include "live/dump_holes.h"

#include "base/file.h"
#include "base/sort.h"
#include "format/jit/files.h"
#include "format/jit/jitdump_details.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    HOLE_RECORD = 0x484f4c45,
    SMALLEST_HOLE_BYTES = 8192, // a smaller one may not hold a whole block
    LARGEST_HOLE_BYTES = 1 << 30,
};

// Other users can write to the scratch folder, so what was opened is checked, not the path.
static int open_own_dump(const char *path, const struct own_files *own)
{
    AUTO_CLOSE int fd =
        is_own_file(own, path) ? open_regular_at(AT_FDCWD, path, O_NOFOLLOW, NULL) : -1;
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
    AUTO_FREE char *real = realpath(link, NULL);
    struct stat status;
    if (!real || !is_own_file(own, real) || fstat(fd, &status) != 0 || status.st_nlink != 1)
        return -1;
    return open(link, O_RDWR | O_CLOEXEC);
}

static void cut_hole(int fd, uint64_t start, uint64_t end)
{
    while (end > start && end - start >= SMALLEST_HOLE_BYTES) {
        uint64_t size = end - start > UINT32_MAX ? LARGEST_HOLE_BYTES : end - start;
        const uint32_t header[JITDUMP_RECORD_HEADER_BYTES / 4] = {HOLE_RECORD, (uint32_t)size};
        if (pwrite(fd, header, sizeof header, (off_t)start) == sizeof header)
            fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                      (off_t)(start + sizeof header), (off_t)(size - sizeof header));
        start += size;
    }
}

void dump_cut_dead_code(const struct code_source *source, bool has_ended,
                        const struct own_files *own)
{
    if (jit_file_classify(source->path).kind != JIT_FILE_DUMP)
        return;
    CLEANUP(file_window_close)
    struct file_window window = {.fd = open_own_dump(source->path, own)};
    struct jitdump_header header;
    if (!jitdump_read_header(window.fd, source->path, &header, NULL) || header.swap)
        return;
    AUTO_VEC VEC(struct code_event) loads = {0};
    for (size_t i = 0; i < source->events.count; i++)
        if (source->events.items[i].change == CODE_LOAD)
            vec_push(&loads, source->events.items[i]);
    vec_sort_by(&loads, key);
    uint64_t kept_until = header.size;
    vec_each (load, &loads) {
        cut_hole(window.fd, kept_until, load->key);
        uint64_t end = jitdump_end_of_load(&window, &header, load);
        kept_until = end ? MAX(kept_until, end) : UINT64_MAX;
    }
    if (has_ended)
        cut_hole(window.fd, kept_until, file_window_size(&window));
}
