#include "record/record_command.h"

#include "base/file.h"
#include "format/recording/file.h"
#include "launch/launch.h"
#include "launch/runtime_setup.h"
#include "os/cgroup.h"
#include "os/descriptors.h"
#include "os/kernel_settings.h"
#include "os/proc.h"
#include "sampler/hooks/sampler.h"
#include "sampler/perf/access.h"
#include "sampler/perf/sampler.h"
#include "sampler/proc_listing.h"
#include "sampler/timer/sampler.h"
#include "source_map/source_maps.h"
#include "store/recorder.h"
#include "store/rotation.h"
#include "trace/crash_watch.h"

#include <inttypes.h>
#include <linux/perf_event.h>

struct run {
    const struct record_options *options;
    struct warnings *warnings;
    struct recording_file file; // or, if they are rotated:
    struct rotation rotation;
    struct error placing_failure;
    struct runtime_setup *setup; // or NULL
    struct sampler *sampler;
    struct hook_sampler *hooks; // or NULL; in the end it wraps the sampler
    struct launch launch;
    struct tracer tracer; // if crashes are watched
    uint32_t command_pid;
    struct sampler_target target;
    u32_vec pids; // of the target, with their children
    struct event_log log;
    bool has_file, uses_timer;
};

static void describe_run(struct run *run)
{
    struct event_log *log = &run->log;
    const struct sampler_target *target = &run->options->target;
    CLEANUP(buffer_free) struct buffer command = {0};
    if (target->kind == TARGET_COMMAND)
        put_command(&command, run->options->argv);
    if (target->cgroup)
        buffer_format(&command, "the cgroup %s", target->cgroup->path);
    else if (target->kind == TARGET_MACHINE)
        buffer_append(&command, "the whole machine");
    for (size_t i = 0; i < target->pid_count; i++) {
        struct proc_stat stat = {.name = "process"};
        proc_read_stat(target->pids[i], target->pids[i], &stat);
        buffer_format(&command, "%s%s (pid %" PRIu32 ")", i ? ", " : "", stat.name,
                      target->pids[i]);
    }
    log->command = pool_text(&log->strings, buffer_text(&command));
    describe_machine(log);
    if (!run->uses_timer && vec_find(type, &log->types, !type->excludes_kernel))
        vec_push(&log->changes, kernel_mapping());
}

// The first thread may end before the others, and a pid may be given to another process.
static bool has_ended(uint32_t pid, uint64_t *start_ticks)
{
    struct proc_stat stat;
    if (!proc_read_stat(pid, pid, &stat) || (stat.state == 'Z' && stat.thread_count <= 1))
        return true;
    if (!*start_ticks)
        *start_ticks = stat.start_ticks;
    return *start_ticks != stat.start_ticks;
}

static void wait_without_command(const struct record_options *options, struct rounds *rounds)
{
    // Most recordings of a machine end by a signal, which needs no look.
    enum { LOOK_MS = 50, RARE_LOOK_MS = 500 };
    const struct sampler_target *target = &options->target;
    int look_ms = target->kind == TARGET_MACHINE && options->rotate_ns && !options->duration_ns
                      ? RARE_LOOK_MS
                      : LOOK_MS;
    AUTO_FREE uint64_t *start_ticks = xcalloc(target->pid_count + 1, sizeof *start_ticks);
    for (bool is_over = false; !is_over && !await_ending_signal(look_ms);) {
        size_t ended = 0;
        for (size_t i = 0; i < target->pid_count; i++)
            ended += has_ended(target->pids[i], &start_ticks[i]);
        is_over = rounds_have_ended(rounds) || (ended && ended == target->pid_count) ||
                  (target->cgroup && cgroup_is_removed(target->cgroup));
    }
}

static void wait_for_end(struct run *run, struct rounds *rounds)
{
    if (!run->options->argv) {
        wait_without_command(run->options, rounds);
    } else if (run->options->watches_crashes) {
        crash_watch_wait(&run->tracer, rounds);
    } else {
        launch_wait(&run->launch);
        if (run->launch.fatal_signal)
            mark_death(run->command_pid, run->launch.fatal_signal, rounds);
    }
}

static bool release_command(struct run *run, struct error *err)
{
    return (!run->options->watches_crashes ||
            tracer_start(&run->tracer, &run->launch, NULL, err)) &&
           launch_release(&run->launch, err);
}

