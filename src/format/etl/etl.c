#include "format/etl/etl.h"

#include "format/etl/buffers.h"
#include "format/etl/markers.h"
#include "format/etl/methods.h"
#include "format/etl/samples.h"

#include <inttypes.h>
#include <linux/perf_event.h>

struct opener {
    struct buffer_reader buffers;
    enum sample_pass pass;
    u64_vec buffers_of_pass[PASS_COUNT]; // the offsets of those that it has to read

    struct etl_samples *samples;
    struct etl_tasks tasks;
    struct etl_images images;
    struct etl_methods methods;
    struct etl_markers markers;
};

static void take_first(void *context, struct etl_event *event)
{
    struct opener *opener = context;
    images_take(&opener->images, event);
    if (event->provider) {
        if (!methods_take(&opener->methods, event))
            markers_take(&opener->markers, event);
        return;
    }
    enum sample_pass pass = samples_take(opener->samples, event, PASS_SAMPLES);
    u64_vec *later = &opener->buffers_of_pass[pass];
    if (pass == PASS_SAMPLES)
        tasks_take(&opener->tasks, event);
    else if (!later->count || vec_last(later) != opener->buffers.offset)
        vec_push(later, opener->buffers.offset);
}

static void take_again(void *context, struct etl_event *event)
{
    struct opener *opener = context;
    if (!event->provider)
        samples_take(opener->samples, event, opener->pass);
}

static void read_passes(struct opener *opener)
{
    opener->buffers.context = opener;
    opener->buffers.take = take_first;
    buffers_read_all(&opener->buffers);
    opener->buffers.take = take_again;
    while (samples_end_pass(opener->samples, opener->pass))
        buffers_reread(&opener->buffers, &opener->buffers_of_pass[++opener->pass]);
}

// Returns whether any events are missing.
static bool tell_gaps(struct source *source, const struct etl_session *session,
                      const struct buffer_reader *buffers)
{
    bool is_short = buffers->buffer_count < session->buffer_count;
    if (is_short && !buffers->fault_count)
        warn_of_damage(
            source,
            "%s: offset 0x%zx: the trace is cut short after %" PRIu64 " of its %" PRIu32 " buffers",
            source->name, source->file.size, buffers->buffer_count, session->buffer_count);
    bool has_lost = session->lost_events || session->lost_buffers;
    if (has_lost)
        vec_push(&source->log.notes,
                 pool_format(&source->log.strings,
                             "Windows lost %" PRIu32 " events and %" PRIu32
                             " buffers of this trace; give the session more or larger buffers.",
                             session->lost_events, session->lost_buffers));
    return is_short || has_lost || buffers->fault_count;
}

static void describe_samples(struct source *source, const struct etl_samples *samples)
{
    struct event_type type = {.name = "cpu",
                              .perf_type = PERF_TYPE_SOFTWARE,
                              .perf_config = PERF_COUNT_SW_CPU_CLOCK,
                              .rate = samples->interval_ns,
                              .has_stacks = samples->parts.count};
    vec_push(&source->log.types, type);
    type.name = IDLE_EVENT;
    vec_push(&source->log.types, type);
    source->chunk_count = samples->chunk_starts.count;
    source->end_ns = samples->end_ns;
}

static void opener_free(struct opener *opener)
{
    buffer_reader_free(&opener->buffers);
    for (enum sample_pass pass = 0; pass < PASS_COUNT; pass++)
        vec_free(&opener->buffers_of_pass[pass]);
    tasks_free(&opener->tasks);
    images_free(&opener->images);
}

static bool open_trace(struct source *source, struct error *err)
{
    struct etl_samples *samples = source->reader = xcalloc(1, sizeof *samples);
    samples->interval_ns = NS_PER_MS; // Windows' default
    if (!etl_session_read(source, &samples->session, err))
        return false;
    const struct etl_session *session = &samples->session;
    CLEANUP(opener_free)
    struct opener opener = {.buffers = {source},
                            .samples = samples,
                            .tasks = {session, &source->log},
                            .images = {session, &source->log},
                            .methods = {session, &source->log},
                            .markers = {session, source}};
    read_passes(&opener);
    tasks_finish(&opener.tasks);
    images_finish(&opener.images, &opener.tasks);
    methods_finish(&opener.methods, &opener.tasks, source->name);
    markers_finish(&opener.markers);
    samples_finish(samples, &opener.tasks, &opener.images,
                   tell_gaps(source, session, &opener.buffers));
    describe_samples(source, samples);
    return true;
}

static void read_samples(const struct source *source, size_t first, size_t end,
                         struct sample_sink sink)
{
    samples_give(source->reader, first, end, sink);
}

static void close_trace(struct source *source)
{
    samples_free(source->reader);
    free(source->reader);
}

const struct source_format etl_format = {.recognize = etl_recognize,
                                         .open = open_trace,
                                         .read_samples = read_samples,
                                         .close = close_trace};
