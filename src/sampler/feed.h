// The thread that does nothing but drain a sampler, so that slow work elsewhere loses no sample.
// When its backlog grows large it drops the copies of the stack, and keeps the rest of each sample.
#pragma once

#include "base/buffer.h"
#include "sampler/sampler.h"

// The records of one draining. Those from before `end_ns` are all in this batch or the next.
struct batch {
    struct batch *next;
    struct buffer records;
    VEC(struct thread_time) thread_times;
    uint64_t end_ns;
    bool is_last;
    uint64_t lost_in_all; // in the last batch: what the sampler says, or 0
};

struct feed;

// Borrows the sampler, and starts it. It stops by itself after `duration_ns`, unless that is 0.
struct feed *feed_start(struct sampler *sampler, uint64_t duration_ns, struct error *err);
// Waits for the next batch, which comes every few milliseconds even if it is empty.
struct batch *feed_take(struct feed *feed);
void feed_release(struct feed *feed, struct batch *batch); // Accepts NULL.
// Stops the sampler, and makes the last batch come. Any thread may call it.
void feed_stop(struct feed *feed);
void feed_destroy(struct feed *feed); // Accepts NULL.
