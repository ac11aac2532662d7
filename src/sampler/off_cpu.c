#include "sampler/off_cpu.h"

enum {
    // Beyond this many blocked threads, their samples grow fewer and heavier.
    THREADS_AT_FULL_RATE = 16,
    PROBE_PATIENCE_MS = 100,
};

struct clocked_thread {
    uint32_t pid, tid;
    bool is_running, is_blocked, has_stack, has_ended;
    uint64_t blocked_at_ns, counted_until_ns;
    uint64_t owed_ns;     // counted, and too little for a sample yet
    int64_t unsampled_ns; // running time less the weight of its samples
    uint64_t ip;
    enum cpu_mode mode;
    u64_vec chain;
};

struct off_cpu {
    uint64_t period_ns;
    struct sample_sink sink;
    VEC(struct clocked_thread) threads;
    struct id_map index_of_tid;
    size_t blocked_count, ended_count;
    int64_t leftover_ns; // unsampled time of threads that ended, too little for a sample yet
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

static struct clocked_thread *need_thread(struct off_cpu *off, uint32_t pid, uint32_t tid)
{
    uint32_t index = id_map_number(&off->index_of_tid, tid);
    if (index == off->threads.count)
        vec_push(&off->threads, (struct clocked_thread){.tid = tid});
    struct clocked_thread *thread = &off->threads.items[index];
    off->ended_count -= thread->has_ended;
    thread->has_ended = false;
    thread->pid = pid;
    return thread;
}

static void give_sample(const struct off_cpu *off, const struct clocked_thread *thread,
                        uint64_t address, uint64_t weight_ns)
{
    const uint64_t chain[] = {CHAIN_USER, address, CHAIN_WALK_END};
    struct sample_event sample = {.time_ns = thread->counted_until_ns,
                                  .period = weight_ns,
                                  .count = 1,
                                  .pid = thread->pid,
                                  .tid = thread->tid,
                                  .ip = address,
                                  .chain = words_over(chain, COUNT_OF(chain))};
    if (address == BLOCKED_ADDRESS && thread->has_stack) {
        sample.ip = thread->ip;
        sample.mode = thread->mode;
        sample.chain = words_over(thread->chain.items, thread->chain.count);
    }
    off->sink.take(off->sink.context, &sample);
}

static void give_blocked(const struct off_cpu *off, struct clocked_thread *thread)
{
    give_sample(off, thread, BLOCKED_ADDRESS, thread->owed_ns);
    thread->owed_ns = 0;
}

// Up to a period is always unsampled, on the way to the next sample. So a second one must pass.
static void count_running(const struct off_cpu *off, struct clocked_thread *thread,
                          uint64_t time_ns)
{
    const int64_t period_ns = (int64_t)off->period_ns;
    while (thread->is_running && thread->counted_until_ns < time_ns) {
        uint64_t step_ns = MIN(time_ns - thread->counted_until_ns, off->period_ns);
        thread->counted_until_ns += step_ns;
        thread->unsampled_ns += (int64_t)step_ns;
        if (thread->unsampled_ns / 2 >= period_ns) {
            give_sample(off, thread, UNSAMPLED_ADDRESS, off->period_ns);
            thread->unsampled_ns -= period_ns;
        }
    }
}

// What is less than a period goes to the next thread, so that short ones are sampled fairly.
static void settle_running(struct off_cpu *off, struct clocked_thread *thread)
{
    off->leftover_ns += thread->unsampled_ns;
    thread->unsampled_ns = 0;
    for (; off->leftover_ns > 0 && (uint64_t)off->leftover_ns >= off->period_ns;
         off->leftover_ns -= (int64_t)off->period_ns)
        give_sample(off, thread, UNSAMPLED_ADDRESS, off->period_ns);
}

static void count_blocked(const struct off_cpu *off, struct clocked_thread *thread,
                          uint64_t time_ns)
{
    uint64_t due_ns =
        off->period_ns * ((off->blocked_count + THREADS_AT_FULL_RATE - 1) / THREADS_AT_FULL_RATE);
    while (thread->counted_until_ns < time_ns) {
        uint64_t step_ns =
            MIN(time_ns - thread->counted_until_ns, subtract_saturating(due_ns, thread->owed_ns));
        thread->counted_until_ns += step_ns;
        thread->owed_ns += step_ns;
        if (thread->owed_ns >= due_ns)
            give_blocked(off, thread);
    }
}

// Less than a period is carried over to the next sleep, so that short sleeps are sampled fairly.
static void settle_blocked(const struct off_cpu *off, struct clocked_thread *thread,
                           uint64_t time_ns)
{
    count_blocked(off, thread, time_ns);
    if (thread->owed_ns >= off->period_ns)
        give_blocked(off, thread);
}

static void wake(struct off_cpu *off, struct clocked_thread *thread)
{
    off->blocked_count -= thread->is_blocked;
    thread->is_blocked = thread->has_stack = false;
}

static void set_running(struct off_cpu *off, struct clocked_thread *thread, uint64_t time_ns,
                        bool is_running)
{
    count_running(off, thread, time_ns);
    wake(off, thread);
    thread->is_running = is_running;
    thread->counted_until_ns = time_ns;
}

void off_cpu_switch(struct off_cpu *off, struct thread_switch change)
{
    struct clocked_thread *thread = need_thread(off, change.pid, change.tid);
    if (change.state == THREAD_BLOCKS) {
        count_running(off, thread, change.time_ns);
        off->blocked_count += !thread->is_blocked;
        thread->is_blocked = true;
        thread->is_running = false;
        thread->blocked_at_ns = thread->counted_until_ns = change.time_ns;
        return;
    }
    if (thread->is_blocked)
        settle_blocked(off, thread, change.time_ns);
    set_running(off, thread, change.time_ns, change.state == THREAD_RUNS);
}

void off_cpu_stack(struct off_cpu *off, const struct raw_sample *raw)
{
    const struct sample_event *sample = &raw->sample;
    struct clocked_thread *thread = need_thread(off, sample->pid, sample->tid);
    if (raw->cause == SAMPLED_AT_SWITCH)
        wake(off, thread);
    else if (!thread->is_blocked || (thread->has_stack && !raw->is_second_look) ||
             thread->blocked_at_ns > raw->probe_start_ns)
        return;
    thread->has_stack = true;
    thread->ip = sample->ip;
    thread->mode = sample->mode;
    thread->chain.count = 0;
    if (sample->chain.count)
        vec_push(&thread->chain, CHAIN_BLOCKED);
    vec_append(&thread->chain, sample->chain.bytes, sample->chain.count);
}

void off_cpu_sample(struct off_cpu *off, const struct sample_event *sample)
{
    struct clocked_thread *thread = need_thread(off, sample->pid, sample->tid);
    if (sample->type == 0)
        thread->unsampled_ns -= (int64_t)sample->period;
    // If it still counts as blocked, its switch was lost. The kernel is sampled after a switch too.
    if (sample->mode == MODE_USER)
        set_running(off, thread, sample->time_ns, true);
}

static void end_thread(struct off_cpu *off, struct clocked_thread *thread, uint64_t time_ns)
{
    set_running(off, thread, time_ns, false);
    settle_running(off, thread);
    off->ended_count += !thread->has_ended;
    thread->has_ended = true;
}

void off_cpu_change(struct off_cpu *off, const struct space_event *change)
{
    if (change->change == SPACE_EXIT)
        end_thread(off, need_thread(off, change->pid, change->tid), change->time_ns);
    if (change->change != SPACE_EXEC)
        return;
    // The caller takes the first thread's id, and nothing tells that its own has ended.
    vec_each (thread, &off->threads)
        if (thread->pid == change->pid && thread->tid != change->tid)
            end_thread(off, thread, change->time_ns);
    set_running(off, need_thread(off, change->pid, change->tid), change->time_ns, true);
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
        count_running(off, thread, time_ns);
        if (is_last)
            settle_running(off, thread);
        if (!thread->is_blocked)
            continue;
        if (is_last)
            settle_blocked(off, thread, time_ns);
        else if (thread->has_stack ||
                 time_ns > thread->blocked_at_ns + PROBE_PATIENCE_MS * NS_PER_MS)
            count_blocked(off, thread, time_ns);
    }
}
