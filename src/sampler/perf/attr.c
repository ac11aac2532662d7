#include "sampler/perf/attr.h"

#include "os/cgroup.h"
#include "os/cpu_list.h"
#include "os/kernel_settings.h"
#include "sampler/perf/access.h"
#include "unwind/unwinder.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { FORMAT_LOST = 1 << 4, COUNTER_TYPE_SHIFT = 32, SHORTEST_CLOCK_PERIOD_NS = 10000 };

// The kernel's chain skips the caller of a function that has no frame record, as leaves often have
// not. This much of the stack finds that caller.
enum { FP_STACK_BYTES = 2048 };

struct trial {
    struct perf_attrs *attrs;
    const struct sampler_options *options;
    enum target_kind target;
    uint32_t cpu;
    struct warnings *warnings;
};

int perf_attrs_open(const struct perf_attrs *attrs, struct perf_event_attr attr, pid_t pid,
                    uint32_t cpu)
{
    unsigned long flags = PERF_FLAG_FD_CLOEXEC;
    if (pid == -1 && attrs->cgroup) {
        pid = attrs->cgroup->fd;
        flags |= PERF_FLAG_PID_CGROUP;
    }
    uint32_t counters = id_map_get(&attrs->counter_type_of_cpu, cpu);
    if (counters != NO_ID && attr.type != PERF_TYPE_SOFTWARE) {
        struct perf_event_attr own = attr;
        if (attr.type == PERF_TYPE_RAW)
            own.type = counters;
        else
            own.config |= (uint64_t)counters << COUNTER_TYPE_SHIFT;
        // Older ARM kernels refuse this form, and find the right counters by themselves.
        int fd = (int)syscall(SYS_perf_event_open, &own, pid, (int)cpu, -1, flags);
        if (fd >= 0)
            return fd;
    }
    return (int)syscall(SYS_perf_event_open, &attr, pid, (int)cpu, -1, flags);
}

struct perf_event_attr perf_idle_attr(void)
{
    return (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof(struct perf_event_attr),
                                    .config = PERF_COUNT_SW_DUMMY,
                                    .disabled = 1,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1,
                                    .use_clockid = 1,
                                    .clockid = CLOCK_MONOTONIC};
}

static bool is_denial(int error)
{
    return error == EACCES || error == EPERM;
}

bool perf_refuse(int error, struct error *err)
{
    struct perf_refusal refusal = explain_perf_refusal(error);
    if (error == EMFILE || perf_access_error())
        error_set(err, ERR_OS, "cannot sample: %s; %s", refusal.cause, refusal.remedy);
    else
        error_set(err, ERR_OS, "cannot sample: perf_event_open: %s", strerror(error));
    err->os_errno = error;
    return false;
}

static uint64_t allowed_rate_hz(const struct trial *trial)
{
    uint64_t rate_hz = trial->options->rate_hz ? trial->options->rate_hz : DEFAULT_RATE_HZ;
    uint64_t max_hz = (uint64_t)kernel_setting("perf_event_max_sample_rate", (long)rate_hz);
    if (rate_hz > max_hz)
        warn_of(trial->warnings,
                "sampling at %" PRIu64
                " Hz, which is all that kernel.perf_event_max_sample_rate allows",
                max_hz);
    return MIN(rate_hz, max_hz);
}

static void ask_for_stacks(struct perf_event_attr *attr, enum stack_method method)
{
    if (method != STACKS_NONE) {
        attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
        attr->sample_max_stack =
            (uint16_t)MIN(kernel_setting("perf_event_max_stack", 0), CHAIN_MAX_WORDS / 8);
    }
    uint64_t registers = unwind_register_mask(architecture_of_host());
    // On 32-bit ARM the unwinder cannot go on in the kernel's chain.
    if (registers && method != STACKS_NONE &&
        (method != STACKS_FP || architecture_of_host() != ARCH_ARM)) {
        attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr->sample_regs_user = registers;
        attr->exclude_callchain_user = method == STACKS_DWARF;
    } else if (architecture_of_host() == ARCH_X86_64) {
        // By these, readers of interpreters find a thread and its place: sp, r14 and r15.
        attr->sample_type |= PERF_SAMPLE_REGS_USER;
        attr->sample_regs_user = 1 << 7 | 3 << 22;
    }
}

