#include "sampler/hooks/sampler.h"

#include "base/text.h"
#include "os/environment.h"
#include "os/helper_library.h"
#include "preload/protocol.h"
#include "sampler/hooks/entries.h"
#include "sampler/timer/holds.h"
#include "sampler/timer/listener.h"
#include "unwind/unwinder.h"

#include <errno.h>
#include <inttypes.h>

enum { LIFE_CHECK_MS = 50 };

struct hook_sampler {
    struct sampler sampler;
    struct sampler *base;
    bool keeps_base_samples, has_stacks, has_stopped;
    unsigned events;
    uint64_t stack_bytes;
    struct environment environment;
    struct helper_libraries *libraries;
    VEC(struct timer_listener) listeners;

    struct hook_output output;
    VEC(struct hooked_process) processes;
    uint64_t next_life_check_ns;
    uint64_t lost_samples; // of the processes that were removed
    struct sample_observer *_Atomic observer;
};

static void free_process(struct hooked_process *process)
{
    timer_holds_stop(&process->timer);
    mailbox_close(process->timer.mailbox);
    timer_process_free(&process->timer);
    id_map_free(&process->outer_of_tid);
}

static void remove_process(struct hook_sampler *hooks, struct hooked_process *process)
{
    hooked_process_drain(process, &hooks->output);
    hooks->lost_samples += process->timer.mailbox.header->lost_samples;
    free_process(process);
    *process = hooks->processes.items[--hooks->processes.count];
}

// A pid that comes again has called exec, or belongs to a new process.
static void add_process(void *context, struct timer_process joined)
{
    struct hook_sampler *hooks = context;
    for (size_t i = hooks->processes.count; i--;)
        if (hooks->processes.items[i].timer.mappings.pid == joined.mappings.pid)
            remove_process(hooks, &hooks->processes.items[i]);
    vec_push(&hooks->processes, (struct hooked_process){joined});
}

static void remove_ended(struct hook_sampler *hooks)
{
    if (monotonic_now_ns() < hooks->next_life_check_ns)
        return;
    hooks->next_life_check_ns = monotonic_now_ns() + LIFE_CHECK_MS * NS_PER_MS;
    for (size_t i = hooks->processes.count; i--;)
        if (kill((pid_t)hooks->processes.items[i].timer.mappings.pid, 0) != 0 && errno == ESRCH)
            remove_process(hooks, &hooks->processes.items[i]);
}

static void take_changes_only(void *context, const struct sampler_event *event)
{
    const struct event_sink *sink = context;
    if (event->kind == EVENT_CHANGE)
        sink->take(sink->context, event);
}

static void drain(struct sampler *sampler, struct event_sink sink)
{
    struct hook_sampler *hooks = (struct hook_sampler *)sampler;
    hooks->base->ops->drain(hooks->base, hooks->keeps_base_samples
                                             ? sink
                                             : (struct event_sink){take_changes_only, &sink});
    hooks->output.sink = sink;
    vec_each (listener, &hooks->listeners)
        timer_listener_poll(listener);
    vec_each (process, &hooks->processes) {
        if (hooks->has_stopped)
            process->timer.mailbox.header->is_closed = true;
        else
            timer_holds_update(&process->timer, hooks->observer, hooks->output.register_mask,
                               hooks->output.warnings);
        hooked_process_drain(process, &hooks->output);
    }
    remove_ended(hooks);
    // The command may run on, and its new processes are to take no samples.
    vec_each (listener, &hooks->listeners)
        if (hooks->has_stopped)
            timer_listener_close(listener);
}

static void wait_for_base(struct sampler *sampler, int timeout_ms)
{
    struct sampler *base = ((struct hook_sampler *)sampler)->base;
    base->ops->wait(base, timeout_ms);
}

static void start(struct sampler *sampler)
{
    struct sampler *base = ((struct hook_sampler *)sampler)->base;
    if (base->ops->start)
        base->ops->start(base);
}

static void observe(struct sampler *sampler, struct sample_observer *observer)
{
    struct hook_sampler *hooks = (struct hook_sampler *)sampler;
    hooks->observer = observer;
    if (hooks->keeps_base_samples)
        hooks->base->ops->observe(hooks->base, observer);
}

static void look_again(struct sampler *sampler, uint32_t pid, uint32_t tid)
{
    struct sampler *base = ((struct hook_sampler *)sampler)->base;
    base->ops->look_again(base, pid, tid);
}

static struct losses stop(struct sampler *sampler)
{
    struct hook_sampler *hooks = (struct hook_sampler *)sampler;
    hooks->has_stopped = true;
    struct losses losses = hooks->base->ops->stop(hooks->base);
    losses.samples += hooks->lost_samples;
    vec_each (process, &hooks->processes) {
        timer_holds_stop(&process->timer);
        losses.samples += process->timer.mailbox.header->lost_samples;
    }
    return losses;
}

