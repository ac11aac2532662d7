#include "format/recording/file.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

// FILE.old is about to be replaced, which only a recording may be.
static bool would_destroy_other_file(const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_FREE char *old = real ? xasprintf("%s.old", real) : NULL;
    struct error absent;
    AUTO_CLOSE int fd = old ? open_regular(old, &absent) : -1;
    char magic[9] = "";
    return fd >= 0 && read_at(fd, magic, sizeof magic - 1, 0) && !text_equal(magic, "PERFILE2") &&
           !text_equal(magic, "2ELIFREP");
}

bool recording_file_create(struct recording_file *file, const char *path, struct error *err)
{
    *file = (struct recording_file){.fd = -1};
    struct stat status;
    if (text_equal(path, "-") || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return fail(err, ERR_USAGE, "%s: a recording must go to a regular file", path);
    if (would_destroy_other_file(path))
        return fail(err, ERR_USAGE,
                    "%s.old is no recording, and would be replaced; name another place with -o",
                    path);
    if (!output_file_open(&file->output, path, 0600, err))
        return fail(err, err->kind, "%s; name another place with -o", err->text);
    file->fd = fcntl(fileno(file->output.stream), F_DUPFD_CLOEXEC, 0);
    if (file->fd >= 0)
        return true;
    error_set_os(err, "%s", path);
    recording_file_close(file);
    return false;
}

bool recording_file_take_name(struct recording_file *file, struct error *err)
{
    AUTO_FREE char *old = xasprintf("%s.old", file->output.path);
    if (rename(file->output.path, old) != 0 && errno != ENOENT)
        return fail_os(err, "%s: cannot keep the earlier recording as %s", file->output.path, old);
    return output_file_commit(&file->output, err);
}

void recording_file_close(struct recording_file *file)
{
    output_file_discard(&file->output);
    close_descriptor(&file->fd);
}
