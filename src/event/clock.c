#include "event/clock.h"

#include "base/search.h"
#include "base/text.h"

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
    size_t earlier = count_before(i, count, pairs[i].tsc <= tsc);
    size_t later = MIN(MAX(earlier, 1), count - 1);
    struct clock_pair from = pairs[later ? later - 1 : 0], to = pairs[later];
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

uint64_t ticks_to_ns(uint64_t ticks, uint64_t ticks_per_second)
{
    uint64_t whole_ns;
    if (__builtin_mul_overflow(ticks / ticks_per_second, NS_PER_SECOND, &whole_ns))
        return UINT64_MAX;
    return add_saturating(whole_ns, ticks % ticks_per_second * NS_PER_SECOND / ticks_per_second);
}

bool clock_statement_parse(const char *text, struct clock_statement *ret)
{
    static const char *const names[] = {[FILE_CLOCK_MONOTONIC] = "monotonic",
                                        [FILE_CLOCK_TSC] = "tsc",
                                        [FILE_CLOCK_QPC] = "qpc",
                                        [FILE_CLOCK_MACH] = "mach",
                                        [FILE_CLOCK_SAMPLES] = "ns"};
    *ret = (struct clock_statement){.is_given = true, .clock = FILE_CLOCK_QPC};
    const char *rate = after_prefix(text, "qpc:");
    if (rate)
        return parse_decimal(rate, &ret->qpc_per_second) && ret->qpc_per_second &&
               ret->qpc_per_second <= MAX_TICKS_PER_SECOND;
    for (ret->clock = 0; ret->clock < COUNT_OF(names); ret->clock++)
        if (text_equal(text, names[ret->clock]))
            return true;
    return false;
}

static enum file_clock settled(const struct clocks *clocks, enum file_clock clock)
{
    if (clock != FILE_CLOCK_UNSTATED)
        return clock;
    if (clocks->stated.is_given)
        return clocks->stated.clock;
    return clocks->qpc_per_second ? FILE_CLOCK_QPC : FILE_CLOCK_MONOTONIC;
}

static uint64_t qpc_rate(const struct clocks *clocks)
{
    return clocks->stated.qpc_per_second ? clocks->stated.qpc_per_second : clocks->qpc_per_second;
}

static bool can_convert(const struct clocks *clocks, enum file_clock clock)
{
    enum file_clock stated = settled(clocks, FILE_CLOCK_UNSTATED);
    switch (clock) {
    case FILE_CLOCK_MONOTONIC:
        return clocks->is_monotonic || stated == FILE_CLOCK_SAMPLES;
    case FILE_CLOCK_TSC:
        return clocks_know_tsc(clocks);
    case FILE_CLOCK_QPC:
        return qpc_rate(clocks);
    case FILE_CLOCK_MACH: // No input says that it is from macOS, but some say that they are not.
        return stated == FILE_CLOCK_SAMPLES ||
               (stated == FILE_CLOCK_MACH && !clocks->is_monotonic && !clocks->qpc_per_second);
    default:
        return true;
    }
}

const struct clock_obstacle *clocks_obstacle(const struct clocks *clocks, enum file_clock clock)
{
    static const struct clock_obstacle obstacles[] = {
        [FILE_CLOCK_MONOTONIC] =
            {"stamped with CLOCK_MONOTONIC, and the samples are on another clock",
             "use `perf record -k 1`, or `jitsight record`; --jit-clock states another clock"},
        [FILE_CLOCK_TSC] = {"stamped with the TSC, and the recording has neither a TIME_CONV "
                            "record nor clock pairs to convert that",
                            "use `jitsight record`, or unset JITDUMP_USE_ARCH_TIMESTAMP"},
        [FILE_CLOCK_QPC] = {"stamped with QueryPerformanceCounter, and the recording does not tell "
                            "that counter's rate",
                            "if the samples are on that counter, give --jit-clock qpc:HZ"},
        [FILE_CLOCK_MACH] = {"stamped with macOS's clock, and the samples are not known to be",
                             "if they are, give --jit-clock ns"},
    };
    clock = settled(clocks, clock);
    return can_convert(clocks, clock) ? NULL : &obstacles[clock];
}

uint64_t clocks_to_ns(const struct clocks *clocks, enum file_clock clock, uint64_t time)
{
    clock = settled(clocks, clock);
    if (clock == FILE_CLOCK_TSC)
        return clocks_tsc_to_ns(clocks, time);
    return clock == FILE_CLOCK_QPC && qpc_rate(clocks) ? ticks_to_ns(time, qpc_rate(clocks)) : time;
}

uint64_t clock_now_ns(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t monotonic_now_ns(void)
{
    return clock_now_ns(CLOCK_MONOTONIC);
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
