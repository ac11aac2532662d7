// Converting other clocks to a recording's nanoseconds.
#pragma once

#include "base/vec.h"

#include <time.h>

// The kernel's own conversion of the time-stamp counter, as in perf's TIME_CONV record.
struct tsc_conversion {
    uint64_t shift, mult, zero; // mult 0: none
    uint64_t cycles, mask;      // for a counter that is narrower than 64 bits
    bool is_short;
};

// The time-stamp counter and the recording's clock, read at the same moment.
struct clock_pair {
    uint64_t tsc, time_ns;
};

// The clock of a dump or a marker file. The library's files store the first four.
enum file_clock {
    FILE_CLOCK_MONOTONIC, // Linux and Android: CLOCK_MONOTONIC in nanoseconds
    FILE_CLOCK_TSC,
    FILE_CLOCK_QPC,     // Windows: ticks of QueryPerformanceCounter
    FILE_CLOCK_MACH,    // macOS: nanoseconds since the origin of mach_absolute_time
    FILE_CLOCK_SAMPLES, // nanoseconds on whatever clock the samples are
    FILE_CLOCK_UNSTATED,
};

// What the user says of the files that do not state their clock. All zeros says nothing.
struct clock_statement {
    bool is_given;
    enum file_clock clock;
    uint64_t qpc_per_second; // or 0
};

// "monotonic", "tsc", "qpc", "qpc:HZ", "mach" or "ns".
bool clock_statement_parse(const char *text, struct clock_statement *ret);

struct clocks {
    bool is_monotonic; // samples are on CLOCK_MONOTONIC, as the files of Linux programs are
    struct tsc_conversion tsc;
    VEC(struct clock_pair) pairs; // ascending
    uint64_t qpc_per_second;      // the samples are on QueryPerformanceCounter; else 0
    struct clock_statement stated;
};

struct clock_obstacle {
    const char *cause; // follows "it is" or "they are"
    const char *remedy;
};

// Why times on this clock cannot be converted, or NULL if they can. An unstated clock is the one
// that the user states, else that of the system that made the recording.
const struct clock_obstacle *clocks_obstacle(const struct clocks *clocks, enum file_clock clock);
uint64_t clocks_to_ns(const struct clocks *clocks, enum file_clock clock, uint64_t time);

bool clocks_know_tsc(const struct clocks *clocks);
// Interpolates between the pairs if there are two, else uses the kernel's conversion.
uint64_t clocks_tsc_to_ns(const struct clocks *clocks, uint64_t tsc);

// The rate is from 1 to MAX_TICKS_PER_SECOND. The result saturates.
uint64_t ticks_to_ns(uint64_t ticks, uint64_t ticks_per_second);

uint64_t clock_now_ns(clockid_t clock); // 0 if there is no such clock.
uint64_t monotonic_now_ns(void);
// False where the processor has no such counter.
bool clock_pair_now(struct clock_pair *ret);

#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)
#define MAX_TICKS_PER_SECOND (UINT64_MAX / NS_PER_SECOND)
