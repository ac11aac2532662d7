#include "cli/record_options.h"

#include "base/text.h"
#include "cli/input.h"
#include "os/proc.h"
#include "push/push.h"

#include <inttypes.h>
#include <unistd.h>

enum { MIN_STACK_COPY_BYTES = 256, SHORTEST_ROTATION_MS = 100 };

typedef bool item_reader(struct record_call *record, const char *item, struct error *err);

// The option may be repeated, and each value may be a list.
static bool read_items(struct record_call *record, struct call *call, const char *name,
                       item_reader *read_item)
{
    vec_each (given, &call->options) {
        AUTO_FREE char *list = text_equal(given->spec->name, name) ? xstrdup(given->value) : NULL;
        for (char *rest = list, *item; (item = strsep(&rest, ","));)
            if (!read_item(record, pool_text(&record->strings, item), &call->err))
                return false;
    }
    return true;
}

static bool read_event(struct record_call *record, const char *item, struct error *err)
{
    unsigned *hooked = &record->options.sampler.hooked_events;
    for (enum hook_event hook = 0; hook < HOOK_EVENT_COUNT; hook++) {
        if (!text_equal(item, hook_event_name(hook)))
            continue;
        if (*hooked >> hook & 1)
            return fail(err, ERR_USAGE, "event '%s' is given twice", item);
        *hooked |= 1u << hook;
        return true;
    }
    struct event_request event;
    if (!perf_event_parse(item, &event, err))
        return false;
    if (vec_find(earlier, &record->events, earlier->name == item))
        return fail(err, ERR_USAGE, "event '%s' is given twice", item);
    vec_push(&record->events, event);
    return true;
}

// A thread's id stands for its process.
static bool read_pid(struct record_call *record, const char *item, struct error *err)
{
    uint64_t id;
    if (!parse_decimal(item, &id) || !id || id > INT32_MAX)
        return fail(err, ERR_USAGE, "--pid takes process ids, such as 812 or 812,813, not '%s'",
                    item);
    struct proc_status status;
    if (!proc_read_status((uint32_t)id, &status))
        return fail(err, ERR_ABSENT, "there is no process %" PRIu64, id);
    if (!vec_find(earlier, &record->pids, *earlier == status.pid))
        vec_push(&record->pids, status.pid);
    return true;
}

static bool read_stack_options(struct call *call, struct sampler_options *ret)
{
    static const char *const methods[] = {[STACKS_AUTO] = "auto",
                                          [STACKS_FP] = "fp",
                                          [STACKS_DWARF] = "dwarf",
                                          [STACKS_NONE] = "none",
                                          NULL};
    int method = STACKS_AUTO;
    if (!option_choice(call, "stacks", methods, &method) ||
        !option_size(call, "stack-size", MIN_STACK_COPY_BYTES, MAX_STACK_COPY_BYTES,
                     &ret->stack_bytes))
        return false;
    ret->stacks = method;
    if (ret->stack_bytes && (method == STACKS_FP || method == STACKS_NONE))
        return fail(&call->err, ERR_USAGE, "--stack-size does not apply to --stacks %s",
                    methods[method]);
    return true;
}

static bool read_event_options(struct record_call *record, struct call *call)
{
    struct sampler_options *sampler = &record->options.sampler;
    if (!option_number(call, "freq", 1, UINT32_MAX, &sampler->rate_hz) ||
        !option_number(call, "count", 1, INT64_MAX, &sampler->period) ||
        !read_items(record, call, "event", read_event))
        return false;
    sampler->events = record->events.items;
    sampler->event_count = record->events.count;
    sampler->wants_branches = option_given(call, "branch-any");
    sampler->wants_off_cpu = option_given(call, "off-cpu");
    vec_each (event, &record->events) {
        bool is_clock = perf_event_counts_time(event->perf_type, event->perf_config);
        if (sampler->wants_off_cpu && event == sampler->events && !is_clock)
            return fail(&call->err, ERR_USAGE,
                        "--off-cpu adds blocked time to the first event, which must be cpu-clock "
                        "or task-clock, not %s",
                        event->name);
    }
    return true;
}

static bool read_target(struct record_call *record, struct call *call)
{
    if (!read_items(record, call, "pid", read_pid))
        return false;
    const char *cgroup = option_text(call, "cgroup");
    if (cgroup && !cgroup_open(&record->cgroup, cgroup, &call->err))
        return false;
    enum target_kind kind = cgroup || option_given(call, "all-cpus") ? TARGET_MACHINE
                            : record->pids.count                     ? TARGET_PROCESSES
                                                                     : TARGET_COMMAND;
    record->options.target = (struct sampler_target){kind, record->pids.items, record->pids.count,
                                                     .cgroup = cgroup ? &record->cgroup : NULL};
    record->options.argv = call->operands.count ? call->operands.items : NULL;
    if (kind == TARGET_COMMAND && !call->operands.count)
        return fail(&call->err, ERR_USAGE,
                    "nothing to record: give a command, as in `jitsight record -- node app.js`, "
                    "or -p PID, or -a");
    if (record->options.watches_crashes && !call->operands.count)
        return fail(&call->err, ERR_USAGE, "--crashes watches a command, and none is given");
    return true;
}

