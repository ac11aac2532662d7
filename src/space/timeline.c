#include "space/timeline.h"

#include "base/search.h"

#include <stdatomic.h>

enum { LEVELS = 64, MAX_STEPS = 4096 }; // the steps bound the work on a hostile file

enum { REGION_BITS = 20, REGIONS = 2048 };
enum { MOST_HINTS = 1 << 16, LEAST_HINT_BITS = 6 };

struct pivot_table {
    struct hash_index newest;     // of the spans of each pivot
    uint64_t levels_used;         // bit n: some pivot has n trailing zeros
    uint64_t reach[LEVELS];       // the size of the largest span of each level
    uint8_t regions[REGIONS / 8]; // bit n: a span lies in a megabyte whose number ends in n
    // The span that was last found near each address, by a hash. Threads that search may race for
    // one, since it is checked before it counts.
    _Atomic uint32_t *hints;
    size_t hint_count;
};

// Address 0 has no lowest set bit, so all is shifted up by one: the range is (start, end].
static uint64_t pivot_of(uint64_t start, uint64_t end)
{
    unsigned level = 63 - (unsigned)__builtin_clzll(start ^ end);
    return end >> level << level;
}

// Code is laid out and asked about in runs, so neighbours share a cache line of the index.
static uint64_t hash_of_pivot(uint64_t address)
{
    return hash_word(address >> 10) + (address >> 7 & 7);
}

// NO_ID if the pivot has no span.
static uint32_t newest_span(const struct timeline *timeline, uint64_t pivot, struct probe *probe)
{
    *probe = index_probe(&timeline->pivots->newest, hash_of_pivot(pivot));
    for (uint32_t id; index_next(&timeline->pivots->newest, probe, &id);)
        if (pivot_of(timeline->spans.items[id].start, timeline->spans.items[id].end) == pivot)
            return id;
    return NO_ID;
}

static void link_after(struct span *spans, uint32_t id, uint32_t previous_id)
{
    struct span *span = &spans[id], *previous = &spans[previous_id], *far = &spans[previous->leap];
    span->previous = previous_id;
    span->depth = previous->depth + 1;
    // Two leaps of equal length join into one, as in a skew-binary number.
    bool joins = previous->depth - far->depth == far->depth - spans[far->leap].depth;
    span->leap = joins ? far->leap : previous_id;
    previous->next = id;
    // A record that is late in its file cannot come before what it replaces.
    span->from_ns = MAX(span->from_ns, previous->ended.earliest_ns);
}

static struct pivot_table *need_pivots(struct timeline *timeline)
{
    if (!timeline->pivots)
        timeline->pivots = xcalloc(1, sizeof *timeline->pivots);
    return timeline->pivots;
}

void timeline_reserve(struct timeline *timeline, size_t count)
{
    vec_reserve(&timeline->spans, count);
    struct pivot_table *table = need_pivots(timeline);
    // Where there are many, addresses are reused.
    index_reserve(&table->newest, table->newest.count + count / 2);
}

void timeline_prefetch(const struct timeline *timeline, struct range later, struct range soon)
{
    if (!timeline->pivots || later.start >= later.end || soon.start >= soon.end)
        return;
    const struct hash_index *newest = &timeline->pivots->newest;
    index_prefetch(newest, hash_of_pivot(pivot_of(later.start, later.end)));
    uint32_t id = index_first_candidate(newest, hash_of_pivot(pivot_of(soon.start, soon.end)));
    if (id != NO_ID) {
        __builtin_prefetch(&timeline->spans.items[id]);
        __builtin_prefetch(&timeline->spans.items[id].depth);
    }
}

// Most questions to a timeline of JIT code are about native code, far from any span.
static void mark_regions(struct pivot_table *table, uint64_t start, uint64_t end)
{
    uint64_t first = start >> REGION_BITS, last = MIN((end - 1) >> REGION_BITS, first + REGIONS);
    for (uint64_t region = first; region <= last; region++)
        table->regions[region % REGIONS / 8] |= 1u << region % 8;
}

static uint32_t begin_span(struct timeline *timeline, struct span span)
{
    struct pivot_table *table = need_pivots(timeline);
    uint32_t id = (uint32_t)timeline->spans.count;
    span.ended = moment_at(FOR_EVER);
    span.previous = span.next = NO_ID;
    span.leap = id;
    span.depth = 0;
    vec_push(&timeline->spans, span);
    range_set_add(&timeline->living, (struct range){span.start, span.end, id});

    uint64_t address = pivot_of(span.start, span.end);
    struct probe probe;
    uint32_t previous = newest_span(timeline, address, &probe);
    if (previous == NO_ID) {
        index_add(&table->newest, hash_of_pivot(address), id);
    } else {
        link_after(timeline->spans.items, id, previous);
        index_replace(&table->newest, &probe, id);
    }
    unsigned level = (unsigned)__builtin_ctzll(address);
    table->levels_used |= UINT64_C(1) << level;
    table->reach[level] = MAX(table->reach[level], span.end - span.start);
    mark_regions(table, span.start, span.end);
    if (table->hint_count < MIN(4 * timeline->spans.count, (size_t)MOST_HINTS)) {
        table->hint_count = MAX(4 * table->hint_count, (size_t)64);
        free(table->hints);
        table->hints = xcalloc(table->hint_count, sizeof *table->hints);
    }
    return id;
}

