#include "format/recording/file.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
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
    file->path = xstrdup(file->output.path);
    lstat(file->path, &file->earlier);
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

bool recording_file_hide(struct recording_file *file, struct error *err)
{
    struct stat status;
    bool is_private = fstat(file->fd, &status) == 0 && !(status.st_mode & (S_IRWXG | S_IRWXO));
    return (is_private && output_file_link(&file->output, "/var/tmp")) ||
           output_file_link(&file->output, NULL) || fail_os(err, "%s: cannot write", file->path);
}

static void make_folder_for(const char *path)
{
    AUTO_FREE char *folder = path_directory(path);
    if (access(folder, F_OK) == 0 || errno != ENOENT || strlen(folder) >= strlen(path))
        return;
    make_folder_for(folder);
    mkdir(folder, ACCESSPERMS);
}

static bool move_in(const struct recording_file *file, const char *from)
{
    struct stat now;
    if (lstat(file->path, &now) == 0 && now.st_ino == file->earlier.st_ino &&
        memcmp(&now.st_mtim, &file->earlier.st_mtim, sizeof now.st_mtim) == 0)
        return take_name(from, file->path) == 0;
    for (unsigned number = 0;; number++) {
        AUTO_FREE char *name = numbered_name(file->path, number);
        if (rename_to_free_name(from, name) == 0)
            return true;
        if (errno != EEXIST)
            return false;
    }
}

// A deleted file cannot be linked again.
static bool copy_in(struct recording_file *file)
{
    AUTO_FREE char *name = xasprintf("%s.XXXXXX", file->path);
    AUTO_CLOSE int copy = mkostemp(name, O_CLOEXEC);
    ssize_t sent = copy < 0 ? -1 : 1;
    for (off_t offset = 0; sent > 0;)
        sent = sendfile(copy, file->fd, &offset, 1 << 30);
    if (sent == 0 && move_in(file, name))
        return dup3(copy, file->fd, O_CLOEXEC) >= 0;
    if (copy >= 0)
        unlink(name);
    return false;
}

bool recording_file_put_in_place(struct recording_file *file, struct error *err)
{
    char *hidden = file->output.temporary_path;
    struct stat status;
    if (!hidden && (fstat(file->fd, &status) != 0 || status.st_nlink))
        return true;
    make_folder_for(file->path);
    bool is_moved = hidden && move_in(file, hidden), ok = is_moved || copy_in(file);
    if (!ok)
        error_set_os(err, "%s: cannot write", file->path);
    if (!ok && hidden && access(hidden, F_OK) == 0)
        error_set(err, err->kind, "%s; the recording is %s", err->text, hidden);
    if (is_moved || !ok) { // so that it is not removed
        free(hidden);
        file->output.temporary_path = NULL;
    }
    output_file_discard(&file->output);
    return ok;
}

void recording_file_close(struct recording_file *file)
{
    free(file->path);
    file->path = NULL;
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
