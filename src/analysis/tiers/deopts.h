// The recorded deoptimisations, one by one and by where and why they happened.
#pragma once

#include "analysis/rows.h"
#include "event/deopt.h"

// Those of one function at one line, for one reason.
struct deopt_site {
    const struct deopt_event *first, *last;
    uint32_t count;
    struct amount amount; // of the function, as `charged_location` counts
};

struct deopt_report {
    const struct profile *profile;
    VEC(struct deopt_event) events; // by time
    VEC(struct deopt_site) sites;   // the hottest function's first, and routine ones last
};

// Borrows the profile. If that is filtered it must have kept its times: then only those count that
// lie between the first and the last remaining sample of their thread.
void deopt_report_init(struct deopt_report *report, const struct profile *profile);
void deopt_report_free(struct deopt_report *report);

// As the profile would have it. It borrows the event's strings.
struct function function_of_deopt(const struct deopt_event *event);
