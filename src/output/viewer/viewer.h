// The viewer: one HTML page that holds the profile and all that shows it.
#pragma once

#include "profile/profile.h"

#include <stdio.h>

#define VIEWER_BASE_NEEDS ((struct profile_options){.filter.keeps_other_events = true})
#define VIEWER_PROFILE_NEEDS                                                                       \
    ((struct profile_options){                                                                     \
        .filter.keeps_other_events = true, .keeps_times = true, .needs_lines = true})

struct viewer_options {
    const struct profile *base; // to compare with, or NULL
    bool omits_native;          // else the page also holds each profile's `with_native`
    bool omits_source;
    const char *source_root;   // or NULL
    struct warnings *warnings; // are added to, and shown in the page
};

// Returns how many files' source text the page holds.
size_t write_viewer(FILE *out, const struct profile *profile, const struct viewer_options *options);
