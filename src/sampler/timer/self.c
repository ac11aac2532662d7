#include "sampler/timer/self.h"

#include "base/text.h"
#include "os/proc.h"
#include "sampler/timer/process.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAUSE_PER_COST = 20 };

// The handler is never taken away, since the program may have put one in front that calls it.
static struct {
    _Atomic pid_t owner; // A forked child inherits all this, but no timer.
    atomic_bool is_open;
    atomic_uint running_handlers;
    struct capture capture;
    bool is_installed;
    struct sigaction programs_action;
} shared;

struct timed_thread {
    uint32_t tid;
    timer_t timer;
};

struct self_timer {
    struct sampler sampler;
    struct warnings *warnings;
    int refusal_errno;
    struct timer_output output;
    struct timer_process process;
    VEC(struct timed_thread) threads;
    uint64_t next_listing_ns, untimed_threads;
    uint64_t used_at_start_ns, used_ns; // by the program's threads; the second until the stop
    bool has_stopped;
};

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number;
    if (!capture_owns_signal(&shared.capture, info)) {
        capture_forward(&shared.programs_action, info, context);
        return;
    }
    int saved_errno = errno;
    shared.running_handlers++;
    if (shared.is_open)
        capture_sample(&shared.capture, info, context);
    shared.running_handlers--;
    errno = saved_errno;
}

// Where another handler has come in front of ours, taking that for the program's could make a loop.
static void install_handler(void)
{
    struct sigaction present;
    sigaction(TIMER_SIGNAL, NULL, &present);
    if (shared.is_installed && is_real_handler(&present))
        return;
    shared.programs_action = present;
    shared.is_installed = true;
    struct sigaction ours = capture_action(on_signal, &present);
    sigaction(TIMER_SIGNAL, &ours, NULL);
}

// The timer of a thread that has ended has no interval, even if its id has been given to another.
static bool is_ticking(timer_t timer)
{
    struct itimerspec times;
    return timer_gettime(timer, &times) == 0 &&
           (times.it_interval.tv_sec || times.it_interval.tv_nsec);
}

static void follow_threads(struct self_timer *self)
{
    uint64_t cpu_before_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID), untimed = 0;
    CLEANUP(id_map_free) struct id_map timed = {0};
    for (size_t i = self->threads.count; i--;) {
        struct timed_thread *thread = &self->threads.items[i];
        if (is_ticking(thread->timer)) {
            id_map_number(&timed, thread->tid);
        } else {
            timer_delete(thread->timer);
            *thread = self->threads.items[--self->threads.count];
        }
    }
    u32_vec tids = {0};
    proc_list_threads(self->process.mappings.pid, &tids);
    vec_each (tid, &tids) {
        struct timed_thread thread = {*tid};
        if (id_map_get(&timed, *tid) != NO_ID)
            continue;
        if (capture_start_timer(&shared.capture, (pid_t)*tid, &thread.timer))
            vec_push(&self->threads, thread);
        else
            untimed += errno == EAGAIN;
    }
    vec_free(&tids);
    self->untimed_threads = MAX(self->untimed_threads, untimed);
    self->next_listing_ns =
        monotonic_now_ns() +
        PAUSE_PER_COST * (clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns);
}

static void wait_a_round(struct sampler *sampler, int timeout_ms)
{
    struct self_timer *self = (struct self_timer *)sampler;
    poll(NULL, 0, timeout_ms);
    if (monotonic_now_ns() >= self->next_listing_ns)
        follow_threads(self);
}

// Of all threads that the process has had, without those that now do the recording.
static uint64_t programs_cpu_ns(uint32_t pid)
{
    uint64_t ours_ns = 0;
    AUTO_VEC u32_vec tids = {0};
    proc_list_threads(pid, &tids);
    vec_each (tid, &tids) {
        struct proc_stat stat;
        if (proc_read_stat(pid, *tid, &stat) && text_equal(stat.name, RECORDING_THREAD_NAME))
            ours_ns += clock_now_ns(cpu_clock_of((pid_t)*tid));
    }
    return subtract_saturating(clock_now_ns(CLOCK_PROCESS_CPUTIME_ID), ours_ns);
}

