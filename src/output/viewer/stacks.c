// The page's functions, frames and stack tree. The base's frames follow the profile's, and its
// functions are the profile's wherever they match.
#include "analysis/diff/diff.h"
#include "output/viewer/page.h"
#include "profile/names.h"

enum { FRAME_FUNCTION, FRAME_KIND, FRAME_FILE, FRAME_LINE, FRAME_LOCATION, FRAME_COLUMNS };

struct tables {
    struct page *page;
    struct column frames[FRAME_COLUMNS];
    struct id_map kinds; // by tier and the runtime's word
    struct id_map nodes; // by parent and frame; an entry's node is one more than its index
};

static void json_page_function(struct page *page, const struct function *function, const char *file)
{
    CLEANUP(buffer_free) struct buffer source = {0};
    AUTO_FREE char *name = xasprintf("%s%s", function_with_class(function, &source),
                                     function->is_ambiguous ? AMBIGUOUS_MARK : "");
    json_begin_object(page->about, NULL);
    json_string(page->about, "name", name);
    json_string(page->about, "source", function_source(function, &source));
    json_string(page->about, "library", function->library);
    json_bool(page->about, "is_program", function->is_program);
    json_unsigned(page->about, "file", page_string(page, file));
    json_unsigned(page->about, "line", function->line);
    json_end_object(page->about);
}

// Numbers the base's unmatched functions too.
static void write_functions(struct page *page, uint32_t *id_of_base_function)
{
    const struct profile *base = page->base.whole;
    uint32_t count = (uint32_t)page->profile->functions.count;
    json_begin_array(page->about, "functions");
    AUTO_FREE const char **files = files_of_functions(page->profile);
    for (uint32_t id = 0; id < count; id++)
        json_page_function(page, &page->profile->functions.items[id], files[id]);
    for (size_t i = 0; base && i < base->functions.count; i++) {
        if (id_of_base_function[i] == NO_ID) {
            id_of_base_function[i] = count++;
            json_page_function(page, &base->functions.items[i], base->functions.items[i].file);
        }
    }
    json_end_array(page->about);
}

// `function_ids` is NULL where they stay as they are.
static void add_frames(struct tables *tables, const struct profile *profile,
                       const uint32_t *function_ids)
{
    AUTO_FREE uint32_t *location_of_frame = xcalloc(profile->frames.count, sizeof(uint32_t));
    const struct location *locations = profile->tables.locations.items;
    for (uint32_t id = 0; id < profile->tables.locations.count; id++)
        for (uint32_t i = 0; i < locations[id].frame_count; i++)
            location_of_frame[locations[id].first_frame + i] = id;

    for (size_t id = 0; id < profile->frames.count; id++) {
        const struct frame *frame = &profile->frames.items[id];
        const struct location *location = &locations[location_of_frame[id]];
        uint64_t kind = key_of_pair(location->tier, page_string(tables->page, location->tier_word));
        column_add(&tables->frames[FRAME_FUNCTION],
                   function_ids ? function_ids[frame->function] : frame->function);
        column_add(&tables->frames[FRAME_KIND], id_map_number(&tables->kinds, kind));
        column_add(&tables->frames[FRAME_FILE], page_string(tables->page, frame->file));
        column_add(&tables->frames[FRAME_LINE], frame->line);
        column_add(&tables->frames[FRAME_LOCATION], location_of_frame[id]);
    }
}

// The node that the frames of a walk lead to from `node`.
static uint32_t descend(struct tables *tables, const struct profile *profile, uint32_t first_frame,
                        uint32_t node, struct frame_walk walk)
{
    while (next_frame(profile, &walk)) {
        uint64_t key = key_of_pair(node, first_frame + walk.frame);
        // A node's first child mostly comes right after it, which spares a lookup.
        bool is_next =
            node < tables->nodes.entries.count && tables->nodes.entries.items[node].key == key;
        node = 1 + (is_next ? node : id_map_number(&tables->nodes, key));
    }
    return node;
}

// Returns the node of each stack, which is 0 for one without samples.
static uint32_t *add_stacks(struct tables *tables, const struct profile *profile,
                            uint32_t first_frame)
{
    uint32_t *nodes = xcalloc(profile->tables.stacks.count, sizeof *nodes);
    AUTO_FREE uint32_t *firsts = first_stacks_by_callers(&profile->tables);
    AUTO_FREE uint32_t *callers_nodes = xcalloc(profile->tables.stacks.count, sizeof(uint32_t));
    vec_each (sample, &profile->tables.samples) {
        if (nodes[sample->stack])
            continue;
        uint32_t *callers = &callers_nodes[firsts[sample->stack]];
        struct frame_walk walk = frames_from_root(profile, sample->stack);
        walk.locations_left--;
        if (!*callers)
            *callers = descend(tables, profile, first_frame, 0, walk);
        walk.from_leaf = 0;
        walk.locations_left = 1;
        nodes[sample->stack] = descend(tables, profile, first_frame, *callers, walk);
    }
    return nodes;
}

