#include "launch/attached_jvms.h"

#include "base/file.h"
#include "base/text.h"
#include "format/jit/files.h"
#include "launch/hotspot_attach.h"
#include "os/folders.h"
#include "os/proc.h"
#include "os/scratch_folder.h"
#include "preload/protocol.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

struct jvm_guest {
    uint32_t pid;
    int place;                     // around the folder; held, since the JVM's root may go away
    struct scratch_folder scratch; // by a path through `place`
    char *folder, *agent_path;     // as the JVM sees them
    bool was_called;
};

// Returns whether it needs our agent. Sets the agent's path if one is loaded from an earlier time.
static bool look_at_process(struct jvm_guest *guest)
{
    CLEANUP(proc_mappings_free) struct proc_mappings mappings = proc_mappings_read(guest->pid);
    bool is_jvm = false, needs_none = false;
    vec_each (mapping, &mappings.all) {
        const char *name = path_basename(mapping->path);
        is_jvm |= starts_with(name, "libjvm.so");
        // OpenJ9 has another protocol, and an agent at work may be another recorder's.
        needs_none |= starts_with(name, "libj9vm") ||
                      (companion_classify(name).kind == COMPANION_SIDE && ends_with(name, ".side"));
        if (starts_with(name, AGENT_LIBRARY) && !guest->agent_path) {
            guest->agent_path =
                xstrndup(mapping->path, (size_t)(name - mapping->path) + strlen(AGENT_LIBRARY));
            scratch_path_restore(guest->agent_path);
        }
    }
    return is_jvm && !needs_none;
}

static bool make_folder_in(struct jvm_guest *guest, const char *place)
{
    struct statvfs mount;
    guest->place = proc_open_folder(guest->pid, place);
    char *path = xasprintf("/proc/self/fd/%d/" SCRATCH_NAME_PREFIX "XXXXXX", guest->place);
    if (guest->place < 0 || fstatvfs(guest->place, &mount) != 0 || mount.f_flag & ST_NOEXEC ||
        !mkdtemp(path)) {
        close_descriptor(&guest->place);
        free(path);
        return false;
    }
    guest->scratch = (struct scratch_folder){path, open_folder(AT_FDCWD, path)};
    flock(guest->scratch.fd, LOCK_EX | LOCK_NB);
    guest->folder = xasprintf("%s/%s", place, path_basename(path));
    return true;
}

static bool make_folder(struct jvm_guest *guest, struct error *err)
{
    return make_folder_in(guest, "/var/tmp") || make_folder_in(guest, "/tmp") ||
           make_folder_in(guest, "/dev/shm") ||
           fail(err, ERR_OS, "none of its /var/tmp, /tmp and /dev/shm is writable and executable");
}

static bool sees_same_file(uint32_t pid, const char *path)
{
    AUTO_FREE char *within = xasprintf("/proc/%" PRIu32 "/root%s", pid, path);
    struct stat ours, theirs;
    return stat(path, &ours) == 0 && stat(within, &theirs) == 0 && ours.st_dev == theirs.st_dev &&
           ours.st_ino == theirs.st_ino;
}

static bool place_agent(struct jvm_guests *guests, struct jvm_guest *guest, struct error *err)
{
    if (!guests->libraries && !(guests->libraries = helper_libraries_open(err)))
        return false;
    const char *ours = helper_library_path(guests->libraries, AGENT_LIBRARY);
    if (!ours)
        return fail(err, ERR_UNSUPPORTED, "this jitsight was built without its agent");
    if (sees_same_file(guest->pid, ours)) {
        guest->agent_path = xstrdup(ours);
        return true;
    }
    CLEANUP(buffer_free) struct buffer bytes = {0};
    if (!read_file(ours, 64 << 20, &bytes, err))
        return false;
    guest->agent_path = xasprintf("%s/" AGENT_LIBRARY, guest->folder);
    AUTO_CLOSE int fd =
        openat(guest->scratch.fd, AGENT_LIBRARY, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return (fd >= 0 && write_all(fd, bytes.items, bytes.count) && fchmod(fd, 0755) == 0) ||
           fail_os(err, "%s", guest->agent_path);
}

static bool enter(struct jvm_guests *guests, struct jvm_guest *guest, struct error *err)
{
    // The loader knows a library again by its path, even when the file is gone.
    if (!make_folder(guest, err) || (!guest->agent_path && !place_agent(guests, guest, err)))
        return false;
    struct proc_status status;
    if (!proc_read_status(guest->pid, &status) ||
        fchown(guest->scratch.fd, status.owner, (gid_t)-1) != 0)
        return fail_os(err, "%s", guest->folder);
    AUTO_FREE char *options = xasprintf("dir=%s", guest->folder);
    return guest->was_called = hotspot_load_agent(guest->pid, guest->agent_path, options, err);
}

void jvm_guests_enter(struct jvm_guests *guests, const struct sampler_target *target,
                      struct warnings *warnings)
{
    for (size_t i = 0; i < target->pid_count; i++) {
        struct jvm_guest guest = {.pid = target->pids[i], .place = -1};
        struct error err;
        if (look_at_process(&guest) && !enter(guests, &guest, &err))
            warn_of(warnings,
                    "the JVM %" PRIu32 " did not take our agent, so its code has no names: %s",
                    guest.pid, err.text);
        vec_push(&guests->all, guest);
    }
}

bool jvm_guests_caused(const struct jvm_guests *guests, const char *path)
{
    for (size_t i = 0; i < guests->all.count; i++) {
        const char *folder = guests->all.items[i].folder;
        const char *rest = folder ? after_prefix(path, folder) : NULL;
        if (rest && *rest == '/' && !strstr(rest, "/../"))
            return true;
    }
    return false;
}

static bool still_writes(const struct jvm_guest *guest)
{
    CLEANUP(proc_mappings_free) struct proc_mappings mappings = proc_mappings_read(guest->pid);
    vec_each (mapping, &mappings.all)
        if (starts_with(mapping->path, guest->folder) && companion_classify(mapping->path).kind)
            return true;
    return false;
}

void jvm_guests_leave(struct jvm_guests *guests, struct warnings *warnings)
{
    vec_each (guest, &guests->all) {
        struct error err;
        if (guest->was_called && still_writes(guest) &&
            !hotspot_load_agent(guest->pid, guest->agent_path, "stop", &err))
            warn_of(warnings,
                    "the agent in the JVM %" PRIu32 " may still be at work: %s; run `jcmd %" PRIu32
                    " JVMTI.agent_load %s stop`",
                    guest->pid, err.text, guest->pid, guest->agent_path);
        scratch_folder_remove(&guest->scratch);
        close_descriptor(&guest->place);
        free(guest->folder);
        free(guest->agent_path);
    }
    vec_free(&guests->all);
    helper_libraries_close(guests->libraries);
    guests->libraries = NULL;
}
