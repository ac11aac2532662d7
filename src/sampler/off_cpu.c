#include "sampler/off_cpu.h"

enum {
    // Beyond this many blocked threads, their samples grow fewer and heavier.
    THREADS_AT_FULL_RATE = 16,
    PROBE_PATIENCE_MS = 100,
};

struct sleeper {
    uint32_t pid, tid;
    bool is_blocked, has_stack, has_ended;
    uint64_t blocked_at_ns, counted_until_ns;
    uint64_t owed_ns; // counted, and too little for a sample yet
    uint64_t ip;
    enum cpu_mode mode;
    u64_vec chain;
};

struct off_cpu {
    uint64_t period_ns;
    struct sample_sink sink;
    VEC(struct sleeper) threads;
    struct id_map index_of_tid;
    size_t blocked_count, ended_count;
};

struct off_cpu *off_cpu_create(uint64_t period_ns, struct sample_sink sink)
{
    struct off_cpu *off = xmalloc(sizeof *off);
    *off = (struct off_cpu){.period_ns = period_ns, .sink = sink};
    return off;
}

void off_cpu_destroy(struct off_cpu *off)
{
    if (!off)
        return;
    vec_each (thread, &off->threads)
        vec_free(&thread->chain);
    vec_free(&off->threads);
    id_map_free(&off->index_of_tid);
    free(off);
}

static struct sleeper *need_thread(struct off_cpu *off, uint32_t pid, uint32_t tid)
{
    uint32_t index = id_map_number(&off->index_of_tid, tid);
    if (index == off->threads.count)
        vec_push(&off->threads, (struct sleeper){.tid = tid});
    struct sleeper *thread = &off->threads.items[index];
    off->ended_count -= thread->has_ended;
    thread->has_ended = false;
    thread->pid = pid;
    return thread;
}

static void give_sample(const struct off_cpu *off, struct sleeper *thread)
{
    static const uint64_t unknown[] = {CHAIN_USER, BLOCKED_ADDRESS, CHAIN_WALK_END};
    struct sample_event sample = {.time_ns = thread->counted_until_ns,
                                  .period = thread->owed_ns,
                                  .count = 1,
                                  .pid = thread->pid,
                                  .tid = thread->tid,
                                  .ip = BLOCKED_ADDRESS,
                                  .chain = words_over(unknown, COUNT_OF(unknown))};
    if (thread->has_stack) {
        sample.ip = thread->ip;
        sample.mode = thread->mode;
        sample.chain = words_over(thread->chain.items, thread->chain.count);
    }
    off->sink.take(off->sink.context, &sample);
    thread->owed_ns = 0;
}

static void count_until(const struct off_cpu *off, struct sleeper *thread, uint64_t time_ns)
{
    uint64_t due_ns =
        off->period_ns * ((off->blocked_count + THREADS_AT_FULL_RATE - 1) / THREADS_AT_FULL_RATE);
    while (thread->counted_until_ns < time_ns) {
        uint64_t step_ns =
            MIN(time_ns - thread->counted_until_ns, subtract_saturating(due_ns, thread->owed_ns));
        thread->counted_until_ns += step_ns;
        thread->owed_ns += step_ns;
        if (thread->owed_ns >= due_ns)
            give_sample(off, thread);
    }
}

// Less than a period is carried over to the next sleep, so that short sleeps are sampled fairly.
static void settle(const struct off_cpu *off, struct sleeper *thread, uint64_t time_ns)
{
    count_until(off, thread, time_ns);
    if (thread->owed_ns >= off->period_ns)
        give_sample(off, thread);
}

static void wake(struct off_cpu *off, struct sleeper *thread)
{
    off->blocked_count -= thread->is_blocked;
    thread->is_blocked = thread->has_stack = false;
}

void off_cpu_switch(struct off_cpu *off, struct thread_switch change)
{
    struct sleeper *thread = need_thread(off, change.pid, change.tid);
    if (change.blocks) {
        off->blocked_count += !thread->is_blocked;
        thread->is_blocked = true;
        thread->blocked_at_ns = thread->counted_until_ns = change.time_ns;
        return;
    }
    if (thread->is_blocked)
        settle(off, thread, change.time_ns);
    wake(off, thread);
}

void off_cpu_stack(struct off_cpu *off, const struct raw_sample *raw)
{
    const struct sample_event *sample = &raw->sample;
    struct sleeper *thread = need_thread(off, sample->pid, sample->tid);
    if (raw->cause == SAMPLED_AT_SWITCH)
        wake(off, thread);
    else if (!thread->is_blocked || thread->has_stack ||
             thread->blocked_at_ns > raw->probe_start_ns)
        return;
    thread->has_stack = true;
    thread->ip = sample->ip;
    thread->mode = sample->mode;
    thread->chain.count = 0;
    vec_append(&thread->chain, sample->chain.bytes, sample->chain.count);
}

void off_cpu_forget(struct off_cpu *off, uint32_t tid, bool has_ended)
{
    uint32_t index = id_map_get(&off->index_of_tid, tid);
    if (index == NO_ID)
        return;
    struct sleeper *thread = &off->threads.items[index];
    wake(off, thread);
    off->ended_count += has_ended && !thread->has_ended;
    thread->has_ended |= has_ended;
}

static void drop_ended_threads(struct off_cpu *off)
{
    id_map_free(&off->index_of_tid);
    vec_each (thread, &off->threads) {
        if (thread->has_ended)
            vec_free(&thread->chain);
        else
            id_map_number(&off->index_of_tid, thread->tid);
    }
    vec_keep_if(thread, &off->threads, !thread->has_ended);
    off->ended_count = 0;
}

void off_cpu_advance(struct off_cpu *off, uint64_t time_ns, bool is_last)
{
    if (off->ended_count > off->threads.count / 2)
        drop_ended_threads(off);
    vec_each (thread, &off->threads) {
        if (!thread->is_blocked)
            continue;
        if (is_last)
            settle(off, thread, time_ns);
        else if (thread->has_stack ||
                 time_ns > thread->blocked_at_ns + PROBE_PATIENCE_MS * NS_PER_MS)
            count_until(off, thread, time_ns);
    }
}
