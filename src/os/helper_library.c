#include "os/helper_library.h"

#include "base/file.h"
#include "base/text.h"
#include "os/helper_library_embedded.h"
#include "os/scratch_folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

struct helper_libraries {
    const char *folder;
    struct scratch_folder copies; // or all zeros
    struct string_pool paths;
};

static bool holds_all_libraries(const char *folder)
{
    for (const struct embedded_library *library = embedded_libraries; library->name; library++) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder, library->name);
        struct stat status;
        if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !(status.st_mode & S_IROTH))
            return false;
    }
    return true;
}

static const char *find_installed(struct string_pool *paths)
{
    static const char *const places[] = {"lib/jitsight", "../lib/jitsight"};
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    AUTO_FREE char *beside = program ? path_directory(program) : NULL;
    for (size_t i = 0; beside && i < COUNT_OF(places); i++) {
        AUTO_FREE char *folder = realpath(pool_format(paths, "%s/%s", beside, places[i]), NULL);
        if (folder && !starts_with(folder, "/tmp/") && is_fit_for_other_processes(folder, true) &&
            holds_all_libraries(folder))
            return pool_text(paths, folder);
    }
    return NULL;
}

static bool write_copies(const struct scratch_folder *folder, struct error *err)
{
    for (const struct embedded_library *library = embedded_libraries; library->name; library++) {
        AUTO_CLOSE int fd =
            openat(folder->fd, library->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd < 0 || !write_all(fd, library->start, library->end - library->start) ||
            fchmod(fd, 0755) != 0)
            return fail_os(err, "%s/%s", folder->path, library->name);
    }
    return true;
}

struct helper_libraries *helper_libraries_open(struct error *err)
{
    struct helper_libraries *libraries = xcalloc(1, sizeof *libraries);
    libraries->folder = find_installed(&libraries->paths);
    if (libraries->folder)
        return libraries;
    const char *const places[] = {"/var/tmp", "/dev/shm", temporary_directory(), "/tmp", NULL};
    if (!scratch_folder_create(&libraries->copies, places, 0755, err) ||
        !write_copies(&libraries->copies, err)) {
        helper_libraries_close(libraries);
        return NULL;
    }
    libraries->folder = libraries->copies.path;
    return libraries;
}

bool helper_library_is_built(const char *name)
{
    for (const struct embedded_library *library = embedded_libraries; library->name; library++)
        if (text_equal(library->name, name))
            return true;
    return false;
}

const char *helper_library_path(struct helper_libraries *libraries, const char *name)
{
    return helper_library_is_built(name)
               ? pool_format(&libraries->paths, "%s/%s", libraries->folder, name)
               : NULL;
}

void helper_libraries_close(struct helper_libraries *libraries)
{
    if (!libraries)
        return;
    scratch_folder_remove(&libraries->copies);
    pool_free(&libraries->paths);
    free(libraries);
}
