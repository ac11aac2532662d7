// Whether this machine can sample by timers, and how often.
#pragma once

#include "base/error.h"

// Whether it has all that the preloaded timer needs. `why` says what is missing.
bool timer_probe(struct error *why);
// How often the kernel looks at CPU timers, which bounds the rate.
uint64_t kernel_tick_hz(void);
