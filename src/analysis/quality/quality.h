// How far a profile can be trusted. Every sample is named, ambiguous, or unnamed for a reason.
#pragma once

#include "profile/profile.h"

// Samples that share a shortcoming. The strings live as long as the account.
struct shortcoming {
    const char *code;    // a stable word for programs, such as "no-symbol"
    const char *library; // or NULL
    const char *cause, *remedy;
    uint64_t samples, weight;
    bool hides_frames; // of a cut: the program's own frames are known to lie beyond it
};

typedef VEC(struct shortcoming) shortcoming_vec;

struct quality {
    uint64_t samples, named, unnamed, ambiguous;
    uint64_t lost, throttles;
    bool is_damaged; // so samples may be missing beyond those that are counted as lost
    bool has_stacks;
    uint64_t whole_stacks;     // known to reach their thread's first function
    uint64_t truncated_stacks; // known not to
    uint64_t weight, named_weight, whole_weight, truncated_weight; // which give the shares
    uint64_t unsampled, unsampled_weight;                          // which count as named and whole
    uint64_t hidden_frames, hidden_weight; // of stacks that lack frames of the program
    shortcoming_vec name_faults, stack_faults, hidden_faults; // largest first
    VEC(const char *) notes; // what else changes how the numbers read
    struct string_pool strings;
};

void quality_init(struct quality *quality, const struct profile *profile);
// Adds what a runtime has to say of a report that shows its native functions.
void quality_note_native_rows(struct quality *quality, const struct profile *profile);
void quality_free(struct quality *quality);
