#include "os/folders.h"

#include "base/memory.h"
#include "base/text.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

int open_folder(int parent_fd, const char *name)
{
    return openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

void for_each_entry(int parent_fd, const char *name,
                    void (*visit)(int folder_fd, const char *entry, void *context), void *context)
{
    int fd = open_folder(parent_fd, name);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder) {
        close_descriptor(&fd);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            visit(fd, entry->d_name, context);
    closedir(folder);
}

// Before Linux 5.8 only the device tells, which a bind mount may share with its surroundings.
static bool is_mounted(int fd)
{
    struct statx extended;
    struct stat own, parent;
    return (statx(fd, "", AT_EMPTY_PATH, 0, &extended) == 0 &&
            (extended.stx_attributes & STATX_ATTR_MOUNT_ROOT)) ||
           (fstat(fd, &own) == 0 && fstatat(fd, "..", &parent, 0) == 0 &&
            own.st_dev != parent.st_dev);
}

static void remove_tree(int parent_fd, const char *name, void *depth_left)
{
    if (unlinkat(parent_fd, name, 0) == 0)
        return;
    int deeper = *(int *)depth_left - 1;
    AUTO_CLOSE int fd = deeper >= 0 ? open_folder(parent_fd, name) : -1;
    if (fd >= 0 && !is_mounted(fd))
        for_each_entry(fd, ".", remove_tree, &deeper);
    unlinkat(parent_fd, name, AT_REMOVEDIR);
}

void remove_folder(int parent_fd, const char *name)
{
    int most_depth = 8;
    remove_tree(parent_fd, name, &most_depth);
}

bool read_link(int folder_fd, const char *name, char ret[PATH_MAX])
{
    ssize_t length = readlinkat(folder_fd, name, ret, PATH_MAX - 1);
    ret[MAX(length, 0)] = '\0';
    return length > 0;
}
