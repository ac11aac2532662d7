#include "sampler/perf/sampler.h"

#include "format/perf/changes.h"
#include "os/cgroup.h"
#include "os/cpu_list.h"
#include "os/proc.h"
#include "sampler/perf/cpu.h"
#include "sampler/perf/pinned.h"
#include "sampler/perf/ring_size.h"
#include "sampler/perf/sleep_probe.h"
#include "sampler/perf/thread_times.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { MAX_THREAD_LISTINGS = 8, SPARE_DESCRIPTORS = 16, CPU_CHECK_MS = 500 };

struct perf_sampler {
    struct sampler sampler;
    struct sampler_target target;
    struct warnings *warnings;
    struct perf_attrs attrs;
    size_t ring_bytes, backup_bytes;
    VEC(struct perf_cpu) cpus;
    VEC(struct pollfd) polls; // of the CPUs' rings
    u32_vec refused_cpus;
    uint64_t next_cpu_check_ns;
    int wait_factor;
    struct perf_layouts layouts;
    struct sleep_probe *probe;
    struct perf_thread_times thread_times;
    bool has_stopped;
    bool has_strangers; // processes outside our pid namespace, which all have pid 0

    pthread_mutex_t observer_lock; // held while the observer or the list of CPUs changes
    struct sample_observer *_Atomic observer;
    int filling_fd;

    // While draining.
    struct perf_cpu *draining;
    struct event_sink sink;
    struct event_log decoded; // changes and losses
};

static void stop_pinned(struct perf_cpu *cpu)
{
    if (cpu->pinned)
        pinned_listen(cpu->pinned, cpu, false);
    pinned_stop(cpu->pinned);
    cpu->pinned = NULL;
}

static void update_pinned(struct perf_sampler *perf, struct perf_cpu *cpu)
{
    struct pinned_options options = {.attrs = &perf->attrs,
                                     .observer = perf->observer,
                                     .warnings = perf->warnings,
                                     .filling_fd = perf->filling_fd};
    if (options.observer && !cpu->pinned)
        cpu->pinned = pinned_start(cpu, &options);
    if (cpu->pinned)
        pinned_listen(cpu->pinned, cpu, options.observer);
}

static void observe(struct sampler *sampler, struct sample_observer *observer)
{
    struct perf_sampler *perf = (struct perf_sampler *)sampler;
    pthread_mutex_lock(&perf->observer_lock);
    perf->observer = perf->has_stopped ? NULL : observer;
    vec_each (cpu, &perf->cpus)
        update_pinned(perf, cpu);
    pthread_mutex_unlock(&perf->observer_lock);
}

static void look_again(struct sampler *sampler, uint32_t pid, uint32_t tid)
{
    sleep_probe_ask(((struct perf_sampler *)sampler)->probe, pid, tid);
}

static void close_cpus(struct perf_sampler *perf)
{
    vec_each (cpu, &perf->cpus)
        perf_cpu_close(cpu);
    perf->cpus.count = perf->polls.count = perf->refused_cpus.count = 0;
}

static struct perf_cpu *add_cpu(struct perf_sampler *perf, uint32_t number)
{
    struct perf_cpu cpu;
    if (!perf_cpu_open(&cpu, &perf->attrs, number, perf->ring_bytes, perf->backup_bytes))
        return NULL;
    vec_push(&perf->cpus, cpu);
    vec_push(&perf->polls, (struct pollfd){.fd = cpu.main.fd, .events = POLLIN});
    if (perf->attrs.has_backup)
        vec_push(&perf->polls, (struct pollfd){.fd = cpu.backup.fd, .events = POLLIN});
    return &vec_last(&perf->cpus);
}

static void warn_of_cpu(const struct perf_sampler *perf, uint32_t number, int error)
{
    warn_of(perf->warnings, "CPU %" PRIu32 " cannot be sampled (%s), so what ran there is missing",
            number, strerror(error));
}

