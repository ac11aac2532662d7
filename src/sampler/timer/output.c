#include "sampler/timer/output.h"

#include "sampler/perf/access.h"
#include "sampler/timer/access.h"
#include "unwind/unwinder.h"

#include <inttypes.h>
#include <linux/perf_event.h>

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
                                 struct event_log *log)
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
    vec_push(&log->types, (struct event_type){.name = "cpu-clock",
                                              .perf_type = PERF_TYPE_SOFTWARE,
                                              .perf_config = PERF_COUNT_SW_CPU_CLOCK,
                                              .rate = output->expected_hz,
                                              .is_frequency = true,
                                              .has_stacks = has_stacks,
                                              .stack_copy_bytes = (uint32_t)stack_bytes});
    log->has_times = log->clocks.is_monotonic = true;
    vec_push(&log->notes,
             "Sampled by a timer: time in the kernel counts for the function that called it.");
    return (struct capture){.period_ns = NS_PER_SECOND / rate_hz, .stack_bytes = stack_bytes};
}

void timer_output_free(struct timer_output *output)
{
    free(output->entry);
}

struct sampling_clock timer_clock(const struct timer_output *output)
{
    // Nothing is left out on purpose. The limit only keeps sums from overflowing.
    return (struct sampling_clock){.interval_ns = NS_PER_SECOND / output->expected_hz,
                                   .most_missed_ns = 3600 * NS_PER_SECOND};
}

struct raw_sample timer_sample_of(const struct timer_entry *entry, uint32_t pid, uint64_t mask,
                                  uint64_t registers[TIMER_REGISTER_COUNT])
{
    const struct timer_state *state = (const struct timer_state *)entry->tail;
    struct sample_event sample = {.time_ns = entry->time_ns,
                                  .period = entry->period_ns,
                                  .count = 1,
                                  .pid = pid,
                                  .tid = entry->tid,
                                  .ip = state->ip};
    if (mask && entry->kind == ENTRY_SAMPLE) {
        uint32_t count = 0;
        for (unsigned i = 0; i < TIMER_REGISTER_COUNT; i++)
            if (mask >> i & 1)
                registers[count++] = state->registers[i];
        sample.register_abi = sizeof(void *) == 8 ? REGISTERS_64 : REGISTERS_32;
        sample.register_mask = mask;
        sample.registers = words_over(registers, count);
        sample.stack = state->stack;
        sample.stack_bytes = (uint32_t)MIN(entry->tail_bytes - sizeof *state, MAX_STACK_COPY_BYTES);
    }
    return (struct raw_sample){sample, .stack_was_dropped = mask && !sample.stack};
}

void timer_put_sample(struct timer_output *output, uint32_t pid, const struct timer_entry *entry)
{
    uint64_t registers[TIMER_REGISTER_COUNT];
    output->samples++;
    output->sampled_ns = add_saturating(output->sampled_ns, entry->period_ns);
    GIVE_EVENT(output->sink, EVENT_SAMPLE,
               .raw = timer_sample_of(entry, pid, output->register_mask, registers));
}
