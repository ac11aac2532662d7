#include "sampler/perf/ring_size.h"

#include "os/kernel_settings.h"

#include <sys/resource.h>
#include <unistd.h>

enum {
    KIB = 1024,
    MIB = 1024 * KIB,
    PLAIN_RING_BYTES = 512 * KIB,
    // Among a thousand busy threads on two CPUs, the draining one waits for seconds.
    WANTED_BACKUP_BYTES = 2 * MIB,
    THREAD_TIMES_RING_BYTES = 128 * KIB,
    SMALLEST_RING_BYTES = 16 * KIB,
    LARGEST_RING_BYTES = 32 * MIB,
    ALL_RINGS_BYTES = 256 * MIB, // they grow no further for a high rate
    USUAL_ALLOWANCE_KIB = 516,
    USUAL_STACK_BYTES = 48 * KIB,
    SMALL_STACK_BYTES = 4 * KIB,
    // How long a ring should last while the draining thread waits for a CPU.
    WANTED_MS = 60,
    SHORTEST_MS = 20,
    FEWEST_SAMPLES = 32,
    // Switches come in bursts, at any rate. But an event loop may wait under 16 KB of locals.
    SWITCH_STACK_DIVISOR = 2,
};

static uint64_t samples_in_ms(const struct perf_attrs *attrs, uint64_t ms)
{
    uint64_t rate_hz = 0;
    vec_each (attr, &attrs->events) {
        if (attr->freq)
            rate_hz += attr->sample_freq;
        else if (perf_event_counts_time(attr->type, attr->config))
            rate_hz += NS_PER_SECOND / attr->sample_period;
        else
            rate_hz += DEFAULT_RATE_HZ;
    }
    return rate_hz * ms / 1000;
}

// All of a user's recordings share one allowance, so half of it is left to the others.
static uint64_t lockable_bytes(void)
{
    struct rlimit limit;
    if (geteuid() == 0 || kernel_setting("perf_event_paranoid", 2) < 0 ||
        getrlimit(RLIMIT_MEMLOCK, &limit) != 0)
        return UINT64_MAX;
    uint64_t allowance = (uint64_t)kernel_setting("perf_event_mlock_kb", USUAL_ALLOWANCE_KIB) *
                         KIB * (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
    return add_saturating(limit.rlim_cur, allowance / 2);
}

// A copy of the stack takes its full room in the ring, however little of it is used.
size_t ring_size_wanted(const struct perf_attrs *attrs, size_t ring_count, uint64_t stack_bytes)
{
    size_t size = PLAIN_RING_BYTES;
    if (attrs->events.items[0].sample_type & PERF_SAMPLE_STACK_USER) {
        uint64_t needed =
            samples_in_ms(attrs, WANTED_MS) * (stack_bytes ? stack_bytes : USUAL_STACK_BYTES);
        size = ring_count <= 8 ? 4 * MIB : ring_count <= 16 ? 2 * MIB : MIB;
        while (size < MIN(needed, LARGEST_RING_BYTES) && 2 * size * ring_count <= ALL_RINGS_BYTES)
            size *= 2;
    }
    uint64_t room = lockable_bytes() / ring_count;
    while (size > room && size / 2 >= ring_size_smallest(stack_bytes))
        size /= 2;
    if (attrs->has_backup && size > WANTED_BACKUP_BYTES && size + WANTED_BACKUP_BYTES > room)
        size /= 2;
    return size;
}

size_t ring_size_smallest(uint64_t stack_bytes)
{
    return MAX(MAX(SMALLEST_RING_BYTES, 2 * stack_bytes), (size_t)sysconf(_SC_PAGESIZE));
}

size_t ring_size_of_backup(size_t ring_bytes, size_t ring_count)
{
    enum { MOST_TIMES_SMALLER = 8 };
    uint64_t room = subtract_saturating(lockable_bytes() / ring_count, ring_bytes);
    size_t size = MIN(ring_bytes, WANTED_BACKUP_BYTES);
    while (size > room && size > ring_bytes / MOST_TIMES_SMALLER)
        size /= 2;
    return MAX(size, (size_t)sysconf(_SC_PAGESIZE));
}

size_t ring_size_of_thread_times(size_t ring_bytes)
{
    return MIN(ring_bytes / 8, THREAD_TIMES_RING_BYTES);
}

void ring_size_fit_stacks(struct perf_attrs *attrs, size_t ring_bytes, uint64_t stack_bytes)
{
    uint64_t for_rate = ring_bytes / MAX(samples_in_ms(attrs, SHORTEST_MS), 1);
    uint64_t chosen =
        MIN(MIN(USUAL_STACK_BYTES, ring_bytes / FEWEST_SAMPLES), MAX(for_rate, SMALL_STACK_BYTES));
    vec_each (attr, &attrs->events) {
        if (attrs->has_switch_samples && attr == &vec_last(&attrs->events))
            chosen /= SWITCH_STACK_DIVISOR;
        if (attr->sample_type & PERF_SAMPLE_STACK_USER)
            attr->sample_stack_user = (uint32_t)(stack_bytes ? stack_bytes : chosen) / 8 * 8;
    }
}
