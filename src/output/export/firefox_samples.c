#include "analysis/tiers/charge.h"
#include "base/text.h"
#include "output/export/firefox_private.h"

enum { RESOURCE_LIBRARY = 1, NEAR_CHILDREN = 3 };

struct frame_row {
    const struct location *location;
    uint32_t frame, function_row;
};

struct function_row {
    uint32_t function, resource; // NO_ID: none
    bool is_script;
    const char *file; // its own, else that of its first line to be seen
};

struct stack_row {
    uint32_t prefix, frame_row;
};

// A node of the tree of stacks, for one location. Most have few children, and finding those in the
// node itself is several times faster than hashing.
struct node {
    uint32_t stack_row, child_count;
    struct {
        uint32_t location, node;
    } children[NEAR_CHILDREN];
};

struct tables {
    struct firefox *firefox;
    const struct profile *profile;
    VEC(struct node) nodes;     // the root first
    struct id_map far_children; // by node and location
    struct id_map row_of_module;
    VEC(struct frame_row) frames;
    VEC(struct function_row) functions;
    VEC(struct stack_row) stacks;
};

static uint32_t function_row(struct tables *tables, uint32_t id, const struct location *location)
{
    uint32_t *known = &tables->firefox->row_of_function[id];
    if (*known)
        return *known - 1;
    const struct function *function = &tables->profile->functions.items[id];
    const struct module *module = function->module;
    uint32_t resource = module ? id_map_number(&tables->row_of_module, (uintptr_t)module) : NO_ID;
    vec_push(&tables->functions,
             (struct function_row){id, resource, is_program_code(tables->profile, location),
                                   function->file});
    *known = (uint32_t)tables->functions.count;
    return *known - 1;
}

static uint32_t frame_row(struct tables *tables, uint32_t frame, const struct location *location)
{
    uint32_t *known = &tables->firefox->row_of_frame[frame];
    if (!*known) {
        const struct frame *source = &tables->profile->frames.items[frame];
        uint32_t function = function_row(tables, source->function, location);
        if (!tables->functions.items[function].file)
            tables->functions.items[function].file = source->file;
        vec_push(&tables->frames, (struct frame_row){location, frame, function});
        *known = (uint32_t)tables->frames.count;
    }
    return *known - 1;
}

static uint32_t add_node(struct tables *tables, uint32_t parent, uint32_t location_id)
{
    const struct location *location = &tables->profile->tables.locations.items[location_id];
    uint32_t row = tables->nodes.items[parent].stack_row;
    for (uint32_t i = location->frame_count; i--;) {
        vec_push(&tables->stacks,
                 (struct stack_row){row, frame_row(tables, location->first_frame + i, location)});
        row = (uint32_t)tables->stacks.count - 1;
    }
    vec_push(&tables->nodes, (struct node){row});
    return (uint32_t)tables->nodes.count - 1;
}

static uint32_t child_of(struct tables *tables, uint32_t parent, uint32_t location)
{
    struct node *node = &tables->nodes.items[parent];
    for (uint32_t i = 0; i < node->child_count; i++)
        if (node->children[i].location == location)
            return node->children[i].node;
    if (node->child_count < NEAR_CHILDREN) {
        node->children[node->child_count].location = location;
        node->children[node->child_count++].node = (uint32_t)tables->nodes.count;
        return add_node(tables, parent, location);
    }
    uint32_t *child = id_map_slot(&tables->far_children, key_of_pair(parent, location));
    if (*child == NO_ID)
        *child = add_node(tables, parent, location);
    return *child;
}

static uint32_t stack_row(struct tables *tables, uint32_t id)
{
    uint32_t *known = &tables->firefox->row_of_stack[id];
    if (!*known) {
        const struct stack *stack = &tables->profile->tables.stacks.items[id];
        uint32_t node = 0;
        for (uint32_t i = stack->count; i--;)
            node = child_of(tables, node, stack_location_id(tables->profile, stack, i));
        *known = tables->nodes.items[node].stack_row + 1;
    }
    return *known - 1;
}

