#include "sampler/unsampled.h"

enum {
    MOST_SAMPLES_AT_ONCE = 1000, // beyond that they grow heavier
    // A greater excess is left over from an earlier thread with the same id.
    MOST_EXCESS_INTERVALS = 64,
};

struct sampled_thread {
    uint32_t tid;
    uint64_t sampled_ns; // 0 once it has ended
};

void unsampled_note_sample(struct unsampled *unsampled, const struct sample_event *sample)
{
    const struct sampling_clock *clock = &unsampled->clock;
    if (!clock->interval_ns || sample->type != clock->type)
        return;
    uint32_t index = id_map_number(&unsampled->index_of_tid, sample->tid);
    if (index == unsampled->threads.count)
        vec_push(&unsampled->threads, (struct sampled_thread){.tid = sample->tid});
    uint64_t *sampled_ns = &unsampled->threads.items[index].sampled_ns;
    *sampled_ns =
        add_saturating(*sampled_ns, clock->counts_cycles ? clock->interval_ns : sample->period);
    unsampled->samples++;
    unsampled->weight = add_saturating(unsampled->weight, sample->period);
}

static void drop_ended_threads(struct unsampled *unsampled)
{
    id_map_free(&unsampled->index_of_tid);
    vec_keep_if(thread, &unsampled->threads, thread->sampled_ns);
    vec_each (thread, &unsampled->threads)
        id_map_number(&unsampled->index_of_tid, thread->tid);
    unsampled->ended_count = 0;
}

static uint64_t take_sampled_ns(struct unsampled *unsampled, uint32_t tid)
{
    uint32_t index = id_map_get(&unsampled->index_of_tid, tid);
    if (index == NO_ID)
        return 0;
    uint64_t sampled_ns = unsampled->threads.items[index].sampled_ns;
    unsampled->threads.items[index].sampled_ns = 0;
    if (++unsampled->ended_count > unsampled->threads.count / 2)
        drop_ended_threads(unsampled);
    return sampled_ns;
}

static void give_samples(const struct unsampled *unsampled, const struct thread_time *thread,
                         uint64_t intervals)
{
    // A return address is looked up one byte back.
    const uint64_t chain[] = {CHAIN_USER, UNSAMPLED_ADDRESS,
                              thread->routine ? thread->routine + 1 : CHAIN_WALK_END,
                              CHAIN_WALK_END};
    const struct sampling_clock *clock = &unsampled->clock;
    // Until a sample tells better, a cycle is taken to last a nanosecond.
    uint64_t weight = clock->counts_cycles && unsampled->samples
                          ? unsampled->weight / unsampled->samples
                          : clock->interval_ns;
    for (uint64_t left = MIN(intervals, MOST_SAMPLES_AT_ONCE); left; left--) {
        uint64_t share = intervals / left;
        intervals -= share;
        struct sample_event sample = {.time_ns = thread->time_ns,
                                      .period = share * weight,
                                      .count = 1,
                                      .pid = thread->pid,
                                      .tid = thread->tid,
                                      .type = clock->type,
                                      .ip = UNSAMPLED_ADDRESS,
                                      .chain =
                                          words_over(chain, COUNT_OF(chain) - !thread->routine)};
        unsampled->sink.take(unsampled->sink.context, &sample);
    }
}

// What is less than an interval is carried over to the next thread. So these samples weigh as much
// as the others, and each thread has a chance of one that fits its time.
void unsampled_end_thread(struct unsampled *unsampled, const struct thread_time *thread)
{
    const struct sampling_clock *clock = &unsampled->clock;
    uint64_t sampled_ns = take_sampled_ns(unsampled, thread->tid);
    if (thread->cpu_ns >= sampled_ns)
        unsampled->owed_ns += (int64_t)MIN(thread->cpu_ns - sampled_ns, clock->most_missed_ns);
    else
        unsampled->owed_ns -=
            (int64_t)MIN(sampled_ns - thread->cpu_ns,
                         MIN(clock->most_missed_ns, MOST_EXCESS_INTERVALS * clock->interval_ns));
    if (unsampled->owed_ns <= 0)
        return;
    give_samples(unsampled, thread, (uint64_t)unsampled->owed_ns / clock->interval_ns);
    unsampled->owed_ns %= (int64_t)clock->interval_ns;
}

void unsampled_free(struct unsampled *unsampled)
{
    vec_free(&unsampled->threads);
    id_map_free(&unsampled->index_of_tid);
}
