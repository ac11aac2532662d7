// What the running kernel says of itself.
#pragma once

#include "event/log.h"

// The number in /proc/sys/kernel/NAME, or `fallback`.
long kernel_setting(const char *name, long fallback);

// Whether the calling thread has a CPU to itself just now.
bool has_spare_cpu(void);

// Fills in the architecture, the host, the kernel release and the clock.
void describe_machine(struct event_log *log);
