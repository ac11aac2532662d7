// Decides, for each program that is started, whether it gets this library. A loader that cannot use
// it would complain on standard error, or refuse to run the program.
// All this may run between vfork and exec, so it allocates only on the stack.
#include "preload/preload.h"

#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

// One call of the exec or posix_spawn families.
struct launch {
    enum next_function function;
    const char *program;
    char *const *arguments, *const *environment;
    int fd, flags; // execveat, fexecve
    pid_t *pid;    // posix_spawn
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
};

static int call_next(const struct launch *l)
{
    void *next = find_next(l->function);
    switch (l->function) {
    case NEXT_fexecve:
        return ((__typeof__(fexecve) *)next)(l->fd, l->arguments, l->environment);
    case NEXT_execveat:
        return ((int (*)(int, const char *, char *const *, char *const *, int))next)(
            l->fd, l->program, l->arguments, l->environment, l->flags);
    case NEXT_posix_spawn:
    case NEXT_posix_spawnp:
        return ((__typeof__(posix_spawn) *)next)(l->pid, l->program, l->actions, l->attributes,
                                                 l->arguments, l->environment);
    default:
        return ((__typeof__(execve) *)next)(l->program, l->arguments, l->environment);
    }
}

static void locate_program(const struct launch *launch, char path[PATH_MAX])
{
    bool is_searched = launch->function == NEXT_execvpe || launch->function == NEXT_posix_spawnp;
    bool is_under_fd =
        launch->function == NEXT_fexecve ||
        (launch->function == NEXT_execveat && launch->fd != AT_FDCWD && launch->program[0] != '/');
    if (is_under_fd)
        snprintf(path, PATH_MAX, "/proc/self/fd/%d%s%s", launch->fd, *launch->program ? "/" : "",
                 launch->program);
    else
        find_program(launch->program, is_searched ? user_setting("PATH") : "", path);
}

// `access` asks as the real user and without capabilities, which is how the new program will run.
static bool is_reachable(const char *entry, size_t length)
{
    char *path = alloca(length + 1);
    *(char *)mempcpy(path, entry, length) = '\0';
    if (access(path, R_OK) == 0)
        return true;
    leave_note(NOTE_UNREACHABLE, "");
    return false;
}

static bool is_runtime(const char *path)
{
    const char *name = base_name(path);
    for (struct runtime_switch *const *row = switches; *row; row++) {
        for (const char *const *program = (*row)->programs; *program; program++) {
            const char *version = starts_with(name, *program) ? name + strlen(*program) : NULL;
            if (version && !version[strspn(version, "0123456789.")])
                return true;
        }
    }
    return false;
}

static bool is_switch_of_ours(const char *entry)
{
    for (struct runtime_switch *const *row = switches; *row; row++)
        if ((*row)->has_added && (*row)->has_added(entry))
            return true;
    return false;
}

enum library_change { KEEP_AS_IS, DROP_LIBRARY, RESTORE_LIBRARY };

static enum library_change decide(const char *path, enum program_kind kind, const char *list)
{
    if (kind == PROGRAM_STATIC || kind == PROGRAM_FOREIGN)
        leave_note(kind == PROGRAM_STATIC ? NOTE_STATIC : NOTE_FOREIGN, base_name(path));
    size_t length;
    const char *entry = list ? find_preload_entry(list, &length) : NULL;
    // What is given an environment of its own should still be sampled, and a runtime named.
    bool is_wanted = entry ? kind != PROGRAM_FOREIGN
                           : kind == PROGRAM_NATIVE && (timer_is_running() || process.hooks_entry ||
                                                        (process.is_recorded && is_runtime(path)));
    bool is_lost = is_wanted && !(entry ? is_reachable(entry, length)
                                        : is_reachable(process.library, strlen(process.library)));
    timer_note_program(path, kind, !is_lost);
    if (is_wanted && !is_lost)
        return entry ? KEEP_AS_IS : RESTORE_LIBRARY;
    return entry ? DROP_LIBRARY : KEEP_AS_IS;
}

static void write_preload_variable(char *variable, const char *list, enum library_change change)
{
    char *value = stpcpy(variable, "LD_PRELOAD="), *end = stpcpy(value, list ? list : "");
    if (change == DROP_LIBRARY)
        remove_preload_entry(value);
    else
        stpcpy(end > value ? stpcpy(end, ":") : end, process.library);
}

enum { MOST_ADDED_VARIABLES = 6 };

// Returns the end of the new entries, and leaves room for one more.
static char **copy_environment(char *const *old, enum library_change change, char *preload_variable,
                               char **next)
{
    for (char *const *entry = old; entry && *entry; entry++)
        if (!is_switch_of_ours(*entry) &&
            (change == KEEP_AS_IS || !entry_value(*entry, "LD_PRELOAD")))
            *next++ = *entry;
    if (change != KEEP_AS_IS && *entry_value(preload_variable, "LD_PRELOAD"))
        *next++ = preload_variable;
    if (change != RESTORE_LIBRARY)
        return next;
    char **added = next;
    if (process.is_recorded && !environment_value(old, SCRATCH_VARIABLE))
        *next++ = process.scratch_entry;
    if (process.timer_entry && !environment_value(old, TIMER_VARIABLE))
        *next++ = process.timer_entry;
    if (process.hooks_entry && !environment_value(old, HOOKS_VARIABLE))
        *next++ = process.hooks_entry;
    if (next > added)
        *next++ = HIDDEN_VARIABLE "=1";
    return next;
}

