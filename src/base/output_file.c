#include "base/output_file.h"

#include "base/planted_link.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

static char *path_of_descriptor(int fd)
{
    return xasprintf("/proc/self/fd/%d", fd);
}

// Links the file `fd` under a temporary name, or with -1 creates one. Returns it, or -1.
static int take_temporary_name(struct output_file *file, const char *directory, int fd, mode_t mode)
{
    AUTO_FREE char *nameless = path_of_descriptor(fd);
    for (unsigned attempt = 0; attempt < 100; attempt++) {
        char *path = xasprintf("%s/.jitsight-%d-%u.tmp", directory, (int)getpid(), attempt);
        int result = fd < 0 ? open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode)
                            : linkat(AT_FDCWD, nameless, AT_FDCWD, path, AT_SYMLINK_FOLLOW);
        if (result >= 0) {
            file->temporary_path = path;
            return fd < 0 ? result : fd;
        }
        free(path);
        if (errno != EEXIST)
            break;
    }
    return -1;
}

// Without a name, it leaves nothing behind however we end. Not every file system can do that, and
// it gets its name through /proc.
static int create_beside(struct output_file *file, mode_t mode)
{
    AUTO_FREE char *directory = path_directory(file->path);
    int fd = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    AUTO_FREE char *nameless = path_of_descriptor(fd);
    file->is_nameless = fd >= 0 && access(nameless, F_OK) == 0;
    if (file->is_nameless)
        return fd;
    close_descriptor(&fd);
    return take_temporary_name(file, directory, -1, mode);
}

// Nobody may read the new file who could not read the earlier one.
static void inherit_permissions(const struct output_file *file, int fd, const struct stat *earlier)
{
    static const char acl_name[] = "system.posix_acl_access";
    if (file->kind->is_private && (earlier->st_uid != geteuid() || !earlier->st_size))
        return;
    bool has_group = fchown(fd, earlier->st_uid, earlier->st_gid) == 0 ||
                     fchown(fd, (uid_t)-1, earlier->st_gid) == 0;
    char acl[4096];
    ssize_t acl_size = has_group ? getxattr(file->path, acl_name, acl, sizeof acl) : -1;
    if (acl_size > 0)
        has_group = fsetxattr(fd, acl_name, acl, (size_t)acl_size, 0) == 0;
    else
        fremovexattr(fd, acl_name); // the folder's default
    mode_t mode = earlier->st_mode & ACCESSPERMS, shared = mode & mode >> 3 & S_IRWXO;
    fchmod(fd, has_group ? mode : (mode & S_IRWXU) | shared << 3 | shared);
}

bool output_may_replace(const char *path, const struct file_kind *kind, struct error *err)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_size ||
        file_is_of_kind(path, kind))
        return true;
    if (eaccess(path, R_OK) != 0)
        return errno == ENOENT || fail_os(err, "%s: cannot tell what it is, so it stays", path);
    return fail(err, ERR_USAGE,
                "%s is not %s, so it is not replaced; remove it, or choose another name", path,
                kind->name);
}

// The descriptor of ours that a path such as /dev/stdout stands for, or -1.
static int descriptor_named(const char *path)
{
    const char *digits = after_prefix(path, "/dev/fd/");
    digits = digits ? digits : after_prefix(path, "/proc/self/fd/");
    uint64_t fd;
    if (digits && parse_decimal(digits, &fd) && fd <= INT32_MAX)
        return (int)fd;
    if (text_equal(path, "/dev/stdout"))
        return STDOUT_FILENO;
    return text_equal(path, "/dev/stderr") ? STDERR_FILENO : -1;
}

bool output_file_open(struct output_file *file, const char *path, const struct file_kind *kind,
                      struct error *err)
{
    *file = (struct output_file){.kind = kind};
    int given = kind->take_name ? -1 : descriptor_named(path);
    if (given < 0 && (!refuse_planted_links(path, err) || !output_may_replace(path, kind, err)))
        return false;
    struct stat status;
    bool exists = stat(path, &status) == 0;
    bool is_special = given >= 0 || (exists && !S_ISREG(status.st_mode));
    if (exists && !is_special && (!(status.st_mode & 0222) || eaccess(path, W_OK) != 0))
        return fail(err, ERR_USAGE, "%s is read-only, so it is not replaced", path);
    char *resolved = exists && !is_special ? realpath(path, NULL) : NULL;
    file->path = resolved ? resolved : xstrdup(path);

    mode_t mode = kind->is_private || exists ? 0600 : 0666;
    int fd = given >= 0   ? fcntl(given, F_DUPFD_CLOEXEC, 0)
             : is_special ? open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY)
                          : create_beside(file, mode);
    if (fd >= 0 && exists && !is_special)
        inherit_permissions(file, fd, &status);
    if (fd >= 0 && (file->stream = fdopen(fd, "w")))
        return true;
    error_set_os(err, "%s: cannot write", path);
    close_descriptor(&fd);
    output_file_discard(file);
    return false;
}

bool output_file_link(struct output_file *file, const char *directory)
{
    AUTO_FREE char *own = path_directory(file->path);
    if (file->is_nameless)
        file->is_nameless =
            take_temporary_name(file, directory ? directory : own, fileno(file->stream), 0) < 0;
    return !file->is_nameless;
}

bool output_file_commit(struct output_file *file, struct error *err)
{
    // Another file may have taken the name since.
    if ((file->is_nameless || file->temporary_path) &&
        !output_may_replace(file->path, file->kind, err)) {
        output_file_discard(file);
        return false;
    }
    bool ok = fflush(file->stream) == 0 && !ferror(file->stream) && output_file_link(file, NULL);
    int write_errno = errno;
    if (fclose(file->stream) != 0)
        ok = false;
    else if (!ok)
        errno = write_errno;
    file->stream = NULL;
    if (ok && file->temporary_path)
        ok = (file->kind->take_name ? file->kind->take_name : rename)(file->temporary_path,
                                                                      file->path) == 0;
    if (ok) {
        free(file->temporary_path);
        file->temporary_path = NULL;
    } else {
        error_set_os(err, "%s: cannot write", file->path);
    }
    output_file_discard(file);
    return ok;
}

void output_file_discard(struct output_file *file)
{
    if (file->stream)
        fclose(file->stream);
    if (file->temporary_path)
        unlink(file->temporary_path);
    free(file->temporary_path);
    free(file->path);
    *file = (struct output_file){0};
}
