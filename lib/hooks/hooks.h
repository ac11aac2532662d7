// What runs inside a program for `record -e alloc` and `-e lock`.
//
// A hook, in malloc or in a runtime, counts bytes or waiting time down to its next sample. For that
// it copies its own registers and stack into a mailbox, as the timer's signal handler does, so the
// recorder unwinds it like any other. Nothing here allocates, takes a lock or changes errno.
#pragma once

#include "hooks/protocol.h"
#include "timer/mailbox.h"

// Without a lookup that could allocate.
#define HOOK_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define RARELY_CALLED __attribute__((noinline, cold))

// While it is set, this thread's calls of malloc are not sampled.
extern HOOK_LOCAL bool is_inside_hook;

#define UNCOUNTED(call)                                                                            \
    ({                                                                                             \
        bool was_inside = is_inside_hook;                                                          \
        is_inside_hook = true;                                                                     \
        __typeof__(call) result = (call);                                                          \
        is_inside_hook = was_inside;                                                               \
        result;                                                                                    \
    })

// entries.c

// Joins the recording that the invitation is from, in place of any earlier one.
bool hooks_join(const char *invitation);
void hooks_join_as_child(void);         // after a fork
bool hooks_want(enum hook_event event); // False again once the recording is over.

struct hook_sample {
    enum hook_event event;
    enum hook_flags flags;
    uint64_t weight;
    uint64_t object;                   // by which its end will be told; or 0
    const char *type;                  // or NULL
    const struct listed_frame *frames; // in place of the caller's own stack; or NULL
    size_t frame_count;
};

void tell_sample(const struct hook_sample *sample);
void tell_freed(uint64_t object);
void tell_type(uint64_t object, const char *type); // `type` may be NULL.
void tell_collection(const char *name, uint64_t start_ns, enum hook_flags flags);
void tell_warning(const char *text);

// pace.c: samples fall on bytes and nanoseconds as a Poisson process, so no pattern in the program
// can hide from them. The mean distance grows while they come too fast. Each weighs its amount
// divided by its own chance, so every sum is without bias.

// One thread's. All zeros has not begun.
struct countdown {
    uint64_t left;
    double mean; // with which that was drawn
};

double pace_mean(enum hook_event event);
void pace_charge(enum hook_event event, unsigned samples);
uint64_t draw_distance(double mean);
uint64_t sample_weight(uint64_t amount, double mean);
// The weight of the sample that falls on this amount, or 0 if none does.
uint64_t count_down(struct countdown *countdown, enum hook_event event, uint64_t amount);
// The same for a wait of this thread's.
uint64_t weigh_wait(uint64_t waited_ns);

// The quick part of `count_down`: true if it has counted the amount, and no sample is due.
static inline bool passes_unsampled(struct countdown *countdown, uint64_t amount)
{
    if (!LIKELY(amount < countdown->left))
        return false;
    countdown->left -= amount;
    return true;
}
