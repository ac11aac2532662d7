// Running jobs side by side.
#pragma once

#include "base/error.h"

// How many threads are worth starting: $JITSIGHT_THREADS, else the usable CPUs, up to a limit.
size_t parallel_width(void);

// Calls `work` on each of `count` jobs, which are `job_size` bytes apart, each on a thread of its
// own, and waits for all. A job that gets no thread runs on the caller's.
void parallel_run(void *jobs, size_t count, size_t job_size, void (*work)(void *job));

// Starts a thread that takes no signals.
bool start_thread(pthread_t *ret, void *(*work)(void *argument), void *argument, struct error *err);
