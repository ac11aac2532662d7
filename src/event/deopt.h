// A deoptimisation: compiled code gave a running function back to the interpreter. It is stored as
// an instant marker with fields, so it goes wherever markers go.
#pragma once

#include "base/map.h"
#include "event/log.h"

#define DEOPT_MARKER "deoptimisation"

struct deopt_event {
    uint64_t time_ns;
    uint32_t pid, tid;
    struct function_name function; // whose code it was
    const char *tier_word;         // or NULL
    const char *inlined;           // the function that the place is in, if another; else NULL
    const char *file;              // or NULL
    uint32_t line, column;         // or 0
    const char *kind, *reason;     // in the runtime's words; or NULL
    bool is_routine; // a step between tiers, or a repeat in code that has failed before
};

// Equal deoptimisations share their values, so that a storm of them takes no memory that lasts.
struct deopt_values {
    VEC(const union marker_value *) lists;
    struct id_map ids;
};

// Copies the strings.
void deopt_add_marker(const struct deopt_event *deopt, struct deopt_values *known,
                      struct event_log *log);
void deopt_values_free(struct deopt_values *known);
// False if it is another marker. Borrows the strings.
bool deopt_from_marker(const struct marker_event *marker, struct deopt_event *ret);
