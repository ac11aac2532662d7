// The switches themselves are set inside each process, by the library in lib/preload.
#include "record/runtime_setup.h"

#include "base/file.h"
#include "base/text.h"
#include "preload/program.h"
#include "preload/protocol.h"
#include "record/environment.h"
#include "record/folders.h"
#include "record/helper_library.h"
#include "record/runtime_setup_notes.h"
#include "record/scratch_folder.h"

#include <fcntl.h>
#include <unistd.h>

struct runtime_setup {
    struct environment environment;
    struct scratch_folder scratch;
    struct helper_libraries *libraries;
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

struct runtime_setup *runtime_setup_create(char *const *environment, struct warnings *warnings)
{
    struct runtime_setup *setup = xcalloc(1, sizeof *setup);
    setup->warnings = warnings;
    environment_copy(&setup->environment, environment);
    struct error err;
    if (!prepare(setup, &err))
        warn_of(warnings, "runtimes' switches were left off: %s", err.text);
    return setup;
}

void runtime_setup_fit_command(struct runtime_setup *setup, const char *command)
{
    if (!setup->libraries)
        return;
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

char *const *runtime_setup_environment(const struct runtime_setup *setup)
{
    return setup->environment.entries.items;
}

bool runtime_setup_caused(const struct runtime_setup *setup, const char *path)
{
    const char *rest = setup->scratch.path ? after_prefix(path, setup->scratch.path) : NULL;
    return rest && rest[0] == '/' && !strstr(rest, "/../");
}

// Removes only a link in /tmp that leads back into the scratch folder.
static void remove_outside_link(int folder_fd, const char *entry, void *setup)
{
    char link[PATH_MAX], target[PATH_MAX];
    if (ends_with(entry, LINK_REMINDER) && read_link(folder_fd, entry, link) &&
        path_basename(link) == after_prefix(link, "/tmp/") && read_link(AT_FDCWD, link, target) &&
        runtime_setup_caused(setup, target))
        unlink(link);
}

static void remove_outside_links(int scratch_fd, const char *entry, void *setup)
{
    for_each_entry(scratch_fd, entry, remove_outside_link, setup);
}

void runtime_setup_destroy(struct runtime_setup *setup)
{
    if (!setup)
        return;
    if (setup->scratch.path) {
        warn_of_runtimes_left_off(setup->scratch.fd, setup->warnings);
        for_each_entry(setup->scratch.fd, ".", remove_outside_links, setup);
    }
    scratch_folder_remove(&setup->scratch);
    helper_libraries_close(setup->libraries);
    environment_free(&setup->environment);
    free(setup);
}
