#include "sampler/timer/sampler.h"

#include "os/environment.h"
#include "os/helper_library.h"
#include "preload/program.h"
#include "preload/protocol.h"
#include "sampler/perf/access.h"
#include "sampler/timer/access.h"
#include "sampler/timer/holds.h"
#include "sampler/timer/listener.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>

enum { LIFE_CHECK_MS = 50 };

struct timer_sampler {
    struct sampler sampler;
    struct warnings *warnings;
    int refusal_errno;
    struct capture settings;
    struct environment environment;
    struct helper_libraries *libraries;
    struct timer_listener listener;

    struct timer_output output;
    VEC(struct timer_process) processes;
    uint64_t next_life_check_ns;
    uint64_t lost_samples, untimed_threads; // of the processes that were removed
    bool has_stopped;

    struct sample_observer *_Atomic observer;
};

static uint32_t find_pid(void *context, uint64_t identity)
{
    vec_each (process, &((struct timer_sampler *)context)->processes)
        if (process->identity == identity)
            return process->mappings.pid;
    return 0;
}

static void drain_process(struct timer_sampler *timer, struct timer_process *process)
{
    timer_process_drain(process,
                        &(struct timer_reader){&timer->output, timer->warnings, find_pid, timer});
}

static void remove_process(struct timer_sampler *timer, struct timer_process *process)
{
    timer_holds_stop(process);
    drain_process(timer, process);
    timer->lost_samples += process->mailbox.header->lost_samples;
    timer->untimed_threads += process->mailbox.header->untimed_threads;
    timer_process_free(process);
    *process = timer->processes.items[--timer->processes.count];
}

// A pid that comes again has called exec, or belongs to a new process.
static void add_process(void *context, struct timer_process process)
{
    struct timer_sampler *timer = context;
    for (size_t i = timer->processes.count; i--;)
        if (timer->processes.items[i].mappings.pid == process.mappings.pid)
            remove_process(timer, &timer->processes.items[i]);
    process.mappings.scanned_ns = monotonic_now_ns();
    vec_push(&timer->processes, process);
    drain_process(timer, &vec_last(&timer->processes)); // while its parent is still known
}

// A process that is killed says nothing, and a descriptor for each would be too many.
static void remove_ended(struct timer_sampler *timer)
{
    for (size_t i = timer->processes.count; i--;) {
        uint32_t pid = timer->processes.items[i].mappings.pid;
        if (kill((pid_t)pid, 0) == 0 || errno != ESRCH)
            continue;
        remove_process(timer, &timer->processes.items[i]);
        GIVE_EVENT(timer->output.sink, EVENT_CHANGE,
                   .change = {SPACE_EXIT, pid, pid, monotonic_now_ns(), .parent = {pid, pid}});
    }
}

static void drain(struct sampler *sampler, struct event_sink sink)
{
    struct timer_sampler *timer = (struct timer_sampler *)sampler;
    timer->output.sink = sink;
    timer_listener_poll(&timer->listener);
    vec_each (process, &timer->processes) {
        drain_process(timer, process);
        if (!timer->has_stopped)
            timer_holds_update(process, timer->observer, timer->output.register_mask,
                               timer->warnings);
        if (timer->has_stopped)
            process->mailbox.header->is_closed = true;
    }
    if (timer->has_stopped) // The command may run on, and its new processes are to start no timers.
        timer_listener_close(&timer->listener);
    if (monotonic_now_ns() >= timer->next_life_check_ns) {
        timer->next_life_check_ns = monotonic_now_ns() + LIFE_CHECK_MS * NS_PER_MS;
        remove_ended(timer);
    }
}

static void wait_a_round(struct sampler *sampler, int timeout_ms)
{
    (void)sampler;
    poll(NULL, 0, timeout_ms);
}

static void observe(struct sampler *sampler, struct sample_observer *observer)
{
    ((struct timer_sampler *)sampler)->observer = observer;
}

