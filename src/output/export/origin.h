// Where samples come from, as the labels by which a profile store finds them.
#pragma once

#include "profile/profile.h"

struct label {
    const char *key, *value;
};

// All zeros takes what the profile itself says.
struct labelling {
    const struct label *labels; // the user's, with different keys
    size_t label_count;
    const char *(*container_of)(const void *context, const struct process *process); // or NULL
    const void *context;
};

// The first two are the same for all of a profile.
enum origin_part {
    ORIGIN_SERVICE,
    ORIGIN_HOST,
    ORIGIN_PROCESS,
    ORIGIN_RUNTIME,
    ORIGIN_CONTAINER,
    ORIGIN_PARTS
};

struct origin_key {
    const char *plain, *otlp; // the second is that of OpenTelemetry's semantic conventions
};

extern const struct origin_key origin_keys[ORIGIN_PARTS];

// The part that a user's label of either name sets, or ORIGIN_PARTS.
enum origin_part origin_part_of(const char *key);
// The user's value for it, or NULL.
const char *given_label(const struct labelling *labelling, enum origin_part part);
// NULL if it is not known.
const char *origin_value(const struct profile *profile, const struct labelling *labelling,
                         const struct thread *thread, enum origin_part part);

// What stores call the samples of this event, which may be NULL. New strings go in `strings`.
const char *stored_type_name(const struct event_type *event, struct string_pool *strings);
