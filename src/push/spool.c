#include "push/spool.h"

#include "base/file.h"
#include "base/output_file.h"
#include "base/planted_link.h"
#include "base/sort.h"
#include "base/text.h"
#include "os/folders.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

// file = MAGIC length:decimal "\n" query "\n" body; the length is that of all after its line
#define MAGIC "jitsight request 1 "
#define NAME_START "request."

enum { BLOCK_BYTES = 4096, MAX_REQUEST_BYTES = 1 << 30, MAX_RECORDERS = 1000 };

static const struct file_kind request_kind = {
    .name = "a request of jitsight's", .starts = {MAGIC "*"}, .is_private = true};

static char *path_of(const struct request_spool *spool, uint64_t time_ns)
{
    return xasprintf("%s/" NAME_START "%" PRIu64, spool->path, time_ns);
}

static struct spooled spooled_of(uint64_t time_ns, uint64_t size)
{
    return (struct spooled){time_ns, (size + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES};
}

static void note_request(int folder_fd, const char *entry, void *context)
{
    struct request_spool *spool = context;
    const char *digits = after_prefix(entry, NAME_START);
    uint64_t time_ns;
    struct stat status;
    if (!digits || *digits == '0' || !parse_decimal(digits, &time_ns) ||
        fstatat(folder_fd, entry, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode))
        return;
    vec_push(&spool->waiting, spooled_of(time_ns, (uint64_t)status.st_size));
    spool->disk_bytes += vec_last(&spool->waiting).disk_bytes;
}

static void make_folders(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    mkdir(path, 0700);
}

// Whoever could write there could have us send their data with our credentials.
static bool open_own_folder(struct request_spool *spool, struct error *err)
{
    if (!refuse_planted_links(spool->path, err))
        return false;
    make_folders(spool->path);
    int making_error = errno;
    spool->fd = open_folder(AT_FDCWD, spool->path);
    struct stat status;
    if (spool->fd < 0 || fstat(spool->fd, &status) != 0)
        return fail(err, ERR_OS, "%s: cannot make the spool: %s; choose a folder with --spool",
                    spool->path, strerror(errno == ENOENT ? making_error : errno));
    if (status.st_uid != geteuid() || status.st_mode & (S_IWGRP | S_IWOTH))
        return fail(err, ERR_OS, "%s: another user could change it; choose a folder with --spool",
                    spool->path);
    return true;
}

bool request_spool_open(struct request_spool *spool, const char *parent, uint64_t key,
                        uint64_t limit_bytes, struct error *err)
{
    for (unsigned number = 0;; number++) {
        *spool =
            (struct request_spool){.path = xasprintf("%s/%016" PRIx64 "-%u", parent, key, number),
                                   .fd = -1,
                                   .limit_bytes = limit_bytes};
        if (!open_own_folder(spool, err))
            return false;
        if (flock(spool->fd, LOCK_EX | LOCK_NB) == 0)
            break;
        if (errno != EWOULDBLOCK || number == MAX_RECORDERS)
            return fail_os(err, "%s: cannot lock the spool", spool->path);
        request_spool_close(spool);
    }
    for_each_entry(spool->fd, ".", note_request, spool);
    vec_sort_by(&spool->waiting, time_ns);
    return true;
}

void request_spool_close(struct request_spool *spool)
{
    if (spool->path)
        close_descriptor(&spool->fd);
    free(spool->path);
    vec_free(&spool->waiting);
    *spool = (struct request_spool){0};
}

bool request_spool_write(const struct request_spool *spool, uint64_t time_ns,
                         const struct buffer *request, struct spooled *ret, struct error *err)
{
    AUTO_FREE char *path = path_of(spool, time_ns);
    struct output_file file;
    if (!output_file_open(&file, path, &request_kind, err))
        return false;
    int head_bytes = fprintf(file.stream, MAGIC "%zu\n", request->count);
    fwrite(request->items, 1, request->count, file.stream);
    *ret = spooled_of(time_ns, (uint64_t)MAX(head_bytes, 0) + request->count);
    return output_file_commit(&file, err);
}

// A machine that lost its power may leave a file cut short.
bool request_spool_read(const struct request_spool *spool, uint64_t time_ns,
                        struct buffer *ret_file, const char **ret_query, struct error *err)
{
    AUTO_FREE char *path = path_of(spool, time_ns);
    if (!read_file(path, MAX_REQUEST_BYTES, ret_file, err))
        return false;
    const char *text = buffer_text(ret_file), *digits = after_prefix(text, MAGIC);
    char *end = NULL;
    uint64_t length = digits ? strtoull(digits, &end, 10) : 0;
    char *query_end = end && *end == '\n' ? strchr(end + 1, '\n') : NULL;
    if (!query_end || length != ret_file->count - (size_t)(end + 1 - text))
        return fail(err, ERR_MALFORMED, "%s: is damaged", path);
    *query_end = '\0';
    *ret_query = end + 1;
    return true;
}

void request_spool_add(struct request_spool *spool, struct spooled request)
{
    // A recorder that was killed may have left both a recording and the request made of it.
    struct spooled *same = vec_find(other, &spool->waiting, other->time_ns == request.time_ns);
    spool->disk_bytes += request.disk_bytes - (same ? same->disk_bytes : 0);
    if (same)
        *same = request;
    else
        vec_push(&spool->waiting, request);
}

void request_spool_remove(struct request_spool *spool, uint64_t time_ns)
{
    struct spooled *request = vec_find(other, &spool->waiting, other->time_ns == time_ns);
    if (!request)
        return;
    AUTO_FREE char *path = path_of(spool, time_ns);
    unlinkat(spool->fd, path_basename(path), 0);
    spool->disk_bytes -= request->disk_bytes;
    memmove(request, request + 1, (size_t)(&vec_last(&spool->waiting) - request) * sizeof *request);
    spool->waiting.count--;
}

size_t request_spool_trim(struct request_spool *spool, uint64_t spared_ns)
{
    size_t removed = 0;
    for (; spool->disk_bytes > spool->limit_bytes; removed++) {
        // One that could never fit must not push out all others.
        const struct spooled *next =
            vec_last(&spool->waiting).disk_bytes > spool->limit_bytes &&
                    vec_last(&spool->waiting).time_ns != spared_ns
                ? &vec_last(&spool->waiting)
                : vec_find(other, &spool->waiting, other->time_ns != spared_ns);
        if (!next)
            break;
        request_spool_remove(spool, next->time_ns);
    }
    return removed;
}
