#include "hooks/hooks.h"

#include <math.h>

enum {
    SAMPLE_SPACING_NS = 4000000, // in the long run, over all threads
    // So many samples ahead of that pace make the mean e times as long. The error of a total is
    // then about 2% at worst.
    SAMPLES_PER_FOLD = 1024,
    MOST_FOLDS = 16,
    SHORTEST_WAIT_NS = 3000, // No thread falls asleep and wakes up in less.
};

static const double least_means[] = {[HOOK_ALLOC] = 512 * 1024, [HOOK_LOCK] = 200000};
// When the samples so far would have been taken, at the long run's pace.
static _Atomic uint64_t due_ns[HOOK_EVENT_COUNT];
static HOOK_LOCAL uint64_t random_state;
static HOOK_LOCAL struct countdown waits;

static double folds_at(enum hook_event event, uint64_t now_ns)
{
    uint64_t due = due_ns[event];
    return due > now_ns ? (double)(due - now_ns) / SAMPLE_SPACING_NS / SAMPLES_PER_FOLD : 0;
}

double pace_mean(enum hook_event event)
{
    return least_means[event] * exp(folds_at(event, timer_now_ns()));
}

// A charge that another thread overwrites only lets one more sample through.
void pace_charge(enum hook_event event, unsigned samples)
{
    uint64_t now_ns = timer_now_ns(), due = due_ns[event];
    if (folds_at(event, now_ns) < MOST_FOLDS)
        due_ns[event] = (due > now_ns ? due : now_ns) + (uint64_t)samples * SAMPLE_SPACING_NS;
}

// SplitMix64, stirred by the time, so that threads and forked children go their own ways.
static uint64_t draw_bits(void)
{
    uint64_t bits = random_state += UINT64_C(0x9e3779b97f4a7c15) + timer_now_ns();
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

uint64_t draw_distance(double mean)
{
    return 1 + (uint64_t)(-log((double)((draw_bits() >> 11) + 1) * 0x1p-53) * mean);
}

uint64_t sample_weight(uint64_t amount, double mean)
{
    return amount ? (uint64_t)((double)amount / -expm1(-(double)amount / mean)) : 0;
}

static void restart(struct countdown *countdown, enum hook_event event)
{
    countdown->mean = pace_mean(event);
    countdown->left = draw_distance(countdown->mean);
}

uint64_t count_down(struct countdown *countdown, enum hook_event event, uint64_t amount)
{
    if (!countdown->left)
        restart(countdown, event);
    if (passes_unsampled(countdown, amount))
        return 0;
    uint64_t weight = sample_weight(amount, countdown->mean);
    restart(countdown, event);
    return weight;
}

uint64_t weigh_wait(uint64_t waited_ns)
{
    return waited_ns >= SHORTEST_WAIT_NS && hooks_want(HOOK_LOCK)
               ? count_down(&waits, HOOK_LOCK, waited_ns)
               : 0;
}
