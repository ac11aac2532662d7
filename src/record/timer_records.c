#include "record/timer_records.h"

#include "record/perf_access.h"
#include "unwind/unwinder.h"

#include <inttypes.h>
#include <sys/mman.h>

enum { MISC_BUILD_ID = 1 << 14 };

bool timer_probe(struct error *why)
{
    AUTO_CLOSE int memory = memfd_create("probe", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (memory < 0)
        return fail_os(why, "memfd_create");
    timer_t timer;
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &(struct sigevent){.sigev_notify = SIGEV_NONE},
                     &timer) != 0)
        return fail_os(why, "timer_create");
    timer_delete(timer);
    return true;
}

uint64_t kernel_tick_hz(void)
{
    enum { USUAL_HZ = 250 };
    struct timespec tick;
    if (clock_getres(CLOCK_MONOTONIC_COARSE, &tick) != 0 || tick.tv_nsec <= 0)
        return USUAL_HZ;
    return (NS_PER_SECOND + (uint64_t)tick.tv_nsec / 2) / (uint64_t)tick.tv_nsec;
}

static uint64_t achieved_hz(const struct timer_output *output)
{
    if (!output->sampled_ns)
        return output->expected_hz;
    // A thread's time after its last sample is not counted, so the quotient can be too high.
    double hz = (double)output->samples * NS_PER_SECOND / (double)output->sampled_ns;
    return MIN((uint64_t)(hz + 0.5), output->expected_hz);
}

void timer_warn_at_end(const struct timer_output *output, int refusal_errno,
                       uint64_t untimed_threads, struct warnings *warnings)
{
    if (refusal_errno) {
        struct perf_refusal refusal = explain_perf_refusal(refusal_errno);
        warn_of(warnings,
                "%s, so a timer sampled instead, at %" PRIu64 " Hz and without kernel frames; "
                "to use perf events, %s",
                refusal.cause, achieved_hz(output), refusal.remedy);
    }
    if (untimed_threads)
        warn_of(warnings,
                "%" PRIu64 " of the threads got no timer, so their time is missing; "
                "raise `ulimit -i`",
                untimed_threads);
}

struct capture timer_output_init(struct timer_output *output, const struct sampler_options *options,
                                 struct perf_layouts *layouts, struct event_log *log)
{
    enum { FINEST_HZ = 100000 }; // beyond it, only the count of overruns would grow
    uint64_t rate_hz = MIN(options->rate_hz ? options->rate_hz : DEFAULT_RATE_HZ, FINEST_HZ);
    bool has_stacks = options->stacks != STACKS_NONE;
    *output = (struct timer_output){
        .register_mask = has_stacks ? unwind_register_mask(architecture_of_host()) : 0,
        .expected_hz = MIN(rate_hz, kernel_tick_hz()),
        .entry = xmalloc(LARGE_SLOT_BYTES)};
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attr,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .freq = 1,
        .sample_freq = output->expected_hz,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
                       (has_stacks ? PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER : 0),
        .sample_regs_user = output->register_mask,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    perf_layouts_add(layouts, cursor_over(&attr, sizeof attr, false), log);
    vec_push(&log->notes,
             "Sampled by a timer: time in the kernel counts for the function that called it.");
    // No chain from the kernel continues the copy, and a larger one costs only what the stack
    // holds.
    uint64_t stack_bytes = options->stack_bytes ? options->stack_bytes : MAX_STACK_COPY_BYTES;
    return (struct capture){.period_ns = NS_PER_SECOND / rate_hz,
                            .stack_bytes = has_stacks ? MIN(stack_bytes, MAX_STACK_COPY_BYTES) : 0};
}

void timer_output_free(struct timer_output *output)
{
    free(output->entry);
    buffer_free(&output->record);
}

static void send_record(struct timer_output *output, uint32_t type, uint16_t misc)
{
    struct perf_event_header header = {type, misc | PERF_RECORD_MISC_USER,
                                       (uint16_t)output->record.count};
    memcpy(output->record.items, &header, sizeof header);
    output->sink.take(output->sink.context, output->record.items);
}

