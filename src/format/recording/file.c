#include "format/recording/file.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

// Fails with EEXIST if the name is taken, even by a recorder that runs at the same moment.
static int rename_to_free_name(const char *from, const char *to)
{
    int result = renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE);
    if (result == 0 || errno != EINVAL)
        return result;
    struct stat status; // NFS lacks the flag
    if (lstat(to, &status) != 0)
        return rename(from, to);
    errno = EEXIST;
    return -1;
}

// 0 is `path` itself, 1 is PATH.old, 2 is PATH.old.1.
static char *numbered_name(const char *path, unsigned number)
{
    return number > 1 ? xasprintf("%s" EARLIER_SUFFIX ".%u", path, number - 1)
                      : xasprintf("%s%s", path, number ? EARLIER_SUFFIX : "");
}

// Another recorder may have moved the file already, or may take its place again.
static bool move_aside(const char *path)
{
    AUTO_FREE char *old = numbered_name(path, 1);
    for (unsigned number = 2; rename_to_free_name(path, old) != 0; number++) {
        if (errno != EEXIST)
            return errno == ENOENT;
        AUTO_FREE char *older = numbered_name(path, number);
        if (rename_to_free_name(old, older) != 0 && errno != EEXIST && errno != ENOENT)
            return false;
    }
    return true;
}

static int take_name(const char *temporary, const char *path)
{
    while (rename_to_free_name(temporary, path) != 0)
        if (errno != EEXIST || !move_aside(path))
            return -1;
    return 0;
}

static const struct file_kind recording_kind = {.name = "a recording",
                                                .starts = {"PERFILE2*", "2ELIFREP*"},
                                                .is_private = true,
                                                .take_name = take_name};

static bool may_move_aside(const char *path, struct error *err)
{
    AUTO_FREE char *old = numbered_name(path, 1);
    return access(path, F_OK) != 0 || output_may_replace(old, &recording_kind, err);
}

bool recording_file_create(struct recording_file *file, const char *path, struct error *err)
{
    *file = (struct recording_file){.fd = -1};
    struct stat status;
    if (text_equal(path, "-") || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return fail(err, ERR_USAGE, "%s: a recording must go to a regular file", path);
    if (!output_file_open(&file->output, path, &recording_kind, err) ||
        !may_move_aside(file->output.path, err)) {
        recording_file_close(file);
        return fail(err, err->kind, "%s%s", err->text,
                    err->kind == ERR_USAGE ? "" : "; name another place with -o");
    }
    // A program that samples itself may have closed a standard stream, and still print to it.
    file->fd = fcntl(fileno(file->output.stream), F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (file->fd >= 0)
        return true;
    error_set_os(err, "%s", path);
    recording_file_close(file);
    return false;
}

bool recording_file_take_name(struct recording_file *file, struct error *err)
{
    return output_file_commit(&file->output, err);
}

void recording_file_close(struct recording_file *file)
{
    output_file_discard(&file->output);
    close_descriptor(&file->fd);
}

char *recording_file_find(const char *path, const struct stat *written)
{
    enum { MAX_GAP = 100 }; // the user may have deleted some
    struct stat status;
    AUTO_FREE char *target =
        lstat(path, &status) == 0 && S_ISLNK(status.st_mode) ? realpath(path, NULL) : NULL;
    // In the order in which a file moves, so that it cannot slip past.
    for (unsigned number = 0, last_found = 0; number < last_found + MAX_GAP; number++) {
        char *name = numbered_name(number && target ? target : path, number);
        if (stat(name, &status) == 0) {
            if (status.st_dev == written->st_dev && status.st_ino == written->st_ino)
                return name;
            last_found = number;
        }
        free(name);
    }
    return NULL;
}
