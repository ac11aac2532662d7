#include "live/followed_files.h"

#include "base/file.h"
#include "base/text.h"
#include "os/proc.h"
#include "runtime/switch_notes.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define ANY_OWNER ((uid_t)-1) // of a process that has ended

// A map is not announced, so it is looked for once its process has generated code.
struct awaited_map {
    uint32_t pid;
    struct proc_status status;
    int folder; // the process's /tmp, held so that it outlives a container; -1 if that is ours
    uint64_t start_ns, absent_at_ns;
    uint64_t born_wall_ns; // 0 if unknown
    bool is_found;
};

struct announced_file {
    const char *path;
    uint32_t pid;
    uint64_t time_ns;
};

static struct proc_status status_of(uint32_t pid)
{
    struct proc_status status;
    return proc_read_status(pid, &status) ? status : (struct proc_status){ANY_OWNER, pid};
}

static bool is_in_shared_folder(const char *path)
{
    AUTO_FREE char *folder = path_directory(path);
    struct stat status;
    return stat(folder, &status) == 0 && (status.st_mode & S_IWOTH);
}

// Takes `fd`. False if the file is refused, or is being followed already.
static bool follow(struct followed_files *files, enum jit_file_kind kind, int fd, const char *path,
                   struct jit_file_owner owner, uid_t process_owner)
{
    struct stat file = {0};
    fstat(fd, &file);
    uint32_t *reader =
        id_map_slot(&files->opened, hash_pair(hash_pair(file.st_dev, file.st_ino), owner.pid));
    bool is_new = *reader == NO_ID;
    *reader = owner.pid;
    // Anyone can put a file in /tmp under a name that the process will open, or we look for.
    bool is_trusted =
        file.st_uid == process_owner || file.st_uid == geteuid() || file.st_uid == 0 ||
        (process_owner == ANY_OWNER && kind != JIT_FILE_MAP && !is_in_shared_folder(path));
    if (is_new && !is_trusted)
        warn_of(files->jit_files.warnings,
                "%s: belongs to another user than process %" PRIu32 ", so it is not used", path,
                owner.pid);
    if (is_new && is_trusted)
        jit_file_add(&files->jit_files, kind, fd, path, owner);
    else
        close(fd);
    return is_new && is_trusted;
}

static bool has_inode(int fd, uint64_t inode)
{
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_ino == inode;
}

static int open_announced(const struct space_event *change, bool is_own, struct error *err)
{
    const struct mapping_event *mapping = &change->mapping;
    AUTO_FREE char *within = xasprintf("/proc/%" PRIu32 "/root%s", change->pid, mapping->path);
    AUTO_FREE char *mapped = xasprintf("/proc/%" PRIu32 "/map_files/%" PRIx64 "-%" PRIx64,
                                       change->pid, mapping->start, mapping->start + mapping->size);
    int fd = open_regular_at(AT_FDCWD, within, O_NOFOLLOW, err);
    if (fd < 0)
        fd = open_regular(mapped, err);
    if (fd >= 0)
        return fd;
    // The process has ended. The same path in our namespace may be another file.
    fd = open_regular_at(AT_FDCWD, mapping->path, O_NOFOLLOW, err);
    if (fd >= 0 && !has_inode(fd, mapping->inode) && !is_own) {
        close_descriptor(&fd);
        error_set(err, ERR_ABSENT, "%s: was replaced before it could be read", mapping->path);
    }
    return fd;
}

static struct awaited_map *find_awaited(struct followed_files *files, uint32_t pid)
{
    return vec_find(awaited, &files->awaited, awaited->pid == pid);
}

static void stop_awaiting(struct followed_files *files, struct awaited_map *awaited)
{
    close_descriptor(&awaited->folder);
    *awaited = files->awaited.items[--files->awaited.count];
}

static bool is_our_tmp(int folder)
{
    struct stat theirs, ours;
    return fstat(folder, &theirs) == 0 && stat("/tmp", &ours) == 0 &&
           theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino;
}

static void await_map(struct followed_files *files, uint32_t pid, uint64_t start_ns)
{
    if (find_awaited(files, pid))
        return;
    struct awaited_map awaited = {
        .pid = pid,
        .status = status_of(pid),
        .folder = proc_open_folder(pid, "/tmp"),
        .start_ns = start_ns,
        .absent_at_ns = start_ns,
        .born_wall_ns = start_ns ? start_ns + files->jit_files.log->wall_minus_clock_ns
                                 : proc_birth_wall_ns(pid)};
    if (awaited.folder >= 0 && is_our_tmp(awaited.folder))
        close_descriptor(&awaited.folder);
    vec_push(&files->awaited, awaited);
}

