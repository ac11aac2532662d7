// Looks at event loops in each round, and marks their stalls in the log. A span covers only what is
// sure: it may end up to a round early, and start as much late.
#pragma once

#include "space/space.h"

struct stalls;

struct stalls *stalls_create(runtime_list known, struct event_log *log); // Borrows both.
void stalls_destroy(struct stalls *stalls);                              // Accepts NULL.

// After the change was applied, and had made this mapping or NULL.
void stalls_take_change(struct stalls *stalls, const struct space_event *change,
                        const struct mapping *mapping);
void stalls_end_process(struct stalls *stalls, uint32_t pid);
void stalls_look(struct stalls *stalls, const struct space *space);
// Marks those that still last as far as they have come. The rest of each becomes another span.
void stalls_catch_up(struct stalls *stalls);
