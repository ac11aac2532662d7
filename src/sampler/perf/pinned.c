#include "sampler/perf/pinned.h"

#include "base/parallel.h"
#include "os/proc.h"
#include "os/remote_memory.h"
#include "os/scheduling.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    // From the kernel's stamp on a sample until the thread has left the CPU, if it does at once.
    AT_ONCE_NS = 200000,
    // The scheduler hardly ever moves a thread that has waited for less than this.
    UNMOVED_NS = 400000,
    COMPARED_STACK_BYTES = 512,
    MAX_CANDIDATES = 32,
};

// perf's numbers of two registers.
static const struct {
    uint8_t stack_pointer, first_argument;
} registers[ARCH_COUNT] = {
    [ARCH_X86_64] = {.stack_pointer = 7, .first_argument = 5},
    [ARCH_X86] = {.stack_pointer = 7, .first_argument = 1},
    [ARCH_AARCH64] = {.stack_pointer = 31, .first_argument = 0},
    [ARCH_ARM] = {.stack_pointer = 13, .first_argument = 0},
};

// A sample whose thread may still be as it was then.
struct candidate {
    uint64_t position, time_ns;
    uint32_t tid;
    bool is_in_kernel, was_preempted_at_once;
    enum { THREAD_SAMPLED, THREAD_STOPPED, THREAD_RAN_ON } state;
};

struct pinned {
    struct still_thread observed;
    struct candidate current; // that one's
    VEC(struct candidate) candidates;

    struct pinned_options options;
    uint32_t cpu;
    struct ring ring;
    uint64_t position; // in the ring
    struct perf_layouts layouts;
    pthread_t thread;
    pid_t tid;
    sem_t has_started;
    atomic_bool should_stop;
    uint8_t record[RECORD_MAX_BYTES];
};

// A thread that was sampled in the kernel leaves the CPU only on its way back to user mode.
static void follow_switch(struct candidate *candidate, uint16_t flags, uint32_t tid,
                          uint64_t time_ns)
{
    // A thread that began while we attached may tell of each switch twice.
    if (candidate->tid != tid ||
        (candidate->state == THREAD_STOPPED && flags & PERF_RECORD_MISC_SWITCH_OUT))
        return;
    candidate->was_preempted_at_once =
        flags & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT && time_ns - candidate->time_ns < AT_ONCE_NS;
    bool stops = candidate->state == THREAD_SAMPLED && flags & PERF_RECORD_MISC_SWITCH_OUT &&
                 (candidate->is_in_kernel || candidate->was_preempted_at_once);
    candidate->state = stops ? THREAD_STOPPED : THREAD_RAN_ON;
}

// switch = header [other_pid:u32 other_tid:u32] pid:u32 tid:u32 time:u64 ...
static void take_switch(struct pinned *pinned, uint16_t flags, bool has_other)
{
    uint64_t position = pinned->position + (has_other ? 16 : 8);
    uint32_t tid = load_u32(ring_word_at(&pinned->ring, position) + 4, false);
    uint64_t time_ns = load_u64(ring_word_at(&pinned->ring, position + 8), false);
    // With --off-cpu a switch has a sample of its own, which is of use only if the thread blocks.
    if (pinned->options.attrs->has_switch_samples && flags & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT &&
        pinned->candidates.count && vec_last(&pinned->candidates).tid == tid)
        pinned->candidates.count--;
    follow_switch(&pinned->current, flags, tid, time_ns);
    vec_each (candidate, &pinned->candidates)
        follow_switch(candidate, flags, tid, time_ns);
    vec_keep_if(candidate, &pinned->candidates, candidate->state != THREAD_RAN_ON);
}

