#include "live/rounds.h"

#include "base/parallel.h"
#include "base/sort.h"
#include "format/perf/changes.h"
#include "format/recording/markers.h"
#include "sampler/feed.h"
#include "sampler/proc_listing.h"
#include "sampler/unsampled.h"

#include <inttypes.h>
#include <stdatomic.h>

struct timed_record {
    uint64_t time_ns;
    const uint8_t *bytes;
    const struct thread_time *thread_time; // in place of `bytes`
};

struct rounds {
    struct rounds_options options;
    const struct perf_layouts *layouts;
    struct live *live;
    struct feed *feed;
    pthread_t thread;
    VEC(struct timed_record) waiting;
    struct unsampled unsampled;
    uint64_t sample_count;
    struct error failure;
    atomic_bool is_finishing, has_ended;

    pthread_mutex_t marker_lock;
    VEC(struct buffer) markers; // encoded, which copies all that they point to
};

static void add_batch(struct rounds *rounds, const struct batch *batch)
{
    for (size_t offset = 0; offset < batch->records.count;) {
        struct timed_record timed = {batch->end_ns, batch->records.items + offset};
        struct perf_record record = perf_record_at(timed.bytes, false);
        struct sample_event sample;
        uint64_t time_ns = timed.time_ns;
        if (record.type != PERF_RECORD_SAMPLE) {
            perf_trailer_time(rounds->layouts, &record, &time_ns);
        } else if (perf_decode_sample(rounds->layouts, &record, NULL, &sample)) {
            time_ns = sample.time_ns;
            rounds->sample_count++;
            unsampled_note_sample(&rounds->unsampled, &sample);
        }
        // So that no record outstays its batch.
        timed.time_ns = MIN(time_ns, batch->end_ns);
        vec_push(&rounds->waiting, timed);
        offset += RECORD_HEADER_BYTES + record.body.end;
    }
    vec_each (thread, &batch->thread_times)
        vec_push(&rounds->waiting,
                 (struct timed_record){.time_ns = MIN(thread->time_ns, batch->end_ns),
                                       .thread_time = thread});
    vec_sort_by(&rounds->waiting, time_ns);
}

void rounds_add_marker(struct rounds *rounds, const struct marker_event *marker)
{
    struct buffer encoded = {0};
    stored_markers_encode(marker, 1, &encoded);
    pthread_mutex_lock(&rounds->marker_lock);
    vec_push(&rounds->markers, encoded);
    pthread_mutex_unlock(&rounds->marker_lock);
}

static void take_markers(struct rounds *rounds)
{
    pthread_mutex_lock(&rounds->marker_lock);
    vec_each (encoded, &rounds->markers) {
        stored_markers_read(cursor_over(encoded->items, encoded->count, false),
                            live_log(rounds->live));
        buffer_free(encoded);
    }
    rounds->markers.count = 0;
    pthread_mutex_unlock(&rounds->marker_lock);
}

static void take_record(struct rounds *rounds, const struct perf_record *record, uint64_t time_ns)
{
    struct event_log *log = live_log(rounds->live);
    struct sample_event sample;
    struct thread_switch thread_switch;
    if (thread_switch_decode(record, &thread_switch))
        live_take_switch(rounds->live, thread_switch);
    else if (record->type != PERF_RECORD_SAMPLE)
        perf_decode_change(rounds->layouts, record, time_ns, log);
    else if (perf_decode_sample(rounds->layouts, record, NULL, &sample))
        live_take_sample(rounds->live, sample);
    if (log->changes.count) {
        struct space_event change = log->changes.items[--log->changes.count];
        live_take_change(rounds->live, &change);
    }
}

static void take_until(struct rounds *rounds, uint64_t time_ns)
{
    size_t kept = 0;
    take_markers(rounds);
    live_read_files(rounds->live);
    vec_each (timed, &rounds->waiting) {
        if (timed->time_ns > time_ns) {
            rounds->waiting.items[kept++] = *timed;
        } else if (timed->thread_time) {
            unsampled_end_thread(&rounds->unsampled, timed->thread_time);
        } else {
            struct perf_record record = perf_record_at(timed->bytes, false);
            take_record(rounds, &record, timed->time_ns);
        }
    }
    rounds->waiting.count = kept;
}