// Returns the time from which the addresses are free.
static uint64_t clear(struct timeline *timeline, uint64_t start, uint64_t end, struct moment when,
                      enum overlap overlap)
{
    uint64_t free_ns = when.earliest_ns;
    for (struct range range; range_set_take(&timeline->living, start, end, &range);) {
        struct span *ended = &timeline->spans.items[range.id];
        ended->ended.earliest_ns = MAX(when.earliest_ns, ended->from_ns);
        ended->ended.latest_ns = MAX(when.latest_ns, ended->ended.earliest_ns);
        timeline->has_uncertain_ends |= when.latest_ns > when.earliest_ns;
        free_ns = MAX(free_ns, ended->from_ns);
        struct span below = *ended, above = *ended;
        below.end = start;
        above.start = end;
        below.from_ns = above.from_ns = ended->ended.earliest_ns;
        if (overlap == OVERLAP_KEEPS_REST && range.start < start)
            begin_span(timeline, below);
        if (overlap == OVERLAP_KEEPS_REST && end < range.end)
            begin_span(timeline, above);
        if (range.end >= end)
            break;
    }
    return free_ns;
}

uint32_t timeline_add(struct timeline *timeline, uint64_t start, uint64_t end, struct moment when,
                      enum overlap overlap, uint32_t value)
{
    uint64_t from_ns = clear(timeline, start, end, when, overlap);
    return begin_span(
        timeline, (struct span){.start = start, .end = end, .from_ns = from_ns, .value = value});
}

void timeline_end(struct timeline *timeline, uint64_t start, uint64_t end, struct moment when)
{
    clear(timeline, start, end, when, OVERLAP_ENDS_WHOLE);
}

struct span *timeline_living(const struct timeline *timeline, uint64_t start, uint64_t end)
{
    struct range range;
    return range_set_first(&timeline->living, start, end, &range) ? &timeline->spans.items[range.id]
                                                                  : NULL;
}

void timeline_free(struct timeline *timeline)
{
    if (timeline->pivots) {
        index_free(&timeline->pivots->newest);
        free(timeline->pivots->hints);
    }
    free(timeline->pivots);
    timeline->pivots = NULL;
    range_set_free(&timeline->living);
    vec_free(&timeline->spans);
}

// Goes through the pivots whose spans may hold an address, and finds in each where a time falls.
struct search {
    const struct timeline *timeline;
    uint64_t address, time_ns, levels_left;
    uint32_t before, after; // the spans that began last up to the time, and first after it
};

bool timeline_may_hold(const struct timeline *timeline, uint64_t address)
{
    uint64_t region = (address >> REGION_BITS) % REGIONS;
    return timeline->pivots && timeline->pivots->regions[region / 8] >> region % 8 & 1;
}

static struct search search_begin(const struct timeline *timeline, uint64_t address,
                                  uint64_t time_ns)
{
    return (struct search){timeline, address, time_ns,
                           timeline_may_hold(timeline, address) ? timeline->pivots->levels_used
                                                                : 0};
}

static bool search_next(struct search *search)
{
    const struct pivot_table *table = search->timeline->pivots;
    const struct span *spans = search->timeline->spans.items;
    uint64_t shifted = search->address + 1;
    while (search->levels_left) {
        unsigned level = (unsigned)__builtin_ctzll(search->levels_left);
        search->levels_left &= search->levels_left - 1;
        uint64_t address = (shifted >> level | 1) << level;
        if ((address > shifted ? address - shifted : shifted - address) >= table->reach[level])
            continue;
        struct probe probe;
        search->before = newest_span(search->timeline, address, &probe);
        if (search->before == NO_ID)
            continue;
        search->after = NO_ID;
        while (search->before != NO_ID && spans[search->before].from_ns > search->time_ns) {
            uint32_t leap = spans[search->before].leap;
            search->after = spans[leap].from_ns > search->time_ns ? leap : search->before;
            search->before = spans[search->after].previous;
        }
        return true;
    }
    return false;
}

static bool holds(const struct span *span, uint64_t address)
{
    return address >= span->start && address < span->end;
}

