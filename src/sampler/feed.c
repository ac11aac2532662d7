#include "sampler/feed.h"

#include "base/parallel.h"
#include "os/scheduling.h"

#include <stdatomic.h>
#include <unistd.h>

enum {
    ROUND_MS = 10,
    // A new program's interpreter can be read only once `live` has heard of it, a round late.
    SHORT_ROUND_MS = 1,
    SHORT_ROUNDS_AT_START = 20,
    ROUNDS_IN_AN_AGE = 50,
    SPARE_BATCHES = 3,
    LARGEST_SPARE_BYTES = 4 << 20,
    BACKLOG_WITH_STACKS_BYTES = 20 << 20,
    BACKLOG_MAX_BYTES = 256 << 20, // past this the rings are left to overflow, which is counted
};

struct feed {
    struct sampler *sampler;
    struct feed_filter filter;
    uint64_t deadline_ns;
    pthread_t thread;
    atomic_bool should_stop;
    _Atomic uint64_t hurried_ns;
    atomic_size_t backlog_bytes;
    struct batch *filling;
    bool has_seen_exec; // in that one

    pthread_mutex_t lock;
    pthread_cond_t has_batch;
    struct batch *first, **end;
    // Fresh memory for each round would cost more in page faults than all the copying.
    struct batch *spares[SPARE_BATCHES];
    size_t spare_count;
};

static const void *keep(struct batch *batch, const void *data, size_t size)
{
    batch->bytes += size;
    return data ? arena_copy(&batch->arena, data, size) : NULL;
}

static void keep_sample(const struct feed *feed, struct batch *batch, struct raw_sample *raw)
{
    struct sample_event *sample = &raw->sample;
    if (sample->stack && feed->backlog_bytes + batch->bytes >= BACKLOG_WITH_STACKS_BYTES) {
        raw->stack_was_dropped = true;
        sample->stack = NULL;
        sample->stack_bytes = 0;
    }
    struct words *arrays[] = {&sample->chain, &sample->registers, &sample->branches};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        arrays[i]->bytes = keep(batch, arrays[i]->bytes, arrays[i]->count * sizeof(uint64_t));
    sample->stack = keep(batch, sample->stack, sample->stack_bytes);
}

static void take_event(void *context, const struct sampler_event *event)
{
    struct feed *feed = context;
    struct batch *batch = feed->filling;
    if (feed->filter.wants && !feed->filter.wants(feed->filter.context, event))
        return;
    vec_append(&batch->events, event, 1);
    batch->bytes += sizeof *event;
    struct sampler_event *kept = &vec_last(&batch->events);
    const char **text = kept->kind == EVENT_CHANGE ? space_event_text(&kept->change) : NULL;
    if (text)
        *text = keep(batch, *text, strlen(*text) + 1);
    feed->has_seen_exec |= kept->kind == EVENT_CHANGE && kept->change.change == SPACE_EXEC;
    if (kept->kind == EVENT_SAMPLE)
        keep_sample(feed, batch, &kept->raw);
}

static void publish(struct feed *feed, struct batch *batch)
{
    feed->backlog_bytes += batch->bytes;
    pthread_mutex_lock(&feed->lock);
    *feed->end = batch;
    feed->end = &batch->next;
    pthread_cond_signal(&feed->has_batch);
    pthread_mutex_unlock(&feed->lock);
}

static struct batch *new_batch(struct feed *feed)
{
    pthread_mutex_lock(&feed->lock);
    struct batch *batch = feed->spare_count ? feed->spares[--feed->spare_count] : NULL;
    pthread_mutex_unlock(&feed->lock);
    return batch ? batch : xcalloc(1, sizeof *batch);
}

static int round_ms(const struct feed *feed)
{
    uint64_t age_ms = subtract_saturating(monotonic_now_ns(), feed->hurried_ns) / NS_PER_MS;
    return (int)MIN(SHORT_ROUND_MS + age_ms / ROUNDS_IN_AN_AGE, ROUND_MS);
}

static void *run(void *argument)
{
    struct feed *feed = argument;
    struct sampler *sampler = feed->sampler;
    ask_for_prompt_turns();
    unsigned short_rounds = SHORT_ROUNDS_AT_START;
    for (bool is_last = false; !is_last;) {
        if (feed->filter.begin_round)
            feed->filter.begin_round(feed->filter.context);
        if (!feed->should_stop)
            sampler->ops->wait(sampler, short_rounds ? SHORT_ROUND_MS : round_ms(feed));
        is_last = feed->should_stop || monotonic_now_ns() >= feed->deadline_ns;
        if (!is_last && feed->backlog_bytes > BACKLOG_MAX_BYTES) {
            usleep(ROUND_MS * 1000);
            continue;
        }
        struct batch *batch = feed->filling = new_batch(feed);
        batch->is_last = is_last;
        if (is_last)
            batch->losses_in_all = sampler->ops->stop(sampler);
        sampler->ops->drain(sampler, (struct event_sink){take_event, feed});
        batch->end_ns = monotonic_now_ns();
        publish(feed, batch);
        short_rounds = short_rounds ? short_rounds - 1 : feed->has_seen_exec;
        feed->has_seen_exec = false;
    }
    return NULL;
}

struct feed *feed_start(struct sampler *sampler, struct feed_filter filter, uint64_t duration_ns,
                        struct error *err)
{
    if (sampler->ops->start)
        sampler->ops->start(sampler);
    uint64_t deadline_ns =
        duration_ns ? add_saturating(monotonic_now_ns(), duration_ns) : UINT64_MAX;
    struct feed *feed = xmalloc(sizeof *feed);
    *feed = (struct feed){.sampler = sampler,
                          .filter = filter,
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

static void destroy_batch(struct batch *batch)
{
    vec_free(&batch->events);
    arena_free(&batch->arena);
    free(batch);
}

// An arena keeps only its last block, so that is made large enough for a whole batch.
static void empty_batch(struct batch *batch)
{
    if (batch->bytes > batch->reserved_bytes) {
        batch->reserved_bytes = 2 * batch->bytes;
        arena_alloc(&batch->arena, batch->reserved_bytes);
    }
    arena_reset(&batch->arena);
    batch->next = NULL;
    batch->events.count = batch->bytes = 0;
}

void feed_release(struct feed *feed, struct batch *batch)
{
    if (!batch)
        return;
    feed->backlog_bytes -= batch->bytes;
    bool is_kept = batch->bytes <= LARGEST_SPARE_BYTES;
    if (is_kept)
        empty_batch(batch);
    pthread_mutex_lock(&feed->lock);
    is_kept &= feed->spare_count < SPARE_BATCHES;
    if (is_kept)
        feed->spares[feed->spare_count++] = batch;
    pthread_mutex_unlock(&feed->lock);
    if (!is_kept)
        destroy_batch(batch);
}

void feed_hurry(struct feed *feed, uint64_t since_ns)
{
    feed->hurried_ns = since_ns;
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
        destroy_batch(feed->spares[--feed->spare_count]);
    free(feed);
}