static int launch_guarded(struct launch launch)
{
    if (!process.library || !launch.program)
        return call_next(&launch);
    int saved_errno = errno;
    char path[PATH_MAX];
    locate_program(&launch, path);
    enum program_kind kind = classify_program(path, process.loader);
    const char *list = environment_value(launch.environment, "LD_PRELOAD");
    enum library_change change = decide(path, kind, list);

    char *variable =
        alloca(sizeof "LD_PRELOAD=:" + (list ? strlen(list) : 0) + strlen(process.library));
    write_preload_variable(variable, list, change);
    char **entries =
        alloca((count_strings(launch.environment) + MOST_ADDED_VARIABLES + 1) * sizeof *entries);
    char **end = copy_environment(launch.environment, change, variable, entries);

    size_t length;
    bool has_library = change == RESTORE_LIBRARY ||
                       (change == KEEP_AS_IS && list && find_preload_entry(list, &length));
    bool can_switch = process.is_recorded && has_library && kind == PROGRAM_NATIVE;
    for (struct runtime_switch *const *row = switches; can_switch && *row; row++) {
        if (!(*row)->wants_option || !(*row)->wants_option(path, launch.arguments))
            continue;
        size_t count = count_strings(launch.arguments);
        char **arguments = alloca((count + 3) * sizeof *arguments);
        arguments[0] = launch.arguments[0];
        memcpy(arguments + 1, (*row)->option, sizeof(*row)->option);
        memcpy(arguments + 3, launch.arguments + 1, count * sizeof *arguments);
        launch.arguments = arguments;
        *end++ = (*row)->option_mark;
        break;
    }
    *end = NULL;
    launch.environment = entries;
    errno = saved_errno;
    return call_next(&launch);
}

EXPORT int execve(const char *path, char *const argv[], char *const envp[])
{
    return launch_guarded((struct launch){NEXT_execve, path, argv, envp});
}

EXPORT int execv(const char *path, char *const argv[])
{
    return launch_guarded((struct launch){NEXT_execve, path, argv, environ});
}

EXPORT int execvpe(const char *file, char *const argv[], char *const envp[])
{
    return launch_guarded((struct launch){NEXT_execvpe, file, argv, envp});
}

EXPORT int execvp(const char *file, char *const argv[])
{
    return launch_guarded((struct launch){NEXT_execvpe, file, argv, environ});
}

EXPORT int fexecve(int fd, char *const argv[], char *const envp[])
{
    return launch_guarded((struct launch){NEXT_fexecve, "", argv, envp, .fd = fd});
}

#if __GLIBC_PREREQ(2, 34)
EXPORT int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags)
{
    return launch_guarded((struct launch){NEXT_execveat, path, argv, envp, fd, flags});
}
#endif

EXPORT int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *file_actions,
                       const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    return launch_guarded((struct launch){NEXT_posix_spawn, path, argv, envp, .pid = pid,
                                          .actions = file_actions, .attributes = attrp});
}

EXPORT int posix_spawnp(pid_t *pid, const char *file,
                        const posix_spawn_file_actions_t *file_actions,
                        const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    return launch_guarded((struct launch){NEXT_posix_spawnp, file, argv, envp, .pid = pid,
                                          .actions = file_actions, .attributes = attrp});
}

static int launch_listed(enum next_function function, const char *program, const char *first,
                         va_list rest, bool has_environment)
{
    va_list counted;
    va_copy(counted, rest);
    size_t count = 0;
    for (const char *argument = first; argument; argument = va_arg(counted, const char *))
        count++;
    va_end(counted);
    char **arguments = alloca((count + 1) * sizeof *arguments);
    arguments[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        arguments[i] = va_arg(rest, char *);
    char *const *environment = has_environment ? va_arg(rest, char *const *) : environ;
    return launch_guarded((struct launch){function, program, arguments, environment});
}

EXPORT int execl(const char *path, const char *arg, ...)
{
    va_list rest;
    va_start(rest, arg);
    int result = launch_listed(NEXT_execve, path, arg, rest, false);
    va_end(rest);
    return result;
}

EXPORT int execle(const char *path, const char *arg, ...)
{
    va_list rest;
    va_start(rest, arg);
    int result = launch_listed(NEXT_execve, path, arg, rest, true);
    va_end(rest);
    return result;
}

EXPORT int execlp(const char *file, const char *arg, ...)
{
    va_list rest;
    va_start(rest, arg);
    int result = launch_listed(NEXT_execvpe, file, arg, rest, false);
    va_end(rest);
    return result;
}

// libc starts the shell without calling us, and with this process's own environment.
static void prepare_for_shell(void)
{
    char *list = process.library ? environment_value(environ, "LD_PRELOAD") : NULL;
    size_t length;
    const char *entry = list ? find_preload_entry(list, &length) : NULL;
    if (entry && !is_reachable(entry, length))
        remove_preload_entry(list);
}

EXPORT int system(const char *command)
{
    prepare_for_shell();
    return NEXT(system)(command);
}

EXPORT FILE *popen(const char *command, const char *modes)
{
    prepare_for_shell();
    return NEXT(popen)(command, modes);
}
