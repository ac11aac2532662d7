#include "store/rotation.h"

#include "base/planted_link.h"
#include "base/text.h"
#include "os/folders.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

static void note_number(int folder_fd, const char *entry, void *context)
{
    (void)folder_fd;
    struct rotation *rotation = context;
    const char *rest = after_prefix(entry, path_basename(rotation->base));
    uint64_t number;
    if (rest && *rest == '.' && parse_decimal(rest + 1, &number) && number < UINT32_MAX)
        rotation->number = MAX(rotation->number, number);
}

// The user may have put another file in its place, even under the same inode number.
static void delete_if_unchanged(const struct rotated_file *file)
{
    struct stat now;
    if (lstat(file->path, &now) == 0 && now.st_dev == file->status.st_dev &&
        now.st_ino == file->status.st_ino && now.st_size == file->status.st_size &&
        now.st_mtim.tv_sec == file->status.st_mtim.tv_sec &&
        now.st_mtim.tv_nsec == file->status.st_mtim.tv_nsec)
        unlink(file->path);
}

static bool begin_in_memory(struct rotation *rotation, struct error *err)
{
    if (!memory_file_create(&rotation->in_memory, err))
        return false;
    rotation->fd = rotation->in_memory.fd;
    rotation->path = xstrdup("the recording in memory");
    return true;
}

static void end_in_memory(struct rotation *rotation, bool keeps_file)
{
    free(rotation->path);
    rotation->path = NULL;
    if (keeps_file)
        rotation->consumer.take(rotation->consumer.context, rotation->in_memory);
    else
        memory_file_close(&rotation->in_memory);
}

void rotation_end(struct rotation *rotation, bool keeps_file)
{
    if (rotation->path && rotation->consumer.take)
        end_in_memory(rotation, keeps_file);
    if (!rotation->path)
        return;
    struct rotated_file file = {rotation->path};
    rotation->path = NULL;
    fstat(rotation->fd, &file.status);
    if (keeps_file && rotation->consumer.borrow)
        rotation->consumer.borrow(rotation->consumer.context, rotation->fd, file.path);
    close_descriptor(&rotation->fd);
    if (!keeps_file) {
        delete_if_unchanged(&file);
        free(file.path);
        return;
    }
    vec_push(&rotation->complete, file);
    if (rotation->kept_files && rotation->complete.count > rotation->kept_files) {
        struct rotated_file *oldest = rotation->complete.items;
        delete_if_unchanged(oldest);
        free(oldest->path);
        memmove(oldest, oldest + 1, --rotation->complete.count * sizeof *oldest);
    }
}

bool rotation_next(struct rotation *rotation, struct error *err)
{
    rotation_end(rotation, true);
    if (rotation->consumer.take)
        return begin_in_memory(rotation, err);
    if (!refuse_planted_links(rotation->base, err))
        return false;
    if (!rotation->number) {
        AUTO_FREE char *folder = path_directory(rotation->base);
        AUTO_FREE char *inside = xasprintf("%s/.", folder); // the folder itself may be a link
        for_each_entry(AT_FDCWD, inside, note_number, rotation);
    }
    for (;;) {
        AUTO_FREE char *path = xasprintf("%s.%06" PRIu64, rotation->base, ++rotation->number);
        rotation->fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (rotation->fd >= 0) {
            rotation->path = xstrdup(path);
            return true;
        }
        if (errno != EEXIST)
            return fail_os(err, "%s: cannot write", path);
    }
}

void rotation_free(struct rotation *rotation)
{
    vec_each (file, &rotation->complete)
        free(file->path);
    vec_free(&rotation->complete);
}
