// The kernel's lists of CPUs, which may have gaps.
#pragma once

#include "base/map.h"

// Appends the CPUs of an ascending list such as "0-1,4,6-7".
bool cpu_list_parse(const char *text, u32_vec *ret);

enum cpu_state { CPUS_ONLINE, CPUS_PRESENT };

// Appends this machine's CPUs, of which there is at least one.
void cpu_list_of_machine(enum cpu_state state, u32_vec *ret);
bool cpu_list_has(const u32_vec *cpus, uint32_t cpu);

// On a hybrid processor, each kind of core has counters of its own. Maps each CPU to the perf type
// of those; adds nothing if all cores are alike. `devices` is /sys/bus/event_source/devices.
void cpu_counter_types(const char *devices, struct id_map *ret);
