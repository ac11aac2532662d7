#include "sampler/perf/sleep_probe.h"

#include "os/proc.h"
#include "os/remote_memory.h"

enum {
    PATIENCE_MS = 2,    // a shorter sleep is caught only by luck
    LOOKS_PER_RUN = 32, // so that the rings do not wait for long
    USUAL_STACK_BYTES = 48 * 1024,
};

// perf's numbers of the stack pointer and the instruction pointer, the only ones that /proc tells.
static const uint64_t register_masks[ARCH_COUNT] = {
    [ARCH_X86_64] = 1u << 7 | 1u << 8,
    [ARCH_X86] = 1u << 7 | 1u << 8,
    [ARCH_AARCH64] = UINT64_C(1) << 31 | UINT64_C(1) << 32,
    [ARCH_ARM] = 1u << 13 | 1u << 15,
};

struct sleep_probe {
    struct sampler_target target;
    bool follows_switches, has_listed;
    size_t stack_bytes;
    VEC(struct thread_switch) latest; // of each thread; time 0 for one from the listing
    struct id_map latest_of_tid;
    struct buffer text;

    pthread_mutex_t lock;
    VEC(struct thread_switch) asked; // only their ids
};

struct sleep_probe *sleep_probe_create(const struct sampler_target *target, size_t stack_bytes,
                                       bool follows_switches)
{
    struct sleep_probe *probe = xmalloc(sizeof *probe);
    *probe = (struct sleep_probe){.target = *target,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .follows_switches = follows_switches,
                                  .has_listed = target->kind != TARGET_PROCESSES,
                                  .stack_bytes = MAX(stack_bytes, USUAL_STACK_BYTES)};
    return probe;
}

void sleep_probe_destroy(struct sleep_probe *probe)
{
    if (!probe)
        return;
    vec_free(&probe->latest);
    vec_free(&probe->asked);
    id_map_free(&probe->latest_of_tid);
    buffer_free(&probe->text);
    free(probe);
}

int sleep_probe_patience_ms(const struct sleep_probe *probe, int timeout_ms)
{
    if (probe && (probe->latest.count || !probe->has_listed))
        return 0;
    return probe && probe->follows_switches ? MIN(timeout_ms, PATIENCE_MS) : timeout_ms;
}

static void remember(struct sleep_probe *probe, struct thread_switch change)
{
    uint32_t index = id_map_number(&probe->latest_of_tid, change.tid);
    if (index == probe->latest.count)
        vec_push(&probe->latest, change);
    else if (change.time_ns > probe->latest.items[index].time_ns)
        probe->latest.items[index] = change;
}

void sleep_probe_note(struct sleep_probe *probe, struct thread_switch change)
{
    if (probe->follows_switches)
        remember(probe, change);
}

void sleep_probe_ask(struct sleep_probe *probe, uint32_t pid, uint32_t tid)
{
    pthread_mutex_lock(&probe->lock);
    if (!vec_find(thread, &probe->asked, thread->tid == tid))
        vec_push(&probe->asked, (struct thread_switch){.pid = pid, .tid = tid});
    pthread_mutex_unlock(&probe->lock);
}

// The draining thread must not wait for the lock.
static bool take_asked(struct sleep_probe *probe, struct thread_switch *ret)
{
    if (pthread_mutex_trylock(&probe->lock) != 0)
        return false;
    bool has_one = probe->asked.count;
    if (has_one)
        *ret = probe->asked.items[--probe->asked.count];
    pthread_mutex_unlock(&probe->lock);
    return has_one;
}

static void list_threads(struct sleep_probe *probe)
{
    for (size_t i = 0; i < probe->target.pid_count; i++) {
        u32_vec tids = {0};
        proc_list_threads(probe->target.pids[i], &tids);
        vec_each (tid, &tids)
            remember(probe, (struct thread_switch){
                                .pid = probe->target.pids[i], .tid = *tid, .state = THREAD_BLOCKS});
        vec_free(&tids);
    }
    probe->has_listed = true;
}

// The time is taken first, so that the switch which ends the sleep comes after it.
static bool make_up_switch(struct thread_switch thread, struct event_sink sink)
{
    thread.time_ns = monotonic_now_ns();
    struct proc_stat stat;
    if (!proc_read_stat(thread.pid, thread.tid, &stat) || !strchr("SDTt", stat.state))
        return false;
    GIVE_EVENT(sink, EVENT_SWITCH, .thread_switch = thread);
    return true;
}

// syscall = "running" | number argument* sp pc
static bool read_registers(struct sleep_probe *probe, uint32_t tid, uint64_t *ret_sp,
                           uint64_t *ret_pc)
{
    if (!proc_read(tid, "syscall", &probe->text))
        return false;
    *ret_sp = *ret_pc = 0;
    for (const char *at = buffer_text(&probe->text); (at = strchr(at, ' ')); at++) {
        *ret_sp = *ret_pc;
        *ret_pc = strtoull(at, NULL, 16);
    }
    return *ret_sp && *ret_pc;
}

static void give_stack(struct sleep_probe *probe, const struct thread_switch *thread,
                       struct event_sink sink, struct sample_observer *observer,
                       bool is_second_look)
{
    uint64_t begun_ns = monotonic_now_ns(), sp, pc;
    if (!register_masks[architecture_of_host()] || !read_registers(probe, thread->tid, &sp, &pc))
        return;
    uint64_t first_argument = strtoull(strchr(buffer_text(&probe->text), ' '), NULL, 16);
    struct buffer *stack = &probe->text;
    stack->count = 0;
    vec_reserve(stack, probe->stack_bytes);
    size_t used = remote_read((pid_t)thread->tid, sp, stack->items, probe->stack_bytes) / 8 * 8;
    const uint64_t registers[] = {sp, pc};
    struct sample_event sample = {.time_ns = monotonic_now_ns(),
                                  .pid = thread->pid,
                                  .tid = thread->tid,
                                  .ip = pc,
                                  .register_abi =
                                      (sp | pc) > UINT32_MAX ? REGISTERS_64 : REGISTERS_32,
                                  .register_mask = register_masks[architecture_of_host()],
                                  .registers = words_over(registers, COUNT_OF(registers)),
                                  .stack = stack->items,
                                  .stack_bytes = (uint32_t)used};
    struct raw_sample raw = {sample, SAMPLED_BY_PROBE, .probe_start_ns = begun_ns,
                             .is_second_look = is_second_look};
    if (observer && observer->wants(observer, thread->pid)) {
        observer->observe(observer,
                          &(struct still_thread){.raw = &raw, .first_argument = first_argument});
        raw.sample.time_ns = monotonic_now_ns();
    }
    GIVE_EVENT(sink, EVENT_SAMPLE, .raw = raw);
}

void sleep_probe_run(struct sleep_probe *probe, struct event_sink sink,
                     struct sample_observer *observer)
{
    if (!probe->has_listed)
        list_threads(probe);
    id_map_free(&probe->latest_of_tid);
    size_t looks = 0, kept = 0;
    vec_each (thread, &probe->latest) {
        if (thread->state != THREAD_BLOCKS)
            continue;
        if (looks++ >= LOOKS_PER_RUN) {
            id_map_number(&probe->latest_of_tid, thread->tid);
            probe->latest.items[kept++] = *thread;
        } else if (thread->time_ns || make_up_switch(*thread, sink)) {
            give_stack(probe, thread, sink, observer, false);
        }
    }
    probe->latest.count = kept;
    struct thread_switch asked;
    for (looks = 0; looks < LOOKS_PER_RUN && take_asked(probe, &asked); looks++)
        give_stack(probe, &asked, sink, observer, true);
}
