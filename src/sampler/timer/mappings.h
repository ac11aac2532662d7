// The code mappings of a process under the timer. The process tells of most. The others, made by
// raw system calls or where nothing is preloaded, are looked for in /proc.
#pragma once

#include "sampler/timer/output.h"

// The first three are set by the caller; the rest starts as zeros.
struct timer_mappings {
    uint32_t pid, inner_pid;
    uint64_t mailbox_address; // in the process, or 0 if that is ours

    VEC(struct known_mapping) known;
    uint64_t first_sample_ns; // of those since the last update, or 0
    bool has_stray_sample;
    uint64_t scanned_ns, scan_cost_ns;
};

// `entry` is a mapping whose tail is a terminated path.
void timer_mappings_take(struct timer_mappings *mappings, const struct timer_entry *entry,
                         struct timer_output *output);
void timer_mappings_note_sample(struct timer_mappings *mappings, uint64_t ip, uint64_t time_ns);
// Looks in /proc, at once for a sample outside all known code, and else now and then while it runs.
void timer_mappings_update(struct timer_mappings *mappings, struct timer_output *output);
// Looks now. Without `output`, it only takes note of what is there.
void timer_mappings_scan(struct timer_mappings *mappings, struct timer_output *output);
void timer_mappings_free(struct timer_mappings *mappings);
