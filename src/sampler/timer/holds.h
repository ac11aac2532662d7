// Shows the timer's samples to an observer. The sampled thread waits in its signal handler, while a
// thread of ours, one for each observed process, looks at it from outside. So no pointer of an
// interpreter's is ever followed inside the program.
#pragma once

#include "sampler/timer/process.h"

// Call it in each round: a thread that has waited in vain ends the holds until then. `observer` may
// be NULL.
void timer_holds_update(struct timer_process *process, struct sample_observer *observer,
                        uint64_t register_mask, struct warnings *warnings);
// Before the process is freed. It may never have been observed.
void timer_holds_stop(struct timer_process *process);
