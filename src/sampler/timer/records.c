#include "sampler/timer/records.h"

#include "format/recording/envelope.h"
#include "format/recording/records.h"
#include "sampler/perf/access.h"
#include "sampler/timer/access.h"
#include "unwind/unwinder.h"

#include <inttypes.h>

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
        .start_ns = monotonic_now_ns(),
        .entry = xmalloc(LARGE_SLOT_BYTES)};
    // No chain from the kernel continues the copy, and a larger one costs only what the stack
    // holds.
    uint64_t stack_bytes = options->stack_bytes ? options->stack_bytes : MAX_STACK_COPY_BYTES;
    stack_bytes = has_stacks ? MIN(stack_bytes, MAX_STACK_COPY_BYTES) : 0;
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attr,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .freq = 1,
        .sample_freq = output->expected_hz,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                       PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
                       (has_stacks ? PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER : 0),
        .sample_regs_user = output->register_mask,
        .sample_stack_user = (uint32_t)stack_bytes,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    perf_layouts_add(layouts, cursor_over(&attr, sizeof attr, false), log);
    vec_push(&log->notes,
             "Sampled by a timer: time in the kernel counts for the function that called it.");
    return (struct capture){.period_ns = NS_PER_SECOND / rate_hz, .stack_bytes = stack_bytes};
}

void timer_output_free(struct timer_output *output)
{
    free(output->entry);
    buffer_free(&output->record);
}

struct sampling_clock timer_clock(const struct timer_output *output)
{
    // Nothing is left out on purpose. The limit only keeps sums from overflowing.
    return (struct sampling_clock){.interval_ns = NS_PER_SECOND / output->expected_hz,
                                   .most_missed_ns = 3600 * NS_PER_SECOND};
}

static void send_record(struct timer_output *output)
{
    output->sink.take(output->sink.context, output->record.items);
    output->record.count = 0;
}

// abi:u64 registers room:u64 stack used:u64
static void put_user_state(struct buffer *out, uint64_t mask, const struct timer_entry *entry)
{
    const struct timer_state *state = (const struct timer_state *)entry->tail;
    buffer_u64(out, sizeof(void *) == 8 ? PERF_SAMPLE_REGS_ABI_64 : PERF_SAMPLE_REGS_ABI_32);
    if (entry->kind == ENTRY_BARE_SAMPLE) {
        buffer_zeros(out, 8 * ((size_t)__builtin_popcountll(mask) + 1));
        return;
    }
    size_t stack_bytes = MIN(entry->tail_bytes - sizeof *state, MAX_STACK_COPY_BYTES);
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
    struct buffer *out = &output->record;
    size_t start = record_begin(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
    buffer_u64(out, envelope_id(0));
    buffer_u64(out, state->ip);
    buffer_u32(out, pid);
    buffer_u32(out, entry->tid);
    buffer_u64(out, entry->time_ns);
    buffer_u64(out, entry->period_ns);
    if (output->register_mask)
        put_user_state(out, output->register_mask, entry);
    output->samples++;
    output->sampled_ns = add_saturating(output->sampled_ns, entry->period_ns);
    record_end(out, start);
    send_record(output);
}

void timer_put_change(struct timer_output *output, const struct space_event *change)
{
    record_put_change(&output->record, change);
    send_record(output);
}

uint64_t thread_cpu_ns(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * NS_PER_SECOND + (uint64_t)used.tv_nsec;
}
