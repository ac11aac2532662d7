#include "sampler/thread_dump.h"

#include "base/text.h"
#include "os/proc.h"
#include "sampler/perf/sleep_probe.h"

#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum {
    // A reader now and then fails to read a sample, and more often one of a running thread.
    PROBES_WANTED = 2,
    SAMPLES_WANTED = 10,
    SAMPLING_MS = 200, // from a thread's first sample; it may block before it has enough
    PATIENCE_MS = 3000,
    // The feed drops copies of the stack when too many wait.
    PROBES_PER_ROUND = 64,
    MOST_STACK_BYTES = 1 << 20,
    ALL_STACKS_BYTES = 16 << 20,
};

struct progress {
    struct dumped_thread thread;
    unsigned samples;
    uint64_t first_sample_ns; // from perf events
    bool is_done;
};

struct thread_dump {
    struct sampler sampler;
    struct sampler *running; // or NULL
    uint32_t pid;
    struct sleep_probe *probe;
    struct sample_observer *_Atomic observer;
    _Atomic uint64_t begin_ns; // 0 before the dump and after it
    sem_t finished;

    // The draining thread's, while the dump goes on.
    VEC(struct progress) threads;
    struct id_map index_of_tid;
    size_t next_thread;
    struct event_sink sink;
    struct progress *probed;
    uint64_t switches; // of that one, before the probe
    struct buffer text;
};

static uint64_t count_switches(struct thread_dump *dump, uint32_t tid)
{
    static const char label[] = "voluntary_ctxt_switches:"; // and nonvoluntary ones
    uint64_t count = 0;
    if (proc_read(tid, "status", &dump->text))
        for (const char *at = buffer_text(&dump->text); (at = strstr(at, label)); at++)
            count += strtoull(at + strlen(label), NULL, 10);
    return count;
}

// One that has woken since is still running, or has been switched out once more.
static bool has_stood_still(struct thread_dump *dump, uint32_t tid)
{
    return proc_read(tid, "syscall", &dump->text) &&
           !starts_with(buffer_text(&dump->text), "running") &&
           count_switches(dump, tid) == dump->switches;
}

static void take_probe(void *context, const struct sampler_event *event)
{
    struct thread_dump *dump = context;
    struct sample_event sample = event->raw.sample;
    if (!has_stood_still(dump, sample.tid))
        return;
    sample.time_ns = observed_time_ns(&event->raw);
    sample.period = sample.count = 1;
    dump->probed->samples++;
    GIVE_EVENT(dump->sink, EVENT_SAMPLE, .raw.sample = sample);
}

static void probe_thread(struct thread_dump *dump, struct progress *progress)
{
    struct dumped_thread *thread = &progress->thread;
    dump->probed = progress;
    dump->switches = count_switches(dump, thread->tid);
    struct proc_stat stat = {0};
    if (proc_read_stat(dump->pid, thread->tid, &stat))
        snprintf(thread->name, sizeof thread->name, "%s", stat.name);
    thread->state = strchr("ZX", stat.state) ? '\0' : stat.state;
    if (!thread->state || thread->state == 'R') {
        progress->is_done = !thread->state || !dump->running;
        return;
    }
    bool has_channel =
        proc_read(thread->tid, "wchan", &dump->text) && !text_equal(buffer_text(&dump->text), "0");
    snprintf(thread->wait_channel, sizeof thread->wait_channel, "%s",
             has_channel ? buffer_text(&dump->text) : "");
    for (int i = 0; i < PROBES_WANTED; i++) {
        sleep_probe_ask(dump->probe, dump->pid, thread->tid);
        sleep_probe_run(dump->probe, (struct event_sink){take_probe, dump}, dump->observer);
    }
    // The kernel's own workers, as for io_uring, have no stack in user space.
    progress->is_done = progress->samples || has_stood_still(dump, thread->tid);
}

static void take_from_running(void *context, const struct sampler_event *event)
{
    struct thread_dump *dump = context;
    if (event->kind == EVENT_CHANGE)
        dump->sink.take(dump->sink.context, event);
    uint64_t begin_ns = dump->begin_ns;
    if (event->kind != EVENT_SAMPLE || !begin_ns || event->raw.sample.time_ns < begin_ns)
        return;
    uint32_t index = id_map_get(&dump->index_of_tid, event->raw.sample.tid);
    struct progress *progress = index == NO_ID ? NULL : &dump->threads.items[index];
    if (!progress || progress->is_done)
        return;
    if (!progress->samples++)
        progress->first_sample_ns = event->raw.sample.time_ns;
    progress->thread.state = 'R';
    progress->thread.wait_channel[0] = '\0';
    progress->is_done = progress->samples == SAMPLES_WANTED;
    dump->sink.take(dump->sink.context, event);
}

