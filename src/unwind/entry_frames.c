#include "unwind/entry_frames.h"

#include "base/text.h"

// __libc_start_call_main has __libc_start_main and _start above it, and start_thread has clone.
enum { MAX_OUTER_FRAMES = 2, MAX_LIBRARY_FRAMES = 2 };

// A return address near the end of a chain.
struct entry {
    uint64_t outer[MAX_OUTER_FRAMES];
    size_t outer_count;
    bool starts_thread;
    bool is_judged; // `starts_thread` is known
    bool is_learnt; // a whole chain has ended in this way
};

static struct entry *entry_for(struct entry_frames *known, const struct entry_query *query,
                               uint64_t key)
{
    uint32_t id = id_map_number(&known->by_address, hash_pair(process_number(query->process), key));
    if (id == known->entries.count)
        vec_push(&known->entries, (struct entry){0});
    return &known->entries.items[id];
}

static const struct mapping *binary_at(const struct entry_query *query, uint64_t return_address)
{
    const struct mapping *mapping =
        space_owner(query->space, query->process, return_address - 1, query->time_ns).mapping;
    return mapping && mapping->module ? mapping : NULL;
}

static bool is_in_c_library(const struct entry_query *query, uint64_t return_address)
{
    static const char *const prefixes[] = {"libc.so", "libc-2.", "libpthread", "ld-musl"};
    const struct mapping *mapping = binary_at(query, return_address);
    for (size_t i = 0; mapping && i < COUNT_OF(prefixes); i++)
        if (starts_with(path_basename(mapping->path), prefixes[i]))
            return true;
    return false;
}

void entry_frames_learn(struct entry_frames *known, const struct entry_query *query,
                        const struct chain *chain)
{
    enum { TAIL = MAX_OUTER_FRAMES + 2 };
    if (chain->count <= TAIL)
        return;
    const uint64_t *last = &chain->words[chain->count - 1];
    struct entry *tail = entry_for(known, query, hash_bytes(last + 1 - TAIL, TAIL * 8, 0));
    if (tail->is_learnt)
        return;
    tail->is_learnt = true;
    // Find where the library calls the program. Longer runs in it are exit handlers and the like.
    size_t run = is_in_c_library(query, *last), outer = 0;
    while (outer <= MAX_OUTER_FRAMES && is_in_c_library(query, *(last - outer - 1))) {
        outer++;
        run++;
    }
    if (outer == 0 || run > MAX_LIBRARY_FRAMES || *(last - outer - 1) >= CHAIN_FIRST_CONTEXT)
        return;
    struct entry *entry = entry_for(known, query, *(last - outer));
    *entry = (struct entry){.outer_count = outer, .starts_thread = true, .is_judged = true};
    memcpy(entry->outer, last + 1 - outer, outer * sizeof *last);
}

static bool is_in_function(const struct entry_query *query, uint64_t return_address,
                           const char *name)
{
    const struct mapping *mapping = binary_at(query, return_address);
    if (!mapping)
        return false;
    CLEANUP(arena_free) struct arena arena = {0};
    struct native_place place;
    module_resolve(mapping->module, mapping_offset(mapping, return_address - 1), false, &arena,
                   &place);
    return place.gap == GAP_NONE && text_equal(place.symbol.name, name);
}

// A stripped library names neither function, but what calls `main` can be nothing else.
static bool starts_thread(const struct entry_query *query, uint64_t address, uint64_t callee)
{
    return is_in_c_library(query, address) &&
           (is_in_function(query, address, "__libc_start_call_main") ||
            is_in_function(query, address, "start_thread") ||
            is_in_function(query, callee, "main"));
}

bool entry_frames_complete(struct entry_frames *known, const struct entry_query *query,
                           struct chain *chain)
{
    const uint64_t *last = &chain->words[chain->count - 1];
    if (last[-1] >= CHAIN_FIRST_CONTEXT)
        return false;
    struct entry *entry = entry_for(known, query, *last);
    if (!entry->is_judged)
        entry->starts_thread = starts_thread(query, *last, last[-1]);
    entry->is_judged = true;
    for (size_t i = 0; i < entry->outer_count; i++)
        chain->words[chain->count++] = entry->outer[i];
    return entry->starts_thread;
}

void entry_frames_free(struct entry_frames *known)
{
    id_map_free(&known->by_address);
    vec_free(&known->entries);
}
