// Tells which of several functions of one name and file is which, as with anonymous ones.
#include "analysis/diff/candidate.h"
#include "base/search.h"

// How much further than its neighbour a namesake may have moved.
enum { MAX_DRIFT_LINES = 40 };
// A sample of a long stretch finds its shift just as well, and each voter may try every rival.
enum { MAX_VOTERS = 256 };

static int by_file_and_place(const void *left, const void *right)
{
    const struct candidate *a = *(struct candidate *const *)left;
    const struct candidate *b = *(struct candidate *const *)right;
    return a->file != b->file ? COMPARE(a->file, b->file) : compare_places(a, b);
}

static int64_t shift_between(const struct candidate *base, const struct candidate *next)
{
    return (int64_t)next->function->line - base->function->line;
}

static int64_t shift_of(const struct candidate *base)
{
    return shift_between(base, base->partner);
}

// If the functions around it stayed together, one that left them is a namesake that was sampled in
// its stead.
static void part_strays(struct candidate **file, size_t count)
{
    struct candidate *before = NULL, *middle = NULL;
    for (size_t i = 0; i < count; i++) {
        struct candidate *after = file[i];
        if (!after->partner)
            continue;
        if (before && shift_of(before) == shift_of(after) &&
            (middle->partner->function->line < before->partner->function->line ||
             middle->partner->function->line > after->partner->function->line)) {
            middle->partner->partner = NULL;
            middle->partner = NULL;
        } else {
            before = middle;
        }
        middle = after;
    }
}

// Unpaired functions of one file, and how far they may have moved given the pairs around them.
struct stretch {
    struct candidate **items;
    size_t count;
    int64_t likely_shift, min_shift, max_shift;
    int64_t min_line, max_line; // in the next profile
};

static struct stretch stretch_between(struct candidate **items, size_t count,
                                      const struct candidate *before, const struct candidate *after)
{
    int64_t first = before ? shift_of(before) : after ? shift_of(after) : 0;
    int64_t last = after ? shift_of(after) : first;
    int64_t drift = before && after ? 0 : MAX_DRIFT_LINES;
    struct stretch stretch = {items,
                              count,
                              first,
                              MIN(first, last) - drift,
                              MAX(first, last) + drift,
                              before ? before->partner->function->line : 0,
                              after ? after->partner->function->line : UINT32_MAX};
    if (stretch.min_line > stretch.max_line) { // the neighbours changed places
        stretch.min_line = 0;
        stretch.max_line = UINT32_MAX;
    }
    return stretch;
}

// The first of the rivals that is not before this place.
static size_t rival_from(const struct candidate *base, int64_t line, uint32_t column)
{
    const struct candidate *all = base->rivals;
    return count_before(i, base->rival_count,
                        all[i].function->line < line ||
                            (all[i].function->line == line && all[i].function->column < column));
}

// The first rival that can be `base` moved by a distance within these; NULL if there is none.
static struct candidate *find_rival(const struct stretch *stretch, const struct candidate *base,
                                    int64_t min_shift, int64_t max_shift)
{
    const struct function *a = base->function;
    size_t next = rival_from(base, MAX(a->line + min_shift, stretch->min_line), 0);
    while (next < base->rival_count) {
        struct candidate *rival = &base->rivals[next];
        const struct function *b = rival->function;
        int64_t shift = shift_between(base, rival);
        if (shift > max_shift || b->line > stretch->max_line)
            break;
        bool was_edited = shift == stretch->likely_shift && !a->shares_line && !b->shares_line;
        // Node 18 tells no columns.
        bool is_aligned = a->column == b->column ||
                          ((!a->column || !b->column) && !a->shares_line && !b->shares_line);
        if (!rival->partner && (is_aligned || was_edited))
            return rival;
        // A minified file has all its functions on one line, where only one column can fit.
        if (!b->shares_line || b->column == a->column)
            next++;
        else
            next = rival_from(base, (int64_t)b->line + (b->column > a->column),
                              b->column > a->column ? 0 : a->column);
    }
    return NULL;
}

// The distance that explains most of every `step`th function. False if none explains any.
static bool elect_shift(const struct stretch *stretch, size_t step, int64_t *ret)
{
    CLEANUP(id_map_free) struct id_map votes = {0};
    uint32_t most = 0;
    for (size_t i = 0; i < stretch->count; i += step) {
        const struct candidate *base = stretch->items[i], *rival;
        for (int64_t shift = stretch->min_shift;
             (rival = find_rival(stretch, base, shift, stretch->max_shift)); shift++) {
            shift = shift_between(base, rival);
            uint32_t *count = id_map_slot(&votes, (uint64_t)shift);
            *count = *count == NO_ID ? 1 : *count + 1;
            if (*count > most || (*count == most && llabs(shift - stretch->likely_shift) <
                                                        llabs(*ret - stretch->likely_shift))) {
                most = *count;
                *ret = shift;
            }
        }
    }
    return most > 0;
}

// Pairs the functions that moved by the distance that explains most of them. False if none does.
static bool pair_stretch(const struct stretch *stretch)
{
    int64_t shift = 0;
    if (!elect_shift(stretch, stretch->count / MAX_VOTERS + 1, &shift) &&
        !elect_shift(stretch, 1, &shift))
        return false;
    for (size_t i = 0; i < stretch->count; i++) {
        struct candidate *rival = find_rival(stretch, stretch->items[i], shift, shift);
        if (rival)
            pair(stretch->items[i], rival);
    }
    return true;
}

static void pair_in_file(struct candidate **file, size_t count)
{
    part_strays(file, count);
    for (size_t first = 0; first < count;) {
        size_t end = first;
        while (end < count && !file[end]->partner)
            end++;
        struct stretch stretch =
            stretch_between(file + first, end - first, first ? file[first - 1] : NULL,
                            end < count ? file[end] : NULL);
        // New pairs split the stretch, so it is looked at again.
        if (!pair_stretch(&stretch))
            first = end + 1;
    }
}

void pair_namesakes(struct candidate *candidates, size_t count)
{
    AUTO_VEC VEC(struct candidate *) list = {0};
    for (struct candidate *candidate = candidates; candidate < candidates + count; candidate++)
        if (candidate->side == SIDE_BASE && has_place(candidate->function))
            vec_push(&list, candidate);
    vec_sort(&list, by_file_and_place);
    for (size_t first = 0, end = 0; first < list.count; first = end) {
        while (end < list.count && list.items[end]->file == list.items[first]->file)
            end++;
        pair_in_file(list.items + first, end - first);
    }
}
