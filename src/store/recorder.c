#include "store/recorder.h"

#include "base/parallel.h"
#include "base/sort.h"
#include "format/recording/markers.h"
#include "sampler/feed.h"
#include "sampler/proc_listing.h"
#include "sampler/unsampled.h"
#include "store/session.h"

#include <inttypes.h>
#include <stdatomic.h>

struct timed_record {
    uint64_t time_ns;
    const uint8_t *bytes;
    const struct thread_time *thread_time; // in place of `bytes`
};

struct recorder {
    struct recorder_options options;
    const struct perf_layouts *layouts;
    struct session *session;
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

static void add_batch(struct recorder *recorder, const struct batch *batch)
{
    for (size_t offset = 0; offset < batch->records.count;) {
        struct timed_record timed = {batch->end_ns, batch->records.items + offset};
        struct perf_record record = perf_record_at(timed.bytes, false);
        struct sample_event sample;
        uint64_t time_ns = timed.time_ns;
        if (record.type != PERF_RECORD_SAMPLE) {
            perf_trailer_time(recorder->layouts, &record, &time_ns);
        } else if (perf_decode_sample(recorder->layouts, &record, NULL, &sample)) {
            time_ns = sample.time_ns;
            recorder->sample_count++;
            unsampled_note_sample(&recorder->unsampled, &sample);
        }
        // So that no record outstays its batch.
        timed.time_ns = MIN(time_ns, batch->end_ns);
        vec_push(&recorder->waiting, timed);
        offset += RECORD_HEADER_BYTES + record.body.end;
    }
    vec_each (thread, &batch->thread_times)
        vec_push(&recorder->waiting,
                 (struct timed_record){.time_ns = MIN(thread->time_ns, batch->end_ns),
                                       .thread_time = thread});
    vec_sort_by(&recorder->waiting, time_ns);
}

void recorder_add_marker(struct recorder *recorder, const struct marker_event *marker)
{
    struct buffer encoded = {0};
    stored_markers_encode(marker, 1, &encoded);
    pthread_mutex_lock(&recorder->marker_lock);
    vec_push(&recorder->markers, encoded);
    pthread_mutex_unlock(&recorder->marker_lock);
}

static void take_markers(struct recorder *recorder)
{
    pthread_mutex_lock(&recorder->marker_lock);
    vec_each (encoded, &recorder->markers) {
        stored_markers_read(cursor_over(encoded->items, encoded->count, false),
                            recorder->options.log);
        buffer_free(encoded);
    }
    recorder->markers.count = 0;
    pthread_mutex_unlock(&recorder->marker_lock);
}

static void take_until(struct recorder *recorder, uint64_t time_ns)
{
    size_t kept = 0;
    take_markers(recorder);
    session_begin_round(recorder->session);
    vec_each (timed, &recorder->waiting) {
        if (timed->time_ns > time_ns) {
            recorder->waiting.items[kept++] = *timed;
        } else if (timed->thread_time) {
            unsampled_end_thread(&recorder->unsampled, timed->thread_time);
        } else {
            struct perf_record record = perf_record_at(timed->bytes, false);
            session_take(recorder->session, &record);
        }
    }
    recorder->waiting.count = kept;
}

static void take_unsampled(void *context, const struct sample_event *sample)
{
    session_take_sample(((struct recorder *)context)->session, *sample);
}

static void note_missed_ticks(const struct recorder *recorder)
{
    enum { NOTABLE_ONE_IN = 10, FEWEST_NOTABLE = 100 };
    struct event_log *log = recorder->options.log;
    uint64_t missed = recorder->options.sampler->missed_ticks;
    if (missed > MAX(recorder->sample_count / NOTABLE_ONE_IN, FEWEST_NOTABLE))
        vec_push(&log->notes, pool_format(&log->strings,
                                          "The kernel missed %" PRIu64
                                          " ticks, as it does at high rates and while a virtual "
                                          "machine is held up; no buffer lost them.",
                                          missed));
}

// Each ring is in order by itself, and all are complete up to the end of the round before.
static void *merge_rounds(void *argument)
{
    struct recorder *recorder = argument;
    struct batch *previous = NULL;
    for (bool is_last = false; !is_last;) {
        struct batch *batch = feed_take(recorder->feed);
        is_last = batch->is_last;
        if (!recorder->failure.kind) {
            uint64_t complete_ns = is_last ? batch->end_ns : previous ? previous->end_ns : 0;
            add_batch(recorder, batch);
            if (is_last)
                note_missed_ticks(recorder);
            take_until(recorder, complete_ns);
            if (is_last)
                session_finish(recorder->session, complete_ns, batch->lost_in_all,
                               &recorder->failure);
            else if (!session_end_round(recorder->session, complete_ns, &recorder->failure))
                feed_stop(recorder->feed);
        }
        feed_release(recorder->feed, previous);
        previous = batch;
    }
    feed_release(recorder->feed, previous);
    recorder->has_ended = true;
    if (!recorder->is_finishing && recorder->options.on_early_end)
        recorder->options.on_early_end(recorder->failure.kind ? &recorder->failure : NULL);
    return NULL;
}

static void destroy(struct recorder *recorder)
{
    feed_destroy(recorder->feed);
    session_destroy(recorder->session);
    vec_each (encoded, &recorder->markers)
        buffer_free(encoded);
    vec_free(&recorder->markers);
    vec_free(&recorder->waiting);
    unsampled_free(&recorder->unsampled);
    free(recorder);
}

// Sampling is on by now, so whatever changes during the listing is told by a record as well.
static void apply_what_was_there(struct recorder *recorder)
{
    struct event_log *log = recorder->options.log;
    if (recorder->options.target)
        proc_list_processes(recorder->options.target, log);
    vec_each (change, &log->changes)
        session_apply(recorder->session, change);
    vec_free(&log->changes);
}

struct recorder *recorder_start(const struct recorder_options *options, struct error *err)
{
    struct recorder *recorder = xmalloc(sizeof *recorder);
    *recorder = (struct recorder){
        .options = *options,
        .layouts = &options->sampler->layouts,
        .unsampled = {.clock = options->sampler->clock, .sink = {take_unsampled, recorder}},
        .marker_lock = PTHREAD_MUTEX_INITIALIZER};
    recorder->session = session_create(&recorder->options, err);
    if (recorder->session)
        recorder->feed = feed_start(options->sampler, options->duration_ns, err);
    if (recorder->feed) {
        apply_what_was_there(recorder);
        if (start_thread(&recorder->thread, merge_rounds, recorder, err))
            return recorder;
    }
    destroy(recorder);
    return NULL;
}

bool recorder_has_ended(const struct recorder *recorder)
{
    return recorder->has_ended;
}

bool recorder_finish(struct recorder *recorder, struct error *err)
{
    recorder->is_finishing = true;
    feed_stop(recorder->feed);
    pthread_join(recorder->thread, NULL);
    bool ok = !recorder->failure.kind;
    if (!ok)
        *err = recorder->failure;
    destroy(recorder);
    return ok;
}