static bool read_times(struct record_options *options, struct call *call)
{
    if (!option_duration(call, "duration", &options->duration_ns) ||
        !option_duration(call, "rotate", &options->rotate_ns) ||
        !option_number(call, "keep", 1, UINT32_MAX, &options->kept_files))
        return false;
    if (!options->rotate_ns && option_given(call, "push"))
        options->rotate_ns = PUSH_INTERVAL_SECONDS * NS_PER_SECOND;
    if (options->rotate_ns && options->rotate_ns < SHORTEST_ROTATION_MS * NS_PER_MS)
        return fail(&call->err, ERR_USAGE, "--rotate takes %dms or more", SHORTEST_ROTATION_MS);
    if (options->rotate_ns && text_equal(options->path, "-"))
        return fail(&call->err, ERR_USAGE, "-: a recording must go to a regular file");
    if (options->kept_files && !options->rotate_ns)
        return fail(&call->err, ERR_USAGE, "--keep counts the files of --rotate, which is missing");
    return true;
}

// The timer's own event may be named beside those of the hooks.
static bool timer_has_events(const struct sampler_options *options)
{
    return options->hooked_events &&
           (!options->event_count ||
            (options->event_count == 1 && text_equal(options->events->name, "cpu-clock")));
}

static bool refuse_with_hooks(const struct sampler_options *options, struct call *call)
{
    static const char *const never[] = {"all-cpus", "cgroup", "no-runtime-setup"};
    static const char *const of_perf_events[] = {"freq", "count", "branch-any"};
    for (size_t i = 0; options->hooked_events && i < COUNT_OF(never); i++)
        if (option_given(call, never[i]))
            return fail(&call->err, ERR_USAGE,
                        "alloc and lock are sampled inside a command or a process, so they do not "
                        "go with --%s",
                        never[i]);
    bool are_alone = options->hooked_events && !options->event_count && !options->wants_off_cpu;
    for (size_t i = 0; are_alone && i < COUNT_OF(of_perf_events); i++)
        if (option_given(call, of_perf_events[i]))
            return fail(&call->err, ERR_USAGE,
                        "alloc and lock choose their own rate, so --%s needs another event, such "
                        "as cpu-clock",
                        of_perf_events[i]);
    return true;
}

static bool read_sampler_choice(struct record_options *options, struct call *call)
{
    static const char *const names[] = {
        [SAMPLER_AUTO] = "auto", [SAMPLER_PERF] = "perf", [SAMPLER_TIMER] = "timer", NULL};
    static const char *const beyond_timer[] = {"pid",   "all-cpus",   "cgroup", "event",
                                               "count", "branch-any", "off-cpu"};
    int choice = SAMPLER_AUTO;
    if (!option_choice(call, "sampler", names, &choice))
        return false;
    options->choice = choice;
    for (size_t i = 0; i < COUNT_OF(beyond_timer); i++) {
        if (!option_given(call, beyond_timer[i]) ||
            (text_equal(beyond_timer[i], "event") && timer_has_events(&options->sampler)))
            continue;
        if (choice == SAMPLER_TIMER)
            return fail(&call->err, ERR_USAGE,
                        "the timer samples only a command's CPU time, so --%s needs --sampler perf",
                        beyond_timer[i]);
        options->choice = SAMPLER_PERF;
    }
    return true;
}

static bool refuse_conflicts(struct call *call)
{
    static const char *const conflicts[][2] = {{"freq", "count"},       {"pid", "all-cpus"},
                                               {"off-cpu", "all-cpus"}, {"crashes", "pid"},
                                               {"pid", "cgroup"},       {"off-cpu", "cgroup"}};
    for (size_t i = 0; i < COUNT_OF(conflicts); i++)
        if (option_given(call, conflicts[i][0]) && option_given(call, conflicts[i][1]))
            return fail(&call->err, ERR_USAGE, "--%s and --%s do not go together", conflicts[i][0],
                        conflicts[i][1]);
    return true;
}

bool record_call_read(struct record_call *ret, struct call *call)
{
    const char *path = option_text(call, "output");
    *ret = (struct record_call){
        .options = {.path = path ? path : DEFAULT_RECORDING,
                    .environment = environ,
                    .watches_crashes = option_given(call, "crashes"),
                    .skips_runtime_setup = option_given(call, "no-runtime-setup")}};
    return refuse_conflicts(call) && read_stack_options(call, &ret->options.sampler) &&
           read_event_options(ret, call) && refuse_with_hooks(&ret->options.sampler, call) &&
           read_sampler_choice(&ret->options, call) && read_times(&ret->options, call) &&
           read_target(ret, call);
}

void record_call_free(struct record_call *record)
{
    cgroup_close(&record->cgroup);
    vec_free(&record->pids);
    vec_free(&record->events);
    pool_free(&record->strings);
}