// Returns 0, or the error that stands in the way of all.
static int add_cpus(struct perf_sampler *perf, const u32_vec *numbers, const u32_vec *online)
{
    int error = 0;
    vec_each (number, numbers) {
        struct perf_cpu *cpu = add_cpu(perf, *number);
        bool is_online = cpu_list_has(online, *number);
        error = cpu ? error : errno;
        if (cpu) {
            cpu->is_online = is_online;
        } else if (error == ENOMEM || error == EMFILE) {
            return error;
        } else if (is_online) {
            warn_of_cpu(perf, *number, error);
            vec_push(&perf->refused_cpus, *number);
        }
    }
    return perf->cpus.count ? 0 : error;
}

static bool open_largest_rings(struct perf_sampler *perf, const u32_vec *online, struct error *err)
{
    uint64_t stack_bytes = perf->attrs.stack_bytes;
    // A thread's events can wait on a CPU that is offline, and only those are inherited.
    u32_vec numbers = {0};
    cpu_list_of_machine(perf->target.kind == TARGET_MACHINE ? CPUS_ONLINE : CPUS_PRESENT, &numbers);
    perf->ring_bytes = ring_size_wanted(&perf->attrs, numbers.count, stack_bytes);
    perf->backup_bytes = ring_size_of_backup(perf->ring_bytes, numbers.count);
    int error;
    while ((error = add_cpus(perf, &numbers, online)) == ENOMEM &&
           perf->ring_bytes / 2 >= ring_size_smallest(stack_bytes)) {
        close_cpus(perf);
        perf->ring_bytes /= 2;
        perf->backup_bytes = MAX(perf->backup_bytes / 2, (size_t)sysconf(_SC_PAGESIZE));
    }
    vec_free(&numbers);
    ring_size_fit_stacks(&perf->attrs, perf->ring_bytes, stack_bytes);
    if (error == ENOMEM)
        return fail(err, ERR_OS,
                    "cannot sample: no locked memory is left for the sample buffers; raise "
                    "`ulimit -l` or kernel.perf_event_mlock_kb, or end other recordings");
    return !error || perf_refuse(error, err);
}

// The machine's events run on from thread to thread, and so miss no short one.
static void open_thread_times(struct perf_sampler *perf, uint32_t cpu)
{
    struct sampling_clock clock = perf_attrs_clock(&perf->attrs, perf->cpus.count);
    if (perf->target.kind == TARGET_MACHINE || !clock.interval_ns)
        return;
    if (perf_thread_times_open(&perf->thread_times, perf->target.kind, cpu, clock.interval_ns,
                               ring_size_of_thread_times(perf->ring_bytes)))
        perf->sampler.clock = clock;
    else
        warn_of(perf->warnings, "no locked memory is left to count the time of short threads; "
                                "raise `ulimit -l`");
}

// Opens the events of one thread on `count` CPUs. Returns 0 if that worked on any.
static int add_thread(struct perf_sampler *perf, struct perf_cpu *cpus, size_t count, uint32_t pid,
                      pid_t tid)
{
    bool has_started = perf->next_cpu_check_ns;
    int error = has_started ? 0 : perf_thread_times_add(&perf->thread_times, pid, (uint32_t)tid);
    if (error)
        return error;
    AUTO_FREE int *errors = xcalloc(count, sizeof *errors);
    bool has_worked = false;
    for (size_t i = 0; i < count; i++) {
        errors[i] = perf_cpu_add_events(&cpus[i], &perf->attrs, tid);
        if (errors[i] == EMFILE || errors[i] == ESRCH)
            return errors[i];
        has_worked |= !errors[i];
    }
    for (size_t i = 0; has_worked && i < count; i++)
        if (errors[i] && cpus[i].is_online)
            warn_of_cpu(perf, cpus[i].number, errors[i]);
    return has_worked ? 0 : errors[0];
}

