#include "os/cgroup.h"

#include "base/file.h"
#include "base/text.h"
#include "os/folders.h"
#include "os/proc.h"

#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define PROCESS_LIST "cgroup.procs"

enum { MAX_DEPTH = 64 };

static bool is_cgroup(int fd)
{
    struct statfs system;
    return fd >= 0 && fstatfs(fd, &system) == 0 &&
           (system.f_type == CGROUP2_SUPER_MAGIC || system.f_type == CGROUP_SUPER_MAGIC);
}

bool cgroup_open(struct cgroup *ret, const char *path, struct error *err)
{
    // Perf events follow the unified hierarchy, unless they were given one of their own.
    static const char *const roots[] = {"", "/sys/fs/cgroup/perf_event/", "/sys/fs/cgroup/unified/",
                                        "/sys/fs/cgroup/"};
    for (size_t i = 0; *path && i < COUNT_OF(roots); i++) {
        AUTO_FREE char *folder = xasprintf("%s%s", roots[i], path + (i && *path == '/'));
        int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (is_cgroup(fd)) {
            *ret = (struct cgroup){.fd = fd, .path = xstrdup(folder)};
            return true;
        }
        close_descriptor(&fd);
    }
    return fail(err, ERR_ABSENT,
                "%s: there is no such cgroup; `cat /proc/PID/cgroup` shows that of a process",
                path);
}

void cgroup_close(struct cgroup *cgroup)
{
    if (cgroup->path)
        close_descriptor(&cgroup->fd);
    free(cgroup->path);
    cgroup->path = NULL;
}

bool cgroup_is_removed(const struct cgroup *cgroup)
{
    return faccessat(cgroup->fd, PROCESS_LIST, F_OK, 0) != 0;
}

struct listing {
    u32_vec *pids;
    unsigned depth;
};

// A process of another pid namespace is listed as 0.
static void read_pids(int folder_fd, u32_vec *ret)
{
    int fd = openat(folder_fd, PROCESS_LIST, O_RDONLY | O_CLOEXEC);
    FILE *list = fd < 0 ? NULL : fdopen(fd, "r");
    if (!list) {
        close_descriptor(&fd);
        return;
    }
    for (char line[32]; fgets(line, sizeof line, list);) {
        uint32_t pid = (uint32_t)strtoul(line, NULL, 10);
        if (pid)
            vec_push(ret, pid);
    }
    fclose(list);
}

static void list_below(int parent_fd, const char *name, void *context)
{
    const struct listing *outer = context;
    AUTO_CLOSE int fd = outer->depth < MAX_DEPTH ? open_folder(parent_fd, name) : -1;
    if (fd < 0)
        return;
    read_pids(fd, outer->pids);
    // A folder has two links, and one more for each folder in it.
    struct stat status;
    if (fstat(fd, &status) != 0 || status.st_nlink != 2)
        for_each_entry(fd, ".", list_below, &(struct listing){outer->pids, outer->depth + 1});
}

void cgroup_list_pids(const struct cgroup *cgroup, u32_vec *ret)
{
    list_below(cgroup->fd, ".", &(struct listing){.pids = ret});
}

// Of nested containers the innermost counts. conmon watches a container from outside.
struct container_id container_id_in(const char *cgroups)
{
    static const char monitor[] = "conmon-";
    const size_t monitor_length = sizeof monitor - 1;
    struct container_id id = {0};
    for (const char *at = cgroups; *at;) {
        size_t length = strspn(at, "0123456789abcdef");
        if (length == CONTAINER_ID_LENGTH && !((size_t)(at - cgroups) >= monitor_length &&
                                               starts_with(at - monitor_length, monitor)))
            memcpy(id.text, at, length);
        at += MAX(length, 1);
    }
    return id;
}

bool proc_read_container_id(uint32_t pid, struct container_id *ret)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    bool ok = proc_read(pid, "cgroup", &text);
    *ret = container_id_in(buffer_text(&text));
    return ok;
}

bool has_own_pid_namespace(void)
{
    const ino_t first_namespace = 0xeffffffc; // the kernel's PROC_PID_INIT_INO
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino != first_namespace;
}

bool proc_has_our_pids(void)
{
    char self[PATH_MAX];
    uint64_t pid;
    return read_link(AT_FDCWD, "/proc/self", self) && parse_decimal(self, &pid) &&
           pid == (uint64_t)getpid();
}
