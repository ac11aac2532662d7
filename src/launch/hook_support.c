#include "launch/hook_support.h"

#include "base/text.h"
#include "os/proc.h"
#include "preload/program.h"
#include "runtime/command_line.h"
#include "runtime/runtimes.h"

#include <inttypes.h>

static bool has_hook(const struct runtime *runtime, enum hook_event event)
{
    return matches_any(runtime->hooked_events, hook_event_name(event));
}

static bool check_command(unsigned events, const char *program, struct warnings *warnings,
                          struct error *err)
{
    static const char *const left[] = {
        [HOOK_ALLOC] = "its calls of malloc are sampled, and not the objects in its own heap",
        [HOOK_LOCK] = "waits for pthread's locks are sampled"};
    static const char *const obstacles[] = {
        [PROGRAM_STATIC] = "is linked statically",
        [PROGRAM_FOREIGN] = "is built for another C library or machine",
        [PROGRAM_SETUID] = "is setuid, setgid or has capabilities"};
    char path[PATH_MAX];
    find_program(program, getenv("PATH"), path);
    enum program_kind kind = classify_program(path, own_loader());
    if (kind < COUNT_OF(obstacles) && obstacles[kind])
        return fail(err, ERR_UNSUPPORTED,
                    "%s %s, so the hooks for alloc and lock cannot be loaded into it", path,
                    obstacles[kind]);
    const struct runtime *runtime = runtime_of_program(path_basename(path));
    for (enum hook_event event = 0; runtime && event < HOOK_EVENT_COUNT; event++)
        if (events >> event & 1 && !has_hook(runtime, event))
            warn_of(warnings, "%s has no event '%s' of its own: only %s", runtime->name,
                    hook_event_name(event), left[event]);
    return true;
}

static bool takes_hooks(uint32_t pid)
{
    CLEANUP(proc_mappings_free) struct proc_mappings mappings = proc_mappings_read(pid);
    vec_each (mapping, &mappings.all) {
        const struct runtime *runtime = runtime_of_binary(runtimes, mapping->path);
        if (runtime && runtime->attaches_hooks)
            return true;
    }
    return false;
}

#define LAUNCH_ONLY                                                                                \
    "process %" PRIu32 " has no runtime that can give alloc or lock once it runs; start it under " \
    "`jitsight record`"

// The children count too, since a service is often started by a script.
static bool check_processes(const struct sampler_target *target, struct warnings *warnings,
                            struct error *err)
{
    bool has_any = false;
    for (size_t i = 0; i < target->pid_count; i++) {
        AUTO_VEC u32_vec family = {0};
        vec_push(&family, target->pids[i]);
        proc_add_descendants(&family);
        if (vec_find(pid, &family, takes_hooks(*pid)))
            has_any = true;
        else if (has_any || i + 1 < target->pid_count)
            warn_of(warnings, LAUNCH_ONLY, target->pids[i]);
        else
            return fail(err, ERR_UNSUPPORTED, LAUNCH_ONLY, target->pids[i]);
    }
    return true;
}

bool check_hook_support(unsigned events, const struct sampler_target *target, const char *program,
                        struct warnings *warnings, struct error *err)
{
    return !events ||
           (target->kind == TARGET_COMMAND ? check_command(events, program, warnings, err)
                                           : check_processes(target, warnings, err));
}
