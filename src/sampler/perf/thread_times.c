#include "sampler/perf/thread_times.h"

#include "os/proc.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SHORT_LIFE_INTERVALS = 4, MANY_SHORT_CHILDREN = 8, MOST_BARRIERS = 64 };

struct followed_thread {
    uint32_t pid, tid, parent_tid;
    int fd; // -1 if it has inherited the event
    int barrier_fd;
    uint32_t short_children;
    // Its event adds up its descendants' time too, or has counted from the middle of an exec.
    bool is_unreadable;
    bool has_ended;
};

static int open_event(struct perf_event_attr attr, uint32_t tid, uint32_t cpu)
{
    return (int)syscall(SYS_perf_event_open, &attr, (pid_t)tid, (int)cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static struct perf_event_attr time_attr(enum target_kind target)
{
    struct perf_event_attr attr = perf_idle_attr();
    attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
    attr.sample_id_all = attr.inherit = attr.inherit_stat = 1;
    // The kernel pairs two threads' events by their order, and pinned ones are inherited first.
    attr.pinned = 1;
    attr.enable_on_exec = target == TARGET_COMMAND;
    return attr;
}

bool perf_thread_times_open(struct perf_thread_times *times, enum target_kind target, uint32_t cpu,
                            uint64_t interval_ns, size_t ring_bytes)
{
    *times = (struct perf_thread_times){.attr = time_attr(target),
                                        .cpu = cpu,
                                        .interval_ns = interval_ns,
                                        .ring_fd = open_event(perf_idle_attr(), 0, cpu)};
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    for (size_t bytes = MAX(ring_bytes, page_bytes); bytes >= page_bytes; bytes /= 2)
        if (ring_map(&times->ring, times->ring_fd, bytes))
            return true;
    close_descriptor(&times->ring_fd);
    return false;
}

void perf_thread_times_close(struct perf_thread_times *times)
{
    if (!times->ring.control)
        return;
    vec_each (thread, &times->threads) {
        close_descriptor(&thread->fd);
        close_descriptor(&thread->barrier_fd);
    }
    vec_free(&times->threads);
    id_map_free(&times->index_of_tid);
    ring_unmap(&times->ring);
    close_descriptor(&times->ring_fd);
}

static struct followed_thread *find_living(const struct perf_thread_times *times, uint32_t tid)
{
    uint32_t index = id_map_get(&times->index_of_tid, tid);
    return index == NO_ID || times->threads.items[index].has_ended ? NULL
                                                                   : &times->threads.items[index];
}

static struct followed_thread *follow(struct perf_thread_times *times, uint32_t pid, uint32_t tid)
{
    *id_map_slot(&times->index_of_tid, tid) = (uint32_t)times->threads.count;
    vec_push(&times->threads,
             (struct followed_thread){.pid = pid, .tid = tid, .fd = -1, .barrier_fd = -1});
    return &vec_last(&times->threads);
}

int perf_thread_times_add(struct perf_thread_times *times, uint32_t pid, uint32_t tid)
{
    if (!times->ring.control)
        return 0;
    struct followed_thread *thread = follow(times, pid, tid);
    thread->is_unreadable = times->attr.enable_on_exec;
    thread->fd = open_event(times->attr, tid, times->cpu);
    if (thread->fd < 0 || ioctl(thread->fd, PERF_EVENT_IOC_SET_OUTPUT, times->ring_fd) != 0)
        return errno;
    return 0;
}

void perf_thread_times_enable(struct perf_thread_times *times)
{
    vec_each (thread, &times->threads)
        ioctl(thread->fd, PERF_EVENT_IOC_ENABLE, 0);
}

static void end_thread(struct perf_thread_times *times, struct followed_thread *thread)
{
    thread->has_ended = true;
    times->barrier_count -= thread->barrier_fd >= 0;
    close_descriptor(&thread->barrier_fd);
    times->ended_count += thread->fd < 0;
}

// schedstat = running_ns waiting_ns turns
static bool read_cpu_ns(uint32_t pid, uint32_t tid, uint64_t *ret)
{
    AUTO_FREE char *name = xasprintf("task/%" PRIu32 "/schedstat", tid);
    CLEANUP(buffer_free) struct buffer text = {0};
    *ret = proc_read(pid, name, &text) ? strtoull(buffer_text(&text), NULL, 10) : 0;
    return *ret;
}

// For a thread of which no record will tell.
static void ask_for_time(struct perf_thread_times *times, struct followed_thread *thread,
                         uint64_t time_ns)
{
    uint64_t count_and_ns[2];
    bool is_known = thread->fd < 0 ? read_cpu_ns(thread->pid, thread->tid, &count_and_ns[1])
                                   : !thread->is_unreadable &&
                                         read(thread->fd, count_and_ns, sizeof count_and_ns) ==
                                             sizeof count_and_ns;
    if (is_known)
        GIVE_EVENT(times->sink, EVENT_THREAD_TIME,
                   .thread_time = {.pid = thread->pid,
                                   .tid = thread->tid,
                                   .time_ns = time_ns,
                                   .cpu_ns = count_and_ns[1]});
    end_thread(times, thread);
}

void perf_thread_times_note(struct perf_thread_times *times, const struct space_event *change)
{
    struct followed_thread *thread = find_living(times, change->tid);
    if (change->change == SPACE_EXIT && thread && thread->fd >= 0)
        ask_for_time(times, thread, change->time_ns);
    if (change->change != SPACE_FORK || !times->ring.control)
        return;
    if (!thread)
        follow(times, change->pid, change->tid)->parent_tid = change->parent.tid;
    struct followed_thread *parent = find_living(times, change->parent.tid);
    if (parent)
        parent->is_unreadable = true;
}

// When a thread follows a relative on a CPU, the kernel saves work by letting the two swap events.
// A short thread then takes the sample that its parent has nearly earned, and leaves it a new event
// that starts from zero. An event that is not inherited forbids such swaps for later children. That
// makes their switches dearer, so only a thread that starts many short ones gets it.
static void note_short_child(struct perf_thread_times *times, uint32_t parent_tid)
{
    struct followed_thread *parent = find_living(times, parent_tid);
    if (!parent || times->barrier_count == MOST_BARRIERS ||
        ++parent->short_children != MANY_SHORT_CHILDREN)
        return;
    parent->barrier_fd = open_event(perf_idle_attr(), parent_tid, times->cpu);
    times->barrier_count += parent->barrier_fd >= 0;
}

// read = pid:u32 tid:u32 count:u64 enabled_ns:u64 pid:u32 tid:u32 time:u64
static void take_record(void *context, const uint8_t *bytes)
{
    struct perf_thread_times *times = context;
    struct perf_record record = perf_record_at(bytes, false);
    if (record.type != PERF_RECORD_READ)
        return;
    struct thread_time ended = {0};
    ended.pid = cursor_u32(&record.body);
    ended.tid = cursor_u32(&record.body);
    cursor_u64(&record.body);
    ended.cpu_ns = cursor_u64(&record.body);
    cursor_u64(&record.body);
    ended.time_ns = cursor_u64(&record.body);
    // A thread that began while we attached may have two events, and so have its descendants.
    uint32_t index = id_map_get(&times->index_of_tid, ended.tid);
    struct followed_thread *thread = index == NO_ID ? NULL : &times->threads.items[index];
    if (record.body.failed || ended.tid == times->last_ended_tid || (thread && thread->fd >= 0))
        return;
    times->last_ended_tid = ended.tid;
    if (thread)
        end_thread(times, thread);
    if (thread && ended.cpu_ns < SHORT_LIFE_INTERVALS * times->interval_ns)
        note_short_child(times, thread->parent_tid);
    GIVE_EVENT(times->sink, EVENT_THREAD_TIME, .thread_time = ended);
}

// A thread's own event stays open, since closing it would take it from the descendants too.
static void drop_ended_threads(struct perf_thread_times *times)
{
    id_map_free(&times->index_of_tid);
    vec_keep_if(thread, &times->threads, !thread->has_ended || thread->fd >= 0);
    for (uint32_t i = 0; i < times->threads.count; i++)
        *id_map_slot(&times->index_of_tid, times->threads.items[i].tid) = i;
    times->ended_count = 0;
}

void perf_thread_times_drain(struct perf_thread_times *times, bool is_last)
{
    if (!times->ring.control)
        return;
    ring_drain(&times->ring, RING_ALL, (struct record_sink){take_record, times});
    if (times->ended_count > times->threads.count / 2)
        drop_ended_threads(times);
    if (!is_last)
        return;
    uint64_t now_ns = monotonic_now_ns();
    vec_each (thread, &times->threads)
        if (!thread->has_ended)
            ask_for_time(times, thread, now_ns);
}
