// Which samples a view is of. Each field is the user's own text, or NULL for no restriction.
#pragma once

#include "base/error.h"

struct profile;

struct filter {
    const char *event;   // a name, or "all"; by default the first event with samples
    const char *pids;    // separated by commas
    const char *threads; // ids or names, separated by commas
    const char *time;    // FROM,TO: seconds from the first sample, or percentages
    const char *marker;  // keeps what the marked threads did during spans of this name
    const char *focus;   // an extended regular expression that some function on the stack matches
    const char *activities; // names separated by commas
    // Without `event`, the other events stay too, each with its own weights. The view must then
    // keep them apart by their type.
    bool keeps_other_events;
    bool hides_native; // see profile/filter/program_frames.h
};

// Those that need no names, and so come before them.
bool filter_samples(struct profile *profile, const struct filter *filter, struct error *err);
bool filter_by_activity(struct profile *profile, const struct filter *filter, struct error *err);
bool filter_by_function(struct profile *profile, const struct filter *filter, struct error *err);
// By function: whether the pattern of `focus` matches its path. The caller frees the list. NULL if
// the pattern has no slash, and so may not be meant for paths.
bool *paths_in_focus(const struct profile *profile, const char *pattern);
