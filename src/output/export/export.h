// What the exports share: what to call each function, and the samples thread by thread.
#pragma once

#include "base/sort.h"
#include "profile/profile.h"

enum label_style {
    LABEL_BESIDE_FILE, // the format has its own fields for the file and the line
    LABEL_ALONE,       // its readers merge functions of one name, so namesakes get their source
    LABEL_STABLE,      // for a store, which adds up many profiles: whatever namesakes this one has
    LABEL_FOLDED,      // the same, without what would break a line of folded stacks
};

// By function id. The caller frees the array; the texts are in `labels`.
const char **label_functions(const struct profile *profile, enum label_style style,
                             struct string_pool *labels);

struct thread_samples {
    struct sort_entry *order; // ids of all samples, by thread and then by time
    size_t *starts;           // in `order`, by thread, and one more for the end
};

void thread_samples_init(struct thread_samples *samples, const struct profile *profile);
void thread_samples_free(struct thread_samples *samples);

// The event that the samples are of, or NULL if they are of several.
const struct event_type *shown_event(const struct profile *profile);

// Whether the counts of the samples give the same shares as their weights.
bool has_equal_weights(const struct profile *profile);
// For formats that have one whole number and no unit: that number for each stack, in proportion to
// its weight. It is the count of samples where that can be. The caller frees the array.
uint64_t *numbers_by_stack(const struct profile *profile);