void hook_sampler_destroy(struct hook_sampler *hooks)
{
    if (!hooks)
        return;
    vec_each (listener, &hooks->listeners)
        timer_listener_close(listener);
    vec_each (process, &hooks->processes)
        free_process(process);
    vec_free(&hooks->listeners);
    vec_free(&hooks->processes);
    pool_free(&hooks->output.texts);
    id_map_free(&hooks->output.known_texts);
    free(hooks->output.entry);
    helper_libraries_close(hooks->libraries);
    environment_free(&hooks->environment);
    free(hooks);
}

static void destroy(struct sampler *sampler)
{
    struct hook_sampler *hooks = (struct hook_sampler *)sampler;
    hooks->base->ops->destroy(hooks->base);
    hook_sampler_destroy(hooks);
}

struct hook_sampler *hook_sampler_create(const struct sampler_options *options,
                                         struct warnings *warnings)
{
    static const struct sampler_ops ops = {.wait = wait_for_base,
                                           .drain = drain,
                                           .stop = stop,
                                           .destroy = destroy,
                                           .start = start,
                                           .observe = observe,
                                           .look_again = look_again};
    struct hook_sampler *hooks = xmalloc(sizeof *hooks);
    // Even without stacks, only unwinding leads from a hook to its caller.
    *hooks = (struct hook_sampler){
        .sampler.ops = &ops,
        .has_stacks = options->stacks != STACKS_NONE,
        .events = options->hooked_events,
        .stack_bytes = options->stack_bytes ? options->stack_bytes : MAX_STACK_COPY_BYTES,
        .output = {.warnings = warnings,
                   .register_mask = unwind_register_mask(architecture_of_host()),
                   .entry = xmalloc(LARGE_SLOT_BYTES)}};
    return hooks;
}

static struct timer_listener *add_listener(struct hook_sampler *hooks)
{
    vec_push(&hooks->listeners, (struct timer_listener){.warnings = hooks->output.warnings,
                                                        .on_join = add_process,
                                                        .context = hooks});
    return &vec_last(&hooks->listeners);
}

static char *invitation_to(const struct hook_sampler *hooks, const struct timer_listener *listener,
                           const char *path)
{
    return xasprintf("%" PRIu64 ":%u:%" PRIu64 ":%zu:%s", listener->token, hooks->events,
                     hooks->stack_bytes, mailbox_usual_bytes(), path);
}

bool hook_sampler_preload(struct hook_sampler *hooks, char *const **environment, struct error *err)
{
    struct timer_listener *listener = add_listener(hooks);
    if (!timer_listener_open(listener, err) || !(hooks->libraries = helper_libraries_open(err)))
        return false;
    struct environment *ours = &hooks->environment;
    environment_copy(ours, *environment);
    AUTO_FREE char *invitation = invitation_to(hooks, listener, listener->path);
    environment_set_list(ours, HOOKS_VARIABLE, invitation, NULL);
    // It goes first, so that it also stands in front of an allocator that the user preloads.
    const char *library = helper_library_path(hooks->libraries, HOOKS_LIBRARY);
    environment_preload(ours, library);
    environment_preload(ours, NULL);
    environment_set_list(ours, "LD_PRELOAD", library, environment_get(ours, "LD_PRELOAD"));
    *environment = ours->entries.items;
    return true;
}

char *hook_sampler_invite(struct hook_sampler *hooks, const char *ours, const char *theirs,
                          struct error *err)
{
    struct timer_listener *listener = add_listener(hooks);
    hooks->output.finds_outer_tids = true;
    return timer_listener_open_at(listener, ours, err) ? invitation_to(hooks, listener, theirs)
                                                       : NULL;
}

static uint32_t add_type(const struct hook_sampler *hooks, const char *name, struct event_log *log)
{
    struct event_type type = hooked_event_type(name);
    type.has_stacks = hooks->has_stacks;
    type.stack_copy_bytes = (uint32_t)hooks->stack_bytes;
    vec_push(&log->types, type);
    return (uint32_t)log->types.count - 1;
}

struct sampler *hook_sampler_wrap(struct hook_sampler *hooks, struct sampler *base,
                                  bool keeps_base_samples, struct event_log *log)
{
    hooks->base = base;
    hooks->sampler.uses_perf = base->uses_perf;
    hooks->keeps_base_samples = keeps_base_samples;
    if (keeps_base_samples) {
        hooks->sampler.clock = base->clock;
        hooks->sampler.off_cpu_period_ns = base->off_cpu_period_ns;
    } else {
        log->types.count = log->notes.count = 0;
    }
    for (enum hook_event event = 0; event < HOOK_EVENT_COUNT; event++)
        hooks->output.types[event] =
            hooks->events >> event & 1 ? add_type(hooks, hook_event_name(event), log) : NO_ID;
    if (hooks->events >> HOOK_ALLOC & 1)
        add_type(hooks, LIVE_EVENT, log);
    return &hooks->sampler;
}
