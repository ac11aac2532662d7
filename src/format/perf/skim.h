// Finds stretches of a perf.data that hold nothing but plain samples, so that the first pass can
// leap over them. Each record tells where the next is, so one walk waits for memory at every step;
// here many walks go side by side, each from a guess at where a record starts. A guess is proved by
// the true walk arriving exactly there, and a wrong one is never used.
#pragma once

#include "base/file.h"
#include "base/vec.h"

struct sample_run {
    size_t start, end;
    size_t last_sample; // its offset
    uint32_t record_count;
    bool has_kernel_samples;
};

typedef VEC(struct sample_run) sample_run_vec;

// Appends runs of about `run_bytes` in [from, end), in order. For the host's byte order only.
void skim_samples(const struct mapped_file *file, size_t from, size_t end, size_t run_bytes,
                  sample_run_vec *ret);