bool followed_files_note(struct followed_files *files, const struct space_event *change,
                         uint64_t process_start_ns)
{
    if (change->change == SPACE_FORK && change->pid != change->parent.pid &&
        find_awaited(files, change->parent.pid))
        await_map(files, change->pid, process_start_ns);
    if (change->change != SPACE_MAPPING || change->pid == KERNEL_PID)
        return false;
    const char *path = change->mapping.path;
    warn_of_mapped_note(path, files->jit_files.warnings);
    if (path_is_memory(path))
        await_map(files, change->pid, process_start_ns);
    struct jit_file_name name = jit_file_classify(path);
    if (!name.kind)
        return false;
    struct error err;
    bool is_own = is_own_file(&files->own, path);
    if (is_own)
        vec_push(&files->removable, (struct announced_file){path, change->pid, change->time_ns});
    int fd = open_announced(change, is_own, &err);
    if (fd < 0) {
        warn_of(files->jit_files.warnings, "%s; what process %" PRIu32 " wrote there is missing",
                err.text, change->pid);
        return false;
    }
    struct jit_file_owner owner = {change->pid, change->tid, change->time_ns, process_start_ns};
    return follow(files, name.kind, fd, path, owner, status_of(change->pid).owner);
}

// Pids are reused, and nobody deletes maps.
static bool is_left_over(const struct awaited_map *awaited, int fd)
{
    enum { FILE_CLOCK_LAG_MS = 20 };
    struct stat file;
    if (fstat(fd, &file) != 0)
        return true;
    uint64_t written_ns =
        (uint64_t)file.st_mtim.tv_sec * NS_PER_SECOND + (uint64_t)file.st_mtim.tv_nsec;
    return written_ns + FILE_CLOCK_LAG_MS * NS_PER_MS < awaited->born_wall_ns;
}

static void look_for_map(struct followed_files *files, struct awaited_map *awaited, uint64_t now_ns)
{
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%" PRIu32 ".map", awaited->status.inner_pid);
    struct error err;
    int fd = awaited->folder < 0
                 ? open_regular_at(AT_FDCWD, path, O_NOFOLLOW, &err)
                 : open_regular_at(awaited->folder, path_basename(path), O_NOFOLLOW, &err);
    if (fd < 0 && err.kind != ERR_ABSENT)
        warn_of(files->jit_files.warnings, "%s, so it is not used", err.text);
    if (fd < 0 || is_left_over(awaited, fd)) {
        close_descriptor(&fd);
        awaited->absent_at_ns = now_ns;
        return;
    }
    struct jit_file_owner owner = {awaited->pid, awaited->pid, awaited->start_ns,
                                   awaited->absent_at_ns};
    follow(files, JIT_FILE_MAP, fd, path, owner, awaited->status.owner);
    awaited->is_found = true;
    close_descriptor(&awaited->folder);
}

void followed_files_read(struct followed_files *files)
{
    // Most runtimes write a map at once or never, so the looks grow rarer.
    enum { PATIENCE_DIVISOR = 100, LONGEST_PAUSE_MS = 200 };
    uint64_t now_ns = monotonic_now_ns();
    vec_each (awaited, &files->awaited) {
        uint64_t pause_ns =
            MIN((now_ns - awaited->start_ns) / PATIENCE_DIVISOR, LONGEST_PAUSE_MS * NS_PER_MS);
        if (!awaited->is_found && now_ns - awaited->absent_at_ns >= pause_ns)
            look_for_map(files, awaited, now_ns);
    }
    jit_files_read(&files->jit_files, monotonic_now_ns());
}

void followed_files_finish(struct followed_files *files, uint32_t pid)
{
    uint64_t now_ns = monotonic_now_ns();
    bool may_have_files = pid == EVERY_PID;
    for (size_t i = files->awaited.count; i--;) {
        struct awaited_map *awaited = &files->awaited.items[i];
        if (pid != EVERY_PID && awaited->pid != pid)
            continue;
        may_have_files = true;
        if (!awaited->is_found)
            look_for_map(files, awaited, now_ns);
        stop_awaiting(files, awaited);
    }
    jit_files_finish(&files->jit_files, pid, now_ns);
    // After an exec, the same pid may write the same file anew.
    for (size_t i = 0; may_have_files && i < files->opened.entries.count; i++)
        if (files->opened.entries.items[i].value == pid)
            files->opened.entries.items[i].value = NO_ID;
}

void followed_files_remove_forgotten(struct followed_files *files, const struct space *space)
{
    size_t kept = 0;
    vec_each (file, &files->removable) {
        if (process_is_forgotten(space_process(space, file->pid, file->time_ns)))
            files->own.remove(files->own.context, file->path);
        else
            files->removable.items[kept++] = *file;
    }
    files->removable.count = kept;
}

void followed_files_free(struct followed_files *files)
{
    vec_free(&files->removable);
    vec_each (awaited, &files->awaited)
        close_descriptor(&awaited->folder);
    vec_free(&files->awaited);
    id_map_free(&files->opened);
    jit_file_set_free(&files->jit_files);
}