static void drain(struct sampler *sampler, struct event_sink sink)
{
    struct self_timer *self = (struct self_timer *)sampler;
    self->output.sink = sink;
    timer_process_drain(&self->process, &(struct timer_reader){&self->output, self->warnings});
    if (!self->has_stopped)
        return;
    // For a dump or a marker file that was made at the last moment.
    timer_mappings_scan(&self->process.mappings, &self->output);
    // Threads come and go unseen, so only the sum of their time is known.
    GIVE_EVENT(
        sink, EVENT_THREAD_TIME,
        .thread_time = {.pid = self->process.mappings.pid,
                        .time_ns = monotonic_now_ns(),
                        .cpu_ns = subtract_saturating(self->used_ns, self->output.sampled_ns)});
}

static void stop_timers(struct self_timer *self)
{
    vec_each (thread, &self->threads)
        timer_delete(thread->timer);
    vec_free(&self->threads);
    shared.is_open = false;
    while (shared.running_handlers)
        sched_yield();
}

static void warn_of_blocked_threads(const struct self_timer *self)
{
    vec_each (thread, &self->threads) {
        struct proc_stat stat;
        struct proc_status status;
        if (proc_read_status(thread->tid, &status) &&
            has_signal(status.pending_signals & status.blocked_signals, TIMER_SIGNAL) &&
            proc_read_stat(self->process.mappings.pid, thread->tid, &stat) &&
            !text_equal(stat.name, RECORDING_THREAD_NAME))
            warn_of(self->warnings, "thread %s blocks SIGURG, so its time is missing", stat.name);
    }
}

static struct losses stop(struct sampler *sampler)
{
    struct self_timer *self = (struct self_timer *)sampler;
    warn_of_blocked_threads(self);
    stop_timers(self);
    self->has_stopped = true;
    self->used_ns =
        subtract_saturating(programs_cpu_ns(self->process.mappings.pid), self->used_at_start_ns);
    timer_warn_at_end(&self->output, self->refusal_errno, self->untimed_threads, self->warnings);
    return (struct losses){.samples = self->process.mailbox.header->lost_samples};
}

static void destroy(struct sampler *sampler)
{
    struct self_timer *self = (struct self_timer *)sampler;
    stop_timers(self);
    timer_process_free(&self->process);
    timer_output_free(&self->output);
    free(self);
    shared.owner = 0;
}

static bool refuse(int error, const char *cause, struct error *err)
{
    error_set(err, ERR_OS, "cannot start the timer: %s", cause);
    err->os_errno = error;
    return false;
}

static bool take_mailbox(struct mailbox *ret, struct error *err)
{
    if (atomic_exchange(&shared.owner, getpid()) == getpid())
        return refuse(EBUSY, "another recording of this process has it", err);
    shared.running_handlers = 0;
    ret->bytes = mailbox_usual_bytes();
    ret->header = mmap(NULL, ret->bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (ret->header != MAP_FAILED)
        return true;
    shared.owner = 0;
    return refuse(errno, strerror(errno), err);
}

struct sampler *self_timer_open(const struct sampler_options *options, int refusal_errno,
                                struct event_log *log, struct warnings *warnings, struct error *err)
{
    static const struct sampler_ops ops = {
        .wait = wait_a_round, .drain = drain, .stop = stop, .destroy = destroy};
    struct mailbox mailbox;
    if (!take_mailbox(&mailbox, err))
        return NULL;
    uint32_t pid = (uint32_t)getpid();
    struct self_timer *self = xmalloc(sizeof *self);
    *self = (struct self_timer){.sampler.ops = &ops,
                                .warnings = warnings,
                                .refusal_errno = refusal_errno,
                                .process = {mailbox, .mappings = {pid, pid}}};
    shared.capture = timer_output_init(&self->output, options, log);
    self->sampler.clock = timer_clock(&self->output);
    self->used_at_start_ns = programs_cpu_ns(pid);
    shared.capture.mailbox = mailbox;
    shared.is_open = true;
    timer_mappings_scan(&self->process.mappings, NULL);
    install_handler();
    follow_threads(self);
    if (self->threads.count)
        return &self->sampler;
    refuse(self->untimed_threads ? EAGAIN : EPERM,
           self->untimed_threads ? "no timer is left; raise `ulimit -i`"
                                 : "it needs timer_create and /proc",
           err);
    destroy(&self->sampler);
    return NULL;
}