static void put_file_in_place(void *context)
{
    struct run *run = context;
    struct error failure;
    if (!run->options->rotate_ns && !recording_file_put_in_place(&run->file, &failure))
        run->placing_failure = failure;
}

static void end_consumer(struct run *run, bool has_last_file)
{
    struct record_consumer *consumer = run->options->consumer;
    if (!consumer)
        return;
    rotation_end(&run->rotation, has_last_file || (consumer->files.borrow && run->has_file));
    consumer->end(consumer->files.context);
}

static void end_early(void *context, const struct error *failure)
{
    struct run *run = context;
    put_file_in_place(run);
    end_consumer(run, !failure);
    if (run->options->on_early_end)
        run->options->on_early_end(failure);
}

static bool record_with(struct run *run, struct error *err)
{
    const struct record_options *options = run->options;
    struct rotation *rotation = options->rotate_ns ? &run->rotation : NULL;
    describe_run(run);
    struct recorder recorder;
    struct recorder_options parts = {.live = {.log = &run->log,
                                              .warnings = run->warnings,
                                              .source_maps = &source_map_ops,
                                              .own_files = runtime_setup_files(run->setup),
                                              .skips_readers = options->skips_runtime_setup},
                                     .rounds = {.sampler = run->sampler,
                                                .target = &run->target,
                                                .duration_ns = options->duration_ns,
                                                .on_early_end = options->argv ? end_early : NULL,
                                                .context = run},
                                     .target = {.fd = rotation ? rotation->fd : run->file.fd,
                                                .path = rotation ? rotation->path : options->path,
                                                .rotation = rotation}};
    if (options->consumer)
        parts.rounds.should_stop = &options->consumer->should_stop;
    if (!recorder_start(&recorder, parts, err))
        return false;
    bool ok = !options->argv || release_command(run, err);
    if (ok) {
        ok = run->has_file = rotation || options->argv || recording_file_take_name(&run->file, err);
        if (ok && options->consumer)
            options->consumer->begin(options->consumer->files.context);
        if (ok)
            wait_for_end(run, recorder.rounds);
    }
    tracer_free(&run->tracer);
    struct error lesser;
    return recorder_finish(&recorder, ok ? err : &lesser) && ok;
}

// The timer lives in the command's environment, so it is chosen and opened before the launch.
static bool open_timer_if_needed(struct run *run, char *const **environment, struct error *err)
{
    const struct record_options *options = run->options;
    int refusal = options->choice == SAMPLER_AUTO ? perf_access_error() : 0;
    if (options->choice != SAMPLER_TIMER && !refusal)
        return true;
    struct timer_command command = {options->argv[0], *environment, refusal};
    run->sampler = timer_sampler_open(&command, &options->sampler, &run->log, run->warnings, err);
    if (run->sampler)
        *environment = timer_sampler_environment(run->sampler);
    return run->uses_timer = run->sampler != NULL;
}

static bool prepare_command(struct run *run, struct error *err)
{
    const struct record_options *options = run->options;
    char *const *environment = options->environment;
    if (!options->skips_runtime_setup && options->target.kind != TARGET_PROCESSES)
        run->setup = runtime_setup_create(options->argv[0], &environment, run->warnings);
    // Without copies of the stack, a runtime has to keep frame pointers.
    if (options->sampler.stacks == STACKS_FP)
        runtime_setup_forgo_readers(run->setup);
    bool has_hooks = run->hooks && options->target.kind == TARGET_COMMAND;
    if (!open_timer_if_needed(run, &environment, err) ||
        (has_hooks && !hook_sampler_preload(run->hooks, &environment, err)) ||
        !launch_prepare(&run->launch, options->argv, environment,
                        (struct cleanup){put_file_in_place, run}, err))
        return false;
    close_inherited_descriptors(KEEP_STDERR);
    run->command_pid = (uint32_t)run->launch.pid;
    if (run->target.kind == TARGET_COMMAND)
        run->target = (struct sampler_target){TARGET_COMMAND, &run->command_pid, 1};
    return true;
}

