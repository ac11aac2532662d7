// Gives a sampler's events to `live` in order of time, on threads of its own.
#pragma once

#include "live/live.h"
#include "sampler/feed.h"

#include <stdatomic.h>

struct rounds;

// All is borrowed. From `target` on, each may be zero.
struct rounds_options {
    struct sampler *sampler;
    const struct sampler_target *target; // those that run already are listed once sampling is on
    struct feed_filter filter;
    uint64_t duration_ns;
    const atomic_bool *should_stop; // once any thread has set it, the time is up
    // Called on another thread if sampling ends before `rounds_finish`. `failure` is the sink's, or
    // NULL if the time was up.
    void (*on_early_end)(void *context, const struct error *failure);
    void *context;
};

// `live` and its log are not the caller's to use until the rounds are finished. The log's `changes`
// tell what was there before the sampler.
struct rounds *rounds_start(struct live *live, const struct rounds_options *options,
                            struct error *err);
// Any thread may call these two. The marker is copied; after the end it is dropped.
void rounds_add_marker(struct rounds *rounds, const struct marker_event *marker);
bool rounds_have_ended(const struct rounds *rounds);
// Stops sampling, finishes `live`, and frees the rounds.
bool rounds_finish(struct rounds *rounds, struct error *err);
