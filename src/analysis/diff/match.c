// Matches functions in three steps: those that are alone with their name in their file; namesakes,
// by how far their neighbours moved; and those whose source is known only loosely.
#include "analysis/diff/candidate.h"
#include "analysis/diff/diff.h"
#include "analysis/diff/paths.h"
#include "analysis/tiers/charge.h"
#include "base/sort.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "runtime/runtimes.h"

// Classes of files and libraries. Each pair of paths has a further one.
enum { NO_PATH, UNPAIRED_LIBRARY, FIRST_PATH_CLASS };

struct matcher {
    VEC(struct candidate) candidates;
    struct string_pool names;
    struct buffer key; // the name being put together
};

static const char *path_of(const struct function *function, bool is_library)
{
    return is_library ? function->library : function->file;
}

static uint32_t path_id(struct string_pool *paths, const char *path)
{
    return pool_id(paths, path, strlen(path));
}

// Libraries without a counterpart share a class, since a build is often kept under another name.
static void classify_paths(struct matcher *matcher, bool is_library)
{
    struct string_pool paths[SIDE_COUNT] = {0};
    vec_each (candidate, &matcher->candidates)
        if (path_of(candidate->function, is_library))
            path_id(&paths[candidate->side], path_of(candidate->function, is_library));
    AUTO_FREE uint32_t *counterparts = pair_paths(&paths[SIDE_BASE], &paths[SIDE_NEXT]);
    uint32_t next_count = (uint32_t)paths[SIDE_NEXT].strings.count;
    AUTO_FREE bool *is_paired = xcalloc(next_count, sizeof *is_paired);
    vec_each (candidate, &matcher->candidates) { // the base's come first
        const char *path = path_of(candidate->function, is_library);
        if (!path)
            continue;
        uint32_t id = path_id(&paths[candidate->side], path);
        if (candidate->side == SIDE_BASE && counterparts[id] == NO_ID)
            id += next_count;
        else if (candidate->side == SIDE_BASE)
            is_paired[id = counterparts[id]] = true;
        if (!is_library)
            candidate->file = FIRST_PATH_CLASS + id;
        else if (*path == '[' || (id < next_count && is_paired[id]))
            candidate->library = FIRST_PATH_CLASS + id;
        else
            candidate->library = UNPAIRED_LIBRARY;
    }
    pool_free(&paths[SIDE_BASE]);
    pool_free(&paths[SIDE_NEXT]);
}

// Leaves out the numbers that change with each build or run.
static void append_loosely(struct buffer *key, const char *text)
{
    CLEANUP(arena_free) struct arena arena = {0};
    buffer_append(key, without_run_numbers(runtimes, text, true, &arena));
}

static uint32_t name_class(struct matcher *matcher, const struct function *function, bool is_loose)
{
    struct buffer *key = &matcher->key;
    const char *signature = function->signature ? function->signature : "";
    // Only a signature tells apart the wasm functions that are named by their number.
    bool keeps_name = !is_loose || starts_with(function->name, "wasm-function[");
    key->count = 0;
    (keeps_name ? buffer_append : append_loosely)(key, function->name);
    buffer_append(key, function->is_ambiguous ? "\n?" : "\n");
    (is_loose ? append_loosely : buffer_append)(key, signature);
    buffer_append(key, is_top_level(function) ? "\n^" : "");
    return pool_id(&matcher->names, buffer_text(key), key->count);
}

static void add_candidates(struct matcher *matcher, const struct profile *profile, enum side side)
{
    AUTO_FREE uint64_t *ranks = xcalloc(profile->functions.count, sizeof *ranks);
    vec_each (location, &profile->tables.locations)
        if (location->frame_count && location->module)
            ranks[outermost_function(profile, location)] = location->svma;
    for (uint32_t id = 0; id < profile->functions.count; id++) {
        const struct function *function = &profile->functions.items[id];
        uint32_t name = name_class(matcher, function, false);
        vec_push(&matcher->candidates,
                 (struct candidate){function, id, side, name, .rank = ranks[id]});
    }
}

static int compare_groups(const struct candidate *a, const struct candidate *b)
{
    int order = COMPARE(key_of_pair(a->name, a->library), key_of_pair(b->name, b->library));
    return order ? order : COMPARE(a->file, b->file);
}

static int by_group(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    int order = compare_groups(a, b);
    order = order ? order : COMPARE(a->side, b->side);
    return order ? order : compare_places(a, b);
}

// Pairs those that have no namesake in their file, and gives the others their rivals. Namesakes
// without lines can go only by their order, and only if there are as many on each side.
static void pair_groups(struct matcher *matcher)
{
    vec_sort(&matcher->candidates, by_group);
    struct candidate *all = matcher->candidates.items;
    for (size_t first = 0, end = 0; first < matcher->candidates.count; first = end) {
        size_t count = 0;
        while (end < matcher->candidates.count && !compare_groups(&all[first], &all[end]))
            count += all[end++].side == SIDE_BASE;
        struct candidate *bases = &all[first], *rivals = bases + count;
        size_t rival_count = end - first - count;
        bool is_plain = count == rival_count && (!has_place(bases[count - 1].function) ||
                                                 (count == 1 && !is_anonymous(bases->function)));
        for (size_t i = 0; i < count; i++) {
            bases[i].rivals = rivals;
            bases[i].rival_count = rival_count;
            if (is_plain)
                pair(&bases[i], &rivals[i]);
        }
    }
}