static void take_in_children(struct run *run)
{
    vec_append(&run->pids, run->target.pids, run->target.pid_count);
    proc_add_descendants(&run->pids);
    run->target.child_count = run->pids.count - run->target.pid_count;
    run->target.pids = run->pids.items;
    run->target.pid_count = run->pids.count;
}

static char *invite_hooks(void *hooks, const char *ours, const char *theirs, struct error *err)
{
    return hook_sampler_invite(hooks, ours, theirs, err);
}

static bool wants_only_hooks(const struct sampler_options *options)
{
    return options->hooked_events && !options->event_count && !options->wants_off_cpu;
}

// Hooks know nothing of mappings and threads, so beside them an event tells at least of those.
static struct sampler *open_perf(struct run *run, struct error *err)
{
    static const struct event_request nothing = {"dummy:u", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY,
                                                 .wants_user = true};
    struct sampler_options options = run->options->sampler;
    if (wants_only_hooks(&options))
        options =
            (struct sampler_options){.stacks = STACKS_NONE, .events = &nothing, .event_count = 1};
    return perf_sampler_open(&run->target, &options, &run->log, run->warnings, err);
}

static bool sample_target(struct run *run, struct error *err)
{
    const struct record_options *options = run->options;
    allow_many_files();
    if (run->target.kind == TARGET_PROCESSES)
        take_in_children(run);
    if (!run->sampler)
        run->sampler = open_perf(run, err);
    if (!run->sampler)
        return false;
    struct hook_inviter hooks = {run->hooks ? invite_hooks : NULL, run->hooks};
    if (run->hooks)
        run->sampler = hook_sampler_wrap(run->hooks, run->sampler,
                                         !wants_only_hooks(&options->sampler), &run->log);
    run->hooks = NULL;
    // Sampling has not begun, so an agent's first listing comes before every sample.
    if (run->target.kind == TARGET_PROCESSES && !options->skips_runtime_setup)
        run->setup =
            runtime_setup_attach(run->target.pids, run->target.pid_count, hooks, run->warnings);
    return record_with(run, err);
}

static bool create_file(struct run *run, struct error *err)
{
    const struct record_options *options = run->options;
    if (!options->rotate_ns)
        return recording_file_create(&run->file, options->path, err) &&
               (!options->argv || recording_file_hide(&run->file, err));
    run->rotation = (struct rotation){options->path, options->rotate_ns, options->kept_files};
    if (options->consumer)
        run->rotation.consumer = options->consumer->files;
    return rotation_next(&run->rotation, err);
}

static void close_file(struct run *run, struct record_outcome *ret)
{
    struct rotation *rotation = &run->rotation;
    if (!run->options->rotate_ns) {
        fstat(run->file.fd, &ret->file);
        recording_file_close(&run->file);
        return;
    }
    rotation_end(rotation, run->has_file);
    ret->file_count = rotation->complete.count;
    if (ret->file_count) {
        ret->last_path = xstrdup(vec_last(&rotation->complete).path);
        ret->file = vec_last(&rotation->complete).status;
    }
    rotation_free(rotation);
}

bool record_command(const struct record_options *options, struct warnings *warnings,
                    struct record_outcome *ret, struct error *err)
{
    struct run run = {.options = options, .warnings = warnings, .target = options->target};
    *ret = (struct record_outcome){0};
    if (!options->argv)
        hold_ending_signals();
    if (!create_file(&run, err))
        return false;
    if (options->sampler.hooked_events)
        run.hooks = hook_sampler_create(&options->sampler, warnings);
    bool ok = (!options->argv || prepare_command(&run, err)) && sample_target(&run, err);
    end_consumer(&run, ok);
    if (run.sampler)
        run.sampler->ops->destroy(run.sampler);
    hook_sampler_destroy(run.hooks);
    runtime_setup_leave(run.setup);
    if (run.has_file)
        put_file_in_place(&run);
    if (run.placing_failure.kind) {
        *err = run.placing_failure;
        ok = run.has_file = false;
    }
    if (run.command_pid)
        launch_finish(&run.launch);
    vec_free(&run.pids);
    event_log_free(&run.log);
    runtime_setup_destroy(run.setup);
    *ret = (struct record_outcome){run.launch.exit_status, run.launch.fatal_signal, run.has_file,
                                   .used_timer = run.uses_timer};
    close_file(&run, ret);
    return ok;
}