// sample = header id:u64 ip:u64 pid:u32 tid:u32 time:u64 ...
static void take_sample(struct pinned *pinned, uint16_t flags)
{
    struct candidate sample = {
        .position = pinned->position,
        .tid = load_u32(ring_word_at(&pinned->ring, pinned->position + 24) + 4, false),
        .time_ns = load_u64(ring_word_at(&pinned->ring, pinned->position + 32), false),
        .is_in_kernel = (flags & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL};
    if (pinned->candidates.count == MAX_CANDIDATES)
        memmove(pinned->candidates.items, pinned->candidates.items + 1,
                --pinned->candidates.count * sizeof sample);
    vec_push(&pinned->candidates, sample);
}

// The kernel may be about to write over a record that is this old.
static bool is_outrun(const struct pinned *pinned, uint64_t position)
{
    return ring_head(&pinned->ring) - position > pinned->ring.data_bytes / 4 * 3;
}

static void read_new_records(struct pinned *pinned)
{
    for (uint64_t head = ring_head(&pinned->ring); pinned->position < head;) {
        struct perf_event_header header = ring_header_at(&pinned->ring, pinned->position);
        if (is_outrun(pinned, pinned->position) || header.size < RECORD_HEADER_BYTES) {
            header.type = PERF_RECORD_LOST;
            pinned->position = head;
            header.size = 0;
        }
        if (header.type == PERF_RECORD_SAMPLE) {
            take_sample(pinned, header.misc);
        } else if (header.type == PERF_RECORD_SWITCH ||
                   header.type == PERF_RECORD_SWITCH_CPU_WIDE) {
            take_switch(pinned, header.misc, header.type == PERF_RECORD_SWITCH_CPU_WIDE);
        } else if (header.type == PERF_RECORD_LOST) {
            pinned->current.state = THREAD_RAN_ON;
            pinned->candidates.count = 0;
        }
        pinned->position += header.size;
    }
}

static bool has_same_stack(const struct sample_event *sample)
{
    uint8_t now[COMPARED_STACK_BYTES];
    uint64_t sp = sample_register(sample, registers[architecture_of_host()].stack_pointer);
    size_t size = sp ? MIN(sample->stack_bytes, sizeof now) : 0;
    size = size ? remote_read((pid_t)sample->tid, sp, now, size) : 0;
    return !size || memcmp(now, sample->stack, size) == 0;
}

static bool is_still_here(const struct pinned *pinned, const struct sample_event *sample)
{
    struct proc_stat stat;
    return proc_read_stat(sample->pid, sample->tid, &stat) && stat.cpu == pinned->cpu;
}

// This CPU's ring tells whether the thread has run here. Had it been moved, it would nearly always
// have changed the top of its stack. The kernel is asked, which is slow, only after a longer wait,
// or if the system call that was sampled may have written there.
static bool has_stood_still(const struct still_thread *thread)
{
    struct pinned *pinned = (struct pinned *)thread;
    const struct sample_event *sample = &thread->raw->sample;
    bool is_recent = monotonic_now_ns() - sample->time_ns < UNMOVED_NS;
    bool is_here = has_same_stack(sample)
                       ? is_recent || is_still_here(pinned, sample)
                       : pinned->current.is_in_kernel && pinned->current.was_preempted_at_once &&
                             is_still_here(pinned, sample);
    read_new_records(pinned);
    return is_here && pinned->current.state == THREAD_STOPPED;
}

static void observe_current(struct pinned *pinned)
{
    const struct perf_attrs *attrs = pinned->options.attrs;
    struct sample_observer *observer = pinned->options.observer;
    if (pinned->current.state != THREAD_STOPPED || is_outrun(pinned, pinned->current.position))
        return;
    struct perf_record record =
        perf_record_at(ring_peek(&pinned->ring, pinned->current.position, pinned->record), false);
    struct raw_sample raw = {0};
    if (!perf_decode_sample(&pinned->layouts, &record, NULL, &raw.sample) ||
        !observer->wants(observer, raw.sample.pid))
        return;
    pinned->observed = (struct still_thread){.raw = &raw, .has_stood_still = has_stood_still};
    if (attrs->has_switch_samples && raw.sample.type == attrs->events.count - 1) {
        raw.cause = SAMPLED_AT_SWITCH;
        pinned->observed.first_argument =
            sample_register(&raw.sample, registers[architecture_of_host()].first_argument);
    }
    observer->observe(observer, &pinned->observed);
}

static void observe_new_samples(struct pinned *pinned)
{
    for (read_new_records(pinned); pinned->candidates.count && !pinned->should_stop;) {
        pinned->current = pinned->candidates.items[--pinned->candidates.count];
        observe_current(pinned);
    }
}

// A change of cpusets, or the CPU's going offline, moves the thread away.
static bool is_in_place(const struct pinned *pinned)
{
    if (sched_getcpu() == (int)pinned->cpu || pin_to_cpu(pinned->cpu))
        return true;
    if (!pinned->should_stop)
        warn_of(pinned->options.warnings,
                "jitsight may not run on every CPU that the program runs on, and so cannot read an "
                "interpreter's frames there; start it in the program's cpuset");
    return false;
}

static void *run(void *argument)
{
    struct pinned *pinned = argument;
    sigset_t wakers;
    sigemptyset(&wakers);
    sigaddset(&wakers, SIGIO);
    pinned->tid = gettid();
    ask_for_prompt_turns();
    sem_post(&pinned->has_started);
    pin_to_cpu(pinned->cpu);
    while (!pinned->should_stop) {
        if (sigwaitinfo(&wakers, NULL) != SIGIO)
            continue;
        if (is_in_place(pinned))
            observe_new_samples(pinned);
        if (ring_free_bytes(&pinned->ring) < pinned->ring.data_bytes / 4 * 3)
            eventfd_write(pinned->options.filling_fd, 1);
    }
    return NULL;
}

static void destroy(struct pinned *pinned)
{
    vec_free(&pinned->candidates);
    sem_destroy(&pinned->has_started);
    perf_layouts_free(&pinned->layouts);
    free(pinned);
}

struct pinned *pinned_start(const struct perf_cpu *cpu, const struct pinned_options *options)
{
    struct pinned *pinned = xcalloc(1, sizeof *pinned);
    pinned->options = *options;
    pinned->cpu = cpu->number;
    pinned->ring = cpu->main.ring;
    pinned->position = ring_head(&pinned->ring);
    // The sampler's own layouts change when a CPU is added.
    CLEANUP(event_log_free) struct event_log unused = {0};
    vec_each (attr, &options->attrs->events)
        perf_layouts_add(&pinned->layouts, cursor_over(attr, sizeof *attr, false), &unused);
    vec_each (event, &cpu->events)
        if (event->type < options->attrs->events.count)
            perf_layouts_add_id(&pinned->layouts, event->id, event->type);
    sem_init(&pinned->has_started, 0, 0);
    struct error err;
    if (!start_thread(&pinned->thread, run, pinned, &err)) {
        warn_of(options->warnings, "an interpreter's frames cannot be read: %s", err.text);
        destroy(pinned);
        return NULL;
    }
    while (sem_wait(&pinned->has_started) != 0 && errno == EINTR)
        continue;
    return pinned;
}

void pinned_stop(struct pinned *pinned)
{
    if (!pinned)
        return;
    pinned->should_stop = true;
    pthread_kill(pinned->thread, SIGIO);
    pthread_join(pinned->thread, NULL);
    destroy(pinned);
}

// Unlike `wakeup_events`, a signal can be asked for after the events are open and inherited. So a
// program without an interpreter pays nothing.
void pinned_listen(const struct pinned *pinned, const struct perf_cpu *cpu, bool is_on)
{
    struct f_owner_ex owner = {.type = F_OWNER_TID, .pid = pinned->tid};
    vec_each (fd, &cpu->switch_fds)
        ioctl(*fd, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    vec_each (event, &cpu->events)
        if (event->type < pinned->options.attrs->events.count &&
            fcntl(event->fd, F_SETOWN_EX, &owner) == 0)
            fcntl(event->fd, F_SETFL, is_on ? O_ASYNC : 0);
}
