// A live source of perf records, whatever takes the samples.
#pragma once

#include "format/perf/layout.h"

enum stack_method { STACKS_AUTO, STACKS_FP, STACKS_DWARF, STACKS_NONE };

enum { DEFAULT_RATE_HZ = 999, MAX_STACK_COPY_BYTES = 63 * 1024 };

// Zero means the default.
struct sampler_options {
    uint64_t rate_hz;
    enum stack_method stacks;
    uint64_t stack_bytes;
};

// Takes one whole record, which is valid only during the call.
struct record_sink {
    void (*take)(void *context, const uint8_t *record);
    void *context;
};

struct sampler;

// Only the draining thread calls `wait` and `drain`.
struct sampler_ops {
    // Returns early if the records are piling up.
    void (*wait)(struct sampler *sampler, int timeout_ms);
    // Gives all that has come since the last call. Times are on CLOCK_MONOTONIC, in no order.
    void (*drain)(struct sampler *sampler, struct record_sink sink);
    // Takes no more samples. Returns how many were lost in all, or 0 if it cannot tell.
    uint64_t (*stop)(struct sampler *sampler);
    void (*destroy)(struct sampler *sampler);
};

// A sampler embeds this as its first member.
struct sampler {
    const struct sampler_ops *ops;
    struct perf_layouts layouts; // a copy of the stack, if any, is a sample's last field
};
