#include "runtime/hotspot/attach.h"

#include "agent/versions.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/elf/symbols.h"
#include "binary/file_search.h"
#include "format/jit/files.h"
#include "os/folders.h"
#include "os/proc.h"
#include "os/remote_memory.h"
#include "os/scratch_folder.h"
#include "preload/protocol.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

struct attached_jvm {
    struct attachment base;
    uint32_t pid;
    int place;                     // around the folder; held, since the JVM's root may go away
    struct scratch_folder scratch; // by a path through `place`
    char *folder, *agent_path;     // as the JVM sees them
    bool was_called;
    struct attached_jvm *hooks; // the same for the agent of `-e alloc` and `-e lock`; or NULL
};

static bool has_virtual_threads(uint32_t pid, const struct mapping_event *library)
{
    struct file_search search = {.options.is_live = true};
    hold_budget_init(&search.budget);
    struct module_identity identity = {.path = library->path, .inode = library->inode};
    struct elf_file *elf =
        find_mapped_binary(&search, &identity, pid, library->start, library->start + library->size);
    bool has =
        !elf || elf_find_export(elf, "JVM_RegisterContinuationMethods", &(struct elf_export){0});
    elf_file_close(elf);
    return has;
}

static bool writes_archive(uint32_t pid)
{
    static const char *const options[] = {ARCHIVE_OPTIONS};
    CLEANUP(buffer_free) struct buffer words = {0};
    for (size_t i = 0; i < 2 * COUNT_OF(options); i++) {
        const char *option = options[i % COUNT_OF(options)];
        if (i % COUNT_OF(options) == 0)
            proc_read(pid, i ? "environ" : "cmdline", &words);
        if (words.count && memmem(words.items, words.count, option, strlen(option)))
            return true;
    }
    return false;
}

static bool can_be_read(uint32_t pid)
{
    struct remote_memory *memory = remote_memory_open(pid);
    bool is_open = memory;
    remote_memory_close(memory);
    return is_open && sizeof(void *) == 8;
}

// The loader knows a library again by its path, even when the file is gone.
static void note_loaded_agent(struct attached_jvm *jvm, const char *path, const char *prefix)
{
    const char *name = path_basename(path), *end = strstr(name, ".so");
    if (jvm->agent_path || !starts_with(name, prefix) || !end)
        return;
    jvm->agent_path = xstrndup(path, (size_t)(end - path) + strlen(".so"));
    scratch_path_restore(jvm->agent_path);
}

// Returns whether it needs our agent. Sets the agent's path if one is loaded from an earlier time.
static bool look_at_process(struct attached_jvm *jvm, struct warnings *warnings)
{
    CLEANUP(proc_mappings_free) struct proc_mappings mappings = proc_mappings_read(jvm->pid);
    const struct mapping_event *library = NULL;
    bool is_openj9 = false, has_agent = false;
    vec_each (mapping, &mappings.all) {
        const char *name = path_basename(mapping->path);
        library = starts_with(name, "libjvm.so") ? mapping : library;
        is_openj9 |= starts_with(name, "libj9vm");
        // An agent at work may be another recorder's.
        has_agent |= jit_file_classify(name).kind == JIT_FILE_SIDE && ends_with(name, ".side");
        note_loaded_agent(jvm, mapping->path, AGENT_LIBRARY);
    }
    if (!library || has_agent || (!is_openj9 && can_be_read(jvm->pid)))
        return false;
    const char *obstacle = is_openj9 ? "it is OpenJ9, which takes our agent only as it starts"
                           : has_virtual_threads(jvm->pid, library)
                               ? "our agent would slow its virtual threads for good"
                           : writes_archive(jvm->pid)
                               ? "our agent would keep it from writing its class archive"
                               : NULL;
    if (obstacle)
        warn_of(warnings,
                "the JVM %" PRIu32 " cannot be read, and %s, so its code has no names; "
                "start it under `jitsight record`",
                jvm->pid, obstacle);
    return !obstacle;
}

static bool make_folder_in(struct attached_jvm *jvm, const char *place)
{
    struct statvfs mount;
    jvm->place = proc_open_folder(jvm->pid, place);
    char *path = xasprintf("/proc/self/fd/%d/" SCRATCH_NAME_PREFIX "XXXXXX", jvm->place);
    if (jvm->place < 0 || fstatvfs(jvm->place, &mount) != 0 || mount.f_flag & ST_NOEXEC ||
        !mkdtemp(path)) {
        close_descriptor(&jvm->place);
        free(path);
        return false;
    }
    jvm->scratch = (struct scratch_folder){path, open_folder(AT_FDCWD, path)};
    flock(jvm->scratch.fd, LOCK_EX | LOCK_NB);
    jvm->folder = xasprintf("%s/%s", place, path_basename(path));
    return true;
}

static bool make_folder(struct attached_jvm *jvm, struct error *err)
{
    return make_folder_in(jvm, "/var/tmp") || make_folder_in(jvm, "/tmp") ||
           make_folder_in(jvm, "/dev/shm") ||
           fail(err, ERR_OS, "none of its /var/tmp, /tmp and /dev/shm is writable and executable");
}

static bool sees_same_file(uint32_t pid, const char *path)
{
    AUTO_FREE char *within = xasprintf("/proc/%" PRIu32 "/root%s", pid, path);
    struct stat ours, theirs;
    return stat(path, &ours) == 0 && stat(within, &theirs) == 0 && ours.st_dev == theirs.st_dev &&
           ours.st_ino == theirs.st_ino;
}