static void take_unsampled(void *context, const struct sample_event *sample)
{
    live_take_sample(((struct rounds *)context)->live, *sample);
}

static void note_missed_ticks(const struct rounds *rounds)
{
    enum { NOTABLE_ONE_IN = 10, FEWEST_NOTABLE = 100 };
    struct event_log *log = live_log(rounds->live);
    uint64_t missed = rounds->options.sampler->missed_ticks;
    if (missed > MAX(rounds->sample_count / NOTABLE_ONE_IN, FEWEST_NOTABLE))
        vec_push(&log->notes, pool_format(&log->strings,
                                          "The kernel missed %" PRIu64
                                          " ticks, as it does at high rates and while a virtual "
                                          "machine is held up; no buffer lost them.",
                                          missed));
}

// Each ring is in order by itself, and all are complete up to the end of the round before.
static void *merge_rounds(void *argument)
{
    struct rounds *rounds = argument;
    struct batch *previous = NULL;
    for (bool is_last = false; !is_last;) {
        struct batch *batch = feed_take(rounds->feed);
        is_last = batch->is_last;
        if (!rounds->failure.kind) {
            uint64_t complete_ns = is_last ? batch->end_ns : previous ? previous->end_ns : 0;
            add_batch(rounds, batch);
            if (is_last)
                note_missed_ticks(rounds);
            take_until(rounds, complete_ns);
            if (is_last) {
                struct event_log *log = live_log(rounds->live);
                log->lost_samples = MAX(log->lost_samples, batch->lost_in_all);
                live_finish(rounds->live, complete_ns, &rounds->failure);
            } else if (!live_end_round(rounds->live, complete_ns, &rounds->failure)) {
                feed_stop(rounds->feed);
            }
        }
        feed_release(rounds->feed, previous);
        previous = batch;
    }
    feed_release(rounds->feed, previous);
    rounds->has_ended = true;
    if (!rounds->is_finishing && rounds->options.on_early_end)
        rounds->options.on_early_end(rounds->failure.kind ? &rounds->failure : NULL);
    return NULL;
}

static void destroy(struct rounds *rounds)
{
    feed_destroy(rounds->feed);
    vec_each (encoded, &rounds->markers)
        buffer_free(encoded);
    vec_free(&rounds->markers);
    vec_free(&rounds->waiting);
    unsampled_free(&rounds->unsampled);
    free(rounds);
}

// Sampling is on by now, so whatever changes during the listing is told by a record as well.
static void apply_what_was_there(struct rounds *rounds)
{
    struct event_log *log = live_log(rounds->live);
    if (rounds->options.target)
        proc_list_processes(rounds->options.target, log);
    vec_each (change, &log->changes)
        live_take_change(rounds->live, change);
    vec_free(&log->changes);
}

struct rounds *rounds_start(struct live *live, const struct rounds_options *options,
                            struct error *err)
{
    struct rounds *rounds = xmalloc(sizeof *rounds);
    *rounds = (struct rounds){
        .options = *options,
        .live = live,
        .layouts = &options->sampler->layouts,
        .unsampled = {.clock = options->sampler->clock, .sink = {take_unsampled, rounds}},
        .marker_lock = PTHREAD_MUTEX_INITIALIZER};
    rounds->feed = feed_start(options->sampler, options->duration_ns, err);
    if (rounds->feed) {
        apply_what_was_there(rounds);
        if (start_thread(&rounds->thread, merge_rounds, rounds, err))
            return rounds;
    }
    destroy(rounds);
    return NULL;
}

bool rounds_have_ended(const struct rounds *rounds)
{
    return rounds->has_ended;
}

bool rounds_finish(struct rounds *rounds, struct error *err)
{
    rounds->is_finishing = true;
    feed_stop(rounds->feed);
    pthread_join(rounds->thread, NULL);
    bool ok = !rounds->failure.kind;
    if (!ok)
        *err = rounds->failure;
    destroy(rounds);
    return ok;
}
