#include "sampler/feed.h"

#include "base/parallel.h"

#include <sched.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    ROUND_MS = 10,
    SPARE_BUFFERS = 3,
    LARGEST_SPARE_BYTES = 4 << 20,
    WANTED_NICENESS = -10,
    SHORTEST_TURN_NS = 100000,
    BACKLOG_WITH_STACKS_BYTES = 20 << 20,
    BACKLOG_MAX_BYTES = 256 << 20, // past this the rings are left to overflow, which is counted
};

struct feed {
    struct sampler *sampler;
    uint64_t deadline_ns;
    pthread_t thread;
    atomic_bool should_stop;
    atomic_size_t backlog_bytes;
    struct batch *filling;

    pthread_mutex_t lock;
    pthread_cond_t has_batch;
    struct batch *first, **end;
    // Fresh memory for each round would cost more in page faults than all the copying.
    struct buffer spares[SPARE_BUFFERS];
    size_t spare_count;
};

// The stack field is size:u64 bytes used:u64, of which only the used bytes are worth copying.
static void put_trimmed(struct buffer *out, const uint8_t *record,
                        const struct sample_event *sample, bool keeps_stack)
{
    size_t start = out->count;
    buffer_bytes(out, record, (size_t)(sample->stack - record) - 8);
    uint64_t room = keeps_stack ? MAX((sample->stack_bytes + 7) / 8 * 8, 8) : 0;
    buffer_u64(out, room);
    if (room) {
        buffer_bytes(out, sample->stack, room);
        buffer_u64(out, sample->stack_bytes);
    }
    uint16_t size = (uint16_t)(out->count - start);
    memcpy(out->items + start + 6, &size, sizeof size);
}

static void take_record(void *context, const uint8_t *bytes)
{
    struct feed *feed = context;
    struct buffer *out = &feed->filling->records;
    struct perf_record record = perf_record_at(bytes, false);
    struct sample_event sample;
    if (record.type == PERF_RECORD_SAMPLE &&
        perf_decode_sample(&feed->sampler->layouts, &record, NULL, &sample) && sample.stack)
        put_trimmed(out, bytes, &sample,
                    feed->backlog_bytes + out->count < BACKLOG_WITH_STACKS_BYTES);
    else
        buffer_bytes(out, bytes, RECORD_HEADER_BYTES + record.body.end);
}

static void take_time(void *context, const struct thread_time *thread)
{
    vec_push(&((struct feed *)context)->filling->thread_times, *thread);
}

static void publish(struct feed *feed, struct batch *batch)
{
    feed->backlog_bytes += batch->records.count;
    pthread_mutex_lock(&feed->lock);
    *feed->end = batch;
    feed->end = &batch->next;
    pthread_cond_signal(&feed->has_batch);
    pthread_mutex_unlock(&feed->lock);
}

// Among a thousand busy threads, an ordinary one waits longer for its turn than a ring lasts. Root
// may go first; from Linux 6.12 on, any thread may ask for short turns, which then come sooner.
static void ask_for_prompt_turns(void)
{
    if (sched_getscheduler(0) == SCHED_OTHER &&
        pthread_setschedparam(pthread_self(), SCHED_FIFO,
                              &(struct sched_param){.sched_priority = 1}) == 0)
        return;
    int niceness = getpriority(PRIO_PROCESS, (id_t)gettid());
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t niceness;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } request = {sizeof request, SCHED_OTHER, .niceness = niceness, .runtime_ns = SHORTEST_TURN_NS};
    if (sched_getscheduler(0) == SCHED_OTHER)
        syscall(SYS_sched_setattr, 0, &request, 0);
    if (niceness > WANTED_NICENESS)
        setpriority(PRIO_PROCESS, (id_t)gettid(), WANTED_NICENESS); // where that is allowed
}

static struct batch *new_batch(struct feed *feed)
{
    struct batch *batch = xcalloc(1, sizeof *batch);
    pthread_mutex_lock(&feed->lock);
    if (feed->spare_count)
        batch->records = feed->spares[--feed->spare_count];
    pthread_mutex_unlock(&feed->lock);
    batch->records.count = 0;
    return batch;
}

static void *run(void *argument)
{
    struct feed *feed = argument;
    struct sampler *sampler = feed->sampler;
    ask_for_prompt_turns();
    for (bool is_last = false; !is_last;) {
        if (!feed->should_stop)
            sampler->ops->wait(sampler, ROUND_MS);
        is_last = feed->should_stop || monotonic_now_ns() >= feed->deadline_ns;
        if (!is_last && feed->backlog_bytes > BACKLOG_MAX_BYTES) {
            usleep(ROUND_MS * 1000);
            continue;
        }
        struct batch *batch = feed->filling = new_batch(feed);
        batch->is_last = is_last;
        batch->lost_in_all = is_last ? sampler->ops->stop(sampler) : 0;
        sampler->ops->drain(sampler, (struct record_sink){take_record, feed, take_time});
        batch->end_ns = monotonic_now_ns();
        publish(feed, batch);
    }
    return NULL;
}

struct feed *feed_start(struct sampler *sampler, uint64_t duration_ns, struct error *err)
{
    if (sampler->ops->start)
        sampler->ops->start(sampler);
    uint64_t deadline_ns =
        duration_ns ? add_saturating(monotonic_now_ns(), duration_ns) : UINT64_MAX;
    struct feed *feed = xmalloc(sizeof *feed);
    *feed = (struct feed){.sampler = sampler,
                          .deadline_ns = deadline_ns,
                          .has_batch = PTHREAD_COND_INITIALIZER,
                          .end = &feed->first};
    // So that the draining thread never waits for the turn of a thread that holds the lock.
    pthread_mutexattr_t lock_kind;
    pthread_mutexattr_init(&lock_kind);
    pthread_mutexattr_setprotocol(&lock_kind, PTHREAD_PRIO_INHERIT);
    if (pthread_mutex_init(&feed->lock, &lock_kind) != 0)
        pthread_mutex_init(&feed->lock, NULL);
    if (start_thread(&feed->thread, run, feed, err))
        return feed;
    free(feed);
    return NULL;
}

struct batch *feed_take(struct feed *feed)
{
    pthread_mutex_lock(&feed->lock);
    while (!feed->first)
        pthread_cond_wait(&feed->has_batch, &feed->lock);
    struct batch *batch = feed->first;
    feed->first = batch->next;
    if (!feed->first)
        feed->end = &feed->first;
    pthread_mutex_unlock(&feed->lock);
    return batch;
}

void feed_release(struct feed *feed, struct batch *batch)
{
    if (!batch)
        return;
    feed->backlog_bytes -= batch->records.count;
    pthread_mutex_lock(&feed->lock);
    bool is_kept =
        feed->spare_count < SPARE_BUFFERS && batch->records.capacity <= LARGEST_SPARE_BYTES;
    if (is_kept)
        feed->spares[feed->spare_count++] = batch->records;
    pthread_mutex_unlock(&feed->lock);
    if (!is_kept)
        buffer_free(&batch->records);
    vec_free(&batch->thread_times);
    free(batch);
}

void feed_stop(struct feed *feed)
{
    feed->should_stop = true;
}

void feed_destroy(struct feed *feed)
{
    if (!feed)
        return;
    feed_stop(feed);
    pthread_join(feed->thread, NULL);
    while (feed->first)
        feed_release(feed, feed_take(feed));
    while (feed->spare_count)
        buffer_free(&feed->spares[--feed->spare_count]);
    free(feed);
}