static void put_unless(struct json *json, uint32_t value, uint32_t none)
{
    if (value == none)
        json_null(json, NULL);
    else
        json_unsigned(json, NULL, value);
}

// The profiler has no unit for events, and calls them samples.
static void write_weights(struct firefox *firefox, const struct sort_entry *order, size_t count)
{
    static const char *const types[] = {
        [WEIGHT_COUNT] = "samples", [WEIGHT_NANOSECONDS] = "tracing-ms", [WEIGHT_BYTES] = "bytes"};
    const struct profile *profile = firefox->profile;
    const struct sample *samples = profile->tables.samples.items;
    struct json *json = &firefox->json;
    enum weight_unit unit = event_unit(shown_event(profile));
    if (unit != WEIGHT_BYTES && firefox->has_equal_weights) {
        unit = WEIGHT_COUNT;
        if (profile->sample_count == profile->tables.samples.count)
            json_null(json, "weight");
        else
            COLUMN(json, "weight", count, json_unsigned(json, NULL, samples[order[i].id].count));
    } else if (unit == WEIGHT_NANOSECONDS) {
        COLUMN(json, "weight", count,
               json_real(json, NULL, (double)samples[order[i].id].weight / NS_PER_MS));
    } else {
        COLUMN(json, "weight", count, json_unsigned(json, NULL, samples[order[i].id].weight));
    }
    json_string(json, "weightType", types[unit]);
}

static void write_sample_table(struct tables *tables, const struct sort_entry *order, size_t count)
{
    struct firefox *firefox = tables->firefox;
    struct json *json = &firefox->json;
    const struct sample *samples = tables->profile->tables.samples.items;
    bool has_times = tables->profile->log->has_times;
    begin_table(json, "samples", count);
    COLUMN(json, "stack", count,
           json_unsigned(json, NULL, stack_row(tables, samples[order[i].id].stack)));
    COLUMN(json, "time", count,
           firefox_time(firefox, NULL,
                        has_times ? order[i].key - firefox->origin_ns : i * firefox->interval_ns));
    if (firefox->has_cpu_time)
        COLUMN(json, "threadCPUDelta", count,
               json_unsigned(json, NULL, samples[order[i].id].weight / 1000));
    write_weights(firefox, order, count);
    json_end_object(json);
}

static void write_stack_table(struct tables *tables)
{
    struct json *json = &tables->firefox->json;
    const struct stack_row *rows = tables->stacks.items;
    size_t count = tables->stacks.count;
    begin_table(json, "stackTable", count);
    COLUMN(json, "prefix", count, put_unless(json, rows[i].prefix, NO_ID));
    COLUMN(json, "frame", count, json_unsigned(json, NULL, rows[i].frame_row));
    json_end_object(json);
}

// From the start of its library's image, or -1.
static int64_t relative_address(const struct location *location)
{
    const struct module_layout *layout =
        location->module && !location->is_in_code ? module_layout(location->module) : NULL;
    if (!layout || !layout->segment_count)
        return -1;
    uint64_t address =
        location->svma - (layout->segments[0].svma - layout->segments[0].file_offset);
    return address <= INT32_MAX ? (int64_t)address : -1;
}

// The format knows only the function's file, so a line of another is left out.
static uint32_t line_of(const struct tables *tables, const struct frame_row *row)
{
    const struct frame *frame = &tables->profile->frames.items[row->frame];
    return frame->file == tables->functions.items[row->function_row].file ? frame->line : 0;
}

static uint32_t inline_depth(const struct frame_row *row)
{
    return row->location->first_frame + row->location->frame_count - 1 - row->frame;
}