static struct buffer *begin_record(struct timer_output *output)
{
    output->record.count = 0;
    buffer_zeros(&output->record, RECORD_HEADER_BYTES);
    return &output->record;
}

static void put_pair(struct buffer *out, uint32_t first, uint32_t second)
{
    buffer_u32(out, first);
    buffer_u32(out, second);
}

// abi:u64 registers room:u64 stack used:u64
static void put_user_state(struct buffer *out, uint64_t mask, const struct timer_state *state,
                           size_t stack_bytes)
{
    buffer_u64(out, sizeof(void *) == 8 ? PERF_SAMPLE_REGS_ABI_64 : PERF_SAMPLE_REGS_ABI_32);
    for (unsigned i = 0; i < TIMER_REGISTER_COUNT; i++)
        if (mask >> i & 1)
            buffer_u64(out, state->registers[i]);
    size_t room = stack_bytes / 8 * 8 + 8;
    buffer_u64(out, room);
    buffer_bytes(out, state->stack, stack_bytes);
    buffer_zeros(out, room - stack_bytes);
    buffer_u64(out, stack_bytes);
}

void timer_put_sample(struct timer_output *output, uint32_t pid, const struct timer_entry *entry)
{
    const struct timer_state *state = (const struct timer_state *)entry->tail;
    struct buffer *out = begin_record(output);
    buffer_u64(out, state->ip);
    put_pair(out, pid, entry->tid);
    buffer_u64(out, entry->time_ns);
    buffer_u64(out, entry->period_ns);
    if (output->register_mask)
        put_user_state(out, output->register_mask, state,
                       MIN(entry->tail_bytes - sizeof *state, MAX_STACK_COPY_BYTES));
    output->samples++;
    output->sampled_ns = add_saturating(output->sampled_ns, entry->period_ns);
    send_record(output, PERF_RECORD_SAMPLE, 0);
}

// The layouts are those that format/perf/changes.c reads.
static void put_mapping(struct buffer *out, const struct mapping_event *mapping)
{
    buffer_u64(out, mapping->start);
    buffer_u64(out, mapping->size);
    buffer_u64(out, mapping->file_offset);
    if (mapping->build_id.size) {
        buffer_u8(out, mapping->build_id.size);
        buffer_zeros(out, 3);
        buffer_bytes(out, mapping->build_id.bytes, BUILD_ID_MAX_BYTES);
    } else {
        buffer_u64(out, 0);
        buffer_u64(out, mapping->inode);
        buffer_u64(out, mapping->inode_generation);
    }
    put_pair(out, PROT_READ | PROT_EXEC, MAP_PRIVATE);
    buffer_string(out, mapping->path);
}

void timer_put_change(struct timer_output *output, const struct space_event *change)
{
    static const uint32_t types[] = {[SPACE_MAPPING] = PERF_RECORD_MMAP2,
                                     [SPACE_FORK] = PERF_RECORD_FORK,
                                     [SPACE_NAME] = PERF_RECORD_COMM,
                                     [SPACE_EXEC] = PERF_RECORD_COMM,
                                     [SPACE_EXIT] = PERF_RECORD_EXIT};
    struct buffer *out = begin_record(output);
    uint16_t misc = change->change == SPACE_EXEC ? PERF_RECORD_MISC_COMM_EXEC : 0;
    if (change->change == SPACE_MAPPING) {
        put_pair(out, change->pid, change->tid);
        put_mapping(out, &change->mapping);
        misc = change->mapping.build_id.size ? MISC_BUILD_ID : 0;
    } else if (types[change->change] == PERF_RECORD_COMM) {
        put_pair(out, change->pid, change->tid);
        buffer_string(out, change->name);
    } else {
        put_pair(out, change->pid, change->parent.pid);
        put_pair(out, change->tid, change->parent.tid);
        buffer_u64(out, change->time_ns);
    }
    buffer_align(out, 8);
    put_pair(out, change->pid, change->tid);
    buffer_u64(out, change->time_ns);
    send_record(output, types[change->change], misc);
}

uint64_t thread_cpu_ns(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * NS_PER_SECOND + (uint64_t)used.tv_nsec;
}