static void look_at_threads(struct thread_dump *dump)
{
    uint64_t now_ns = monotonic_now_ns();
    size_t looks = 0, count = dump->threads.count;
    for (size_t i = 0; i < count && looks < PROBES_PER_ROUND; i++) {
        struct progress *progress = &dump->threads.items[dump->next_thread++ % count];
        if (progress->first_sample_ns) {
            progress->is_done |= now_ns > progress->first_sample_ns + SAMPLING_MS * NS_PER_MS;
        } else if (!progress->is_done) {
            probe_thread(dump, progress);
            looks++;
        }
    }
    bool is_late = dump->next_thread >= count && now_ns > dump->begin_ns + PATIENCE_MS * NS_PER_MS;
    if (is_late || !vec_find(progress, &dump->threads, !progress->is_done)) {
        dump->begin_ns = 0;
        sem_post(&dump->finished);
    }
}

static void drain(struct sampler *sampler, struct event_sink sink)
{
    struct thread_dump *dump = (struct thread_dump *)sampler;
    dump->sink = sink;
    if (dump->running)
        dump->running->ops->drain(dump->running, (struct event_sink){take_from_running, dump});
    if (dump->begin_ns)
        look_at_threads(dump);
}

static void wait_for_round(struct sampler *sampler, int timeout_ms)
{
    struct sampler *running = ((struct thread_dump *)sampler)->running;
    if (running)
        running->ops->wait(running, timeout_ms);
    else
        usleep((useconds_t)timeout_ms * 1000);
}

static void start(struct sampler *sampler)
{
    struct sampler *running = ((struct thread_dump *)sampler)->running;
    if (running)
        running->ops->start(running);
}

static struct losses stop(struct sampler *sampler)
{
    struct sampler *running = ((struct thread_dump *)sampler)->running;
    if (running)
        running->ops->stop(running);
    return (struct losses){0};
}

static void observe(struct sampler *sampler, struct sample_observer *observer)
{
    struct thread_dump *dump = (struct thread_dump *)sampler;
    if (observer)
        observer->sees_dropped = true;
    dump->observer = observer;
    if (dump->running)
        dump->running->ops->observe(dump->running, observer);
}

static void destroy(struct sampler *sampler)
{
    struct thread_dump *dump = (struct thread_dump *)sampler;
    if (dump->running)
        dump->running->ops->destroy(dump->running);
    sleep_probe_destroy(dump->probe);
    sem_destroy(&dump->finished);
    vec_free(&dump->threads);
    id_map_free(&dump->index_of_tid);
    buffer_free(&dump->text);
    free(dump);
}

struct sampler *thread_dump_open(uint32_t pid, struct sampler *running)
{
    static const struct sampler_ops ops = {.wait = wait_for_round,
                                           .drain = drain,
                                           .stop = stop,
                                           .destroy = destroy,
                                           .start = start,
                                           .observe = observe};
    struct thread_dump *dump = xmalloc(sizeof *dump);
    *dump = (struct thread_dump){.sampler.ops = &ops, .running = running, .pid = pid};
    sem_init(&dump->finished, 0, 0);
    AUTO_VEC u32_vec tids = {0};
    proc_list_threads(pid, &tids);
    vec_each (tid, &tids)
        if (id_map_number(&dump->index_of_tid, *tid) == dump->threads.count)
            vec_push(&dump->threads, (struct progress){.thread.tid = *tid});
    size_t stack_bytes = ALL_STACKS_BYTES / PROBES_WANTED / MAX(tids.count, 1);
    // With no process in its target, it looks only where it is asked to.
    dump->probe = sleep_probe_create(&(struct sampler_target){TARGET_PROCESSES},
                                     MIN(stack_bytes, MOST_STACK_BYTES), false);
    return &dump->sampler;
}

void thread_dump_take(struct sampler *sampler, dumped_thread_vec *ret)
{
    struct thread_dump *dump = (struct thread_dump *)sampler;
    dump->begin_ns = monotonic_now_ns();
    TEMP_FAILURE_RETRY(sem_wait(&dump->finished));
    vec_each (progress, &dump->threads)
        if (progress->thread.state)
            vec_push(ret, progress->thread);
}
