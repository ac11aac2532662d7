// Who held which addresses when. Spans are added in order of time, each ending those that it
// overlaps, and any moment of the past can be asked about. All zeros is an empty timeline.
//
// A span is filed under its pivot: the roundest address inside it. Spans of one pivot overlap, so
// they follow one another in time and can be searched by it; and an address has only one possible
// pivot for each degree of roundness.
#pragma once

#include "base/hash.h"
#include "space/range_set.h"

#define FOR_EVER UINT64_MAX

// A change that happened at some time in [earliest, latest].
struct moment {
    uint64_t earliest_ns, latest_ns;
};

static inline struct moment moment_at(uint64_t time_ns)
{
    return (struct moment){time_ns, time_ns};
}

struct span {
    uint64_t start, end;
    uint64_t from_ns;
    struct moment ended; // FOR_EVER while it lives
    uint32_t value;
    uint32_t label; // spans with one label other than 0 are the same to the user
    // Among the spans of its pivot. `leap` leads further back, for a search in logarithmic time.
    uint32_t previous, next, leap, depth;
};

struct timeline {
    VEC(struct span) spans;
    struct range_set living;
    struct pivot_table *pivots;
    bool has_uncertain_ends;
};

// What becomes of a span that a new one overlaps only in part.
enum overlap { OVERLAP_ENDS_WHOLE, OVERLAP_KEEPS_REST };

// Both only make additions faster: of this many more spans, and of these two in a while.
void timeline_reserve(struct timeline *timeline, size_t count);
void timeline_prefetch(const struct timeline *timeline, struct range later, struct range soon);

// [start, end) must not be empty. Returns the new span's index.
uint32_t timeline_add(struct timeline *timeline, uint64_t start, uint64_t end, struct moment when,
                      enum overlap overlap, uint32_t value);
void timeline_end(struct timeline *timeline, uint64_t start, uint64_t end, struct moment when);
// The lowest living span that overlaps [start, end), or NULL. Valid until the next addition.
struct span *timeline_living(const struct timeline *timeline, uint64_t start, uint64_t end);
void timeline_free(struct timeline *timeline);

// A stretch of time around a question's, throughout which the answer is the same.
struct validity {
    uint64_t from_ns, until_ns;
};

// Narrows the stretch around `time_ns` to one side of a time at which the answer may change.
static inline void validity_cut(struct validity *validity, uint64_t time_ns, uint64_t change_ns)
{
    if (change_ns <= time_ns)
        validity->from_ns = MAX(validity->from_ns, change_ns);
    else
        validity->until_ns = MIN(validity->until_ns, change_ns);
}

struct timeline_hit {
    const struct span *span;  // the newest that may have held the address then; or NULL
    const struct span *rival; // another, with another label, that may have as well; or NULL
};

// Quick. False if no span ever lay near the address.
bool timeline_may_hold(const struct timeline *timeline, uint64_t address);
struct timeline_hit timeline_at(const struct timeline *timeline, uint64_t address, uint64_t time_ns,
                                struct validity *validity);
// When a span next takes the address, after `time_ns` and within `patience_ns`; else FOR_EVER.
uint64_t timeline_next(const struct timeline *timeline, uint64_t address, uint64_t time_ns,
                       uint64_t patience_ns, struct validity *validity);
