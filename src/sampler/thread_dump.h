// A sampler that takes a few samples of each thread of one process, whether it runs or not.
//
// It stops no thread: a ptrace stop makes epoll_wait and others fail with EINTR, and cuts reads and
// writes short. A blocked thread's registers come from /proc, and a running one's from perf events.
#pragma once

#include "sampler/sampler.h"

struct dumped_thread {
    uint32_t tid;
    char name[64];         // the kernel's
    char state;            // as in `struct proc_stat`; 0 if it has ended
    char wait_channel[64]; // the kernel's function in which it is blocked; or empty
};

typedef VEC(struct dumped_thread) dumped_thread_vec;

// Takes over `running`, which samples the process; without it, running threads get no sample.
struct sampler *thread_dump_open(uint32_t pid, struct sampler *running);
// Call it while the sampler is being drained, once its observer knows the process. Returns when
// each thread has its samples, or after a few seconds.
void thread_dump_take(struct sampler *sampler, dumped_thread_vec *ret);