static void add_candidate(struct timeline_hit *hit, const struct span *span)
{
    const struct span *older = hit->span;
    if (older && older > span)
        older = span;
    else
        hit->span = span;
    if (older && older->label != hit->span->label)
        hit->rival = older;
}

static bool holds_at(const struct span *span, uint64_t address, uint64_t time_ns)
{
    return holds(span, address) && time_ns >= span->from_ns && time_ns < span->ended.earliest_ns;
}

// Where code comes and goes, what runs has mostly just been made.
static const struct span *find_recent(const struct timeline *timeline, uint64_t address,
                                      uint64_t time_ns)
{
    enum { RECENT_SPANS = 8 };
    const struct span *spans = timeline->spans.items;
    size_t before = count_before(i, timeline->spans.count, spans[i].from_ns <= time_ns);
    for (size_t i = before; i && before - i < RECENT_SPANS; i--)
        if (holds_at(&spans[i - 1], address, time_ns))
            return &spans[i - 1];
    return NULL;
}

static _Atomic uint32_t *hint_for(const struct pivot_table *table, uint64_t address)
{
    int bits = MAX(__builtin_ctzll(table->levels_used), (int)LEAST_HINT_BITS);
    return &table->hints[hash_word(address >> bits) & (table->hint_count - 1)];
}

// Without uncertainty an address has one owner at a time, so the search ends with the first.
static const struct span *find_certain(struct search search, struct validity *validity)
{
    const struct span *spans = search.timeline->spans.items;
    _Atomic uint32_t *hint = hint_for(search.timeline->pivots, search.address);
    const struct span *hinted = &spans[atomic_load_explicit(hint, memory_order_relaxed)];
    const struct span *found = holds_at(hinted, search.address, search.time_ns)
                                   ? hinted
                                   : find_recent(search.timeline, search.address, search.time_ns);
    struct validity gap = *validity;
    while (!found && search_next(&search)) {
        if (search.after != NO_ID)
            validity_cut(&gap, search.time_ns, spans[search.after].from_ns);
        if (search.before == NO_ID)
            continue;
        const struct span *span = &spans[search.before];
        validity_cut(&gap, search.time_ns, span->from_ns);
        validity_cut(&gap, search.time_ns, span->ended.earliest_ns);
        if (holds_at(span, search.address, search.time_ns))
            found = span;
    }
    if (found && found != hinted)
        atomic_store_explicit(hint, (uint32_t)(found - spans), memory_order_relaxed);
    if (found) {
        validity_cut(validity, search.time_ns, found->from_ns);
        validity_cut(validity, search.time_ns, found->ended.earliest_ns);
    } else {
        *validity = gap;
    }
    return found;
}

struct timeline_hit timeline_at(const struct timeline *timeline, uint64_t address, uint64_t time_ns,
                                struct validity *validity)
{
    struct search search = search_begin(timeline, address, time_ns);
    if (!search.levels_left)
        return (struct timeline_hit){0};
    if (!timeline->has_uncertain_ends)
        return (struct timeline_hit){find_certain(search, validity)};
    const struct span *spans = timeline->spans.items;
    struct timeline_hit hit = {0};
    while (search_next(&search)) {
        if (search.after != NO_ID)
            validity_cut(validity, time_ns, spans[search.after].from_ns);
        if (search.before != NO_ID)
            validity_cut(validity, time_ns, spans[search.before].from_ns);
        // More than one can be alive only where the time of an end is uncertain.
        uint32_t id = search.before;
        for (unsigned step = 0; id != NO_ID && step < MAX_STEPS; step++, id = spans[id].previous) {
            validity_cut(validity, time_ns, spans[id].ended.latest_ns);
            if (spans[id].ended.latest_ns <= time_ns)
                break;
            if (holds(&spans[id], address))
                add_candidate(&hit, &spans[id]);
            if (hit.rival && hit.span >= &spans[id])
                break;
        }
    }
    return hit;
}

uint64_t timeline_next(const struct timeline *timeline, uint64_t address, uint64_t time_ns,
                       uint64_t patience_ns, struct validity *validity)
{
    const struct span *spans = timeline->spans.items;
    uint64_t next_ns = FOR_EVER, limit_ns = add_saturating(time_ns, patience_ns);
    for (struct search search = search_begin(timeline, address, time_ns); search_next(&search);) {
        uint32_t id = search.after;
        for (unsigned step = 0; id != NO_ID && step < MAX_STEPS; step++, id = spans[id].next) {
            validity_cut(validity, time_ns, subtract_saturating(spans[id].from_ns, patience_ns));
            if (spans[id].from_ns > limit_ns)
                break;
            if (holds(&spans[id], address)) {
                next_ns = MIN(next_ns, spans[id].from_ns);
                break;
            }
        }
    }
    return next_ns;
}
