// The thread that does nothing but drain a sampler, so that slow work elsewhere loses no sample.
// When its backlog grows large it drops the copies of the stack, and keeps the rest of each sample.
#pragma once

#include "sampler/sampler.h"

// The events of one draining. Those from before `end_ns` are all in this batch or the next.
struct batch {
    struct batch *next;
    VEC(struct sampler_event) events;
    struct arena arena; // for what they point to
    size_t bytes, reserved_bytes;
    uint64_t end_ns;
    bool is_last;
    struct losses losses_in_all; // in the last batch
};

// Called on the draining thread. All zeros lets everything pass.
struct feed_filter {
    void (*begin_round)(void *context);
    bool (*wants)(void *context, const struct sampler_event *event);
    void *context;
};

struct feed;

// Borrows the sampler, and starts it. It stops by itself after `duration_ns`, unless that is 0.
struct feed *feed_start(struct sampler *sampler, struct feed_filter filter, uint64_t duration_ns,
                        struct error *err);
// Waits for the next batch, which comes every few milliseconds even if it is empty.
struct batch *feed_take(struct feed *feed);
void feed_release(struct feed *feed, struct batch *batch); // Accepts NULL.
// Keeps the rounds short beside the time that has passed since then. Any thread may call it.
void feed_hurry(struct feed *feed, uint64_t since_ns);
// Stops the sampler, and makes the last batch come. Any thread may call it.
void feed_stop(struct feed *feed);
void feed_destroy(struct feed *feed); // Accepts NULL.