static struct losses stop(struct sampler *sampler)
{
    struct timer_sampler *timer = (struct timer_sampler *)sampler;
    timer->has_stopped = true;
    uint64_t lost = timer->lost_samples, untimed = timer->untimed_threads;
    vec_each (process, &timer->processes) {
        timer_holds_stop(process);
        lost += process->mailbox.header->lost_samples;
        untimed += process->mailbox.header->untimed_threads;
    }
    timer_warn_at_end(&timer->output, timer->refusal_errno, untimed, timer->warnings);
    return (struct losses){.samples = lost};
}

static void destroy(struct sampler *sampler)
{
    struct timer_sampler *timer = (struct timer_sampler *)sampler;
    timer_listener_close(&timer->listener);
    vec_each (process, &timer->processes) {
        process->mailbox.header->is_closed = true;
        timer_holds_stop(process);
        timer_process_free(process);
    }
    vec_free(&timer->processes);
    timer_output_free(&timer->output);
    helper_libraries_close(timer->libraries);
    environment_free(&timer->environment);
    free(timer);
}

static bool find_obstacle(const char *program, const char *search_path, struct error *ret)
{
    if (!timer_probe(ret)) {
        AUTO_FREE char *cause = xstrdup(ret->text);
        error_set(ret, ERR_OS, "the timer cannot run (%s)", cause);
        return true;
    }
    char path[PATH_MAX];
    find_program(program, search_path, path);
    const char *obstacle = timer_obstacle(entry_for_program(classify_program(path, own_loader())));
    if (obstacle)
        error_set(ret, ERR_UNSUPPORTED, "%s %s", path, obstacle);
    return obstacle != NULL;
}

static bool check_command(const struct timer_command *command, const char *search_path,
                          struct error *err)
{
    struct error obstacle;
    if (!find_obstacle(command->program, search_path, &obstacle))
        return true;
    if (!command->refusal_errno)
        return fail(err, obstacle.kind, "cannot sample: %s; use --sampler perf", obstacle.text);
    struct perf_refusal refusal = explain_perf_refusal(command->refusal_errno);
    return fail(err, obstacle.kind, "cannot sample: %s, and %s; to use perf events, %s",
                refusal.cause, obstacle.text, refusal.remedy);
}

static bool prepare_environment(struct timer_sampler *timer, struct error *err)
{
    timer->libraries = helper_libraries_open(err);
    if (!timer->libraries)
        return false;
    AUTO_FREE char *settings =
        xasprintf("%" PRIu64 ":%" PRIu64 ":%zu:%zu", timer->listener.token,
                  timer->settings.period_ns, timer->settings.stack_bytes, mailbox_usual_bytes());
    environment_set_list(&timer->environment, TIMER_VARIABLE, settings, timer->listener.path);
    environment_preload(&timer->environment, helper_library_path(timer->libraries, TIMER_LIBRARY));
    return true;
}

struct sampler *timer_sampler_open(const struct timer_command *command,
                                   const struct sampler_options *options, struct event_log *log,
                                   struct warnings *warnings, struct error *err)
{
    static const struct sampler_ops ops = {
        .wait = wait_a_round, .drain = drain, .stop = stop, .destroy = destroy, .observe = observe};
    struct timer_sampler *timer = xmalloc(sizeof *timer);
    *timer = (struct timer_sampler){
        .sampler.ops = &ops,
        .warnings = warnings,
        .refusal_errno = command->refusal_errno,
        .listener = {.warnings = warnings, .on_join = add_process, .context = timer}};
    environment_copy(&timer->environment, command->environment);
    timer->settings = timer_output_init(&timer->output, options, log);
    timer->sampler.clock = timer_clock(&timer->output);
    if (timer_listener_open(&timer->listener, err) &&
        check_command(command, environment_get(&timer->environment, "PATH"), err) &&
        prepare_environment(timer, err))
        return &timer->sampler;
    destroy(&timer->sampler);
    return NULL;
}

char *const *timer_sampler_environment(const struct sampler *sampler)
{
    return ((const struct timer_sampler *)sampler)->environment.entries.items;
}
