// What a sampler gives, whatever takes the samples. Times are on CLOCK_MONOTONIC.
#pragma once

#include "event/log.h"
#include "event/sample.h"
#include "hooks/protocol.h"

enum sample_cause {
    SAMPLED_RUNNING,
    SAMPLED_AT_SWITCH, // only a stack: of the switch that comes next
    SAMPLED_BY_PROBE,  // only a stack: it holds if the thread was blocked since `probe_start_ns`
};

// What a hook inside the program adds to its sample. Texts live as long as the sampler.
struct hook_details {
    bool is_from_hook;
    bool has_listed_frames; // the chain is made of `struct listed_frame`s
    enum hook_flags flags;
    uint64_t object;  // or 0
    const char *type; // or NULL
};

struct heap_change {
    enum { OBJECT_FREED, OBJECT_TYPED, HEAP_COLLECTED } kind;
    uint32_t pid, tid;
    enum hook_flags flags;
    uint64_t time_ns, start_ns; // of a collection, its end and its start
    uint64_t object;
    const char *text; // its type, or the kind of collection; or NULL
};

// A sample that is not yet unwound.
struct raw_sample {
    struct sample_event sample;
    enum sample_cause cause;
    bool stack_was_dropped; // for lack of room
    uint64_t probe_start_ns;
    bool is_second_look; // of a probe that was asked for: it replaces the stack that is known
    struct hook_details hook;
};

struct thread_switch {
    uint32_t pid, tid;
    uint64_t time_ns;
    enum { THREAD_PREEMPTED, THREAD_RUNS, THREAD_BLOCKS } state;
};

// All the CPU time that a thread used while it was sampled, told when it or the sampling ends.
struct thread_time {
    uint32_t pid, tid;
    uint64_t time_ns, cpu_ns;
    uint64_t routine; // the address of the function that it was started in, or 0
};

struct losses {
    uint64_t samples, throttles;
    uint64_t missed_ticks; // samples that the kernel was too late to take
};

struct sampler_event {
    enum {
        EVENT_SAMPLE,
        EVENT_CHANGE,
        EVENT_SWITCH,
        EVENT_THREAD_TIME,
        EVENT_HEAP,
        EVENT_LOSSES
    } kind;
    union {
        struct raw_sample raw;
        struct space_event change;
        struct thread_switch thread_switch;
        struct thread_time thread_time;
        struct heap_change heap;
        struct losses losses;
    };
};

// The event, and all that it points to, is valid only during the call.
struct event_sink {
    void (*take)(void *context, const struct sampler_event *event);
    void *context;
};

#define GIVE_EVENT(sink, ...) (sink).take((sink).context, &(struct sampler_event){__VA_ARGS__})

// Where a change has its path or name, for those who keep it. NULL if it has neither.
static inline const char **space_event_text(struct space_event *change)
{
    bool has_name = change->change == SPACE_NAME || change->change == SPACE_EXEC;
    return change->change == SPACE_MAPPING ? &change->mapping.path
           : has_name                      ? &change->name
                                           : NULL;
}