static bool place_agent(const struct attach_request *request, struct attached_jvm *jvm,
                        const char *library, struct error *err)
{
    error_set(err, ERR_UNSUPPORTED, "this jitsight was built without its agent");
    const char *ours = request->find_library(request->context, library, err);
    if (!ours)
        return false;
    if (sees_same_file(jvm->pid, ours)) {
        jvm->agent_path = xstrdup(ours);
        return true;
    }
    CLEANUP(buffer_free) struct buffer bytes = {0};
    if (!read_file(ours, 64 << 20, &bytes, err))
        return false;
    jvm->agent_path = xasprintf("%s/%s", jvm->folder, library);
    AUTO_CLOSE int fd =
        openat(jvm->scratch.fd, library, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return (fd >= 0 && write_all(fd, bytes.items, bytes.count) && fchmod(fd, 0755) == 0) ||
           fail_os(err, "%s", jvm->agent_path);
}

static bool furnish_folder(const struct attach_request *request, struct attached_jvm *jvm,
                           const char *library, struct error *err)
{
    if (!make_folder(jvm, err) || (!jvm->agent_path && !place_agent(request, jvm, library, err)))
        return false;
    struct proc_status status;
    if (!proc_read_status(jvm->pid, &status) ||
        fchown(jvm->scratch.fd, status.owner, (gid_t)-1) != 0)
        return fail_os(err, "%s", jvm->folder);
    return true;
}

static bool enter(const struct attach_request *request, struct attached_jvm *jvm, struct error *err)
{
    if (!furnish_folder(request, jvm, AGENT_LIBRARY, err))
        return false;
    AUTO_FREE char *options = xasprintf("dir=%s", jvm->folder);
    return jvm->was_called = hotspot_load_agent(jvm->pid, jvm->agent_path, options, err);
}

// That agent falls silent by itself when the recording ends.
static bool enter_hooks(const struct attach_request *request, struct attached_jvm *jvm,
                        struct error *err)
{
    CLEANUP(proc_mappings_free) struct proc_mappings mappings = proc_mappings_read(jvm->pid);
    if (!vec_find(mapping, &mappings.all, starts_with(path_basename(mapping->path), "libjvm.so")))
        return true;
    if (writes_archive(jvm->pid))
        return fail(err, ERR_UNSUPPORTED, "an agent would keep it from writing its class archive");
    vec_each (mapping, &mappings.all)
        note_loaded_agent(jvm, mapping->path, HOOKS_LIBRARY_PREFIX);
    if (!furnish_folder(request, jvm, HOOKS_AGENT_LIBRARY, err))
        return false;
    AUTO_FREE char *ours = xasprintf("%s/hooks", jvm->scratch.path);
    AUTO_FREE char *theirs = xasprintf("%s/hooks", jvm->folder);
    AUTO_FREE char *invitation = request->hooks.invite(request->hooks.context, ours, theirs, err);
    return invitation && hotspot_load_agent(jvm->pid, jvm->agent_path, invitation, err);
}

static bool still_writes(const struct attached_jvm *jvm)
{
    CLEANUP(proc_mappings_free) struct proc_mappings mappings = proc_mappings_read(jvm->pid);
    return vec_find(mapping, &mappings.all,
                    starts_with(mapping->path, jvm->folder) &&
                        jit_file_classify(mapping->path).kind) != NULL;
}

// The agent cannot be unloaded, only silenced.
static void leave(struct attachment *attachment, struct warnings *warnings)
{
    struct attached_jvm *jvm = (struct attached_jvm *)attachment;
    struct error err;
    if (jvm->was_called && still_writes(jvm) &&
        !hotspot_load_agent(jvm->pid, jvm->agent_path, "stop", &err))
        warn_of(warnings,
                "the agent in the JVM %" PRIu32 " may still be at work: %s; run `jcmd %" PRIu32
                " JVMTI.agent_load %s stop`",
                jvm->pid, err.text, jvm->pid, jvm->agent_path);
    if (jvm->hooks)
        leave(&jvm->hooks->base, warnings);
    scratch_folder_remove(&jvm->scratch);
    close_descriptor(&jvm->place);
    free(jvm->folder);
    free(jvm->agent_path);
    free(jvm);
}

struct attachment *hotspot_attach(const struct attach_request *request)
{
    struct attached_jvm *jvm = xmalloc(sizeof *jvm);
    *jvm = (struct attached_jvm){.pid = request->pid, .place = -1};
    struct error err;
    if (look_at_process(jvm, request->warnings) && !enter(request, jvm, &err))
        warn_of(request->warnings,
                "the JVM %" PRIu32 " did not take our agent, so its code has no names: %s",
                jvm->pid, err.text);
    if (request->hooks.invite) {
        jvm->hooks = xmalloc(sizeof *jvm->hooks);
        *jvm->hooks = (struct attached_jvm){.pid = request->pid, .place = -1};
        if (!enter_hooks(request, jvm->hooks, &err))
            warn_of(request->warnings,
                    "the JVM %" PRIu32 " did not take our agent, so its allocations and locks are "
                    "missing: %s",
                    jvm->pid, err.text);
    }
    jvm->base = (struct attachment){.folder = jvm->folder, .leave = leave};
    return &jvm->base;
}