static uint32_t parent_of(const struct tables *tables, size_t node)
{
    return (uint32_t)(tables->nodes.entries.items[node - 1].key >> 32);
}

// Each node's place in preorder. It relies on a parent being made before its children.
static uint32_t *preorder(const struct tables *tables, size_t count)
{
    AUTO_FREE uint32_t *descendants = xcalloc(count, sizeof *descendants);
    AUTO_FREE uint32_t *placed_below = xcalloc(count, sizeof *placed_below);
    uint32_t *places = xcalloc(count, sizeof *places);
    for (size_t node = count - 1; node > 0; node--)
        descendants[parent_of(tables, node)] += descendants[node] + 1;
    for (size_t node = 1; node < count; node++) {
        uint32_t parent = parent_of(tables, node);
        places[node] = places[parent] + 1 + placed_below[parent];
        placed_below[parent] += descendants[node] + 1;
    }
    return places;
}

// A parent is written as the distance back to it, which is mostly 1.
static void write_nodes(const struct tables *tables, const uint32_t *places, size_t count)
{
    AUTO_FREE uint32_t *node_at = xcalloc(count, sizeof *node_at);
    for (uint32_t node = 0; node < count; node++)
        node_at[places[node]] = node;
    struct column columns[2] = {0};
    for (uint32_t place = 0; place < count; place++) {
        uint32_t node = node_at[place];
        column_add(&columns[0], node ? place - places[parent_of(tables, node)] : 0);
        column_add(&columns[1], node ? (uint32_t)tables->nodes.entries.items[node - 1].key : 0);
    }
    write_columns(tables->page->out, "nodes", (const char *[]){"parent", "frame", NULL}, columns);
}

// Its place in the order by which `row_main_tier` breaks ties.
static unsigned rank_of(const struct tables *tables, uint64_t kind)
{
    const char *const *words = tables->page->strings.strings.items;
    unsigned rank = 0;
    vec_each (other, &tables->kinds.entries)
        rank += other->key >> 32 == kind >> 32
                    ? strcmp(words[(uint32_t)other->key], words[(uint32_t)kind]) < 0
                    : other->key < kind;
    return rank;
}

static void write_frames(struct tables *tables)
{
    struct page *page = tables->page;
    const struct profile *base = page->base.whole;
    CLEANUP(function_matches_free) struct function_matches matches = {0};
    if (base)
        function_matches_init(&matches, base, page->profile);
    write_functions(page, matches.other[SIDE_BASE]);
    add_frames(tables, page->profile, NULL);
    if (base)
        add_frames(tables, base, matches.other[SIDE_BASE]);
    write_columns(page->out, "frames",
                  (const char *[]){"function", "kind", "file", "line", "location", NULL},
                  tables->frames);
    json_each_object (page->about, "kinds", kind, &tables->kinds.entries) {
        json_string(page->about, "tier", tier_name((enum tier)(kind->key >> 32)));
        json_string(page->about, "word", page->strings.strings.items[(uint32_t)kind->key]);
        json_unsigned(page->about, "rank", rank_of(tables, kind->key));
    }
}

static void add_input(struct tables *tables, struct page_input *input, size_t first_frame)
{
    if (!input->whole)
        return;
    input->whole_nodes = add_stacks(tables, input->whole, (uint32_t)first_frame);
    if (input->program != input->whole)
        input->program_nodes = add_stacks(tables, input->program, (uint32_t)first_frame);
}

static void renumber(struct page_input *input, const uint32_t *places)
{
    for (size_t stack = 0; input->whole && stack < input->whole->tables.stacks.count; stack++)
        input->whole_nodes[stack] = places[input->whole_nodes[stack]];
    for (size_t stack = 0; input->program_nodes && stack < input->program->tables.stacks.count;
         stack++)
        input->program_nodes[stack] = places[input->program_nodes[stack]];
}

void write_stacks(struct page *page)
{
    struct tables tables = {.page = page};
    write_frames(&tables);
    add_input(&tables, &page->input, 0);
    add_input(&tables, &page->base, page->profile->frames.count);

    index_free(&tables.nodes.index);
    size_t count = page->node_count = tables.nodes.entries.count + 1;
    AUTO_FREE uint32_t *places = preorder(&tables, count);
    write_nodes(&tables, places, count);
    renumber(&page->input, places);
    renumber(&page->base, places);
    id_map_free(&tables.kinds);
    id_map_free(&tables.nodes);
}
