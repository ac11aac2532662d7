#include "trace/trace_command.h"

#include "base/file.h"
#include "format/recording/file.h"
#include "launch/runtime_setup.h"
#include "os/descriptors.h"
#include "store/recording_sink.h"
#include "trace/stepper.h"

#include <linux/perf_event.h>
#include <unistd.h>

enum phase { SEEKING, STEPPING, LEAVING };

struct run {
    const struct trace_options *options;
    struct warnings *warnings;
    struct trace_outcome *outcome;
    struct recording_file file;
    struct launch launch;
    struct snapshot snapshot;
    struct tracer tracer;
    struct seeker seeker;
    struct stepper *stepper;
    enum phase phase;
    struct error failure;
};

static void leave(struct run *run)
{
    run->phase = LEAVING;
    tracer_release(&run->tracer, 0);
}

static void take_interruption(struct run *run, const struct stop *stop)
{
    run->outcome->is_abandoned |= stop->kind == STOP_ABANDONED;
    if (run->phase == STEPPING)
        run->outcome->trace.end = END_INTERRUPTED;
    else if (run->phase == SEEKING)
        error_set(&run->failure, ERR_ABSENT, "interrupted before the call of %s",
                  run->options->seeker.function);
    leave(run);
}

static void begin_stepping(struct run *run, const struct stop *stop)
{
    const struct trace_options *options = run->options;
    struct stepper_options stepping = {.library = options->library,
                                       .max_steps = options->max_steps,
                                       .writes_samples = options->path != NULL,
                                       .has_hardware_breakpoints = run->seeker.uses_hardware};
    run->outcome->trace.call_number = options->seeker.skip + 1;
    run->stepper =
        stepper_create(&run->snapshot, stop, &stepping, &run->outcome->trace, &run->failure);
    run->phase = run->stepper ? STEPPING : LEAVING;
    tracer_release(&run->tracer, run->stepper ? stop->tid : 0);
}

static bool is_about_traced_thread(const struct run *run, const struct stop *stop)
{
    const struct call_trace *trace = &run->outcome->trace;
    return stop->kind == STOP_EXEC ? (uint32_t)stop->pid == trace->pid
                                   : (uint32_t)stop->tid == trace->tid;
}

// False if the thread is to be let go.
static bool step(struct run *run, struct stop *stop)
{
    // From now on, a hardware breakpoint marks the end of a step.
    if (stop_signal(stop) == SIGTRAP && stop->signal.si_code == TRAP_HWBKPT)
        stop->kind = STOP_STEP;
    enum pace pace;
    if (stepper_take(run->stepper, stop, &pace)) {
        tracer_resume(&run->tracer, stop, pace, stop_signal(stop));
        return true;
    }
    leave(run);
    return false;
}

static void take_stop(struct run *run, struct stop *stop)
{
    if (stop->kind == STOP_REQUEST_TO_END || stop->kind == STOP_ABANDONED) {
        take_interruption(run, stop);
        return;
    }
    if (run->phase == SEEKING) {
        if (!seeker_take(&run->seeker, stop))
            return;
        stop->kind = STOP_PLAIN;
        begin_stepping(run, stop);
    }
    if (run->phase != STEPPING || !is_about_traced_thread(run, stop) || !step(run, stop))
        seeker_clean_up(&run->seeker, stop);
}

// Ctrl-C reaches the command too, and its death may be told before our own signal is.
static void note_death(struct run *run, const struct stop *stop)
{
    struct call_trace *trace = &run->outcome->trace;
    bool is_traced = run->phase == STEPPING && (uint32_t)stop->pid == trace->pid;
    if (stop->fatal_signal == SIGINT && (is_traced || !run->launch.pid))
        take_interruption(run, stop);
    else if (is_traced)
        trace->fatal_signal = stop->fatal_signal;
}

static void follow_command(struct run *run)
{
    run->seeker =
        (struct seeker){run->options->seeker, &run->tracer, &run->snapshot, run->warnings};
    for (struct stop stop; tracer_next(&run->tracer, &stop);) {
        if (stop.kind == STOP_DEATH && run->phase != LEAVING)
            note_death(run, &stop);
        // The command has ended, and its descendants are let go.
        if (!run->launch.pid && run->phase != LEAVING && stop.kind != STOP_ABANDONED) {
            run->outcome->trace.end = END_EXIT;
            leave(run);
        }
        take_stop(run, &stop);
    }
    if (!run->stepper && !run->failure.kind)
        seeker_explain(&run->seeker, &run->failure);
    stepper_destroy(run->stepper);
    seeker_free(&run->seeker);
    call_trace_sum(&run->outcome->trace);
}

static bool run_tracer(struct run *run, struct error *err)
{
    bool ok = tracer_start(&run->tracer, &run->launch, run->options->guard, err) &&
              launch_release(&run->launch, err);
    if (ok)
        follow_command(run);
    tracer_free(&run->tracer);
    if (run->failure.kind) {
        *err = run->failure;
        return false;
    }
    return ok &&
           (!run->options->path || (live_finish(run->snapshot.live, monotonic_now_ns(), err) &&
                                    recording_file_take_name(&run->file, err)));
}

// Each instruction is a sample.
static struct live_sink *record_steps(struct run *run, struct error *err)
{
    struct event_log *log = &run->snapshot.log;
    CLEANUP(buffer_free) struct buffer command = {0};
    put_command(&command, run->options->argv);
    log->command = pool_text(&log->strings, buffer_text(&command));
    vec_push(&log->types, (struct event_type){.name = "instructions",
                                              .perf_type = PERF_TYPE_HARDWARE,
                                              .perf_config = PERF_COUNT_HW_INSTRUCTIONS,
                                              .rate = 1,
                                              .excludes_kernel = true,
                                              .has_stacks = true,
                                              .precision = 3});
    return recording_sink_create(
        run->snapshot.live,
        (struct recording_target){.fd = run->file.fd, .path = run->options->path}, err);
}

static bool launch_and_trace(struct run *run, char *const *environment, struct error *err)
{
    if (!launch_prepare(&run->launch, run->options->argv, environment, (struct cleanup){0}, err))
        return false;
    // The result is still to be printed, perhaps through a pager.
    close_inherited_descriptors(KEEP_STDOUT | KEEP_STDERR |
                                (isatty(STDIN_FILENO) ? KEEP_STDIN : 0));
    allow_many_files();
    snapshot_open(&run->snapshot, run->warnings);
    struct live_sink *sink = run->options->path ? record_steps(run, err) : NULL;
    bool ok = (sink || !run->options->path) && run_tracer(run, err);
    recording_sink_destroy(sink);
    snapshot_close(&run->snapshot);
    launch_finish(&run->launch);
    return ok;
}

bool trace_command(const struct trace_options *options, struct warnings *warnings,
                   struct trace_outcome *ret, struct error *err)
{
    struct run run = {.options = options, .warnings = warnings, .outcome = ret, .file.fd = -1};
    *ret = (struct trace_outcome){0};
    if (options->path && !recording_file_create(&run.file, options->path, err))
        return false;
    char *const *environment = options->environment;
    struct runtime_setup *setup =
        options->skips_runtime_setup
            ? NULL
            : runtime_setup_create(options->argv[0], &environment, warnings);
    runtime_setup_forgo_readers(setup); // which cannot find a function by its name
    bool ok = launch_and_trace(&run, environment, err);
    runtime_setup_destroy(setup);
    recording_file_close(&run.file);
    ret->exit_status = run.launch.exit_status;
    ret->fatal_signal = run.launch.fatal_signal;
    return ok;
}
