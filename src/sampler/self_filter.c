#include "sampler/self_filter.h"

#include "base/text.h"
#include "os/proc.h"
#include "sampler/out_of_memory.h"

#include <unistd.h>

struct self_filter {
    struct sampler sampler; // shares the inner one's layouts
    struct sampler *inner;
    uint32_t pid;
    struct id_map is_ours; // by thread
    struct record_sink sink;
};

static bool is_recording_thread(struct self_filter *filter, uint32_t tid)
{
    uint32_t *is_ours = id_map_slot(&filter->is_ours, tid);
    struct proc_stat stat;
    if (*is_ours == NO_ID)
        *is_ours =
            proc_read_stat(filter->pid, tid, &stat) && text_equal(stat.name, RECORDING_THREAD_NAME);
    return *is_ours;
}

static bool is_wanted(struct self_filter *filter, struct perf_record record)
{
    struct sample_event sample;
    switch (record.type) {
    case PERF_RECORD_SAMPLE:
        return perf_decode_sample(&filter->sampler.layouts, &record, NULL, &sample) &&
               sample.pid == filter->pid && !is_recording_thread(filter, sample.tid);
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        return cursor_u32(&record.body) == filter->pid;
    default:
        return true;
    }
}

static void take_record(void *context, const uint8_t *record)
{
    struct self_filter *filter = context;
    if (is_wanted(filter, perf_record_at(record, false)))
        filter->sink.take(filter->sink.context, record);
}

static void take_time(void *context, const struct thread_time *thread)
{
    struct self_filter *filter = context;
    if (thread->pid == filter->pid && !is_recording_thread(filter, thread->tid))
        filter->sink.take_time(filter->sink.context, thread);
}

static struct sampler *inner_of(struct sampler *sampler)
{
    return ((struct self_filter *)sampler)->inner;
}

static void start(struct sampler *sampler)
{
    if (inner_of(sampler)->ops->start)
        inner_of(sampler)->ops->start(inner_of(sampler));
}

static uint64_t stop(struct sampler *sampler)
{
    uint64_t lost = inner_of(sampler)->ops->stop(inner_of(sampler));
    sampler->missed_ticks = inner_of(sampler)->missed_ticks;
    return lost;
}

static void wait_a_round(struct sampler *sampler, int timeout_ms)
{
    if (has_run_out_of_memory()) { // Nobody takes the records any more.
        stop(sampler);
        out_of_memory();
    }
    inner_of(sampler)->ops->wait(inner_of(sampler), timeout_ms);
}

static void drain(struct sampler *sampler, struct record_sink sink)
{
    ((struct self_filter *)sampler)->sink = sink;
    inner_of(sampler)->ops->drain(inner_of(sampler),
                                  (struct record_sink){take_record, sampler, take_time});
}

static void destroy(struct sampler *sampler)
{
    inner_of(sampler)->ops->destroy(inner_of(sampler));
    id_map_free(&((struct self_filter *)sampler)->is_ours);
    free(sampler);
}

struct sampler *self_filter_create(struct sampler *inner)
{
    static const struct sampler_ops ops = {
        .wait = wait_a_round, .drain = drain, .stop = stop, .destroy = destroy, .start = start};
    struct self_filter *filter = xmalloc(sizeof *filter);
    *filter = (struct self_filter){*inner, inner, (uint32_t)getpid()};
    filter->sampler.ops = &ops;
    return &filter->sampler;
}