static void write_frame_table(struct tables *tables)
{
    struct json *json = &tables->firefox->json;
    const struct frame_row *rows = tables->frames.items;
    size_t count = tables->frames.count;
    begin_table(json, "frameTable", count);
    COLUMN(json, "func", count, json_unsigned(json, NULL, rows[i].function_row));
    COLUMN(json, "category", count,
           json_unsigned(json, NULL, FIRST_TIER_CATEGORY + rows[i].location->tier));
    COLUMN(json, "line", count, put_unless(json, line_of(tables, &rows[i]), 0));
    COLUMN(json, "address", count, json_signed(json, NULL, relative_address(rows[i].location)));
    COLUMN(json, "inlineDepth", count, json_unsigned(json, NULL, inline_depth(&rows[i])));
    firefox_constant(tables->firefox, "subcategory", count, "0");
    firefox_constant(tables->firefox, "column", count, "null");
    firefox_constant(tables->firefox, "nativeSymbol", count, "null");
    firefox_constant(tables->firefox, "innerWindowID", count, "0");
    json_end_object(json);
}

static void write_function_table(struct tables *tables)
{
    struct firefox *firefox = tables->firefox;
    struct json *json = &firefox->json;
    const struct function_row *rows = tables->functions.items;
    const struct function *functions = tables->profile->functions.items;
    size_t count = tables->functions.count;
    begin_table(json, "funcTable", count);
    COLUMN(json, "name", count, firefox_string(firefox, firefox->label_of[rows[i].function]));
    COLUMN(json, "fileName", count, firefox_string(firefox, rows[i].file));
    COLUMN(json, "lineNumber", count, put_unless(json, functions[rows[i].function].line, 0));
    COLUMN(json, "columnNumber", count, put_unless(json, functions[rows[i].function].column, 0));
    COLUMN(json, "resource", count, json_signed(json, NULL, (int32_t)rows[i].resource));
    COLUMN(json, "isJS", count, json_bool(json, NULL, rows[i].is_script));
    firefox_constant(firefox, "relevantForJS", count, "false");
    json_end_object(json);
}

static const char *module_name(uint64_t key)
{
    return path_basename(module_identity((const struct module *)(uintptr_t)key)->path);
}

static void write_resource_table(struct tables *tables)
{
    struct firefox *firefox = tables->firefox;
    struct json *json = &firefox->json;
    const struct id_map_entry *rows = tables->row_of_module.entries.items;
    size_t count = tables->row_of_module.entries.count;
    begin_table(json, "resourceTable", count);
    COLUMN(json, "lib", count,
           json_unsigned(json, NULL, id_map_number(&firefox->libs, rows[i].key)));
    COLUMN(json, "name", count, firefox_string(firefox, module_name(rows[i].key)));
    COLUMN(json, "type", count, json_unsigned(json, NULL, RESOURCE_LIBRARY));
    firefox_constant(firefox, "host", count, "null");
    json_end_object(json);

    static const char *const symbol_columns[] = {"libIndex", "address", "name", "functionSize"};
    begin_table(json, "nativeSymbols", 0);
    for (size_t i = 0; i < COUNT_OF(symbol_columns); i++)
        firefox_constant(firefox, symbol_columns[i], 0, "null");
    json_end_object(json);
}

void firefox_write_samples(struct firefox *firefox, const struct sort_entry *order, size_t count)
{
    struct tables tables = {.firefox = firefox, .profile = firefox->profile};
    vec_push(&tables.nodes, (struct node){NO_ID});
    write_sample_table(&tables, order, count);
    write_stack_table(&tables);
    write_frame_table(&tables);
    write_function_table(&tables);
    write_resource_table(&tables);
    for (size_t i = 0; i < count; i++)
        firefox->row_of_stack[firefox->profile->tables.samples.items[order[i].id].stack] = 0;
    vec_each (row, &tables.frames)
        firefox->row_of_frame[row->frame] = 0;
    vec_each (row, &tables.functions)
        firefox->row_of_function[row->function] = 0;
    id_map_free(&tables.far_children);
    id_map_free(&tables.row_of_module);
    vec_free(&tables.frames);
    vec_free(&tables.functions);
    vec_free(&tables.stacks);
    vec_free(&tables.nodes);
}
