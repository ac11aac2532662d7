#include "sampler/perf/sleep_probe.h"

#include "format/recording/records.h"
#include "os/proc.h"
#include "os/remote_memory.h"

enum {
    PATIENCE_MS = 2,    // a shorter sleep is caught only by luck
    LOOKS_PER_RUN = 32, // so that the rings do not wait for long
    USUAL_STACK_BYTES = 48 * 1024,
};

#define PROBE_ID UINT64_MAX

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
    struct buffer text, record;
};

// switch = pid:u32 tid:u32 time:u64 id:u64
bool thread_switch_decode(const struct perf_record *record, struct thread_switch *ret)
{
    const uint16_t flags = PERF_RECORD_MISC_SWITCH_OUT | PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
    if (record->type != PERF_RECORD_SWITCH)
        return false;
    struct cursor c = record->body;
    ret->pid = cursor_u32(&c);
    ret->tid = cursor_u32(&c);
    ret->time_ns = cursor_u64(&c);
    ret->blocks = (record->misc & flags) == PERF_RECORD_MISC_SWITCH_OUT;
    return !c.failed;
}

struct sleep_probe *sleep_probe_create(const struct sampler_target *target,
                                       const struct perf_event_attr *model, bool follows_switches,
                                       struct perf_layouts *layouts)
{
    struct perf_event_attr attr = {.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP |
                                                  PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                                                  PERF_SAMPLE_PERIOD | PERF_SAMPLE_REGS_USER |
                                                  PERF_SAMPLE_STACK_USER,
                                   .sample_regs_user = register_masks[architecture_of_host()],
                                   .sample_id_all = 1};
    CLEANUP(event_log_free) struct event_log unused = {0};
    perf_layouts_add_id(layouts, PROBE_ID, (uint32_t)layouts->layouts.count);
    perf_layouts_add(layouts, cursor_over(&attr, sizeof attr, false), &unused);
    struct sleep_probe *probe = xmalloc(sizeof *probe);
    *probe = (struct sleep_probe){.target = *target,
                                  .follows_switches = follows_switches,
                                  .has_listed = target->kind != TARGET_PROCESSES,
                                  .stack_bytes = MAX(model->sample_stack_user, USUAL_STACK_BYTES)};
    return probe;
}

void sleep_probe_destroy(struct sleep_probe *probe)
{
    if (!probe)
        return;
    vec_free(&probe->latest);
    id_map_free(&probe->latest_of_tid);
    buffer_free(&probe->text);
    buffer_free(&probe->record);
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

void sleep_probe_note(struct sleep_probe *probe, const uint8_t *bytes)
{
    struct perf_record record = perf_record_at(bytes, false);
    struct thread_switch change;
    if (probe->follows_switches && thread_switch_decode(&record, &change))
        remember(probe, change);
}

static void list_threads(struct sleep_probe *probe)
{
    for (size_t i = 0; i < probe->target.pid_count; i++) {
        u32_vec tids = {0};
        proc_list_threads(probe->target.pids[i], &tids);
        vec_each (tid, &tids)
            remember(probe, (struct thread_switch){probe->target.pids[i], *tid, .blocks = true});
        vec_free(&tids);
    }
    probe->has_listed = true;
}

static void give_record(struct sleep_probe *probe, struct record_sink sink)
{
    record_end(&probe->record, 0);
    sink.take(sink.context, probe->record.items);
    probe->record.count = 0;
}

// The time is taken first, so that the switch which ends the sleep comes after it.
static bool make_up_switch(struct sleep_probe *probe, const struct thread_switch *thread,
                           struct record_sink sink)
{
    uint64_t time_ns = monotonic_now_ns();
    struct proc_stat stat;
    if (!proc_read_stat(thread->pid, thread->tid, &stat) || !strchr("SDTt", stat.state))
        return false;
    record_begin(&probe->record, PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT);
    buffer_u32(&probe->record, thread->pid);
    buffer_u32(&probe->record, thread->tid);
    buffer_u64(&probe->record, time_ns);
    buffer_u64(&probe->record, PROBE_ID);
    give_record(probe, sink);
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
                       struct record_sink sink)
{
    uint64_t begun_ns = monotonic_now_ns(), sp, pc;
    if (!register_masks[architecture_of_host()] || !read_registers(probe, thread->tid, &sp, &pc))
        return;
    struct buffer *stack = &probe->text, *out = &probe->record;
    stack->count = 0;
    vec_reserve(stack, probe->stack_bytes);
    size_t used = remote_read((pid_t)thread->tid, sp, stack->items, probe->stack_bytes) / 8 * 8;
    size_t room = MAX(used, 8);
    uint64_t ended_ns = monotonic_now_ns();

    record_begin(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
    buffer_u64(out, PROBE_ID);
    buffer_u64(out, pc);
    buffer_u32(out, thread->pid);
    buffer_u32(out, thread->tid);
    buffer_u64(out, ended_ns);
    buffer_u64(out, ended_ns - begun_ns);
    buffer_u64(out, (sp | pc) > UINT32_MAX ? PERF_SAMPLE_REGS_ABI_64 : PERF_SAMPLE_REGS_ABI_32);
    buffer_u64(out, sp);
    buffer_u64(out, pc);
    buffer_u64(out, room);
    buffer_bytes(out, stack->items, used);
    buffer_zeros(out, room - used);
    buffer_u64(out, used);
    give_record(probe, sink);
}

void sleep_probe_run(struct sleep_probe *probe, struct record_sink sink)
{
    if (!probe->has_listed)
        list_threads(probe);
    id_map_free(&probe->latest_of_tid);
    size_t looks = 0, kept = 0;
    vec_each (thread, &probe->latest) {
        if (!thread->blocks)
            continue;
        if (looks++ >= LOOKS_PER_RUN) {
            id_map_number(&probe->latest_of_tid, thread->tid);
            probe->latest.items[kept++] = *thread;
        } else if (thread->time_ns || make_up_switch(probe, thread, sink)) {
            give_stack(probe, thread, sink);
        }
    }
    probe->latest.count = kept;
}