// Threads begin while we attach, so they are listed until no new one shows.
static int add_process(struct perf_sampler *perf, struct perf_cpu *cpus, size_t count, uint32_t pid)
{
    CLEANUP(id_map_free) struct id_map seen = {0};
    int error = ESRCH;
    size_t known = SIZE_MAX;
    for (int listing = 0; listing < MAX_THREAD_LISTINGS && known != seen.entries.count; listing++) {
        known = seen.entries.count;
        u32_vec tids = {0};
        proc_list_threads(pid, &tids);
        // Some descriptors must be left for binaries and dumps, and for telling what went wrong.
        int spare[SPARE_DESCRIPTORS];
        for (size_t i = 0; i < COUNT_OF(spare); i++)
            spare[i] = fcntl(cpus->main.fd, F_DUPFD_CLOEXEC, 0);
        vec_each (tid, &tids) {
            if (id_map_number(&seen, *tid) < known || (error && error != ESRCH))
                continue;
            int thread_error = add_thread(perf, cpus, count, pid, (pid_t)*tid);
            error = thread_error == ESRCH ? error : thread_error;
            for (size_t i = 0; listing && i < count; i++)
                cpus[i].may_have_duplicates = true;
        }
        for (size_t i = 0; i < COUNT_OF(spare); i++)
            close_descriptor(&spare[i]);
        vec_free(&tids);
    }
    return error;
}

static bool refuse_process(const struct perf_sampler *perf, uint32_t pid, int error,
                           struct error *err)
{
    struct proc_stat stat = {0};
    if (error == ESRCH || !proc_read_stat(pid, pid, &stat))
        return fail(err, ERR_ABSENT, "process %" PRIu32 " has ended", pid);
    if (error == EMFILE)
        return fail(err, ERR_OS,
                    "cannot sample process %" PRIu32 ": its %" PRIu64 " threads need %" PRIu64
                    " descriptors; raise `ulimit -n`",
                    pid, stat.thread_count,
                    stat.thread_count *
                        (perf->cpus.count * (perf->attrs.events.count + perf->attrs.has_backup +
                                             perf->attrs.has_switches) +
                         (perf->sampler.clock.interval_ns != 0)));
    if (error == EACCES || error == EPERM)
        return fail(err, ERR_OS,
                    "cannot sample process %" PRIu32
                    ": it is another user's, or has changed its privileges; run as root",
                    pid);
    return perf_refuse(error, err);
}

static bool add_target(struct perf_sampler *perf, struct perf_cpu *cpus, size_t count,
                       struct error *err)
{
    const struct sampler_target *target = &perf->target;
    int error = target->kind == TARGET_MACHINE ? add_thread(perf, cpus, count, 0, -1) : 0;
    if (error)
        return perf_refuse(error, err);
    for (size_t i = 0; i < target->pid_count; i++) {
        error = target->kind == TARGET_COMMAND && !perf->next_cpu_check_ns
                    ? add_thread(perf, cpus, count, target->pids[i], (pid_t)target->pids[i])
                    : add_process(perf, cpus, count, target->pids[i]);
        if (error && i < target->pid_count - target->child_count)
            return refuse_process(perf, target->pids[i], error, err);
        struct error refusal;
        if (error && !refuse_process(perf, target->pids[i], error, &refusal) &&
            refusal.kind != ERR_ABSENT)
            warn_of(perf->warnings, "a child is left out: %s", refusal.text);
    }
    return true;
}

// The backup event's samples count as the first event's.
static void learn_ids(struct perf_sampler *perf, const struct perf_cpu *cpu)
{
    vec_each (event, &cpu->events)
        perf_layouts_add_id(&perf->layouts, event->id,
                            event->type < perf->attrs.events.count ? event->type : 0);
}

