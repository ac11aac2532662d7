#include "event/clock.h"

#include <time.h>

bool clocks_know_tsc(const struct clocks *clocks)
{
    return clocks->pairs.count >= 2 || clocks->tsc.mult;
}

static uint64_t convert(const struct tsc_conversion *tsc, uint64_t count)
{
    if (tsc->is_short)
        count = tsc->cycles + ((count - tsc->cycles) & tsc->mask);
    unsigned shift = tsc->shift & 63;
    uint64_t remainder = count & ((UINT64_C(1) << shift) - 1);
    return tsc->zero + (count >> shift) * tsc->mult + ((remainder * tsc->mult) >> shift);
}

static uint64_t interpolate(const struct clock_pair *pairs, size_t count, uint64_t tsc)
{
    size_t low = 0, high = count - 1;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (pairs[middle].tsc <= tsc)
            low = middle;
        else
            high = middle;
    }
    struct clock_pair from = pairs[low], to = pairs[high];
    if (to.tsc <= from.tsc || to.time_ns < from.time_ns)
        return from.time_ns;
    double ns_per_tick = (double)(to.time_ns - from.time_ns) / (double)(to.tsc - from.tsc);
    double ticks = (double)(tsc < from.tsc ? from.tsc - tsc : tsc - from.tsc);
    uint64_t distance_ns = (uint64_t)MIN(ticks * ns_per_tick, 1e19);
    return tsc < from.tsc ? subtract_saturating(from.time_ns, distance_ns)
                          : add_saturating(from.time_ns, distance_ns);
}

uint64_t clocks_tsc_to_ns(const struct clocks *clocks, uint64_t tsc)
{
    if (clocks->pairs.count >= 2)
        return interpolate(clocks->pairs.items, clocks->pairs.count, tsc);
    return convert(&clocks->tsc, tsc);
}

uint64_t monotonic_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

bool clock_pair_now(struct clock_pair *ret)
{
#if defined(__x86_64__) || defined(__i386__)
    // The tightest of a few tries, in case one is preempted between the readings.
    uint64_t best_gap = UINT64_MAX;
    for (int attempt = 0; attempt < 5; attempt++) {
        uint64_t before = __builtin_ia32_rdtsc();
        uint64_t time_ns = monotonic_now_ns();
        uint64_t gap = __builtin_ia32_rdtsc() - before;
        if (gap <= best_gap) {
            best_gap = gap;
            *ret = (struct clock_pair){before + gap / 2, time_ns};
        }
    }
    return true;
#else
    (void)ret;
    return false;
#endif
}
