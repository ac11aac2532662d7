// How large the rings and the copies of the stack are to be.
#pragma once

#include "sampler/perf/attr.h"

// The size to try first, for each of `ring_count` rings.
size_t ring_size_wanted(const struct perf_attrs *attrs, size_t ring_count, uint64_t stack_bytes);
size_t ring_size_smallest(uint64_t stack_bytes);
size_t ring_size_of_backup(size_t ring_bytes, size_t ring_count);
size_t ring_size_of_thread_times(size_t ring_bytes);
// Sets the size of each event's stack copy, for rings of this size. 0 `stack_bytes`: ours to
// choose.
void ring_size_fit_stacks(struct perf_attrs *attrs, size_t ring_bytes, uint64_t stack_bytes);
