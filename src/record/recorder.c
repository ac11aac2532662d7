#include "record/recorder.h"

#include "base/parallel.h"
#include "base/sort.h"
#include "record/feed.h"
#include "record/session.h"

struct timed_record {
    uint64_t time_ns;
    const uint8_t *bytes;
};

struct recorder {
    const struct perf_layouts *layouts;
    struct session *session;
    struct feed *feed;
    pthread_t thread;
    VEC(struct timed_record) waiting;
    struct error failure;
};

static void add_batch(struct recorder *recorder, const struct batch *batch)
{
    for (size_t offset = 0; offset < batch->records.count;) {
        struct timed_record timed = {batch->end_ns, batch->records.items + offset};
        struct perf_record record = perf_record_at(timed.bytes, false);
        struct sample_event sample;
        uint64_t time_ns = timed.time_ns;
        if (record.type != PERF_RECORD_SAMPLE)
            perf_trailer_time(recorder->layouts, &record, &time_ns);
        else if (perf_decode_sample(recorder->layouts, &record, NULL, &sample))
            time_ns = sample.time_ns;
        // So that no record outstays its batch.
        timed.time_ns = MIN(time_ns, batch->end_ns);
        vec_push(&recorder->waiting, timed);
        offset += RECORD_HEADER_BYTES + record.body.end;
    }
    vec_sort_by(&recorder->waiting, time_ns);
}

static void take_until(struct recorder *recorder, uint64_t time_ns)
{
    size_t kept = 0;
    session_begin_round(recorder->session);
    vec_each (timed, &recorder->waiting) {
        if (timed->time_ns > time_ns) {
            recorder->waiting.items[kept++] = *timed;
            continue;
        }
        struct perf_record record = perf_record_at(timed->bytes, false);
        session_take(recorder->session, &record);
    }
    recorder->waiting.count = kept;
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
            take_until(recorder, complete_ns);
            if (is_last)
                session_finish(recorder->session, batch->lost_in_all, &recorder->failure);
            else if (!session_end_round(recorder->session, complete_ns, &recorder->failure))
                feed_stop(recorder->feed);
        }
        feed_release(recorder->feed, previous);
        previous = batch;
    }
    feed_release(recorder->feed, previous);
    return NULL;
}

static void destroy(struct recorder *recorder)
{
    feed_destroy(recorder->feed);
    session_destroy(recorder->session);
    vec_free(&recorder->waiting);
    free(recorder);
}

struct recorder *recorder_start(struct sampler *sampler, struct event_log *log, int fd,
                                const char *path, struct warnings *warnings, struct error *err)
{
    struct recorder *recorder = xcalloc(1, sizeof *recorder);
    recorder->layouts = &sampler->layouts;
    recorder->session = session_create(log, &sampler->layouts, fd, path, warnings, err);
    if (recorder->session)
        recorder->feed = feed_start(sampler, err);
    if (recorder->feed) {
        vec_each (change, &log->changes)
            session_apply(recorder->session, change);
        log->changes.count = 0;
        if (start_thread(&recorder->thread, merge_rounds, recorder, err))
            return recorder;
    }
    destroy(recorder);
    return NULL;
}

bool recorder_finish(struct recorder *recorder, struct error *err)
{
    feed_stop(recorder->feed);
    pthread_join(recorder->thread, NULL);
    bool ok = !recorder->failure.kind;
    if (!ok)
        *err = recorder->failure;
    destroy(recorder);
    return ok;
}
