// One run of `stacks`: a recording with a few samples of each thread of a process.
#pragma once

#include "sampler/thread_dump.h"
#include "store/memory_file.h"

// `file` is empty. It loads nothing into the process, and sends it nothing.
bool dump_threads(uint32_t pid, const struct memory_file *file, dumped_thread_vec *ret,
                  struct warnings *warnings, struct error *err);
