// What each thread of a process is doing, as text and as JSON.
#pragma once

#include "analysis/thread_stacks.h"
#include "output/json.h"
#include "output/terminal.h"
#include "sampler/thread_dump.h"

// The first thread, then those that run the program's code. Threads with equal stacks share one.
void print_thread_stacks(const struct terminal *terminal, const dumped_thread_vec *threads,
                         const struct thread_stacks *stacks);
// The member "threads".
void json_thread_stacks(struct json *json, const dumped_thread_vec *threads,
                        const struct thread_stacks *stacks);
