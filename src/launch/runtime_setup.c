// The switches themselves are set inside each process, by the library in lib/preload.
#include "launch/runtime_setup.h"

#include "base/text.h"
#include "os/environment.h"
#include "os/folders.h"
#include "os/helper_library.h"
#include "os/kernel_settings.h"
#include "os/scratch_folder.h"
#include "preload/program.h"
#include "preload/protocol.h"
#include "runtime/runtimes.h"
#include "runtime/switch_notes.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

struct runtime_setup {
    struct environment environment;
    struct scratch_folder scratch;
    struct helper_libraries *libraries;
    VEC(struct attachment *) attachments;
    struct warnings *warnings;
};

// For JITs built on jitsight/jit.h. The user's choice stands, but not an outer recording's.
static void set_jit_folder(struct runtime_setup *setup)
{
    const char *given = environment_get(&setup->environment, "JITSIGHT_JIT_DIR");
    const char *outer = environment_get(&setup->environment, SCRATCH_VARIABLE);
    if (!given || !*given || (outer && ends_with(outer, given)))
        environment_set_list(&setup->environment, "JITSIGHT_JIT_DIR", setup->scratch.path, NULL);
}

static bool prepare(struct runtime_setup *setup, struct error *err)
{
    // Containers hide /tmp more often than /var/tmp. Only root's children can change their user.
    const char *chosen = getenv("TMPDIR");
    const char *const places[] = {chosen ? chosen : "", "/var/tmp", "/tmp", "/dev/shm", NULL};
    if (!scratch_folder_create(&setup->scratch, places, geteuid() == 0 ? 01733 : 0700, err))
        return false;
    AUTO_FREE char *place = path_directory(setup->scratch.path);
    struct file_identity around;
    if (!identify_file(place, &around))
        return fail_os(err, "%s", place);
    set_jit_folder(setup);
    setup->libraries = helper_libraries_open(err);
    if (!setup->libraries)
        return false;

    environment_set_list(&setup->environment, SCRATCH_VARIABLE,
                         pool_format(&setup->environment.strings, "%ju:%ju",
                                     (uintmax_t)around.device, (uintmax_t)around.inode),
                         setup->scratch.path);
    environment_preload(&setup->environment,
                        helper_library_path(setup->libraries, PRELOAD_LIBRARY));
    return true;
}

// A program of another libc or ELF class must go without our library.
static void fit_command(struct runtime_setup *setup, const char *command)
{
    char path[PATH_MAX];
    find_program(command, environment_get(&setup->environment, "PATH"), path);
    enum program_kind kind = classify_program(path, own_loader());
    if (kind == PROGRAM_FOREIGN)
        environment_preload(&setup->environment, NULL);
    if (kind == PROGRAM_FOREIGN || kind == PROGRAM_STATIC)
        warn_of_note(pool_format(&setup->environment.strings, "%s%s",
                                 kind == PROGRAM_STATIC ? NOTE_STATIC : NOTE_FOREIGN,
                                 path_basename(path)),
                     setup->warnings);
}

struct runtime_setup *runtime_setup_create(const char *command, char *const **environment,
                                           struct warnings *warnings)
{
    struct runtime_setup *setup = xcalloc(1, sizeof *setup);
    setup->warnings = warnings;
    environment_copy(&setup->environment, *environment);
    struct error err;
    if (prepare(setup, &err))
        fit_command(setup, command);
    else
        warn_of(warnings, "runtimes' switches were left off: %s", err.text);
    // From 2 on, Yama lets only root read another process, and from 3 on nobody.
    if (kernel_setting("yama/ptrace_scope", 0) >= (geteuid() == 0 ? 3 : 2))
        runtime_setup_forgo_readers(setup);
    *environment = setup->environment.entries.items;
    return setup;
}

void runtime_setup_forgo_readers(struct runtime_setup *setup)
{
    if (setup && setup->scratch.path)
        mknodat(setup->scratch.fd, NO_READERS_FILE, S_IFREG | 0444, 0);
}

static const char *find_library(void *context, const char *name, struct error *err)
{
    struct runtime_setup *setup = context;
    setup->libraries = setup->libraries ? setup->libraries : helper_libraries_open(err);
    return setup->libraries ? helper_library_path(setup->libraries, name) : NULL;
}

struct runtime_setup *runtime_setup_attach(const uint32_t *pids, size_t count,
                                           struct hook_inviter hooks, struct warnings *warnings)
{
    struct runtime_setup *setup = xcalloc(1, sizeof *setup);
    setup->warnings = warnings;
    for (size_t i = 0; i < count; i++) {
        struct attach_request request = {pids[i], warnings, find_library, setup, hooks};
        for (runtime_list row = runtimes; *row; row++)
            if ((*row)->attach)
                vec_push(&setup->attachments, (*row)->attach(&request));
    }
    return setup;
}

static bool is_below(const char *path, const char *folder)
{
    const char *rest = folder ? after_prefix(path, folder) : NULL;
    return rest && rest[0] == '/' && !strstr(rest, "/../");
}

static bool has_caused(void *context, const char *path)
{
    const struct runtime_setup *setup = context;
    vec_each (attachment, &setup->attachments)
        if (is_below(path, (*attachment)->folder))
            return true;
    return is_below(path, setup->scratch.path);
}

// Other users may write to the scratch folder, so no link on the way is followed.
static void remove_below(int folder_fd, const char *path)
{
    const char *slash = strchr(path, '/');
    if (!slash) {
        unlinkat(folder_fd, path, 0);
        return;
    }
    AUTO_FREE char *name = xstrndup(path, (size_t)(slash - path));
    AUTO_CLOSE int inner = open_folder(folder_fd, name);
    if (inner >= 0)
        remove_below(inner, slash + 1);
    unlinkat(folder_fd, name, AT_REMOVEDIR);
}

static void remove_file(void *context, const char *path)
{
    const struct runtime_setup *setup = context;
    if (is_below(path, setup->scratch.path))
        remove_below(setup->scratch.fd, path + strlen(setup->scratch.path) + 1);
}

void runtime_setup_leave(struct runtime_setup *setup)
{
    if (!setup)
        return;
    vec_each (attachment, &setup->attachments)
        (*attachment)->leave(*attachment, setup->warnings);
    vec_free(&setup->attachments);
}

static void end(void *context)
{
    struct runtime_setup *setup = context;
    runtime_setup_leave(setup);
    if (!setup->scratch.path)
        return;
    struct statvfs disk; // The library for other JITs leaves no note of it.
    if (fstatvfs(setup->scratch.fd, &disk) == 0 && disk.f_blocks && !disk.f_bavail)
        warn_of_note(NOTE_DISK_FULL, setup->warnings);
    warn_of_runtimes_left_off(setup->scratch.fd, setup->warnings);
    scratch_folder_remove(&setup->scratch);
}

struct own_files runtime_setup_files(struct runtime_setup *setup)
{
    return setup ? (struct own_files){has_caused, remove_file, end, setup} : (struct own_files){0};
}

void runtime_setup_destroy(struct runtime_setup *setup)
{
    if (!setup)
        return;
    end(setup);
    helper_libraries_close(setup->libraries);
    environment_free(&setup->environment);
    free(setup);
}
