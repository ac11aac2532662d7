// What every view says of its profile: what was sampled, and how far it can be trusted.
#pragma once

#include "analysis/quality/quality.h"
#include "output/json.h"
#include "output/terminal.h"

// Smaller shortcomings are listed only by `check`, and in JSON.
#define NOTABLE_SHARE 0.005

const char *shown_event_name(const struct profile *profile); // "all" if they are of several.

// One line: the samples, the event, the duration.
void print_profile_heading(const struct terminal *terminal, const struct profile *profile);
// The quality line, then each shortcoming of at least `min_share` with its remedy, then the notes.
void print_quality(const struct terminal *terminal, const struct quality *quality,
                   double min_share);

// The members "samples", "event" and "duration_ns".
void json_profile_heading(struct json *json, const struct profile *profile);
// The member "quality".
void json_quality(struct json *json, const struct quality *quality);