// The machine's events end for good when their CPU goes offline; those of threads come back.
static void add_late_cpu(struct perf_sampler *perf, struct perf_cpu *cpu, uint32_t number)
{
    if (cpu && cpu->events.count && perf->target.kind != TARGET_MACHINE)
        return;
    if (cpu)
        perf_cpu_disable(cpu);
    else
        cpu = add_cpu(perf, number);
    struct error err = {.os_errno = errno};
    bool ok = cpu && add_target(perf, cpu, 1, &err);
    if (cpu) {
        learn_ids(perf, cpu);
        stop_pinned(cpu);
        update_pinned(perf, cpu);
    }
    if (!ok) {
        warn_of_cpu(perf, number, err.os_errno ? err.os_errno : ENODEV);
        vec_push(&perf->refused_cpus, number);
        return;
    }
    if (perf->target.kind != TARGET_MACHINE)
        warn_of(perf->warnings,
                "CPU %" PRIu32 " was added during the recording, and the child processes that ran "
                "by then are not sampled there",
                number);
}

static void check_cpus(struct perf_sampler *perf)
{
    AUTO_VEC u32_vec online = {0};
    cpu_list_of_machine(CPUS_ONLINE, &online);
    vec_each (number, &online) {
        struct perf_cpu *known = NULL;
        vec_each (cpu, &perf->cpus)
            known = cpu->number == *number ? cpu : known;
        if (!(known && known->is_online) && !cpu_list_has(&perf->refused_cpus, *number))
            add_late_cpu(perf, known, *number);
    }
    vec_each (cpu, &perf->cpus)
        cpu->is_online = cpu_list_has(&online, cpu->number);
}

static void start(struct sampler *sampler)
{
    struct perf_sampler *perf = (struct perf_sampler *)sampler;
    if (perf->target.kind != TARGET_COMMAND) {
        vec_each (cpu, &perf->cpus)
            perf_cpu_enable(cpu);
        perf_thread_times_enable(&perf->thread_times);
    }
    // For the CPUs that come later.
    vec_each (attr, &perf->attrs.events)
        attr->disabled = attr->enable_on_exec = 0;
    perf->attrs.backup.disabled = perf->attrs.backup.enable_on_exec = 0;
    perf->next_cpu_check_ns = monotonic_now_ns() + CPU_CHECK_MS * NS_PER_MS;
}

static void wait_for_rings(struct sampler *sampler, int timeout_ms)
{
    struct perf_sampler *perf = (struct perf_sampler *)sampler;
    timeout_ms = sleep_probe_patience_ms(perf->probe, timeout_ms * perf->wait_factor);
    eventfd_t ignored;
    if (!perf->observer)
        poll(perf->polls.items, perf->polls.count, timeout_ms);
    else if (poll(&(struct pollfd){.fd = perf->filling_fd, .events = POLLIN}, 1, timeout_ms) > 0)
        eventfd_read(perf->filling_fd, &ignored);
    // Should the thread that opened a ring end, that would answer at once every time.
    vec_each (ring, &perf->polls)
        if (ring->revents & (POLLHUP | POLLERR))
            ring->fd = -1;
    uint64_t now_ns = monotonic_now_ns();
    if (now_ns >= perf->next_cpu_check_ns && pthread_mutex_trylock(&perf->observer_lock) == 0) {
        check_cpus(perf);
        pthread_mutex_unlock(&perf->observer_lock);
        perf->next_cpu_check_ns = now_ns + CPU_CHECK_MS * NS_PER_MS;
    }
}

static void take_sample(struct perf_sampler *perf, const struct perf_record *record)
{
    struct sampler_event event = {.kind = EVENT_SAMPLE};
    struct sample_event *sample = &event.raw.sample;
    if (!perf_decode_sample(&perf->layouts, record, NULL, sample) ||
        (perf->has_strangers && !sample->pid))
        return;
    if (perf->attrs.has_switch_samples && sample->type == perf->attrs.events.count - 1)
        event.raw.cause = SAMPLED_AT_SWITCH;
    event.raw.stack_was_dropped = sample->register_abi && !sample->stack; // as the backup's are
    perf->sink.take(perf->sink.context, &event);
}