static struct perf_event_attr wanted_attr(const struct trial *trial,
                                          const struct event_request *event, uint64_t period)
{
    bool is_first = !trial->attrs->events.count;
    bool is_user_only = event->wants_user && !event->wants_kernel;
    struct perf_event_attr attr = {
        .type = event->perf_type,
        .size = sizeof attr,
        .config = event->perf_config,
        .freq = !period,
        .sample_period = period ? period : allowed_rate_hz(trial),
        // Asked to tell a fixed period, a software event would ignore it and sample every time.
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                       PERF_SAMPLE_TIME | (period ? 0 : PERF_SAMPLE_PERIOD),
        .read_format = FORMAT_LOST,
        .disabled = 1,
        .enable_on_exec = trial->target == TARGET_COMMAND,
        .inherit = trial->target != TARGET_MACHINE,
        .exclude_user = event->wants_kernel && !event->wants_user,
        .exclude_kernel = is_user_only,
        .exclude_callchain_kernel = is_user_only,
        .exclude_idle = perf_event_counts_time(event->perf_type, event->perf_config),
        .exclude_hv = 1,
        .exclude_guest = 1,
        .precise_ip = event->precision & 3,
        .mmap = is_first,
        .mmap2 = is_first,
        .build_id = is_first,
        .comm = is_first,
        .comm_exec = is_first,
        .task = is_first,
        .context_switch = is_first && trial->options->wants_off_cpu,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    ask_for_stacks(&attr, trial->options->stacks);
    return attr;
}

// Gives up the request that the error points at. False if none is left.
static bool ask_for_less(struct perf_event_attr *attr, bool needs_kernel, int error)
{
    if (is_denial(error) && !attr->exclude_kernel && !needs_kernel) {
        attr->exclude_kernel = attr->exclude_callchain_kernel = 1;
    } else if (error == EINVAL && attr->read_format) {
        attr->read_format = 0; // before Linux 6.0
    } else if (error == EINVAL && attr->build_id) {
        attr->build_id = 0; // before Linux 5.12
    } else if (error == EINVAL && attr->exclude_guest) {
        attr->exclude_guest = attr->exclude_hv = 0;
    } else {
        return false;
    }
    return true;
}

// 0 if the kernel takes it, else the error.
static int try_attr(const struct trial *trial, struct perf_event_attr *attr, bool needs_kernel)
{
    for (;;) {
        AUTO_CLOSE int fd = perf_attrs_open(trial->attrs, *attr,
                                            trial->target == TARGET_MACHINE ? -1 : 0, trial->cpu);
        int error = fd < 0 ? errno : 0;
        if (!error || !ask_for_less(attr, needs_kernel, error))
            return error;
    }
}

static bool follows_cgroup(const struct trial *trial)
{
    AUTO_CLOSE int fd = perf_attrs_open(trial->attrs, perf_idle_attr(), -1, trial->cpu);
    return fd >= 0;
}

static bool refuse_event(const struct trial *trial, const struct event_request *event, int error,
                         struct error *err)
{
    if (perf_access_error())
        return perf_refuse(error, err);
    if (is_denial(error) && trial->target == TARGET_MACHINE)
        return fail(err, ERR_OS,
                    "cannot sample the whole machine: that needs root, or `sudo sysctl "
                    "kernel.perf_event_paranoid=0`");
    if (trial->attrs->cgroup && !follows_cgroup(trial))
        return fail(err, ERR_UNSUPPORTED,
                    "%s: perf events do not follow this cgroup; give one of cgroup v2, or of the "
                    "perf_event controller",
                    trial->attrs->cgroup->path);
    if (is_denial(error) && event->wants_kernel)
        return fail(err, ERR_OS,
                    "cannot sample %s: the kernel's side needs root, or `sudo sysctl "
                    "kernel.perf_event_paranoid=1`",
                    event->name);
    struct perf_event_attr imprecise = wanted_attr(trial, event, trial->options->period);
    imprecise.precise_ip = 0;
    if (event->precision && !try_attr(trial, &imprecise, event->wants_kernel))
        return fail(err, ERR_UNSUPPORTED,
                    "cannot sample %s: this processor is not that precise; try with fewer p's",
                    event->name);
    if (error == ENOENT || error == EOPNOTSUPP || error == ENODEV || error == EINVAL)
        return fail(err, ERR_UNSUPPORTED,
                    "cannot sample %s: this machine has no such counter, and most virtual ones "
                    "have none at all; cpu-clock works everywhere",
                    event->name);
    return perf_refuse(error, err);
}

static bool refuse_branches(struct error *err)
{
    return fail(err, ERR_UNSUPPORTED,
                "cannot take branch stacks: they need a hardware event on a processor that records "
                "branches (Intel LBR, AMD Zen 4, ARM BRBE), which most virtual machines hide; "
                "without -b, heatmaps and BOLT profiles are made from plain samples");
}

static bool is_cycles(uint32_t perf_type, uint64_t perf_config)
{
    return perf_type == PERF_TYPE_HARDWARE && perf_config == PERF_COUNT_HW_CPU_CYCLES;
}

static bool add_event(const struct trial *trial, const struct event_request *event,
                      struct error *err)
{
    uint64_t period = trial->options->period;
    // The kernel would use its shortest, and still weigh the samples by ours.
    if (period && period < SHORTEST_CLOCK_PERIOD_NS &&
        perf_event_counts_time(event->perf_type, event->perf_config))
        return fail(err, ERR_USAGE, "for %s, -c is in nanoseconds and takes %d or more",
                    event->name, SHORTEST_CLOCK_PERIOD_NS);
    struct perf_event_attr attr = wanted_attr(trial, event, period);
    int error = try_attr(trial, &attr, event->wants_kernel);
    if (error)
        return refuse_event(trial, event, error, err);
    if (trial->options->wants_branches) {
        attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
        attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
        if (try_attr(trial, &attr, event->wants_kernel))
            return refuse_branches(err);
    }
    if (attr.type == PERF_TYPE_SOFTWARE && attr.exclude_kernel &&
        (attr.config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
         attr.config == PERF_COUNT_SW_CPU_MIGRATIONS))
        warn_of(trial->warnings,
                "%s happen only in the kernel, which is left out, so they give no samples; "
                "--off-cpu shows blocked time to any user",
                event->name);
    vec_push(&trial->attrs->events, attr);
    return true;
}

static bool add_chosen_event(const struct trial *trial, struct event_request event,
                             struct error *err)
{
    if (event.perf_type != PERF_TYPE_SOFTWARE && perf_scope_error(SCOPE_COUNTERS) == ETIME) {
        if (!is_cycles(event.perf_type, event.perf_config))
            return fail(err, ERR_UNSUPPORTED,
                        "cannot sample %s: this machine's counters never fire; cpu-clock works "
                        "everywhere",
                        event.name);
        warn_of(trial->warnings,
                "this machine's counters never fire, so cpu-clock is sampled in place of cycles");
        event.perf_type = PERF_TYPE_SOFTWARE;
        event.perf_config = PERF_COUNT_SW_CPU_CLOCK;
        event.precision = 0;
    }
    return add_event(trial, &event, err);
}

static bool add_default_event(const struct trial *trial, struct error *err)
{
    static const struct event_request cycles = {"cycles", PERF_TYPE_HARDWARE,
                                                PERF_COUNT_HW_CPU_CYCLES};
    static const struct event_request clock = {"cpu-clock", PERF_TYPE_SOFTWARE,
                                               PERF_COUNT_SW_CPU_CLOCK};
    struct error ignored;
    return (!trial->options->wants_off_cpu && perf_scope_error(SCOPE_COUNTERS) != ETIME &&
            add_event(trial, &cycles, &ignored)) ||
           add_event(trial, &clock, err);
}

static void add_switch_samples(const struct trial *trial)
{
    static const struct event_request switches = {"context-switches", PERF_TYPE_SOFTWARE,
                                                  PERF_COUNT_SW_CONTEXT_SWITCHES};
    struct perf_event_attr attr = wanted_attr(trial, &switches, 1);
    // On ARM the unwinder does without the first register, which tells what a thread waits for.
    attr.sample_regs_user |= attr.sample_regs_user != 0;
    trial->attrs->has_switch_samples = !try_attr(trial, &attr, true);
    if (trial->attrs->has_switch_samples)
        vec_push(&trial->attrs->events, attr);
}

// Root's draining thread goes before all others, and needs none.
static void add_backup(struct perf_attrs *attrs, const struct sampler_options *options)
{
    struct perf_event_attr *attr = &attrs->events.items[0];
    attrs->has_backup = geteuid() != 0 && attrs->events.count == 1 && !options->wants_off_cpu &&
                        !options->wants_branches && options->stacks != STACKS_FP &&
                        (attr->sample_type & PERF_SAMPLE_STACK_USER);
    if (!attrs->has_backup)
        return;
    attrs->backup = *attr;
    attrs->backup.exclude_callchain_user = 0;
    attr->mmap = attr->mmap2 = attr->build_id = attr->comm = attr->comm_exec = attr->task = 0;
}

static void add_switches(struct perf_attrs *attrs, enum target_kind target)
{
    attrs->has_switches = true;
    attrs->switches = perf_idle_attr();
    attrs->switches.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    attrs->switches.inherit = target != TARGET_MACHINE;
    attrs->switches.context_switch = attrs->switches.sample_id_all = 1;
}

bool perf_attrs_settle(struct perf_attrs *attrs, const struct sampler_target *target,
                       const struct sampler_options *options, uint32_t cpu,
                       struct warnings *warnings, struct error *err)
{
    *attrs = (struct perf_attrs){.stack_bytes = options->stack_bytes, .cgroup = target->cgroup};
    if (!attrs->stack_bytes && options->stacks == STACKS_FP)
        attrs->stack_bytes = FP_STACK_BYTES;
    cpu_counter_types("/sys/bus/event_source/devices", &attrs->counter_type_of_cpu);
    struct trial trial = {attrs, options, target->kind, cpu, warnings};
    if (!options->event_count && !add_default_event(&trial, err))
        return false;
    for (size_t i = 0; i < options->event_count; i++)
        if (!add_chosen_event(&trial, options->events[i], err))
            return false;
    if (options->wants_off_cpu && !attrs->events.items[0].exclude_kernel)
        add_switch_samples(&trial);
    add_backup(attrs, options);
    if (!options->wants_off_cpu)
        add_switches(attrs, target->kind);
    return true;
}

// A thread counts towards its next sample on each CPU apart, so each can hold back an interval.
struct sampling_clock perf_attrs_clock(const struct perf_attrs *attrs, size_t cpu_count)
{
    vec_each (attr, &attrs->events) {
        bool counts_cycles = is_cycles(attr->type, attr->config) && attr->freq;
        if (attr->exclude_user ||
            !(counts_cycles || perf_event_counts_time(attr->type, attr->config)))
            continue;
        uint64_t interval_ns = attr->freq ? NS_PER_SECOND / attr->sample_freq
                                          : MIN(attr->sample_period, 3600 * NS_PER_SECOND);
        return (struct sampling_clock){.type = (uint32_t)(attr - attrs->events.items),
                                       .interval_ns = interval_ns,
                                       .most_missed_ns = interval_ns * cpu_count,
                                       .counts_cycles = counts_cycles};
    }
    return (struct sampling_clock){0};
}

void perf_attrs_free(struct perf_attrs *attrs)
{
    vec_free(&attrs->events);
    id_map_free(&attrs->counter_type_of_cpu);
}
