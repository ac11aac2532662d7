#include "live/rounds.h"

#include "base/parallel.h"
#include "base/sort.h"
#include "format/recording/markers.h"
#include "live/cgroup_members.h"
#include "sampler/proc_listing.h"
#include "sampler/unsampled.h"

#include <inttypes.h>

struct timed_event {
    uint64_t time_ns;
    struct sampler_event *event;
};

struct rounds {
    struct rounds_options options;
    struct live *live;
    struct feed *feed;
    pthread_t thread;
    VEC(struct timed_event) waiting;
    struct unsampled unsampled;
    struct cgroup_members members;
    uint64_t sample_count;
    struct error failure;
    atomic_bool is_finishing, has_ended;

    pthread_mutex_t marker_lock;
    VEC(struct buffer) markers; // encoded, which copies all that they point to
};

static uint64_t time_of(const struct sampler_event *event)
{
    return event->kind == EVENT_SAMPLE        ? event->raw.sample.time_ns
           : event->kind == EVENT_CHANGE      ? event->change.time_ns
           : event->kind == EVENT_SWITCH      ? event->thread_switch.time_ns
           : event->kind == EVENT_HEAP        ? event->heap.time_ns
           : event->kind == EVENT_THREAD_TIME ? event->thread_time.time_ns
                                              : UINT64_MAX;
}

static void add_batch(struct rounds *rounds, const struct batch *batch)
{
    vec_each (event, &batch->events) {
        if (event->kind == EVENT_SAMPLE && event->raw.cause == SAMPLED_RUNNING) {
            rounds->sample_count++;
            unsampled_note_sample(&rounds->unsampled, &event->raw.sample);
        }
        // No event may outstay its batch.
        vec_push(&rounds->waiting, (struct timed_event){MIN(time_of(event), batch->end_ns), event});
    }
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

static void dispatch(struct rounds *rounds, struct sampler_event *event)
{
    struct event_log *log = live_log(rounds->live);
    if (rounds->members.cgroup)
        cgroup_members_admit(&rounds->members, rounds->live, event);
    if (event->kind == EVENT_SAMPLE) {
        live_take_sample(rounds->live, event->raw);
    } else if (event->kind == EVENT_CHANGE) {
        const char **text = space_event_text(&event->change);
        if (text)
            *text = pool_text(&log->strings, *text);
        live_take_change(rounds->live, &event->change);
    } else if (event->kind == EVENT_SWITCH) {
        live_take_switch(rounds->live, event->thread_switch);
    } else if (event->kind == EVENT_HEAP) {
        live_take_heap_change(rounds->live, &event->heap);
    } else if (event->kind == EVENT_THREAD_TIME) {
        unsampled_end_thread(&rounds->unsampled, &event->thread_time);
    } else {
        log->lost_samples = add_saturating(log->lost_samples, event->losses.samples);
        log->throttles += event->losses.throttles;
    }
}

static void take_until(struct rounds *rounds, uint64_t time_ns)
{
    take_markers(rounds);
    live_read_files(rounds->live);
    vec_each (timed, &rounds->waiting)
        if (timed->time_ns <= time_ns)
            dispatch(rounds, timed->event);
    vec_keep_if(timed, &rounds->waiting, timed->time_ns > time_ns);
    if (rounds->members.cgroup)
        cgroup_members_check(&rounds->members, rounds->live, time_ns);
}

static void take_unsampled(void *context, const struct sample_event *sample)
{
    live_take_sample(((struct rounds *)context)->live, (struct raw_sample){.sample = *sample});
}

static void note_losses(const struct rounds *rounds, struct losses in_all)
{
    enum { NOTABLE_ONE_IN = 10, FEWEST_NOTABLE = 100 };
    struct event_log *log = live_log(rounds->live);
    log->lost_samples = MAX(log->lost_samples, in_all.samples);
    if (in_all.missed_ticks > MAX(rounds->sample_count / NOTABLE_ONE_IN, FEWEST_NOTABLE))
        vec_push(&log->notes, pool_format(&log->strings,
                                          "The kernel missed %" PRIu64
                                          " ticks, as it does at high rates and while a virtual "
                                          "machine is held up; no buffer lost them.",
                                          in_all.missed_ticks));
}

// What a process ran in its last two rounds cannot be read, which is much of a short one. A whole
// machine always has a new process, and would never rest.
static void hurry_for_new_process(struct rounds *rounds)
{
    const struct sampler_target *target = rounds->options.target;
    if (!target || target->kind != TARGET_MACHINE)
        feed_hurry(rounds->feed, live_newest_reader_ns(rounds->live));
}

// Each ring is in order by itself, and all are complete up to the end of the round before.
static void *merge_rounds(void *argument)
{
    struct rounds *rounds = argument;
    struct batch *previous = NULL;
    for (bool is_last = false; !is_last;) {
        struct batch *batch = feed_take(rounds->feed);
        is_last = batch->is_last;
        if (rounds->options.should_stop && *rounds->options.should_stop)
            feed_stop(rounds->feed);
        if (!rounds->failure.kind) {
            uint64_t complete_ns = is_last ? batch->end_ns : previous ? previous->end_ns : 0;
            add_batch(rounds, batch);
            take_until(rounds, complete_ns);
            hurry_for_new_process(rounds);
            if (is_last) {
                note_losses(rounds, batch->losses_in_all);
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
        rounds->options.on_early_end(rounds->options.context,
                                     rounds->failure.kind ? &rounds->failure : NULL);
    return NULL;
}

static void destroy(struct rounds *rounds)
{
    feed_destroy(rounds->feed);
    vec_each (encoded, &rounds->markers)
        buffer_free(encoded);
    vec_free(&rounds->markers);
    vec_free(&rounds->waiting);
    cgroup_members_free(&rounds->members);
    unsampled_free(&rounds->unsampled);
    free(rounds);
}

// Sampling is on by now, so whatever changes during the listing is told by an event as well.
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
        .unsampled = {.clock = options->sampler->clock, .sink = {take_unsampled, rounds}},
        .members.cgroup = options->target ? options->target->cgroup : NULL,
        .marker_lock = PTHREAD_MUTEX_INITIALIZER};
    live_observe(live, options->sampler);
    rounds->feed = feed_start(options->sampler, options->filter, options->duration_ns, err);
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