// switch = pid:u32 tid:u32 time:u64 id:u64
static void take_switch(struct perf_sampler *perf, struct perf_record *record)
{
    struct thread_switch change = {.state = THREAD_RUNS};
    if (record->misc & PERF_RECORD_MISC_SWITCH_OUT)
        change.state =
            record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? THREAD_PREEMPTED : THREAD_BLOCKS;
    change.pid = cursor_u32(&record->body);
    change.tid = cursor_u32(&record->body);
    change.time_ns = cursor_u64(&record->body);
    sleep_probe_note(perf->probe, change);
    GIVE_EVENT(perf->sink, EVENT_SWITCH, .thread_switch = change);
}

static void take_change(struct perf_sampler *perf, const struct space_event *change)
{
    if (perf->has_strangers && !change->pid)
        return;
    if (perf->draining->may_have_duplicates && change->change == SPACE_FORK)
        vec_each (cpu, &perf->cpus)
            perf_cpu_forget_thread(cpu, change->tid,
                                   perf->attrs.events.count + perf->attrs.has_backup);
    perf_thread_times_note(&perf->thread_times, change);
    GIVE_EVENT(perf->sink, EVENT_CHANGE, .change = *change);
}

static void take_record(void *context, const uint8_t *bytes)
{
    struct perf_sampler *perf = context;
    struct perf_record record = perf_record_at(bytes, false);
    struct event_log *decoded = &perf->decoded;
    if (record.type == PERF_RECORD_SWITCH_CPU_WIDE ||
        (record.type == PERF_RECORD_SWITCH && !perf->probe) ||
        perf_cpu_is_duplicate(perf->draining, bytes))
        return;
    if (record.type == PERF_RECORD_SAMPLE)
        take_sample(perf, &record);
    else if (record.type == PERF_RECORD_SWITCH)
        take_switch(perf, &record);
    else if (perf_decode_change(&perf->layouts, &record, 0, decoded) && decoded->changes.count)
        take_change(perf, &decoded->changes.items[--decoded->changes.count]);
}

static void drain(struct sampler *sampler, struct event_sink sink)
{
    struct perf_sampler *perf = (struct perf_sampler *)sampler;
    perf->sink = perf->thread_times.sink = sink;
    vec_each (cpu, &perf->cpus) {
        perf->draining = cpu;
        perf_cpu_drain(cpu, (struct record_sink){take_record, perf});
    }
    GIVE_EVENT(sink, EVENT_LOSSES, .losses = {perf->decoded.lost_samples, perf->decoded.throttles});
    event_log_free(&perf->decoded);
    perf_thread_times_drain(&perf->thread_times, perf->has_stopped);
    if (perf->probe)
        sleep_probe_run(perf->probe, sink, perf->observer);
}

static struct losses stop(struct sampler *sampler)
{
    struct perf_sampler *perf = (struct perf_sampler *)sampler;
    pthread_mutex_lock(&perf->observer_lock);
    perf->has_stopped = true;
    vec_each (cpu, &perf->cpus)
        perf_cpu_disable(cpu);
    vec_each (cpu, &perf->cpus)
        stop_pinned(cpu);
    pthread_mutex_unlock(&perf->observer_lock);
    struct losses all = {0};
    vec_each (cpu, &perf->cpus) {
        struct losses losses = perf_cpu_losses(cpu, &perf->attrs);
        all.samples += losses.samples;
        all.missed_ticks += losses.missed_ticks;
    }
    return all;
}

static void destroy(struct sampler *sampler)
{
    struct perf_sampler *perf = (struct perf_sampler *)sampler;
    close_cpus(perf);
    close_descriptor(&perf->filling_fd);
    vec_free(&perf->cpus);
    vec_free(&perf->polls);
    vec_free(&perf->refused_cpus);
    sleep_probe_destroy(perf->probe);
    perf_thread_times_close(&perf->thread_times);
    perf_attrs_free(&perf->attrs);
    perf_layouts_free(&perf->layouts);
    free(perf);
}