// A function may have lost its debug information, or have a number in its name.
static uint64_t loose_key(struct matcher *matcher, const struct candidate *candidate)
{
    return key_of_pair(name_class(matcher, candidate->function, true), candidate->library);
}

// One build may have "work" where the other has "work.constprop.0".
static uint64_t original_symbol_key(struct matcher *matcher, const struct candidate *candidate)
{
    const char *symbol = candidate->function->symbol;
    if (!symbol)
        return loose_key(matcher, candidate);
    return key_of_pair(pool_id(&matcher->names, symbol, length_before_clone_suffix(symbol)),
                       candidate->library);
}

static bool one_lacks_a_file(const struct candidate *a, const struct candidate *b)
{
    return (a->file == NO_PATH || b->file == NO_PATH) && !is_anonymous(a->function);
}

// Folded stacks tell nothing of a function but a label, in which no semicolon can be.
static uint64_t label_class(struct matcher *matcher, const char *name, const char *source)
{
    AUTO_FREE char *label = source ? xasprintf("%s (%s)", name, source) : xstrdup(name);
    for (char *at = label; (at = strchr(at, ';'));)
        *at = ':';
    return pool_id(&matcher->names, label, strlen(label));
}

static uint64_t name_key(struct matcher *matcher, const struct candidate *candidate)
{
    return label_class(matcher, candidate->function->name, NULL);
}

bool is_only_a_label(const struct function *function)
{
    return text_equal(function->library, UNKNOWN_NAME) && !text_equal(function->name, UNKNOWN_NAME);
}

// As `export` labels namesakes.
static uint64_t name_and_source_key(struct matcher *matcher, const struct candidate *candidate)
{
    const struct function *function = candidate->function;
    if (is_only_a_label(function))
        return name_key(matcher, candidate);
    CLEANUP(buffer_free) struct buffer text = {0};
    const char *source = function_source(function, &text);
    return label_class(matcher, function->name, source ? source : path_basename(function->library));
}

static bool one_is_only_a_label(const struct candidate *a, const struct candidate *b)
{
    return is_only_a_label(a->function) || is_only_a_label(b->function);
}

// A runtime's own profiler may leave out a signature, or a WebAssembly function's number.
static bool one_lacks_a_signature(const struct candidate *a, const struct candidate *b)
{
    return !a->function->signature != !b->function->signature &&
           text_equal(a->function->library, JIT_LIBRARY) && a->library == b->library &&
           (a->file == b->file || one_lacks_a_file(a, b));
}

// Of those that are left, two that are alone with their key are paired, if they fit.
static void pair_leftovers(struct matcher *matcher,
                           uint64_t (*key_of)(struct matcher *, const struct candidate *),
                           bool (*fit)(const struct candidate *, const struct candidate *))
{
    AUTO_VEC VEC(struct sort_entry) left = {0};
    struct candidate *all = matcher->candidates.items;
    for (uint32_t i = 0; i < matcher->candidates.count; i++)
        if (!all[i].partner)
            vec_push(&left, (struct sort_entry){key_of(matcher, &all[i]), i});
    sort_by_key(left.items, left.count);
    for (size_t first = 0, end = 0; first < left.count; first = end) {
        while (end < left.count && left.items[end].key == left.items[first].key)
            end++;
        struct candidate *a = &all[left.items[first].id], *b = &all[left.items[end - 1].id];
        if (end - first == 2 && a->side != b->side && fit(a, b))
            pair(a, b);
    }
}

void function_matches_init(struct function_matches *matches, const struct profile *base,
                           const struct profile *next)
{
    struct matcher matcher = {0};
    add_candidates(&matcher, base, SIDE_BASE);
    add_candidates(&matcher, next, SIDE_NEXT);
    classify_paths(&matcher, true);
    classify_paths(&matcher, false);
    pair_groups(&matcher);
    pair_namesakes(matcher.candidates.items, matcher.candidates.count);
    pair_leftovers(&matcher, loose_key, one_lacks_a_file);
    pair_leftovers(&matcher, original_symbol_key, one_lacks_a_file);
    pair_leftovers(&matcher, name_and_source_key, one_is_only_a_label);
    pair_leftovers(&matcher, name_key, one_is_only_a_label);
    pair_leftovers(&matcher, name_key, one_lacks_a_signature);
    matches->other[SIDE_BASE] = xcalloc(base->functions.count, sizeof(uint32_t));
    matches->other[SIDE_NEXT] = xcalloc(next->functions.count, sizeof(uint32_t));
    vec_each (candidate, &matcher.candidates)
        matches->other[candidate->side][candidate->id] =
            candidate->partner ? candidate->partner->id : NO_ID;
    vec_free(&matcher.candidates);
    pool_free(&matcher.names);
    buffer_free(&matcher.key);
}

void function_matches_free(struct function_matches *matches)
{
    free(matches->other[SIDE_BASE]);
    free(matches->other[SIDE_NEXT]);
}