static void declare_events(struct perf_sampler *perf, const struct sampler_options *options,
                           struct event_log *log)
{
    vec_each (attr, &perf->attrs.events)
        perf_layouts_add(&perf->layouts, cursor_over(attr, sizeof *attr, false), log);
    log->types.count -= perf->attrs.has_switch_samples;
    for (size_t i = 0; i < options->event_count; i++) {
        struct event_type *type = &log->types.items[i];
        if (type->precision)
            type->name = pool_format(&log->strings, "%s%s%.*s", type->name,
                                     strchr(type->name, ':') ? "" : ":", type->precision, "ppp");
    }
    vec_each (cpu, &perf->cpus)
        learn_ids(perf, cpu);
}

static void declare_off_cpu(struct perf_sampler *perf, struct event_log *log)
{
    struct event_type *clock = &log->types.items[0];
    perf->sampler.off_cpu_period_ns =
        clock->is_frequency ? NS_PER_SECOND / clock->rate : clock->rate;
    perf->sampler.clock = (struct sampling_clock){0}; // the switches tell the running time
    clock->name = pool_format(&log->strings, "wall-clock%s", strchrnul(clock->name, ':'));
    perf->probe = sleep_probe_create(&perf->target, perf->attrs.events.items[0].sample_stack_user,
                                     !perf->attrs.has_switch_samples);
}

// At a low rate, waking up to find nothing is most of the recorder's cost. So the waits grow with
// the time between two samples, but only a little: readers must not come too late.
static int wait_factor_for(const struct sampler_options *options)
{
    enum { USUAL_ROUNDS_HZ = 100, MOST_TIMES_LONGER = 5 };
    if (!options->rate_hz || options->wants_off_cpu)
        return 1;
    return (int)MAX(MIN(USUAL_ROUNDS_HZ / options->rate_hz, MOST_TIMES_LONGER), 1);
}

struct sampler *perf_sampler_open(const struct sampler_target *target,
                                  const struct sampler_options *options, struct event_log *log,
                                  struct warnings *warnings, struct error *err)
{
    static const struct sampler_ops ops = {.wait = wait_for_rings,
                                           .drain = drain,
                                           .stop = stop,
                                           .destroy = destroy,
                                           .start = start,
                                           .observe = observe,
                                           .look_again = look_again};
    if (target->kind == TARGET_MACHINE && !proc_has_our_pids()) {
        error_set(err, ERR_UNSUPPORTED,
                  "/proc is that of another pid namespace, so -a would read the wrong processes; "
                  "mount one of its own, as `unshare --mount-proc` does");
        return NULL;
    }
    struct perf_sampler *perf = xmalloc(sizeof *perf);
    *perf = (struct perf_sampler){.sampler = {.ops = &ops, .uses_perf = true},
                                  .target = *target,
                                  .warnings = warnings,
                                  .wait_factor = wait_factor_for(options),
                                  .observer_lock = PTHREAD_MUTEX_INITIALIZER,
                                  .filling_fd = eventfd(0, EFD_CLOEXEC)};
    u32_vec online = {0};
    cpu_list_of_machine(CPUS_ONLINE, &online);
    bool ok = perf_attrs_settle(&perf->attrs, target, options, online.items[0], warnings, err) &&
              open_largest_rings(perf, &online, err);
    if (ok)
        open_thread_times(perf, perf->cpus.items[0].number);
    ok = ok && add_target(perf, perf->cpus.items, perf->cpus.count, err);
    vec_free(&online);
    if (!ok) {
        destroy(&perf->sampler);
        return NULL;
    }
    perf->has_strangers = target->kind == TARGET_MACHINE && has_own_pid_namespace();
    if (perf->has_strangers)
        warn_of(warnings, "-a sees only the processes of this pid namespace; for all of the "
                          "machine's, start the container with --pid=host or hostPID");
    declare_events(perf, options, log);
    if (options->wants_off_cpu)
        declare_off_cpu(perf, log);
    return &perf->sampler;
}
