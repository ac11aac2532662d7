#include "output/text/report.h"

#include "base/text.h"
#include "output/export/export.h"
#include "output/text/table.h"
#include "profile/names.h"

#include <inttypes.h>

enum layout { LAYOUT_NATIVE, LAYOUT_RUNTIME, LAYOUT_PROGRAM };

struct listing {
    enum layout layout;
    const struct grouping *grouping;
    const tier_share_vec *shares;
    struct table table;
    // Paths are shown by their last part, unless two that are shown end alike.
    struct string_pool base_names;
    VEC(const char *) path_of_base; // NULL where several have it
    struct id_map is_overloaded;    // by `method_key` and `brief_key`, among the rows shown
    const char **file_of_function;  // made when first needed
};

static void note_path(struct listing *listing, const char *path)
{
    if (!path)
        return;
    const char *base = path_basename(path);
    uint32_t id = pool_id(&listing->base_names, base, strlen(base));
    if (id == listing->path_of_base.count)
        vec_push(&listing->path_of_base, path);
    else if (listing->path_of_base.items[id] != path)
        listing->path_of_base.items[id] = NULL;
}

static uint64_t method_key(const struct function *function)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    const char *name = function_with_class(function, &text);
    return hash_bytes(name, strlen(name), 0);
}

// What tells a method from its overloads in a few columns, as "java.util (Object, int)".
static const char *brief_signature(const struct function *function, struct buffer *text)
{
    struct slice space = function_namespace(function);
    if (space.text)
        buffer_format(text, "%.*s ", (int)space.length, space.text);
    return append_parameters(text, function) ? buffer_text(text) : function->signature;
}

static uint64_t brief_key(const struct function *function)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    const char *brief = brief_signature(function, &text);
    return hash_bytes(brief, strlen(brief), method_key(function));
}

static void note_method(struct listing *listing, uint64_t key)
{
    uint32_t *is_overloaded = id_map_slot(&listing->is_overloaded, key);
    *is_overloaded = *is_overloaded != NO_ID;
}

static void note_row(struct listing *listing, const struct row *row)
{
    const struct profile *profile = listing->grouping->profile;
    uint32_t frame = listing->grouping->groups.items[row->group].frame;
    note_path(listing, frame_function(profile, frame)->file);
    note_path(listing, frame_function(profile, frame)->library);
    note_path(listing, profile->frames.items[frame].file);
    if (listing->layout == LAYOUT_PROGRAM && frame_function(profile, frame)->signature) {
        note_method(listing, method_key(frame_function(profile, frame)));
        note_method(listing, brief_key(frame_function(profile, frame)));
    }
}

static const char *short_path(struct listing *listing, const char *path)
{
    if (!path || (*path != '/' && *path != '.' && !path_is_windows(path)))
        return path;
    const char *base = path_basename(path);
    uint32_t id = pool_id(&listing->base_names, base, strlen(base));
    return listing->path_of_base.items[id] ? base : path;
}

static bool shows(const struct listing *listing, enum key key)
{
    key_set keys = listing->grouping->keys;
    if (key == KEY_LIBRARY && listing->layout == LAYOUT_PROGRAM)
        return false;
    return has_key(keys, key) || (key == KEY_FUNCTION && has_key(keys, KEY_LINE)) ||
           (key == KEY_TIER && has_key(keys, KEY_FUNCTION)) ||
           (key == KEY_PID && has_key(keys, KEY_THREAD));
}

static void add_key_columns(struct listing *listing)
{
    struct table *table = &listing->table;
    table_column(table, "", COLUMN_NAME); // the branches of a tree without functions
    table_column(table, "Function", COLUMN_NAME);
    table_column(table, "Tier", COLUMN_WORD);
    table_columns(table, COLUMN_PATH, shows(listing, KEY_LINE) ? "Line" : "Source", "File",
                  "Package", "Library");
    table_column(table, "Activity", COLUMN_WORD);
    table_column(table, "Type", COLUMN_NAME);
    table_columns(table, COLUMN_NAME, "Process", "Thread");
}

static void add_tier_cell(struct listing *listing, const struct row *row)
{
    const struct tier_share *main = row_main_tier(row, listing->shares);
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_append(&text, tier_name(main->tier));
    if (main->word)
        buffer_format(&text, " (%s)", main->word);
    double share = row->self.count ? percent_of(main->self.weight, row->self.weight)
                                   : percent_of(main->total.weight, row->total.weight);
    if (share > 0 && share < 95 && !has_key(listing->grouping->keys, KEY_TIER))
        buffer_format(&text, " %.0f%%", share);
    table_cell(&listing->table, style_of_tier(main->tier), "%s", buffer_text(&text));
}

// A class outside any package has no namespace to show, but its lines name a file.
static const char *file_or_signature(struct listing *listing, uint32_t id)
{
    const struct profile *profile = listing->grouping->profile;
    if (!listing->file_of_function)
        listing->file_of_function = files_of_functions(profile);
    const char *file = listing->file_of_function[id];
    return file ? path_basename(file) : profile->functions.items[id].signature;
}

// A method's class is beside its name, so its signature is needed only to tell overloads apart.
static void add_brief_source_cell(struct listing *listing, uint32_t id)
{
    struct function function = listing->grouping->profile->functions.items[id];
    CLEANUP(buffer_free) struct buffer text = {0};
    struct slice space = function_namespace(&function);
    if (function.file) {
        function.file = short_path(listing, function.file);
        function.signature = NULL;
        function_source(&function, &text);
    } else if (function.symbol || !function.signature) {
        buffer_append(&text, short_path(listing, function.library));
    } else if (!id_map_get(&listing->is_overloaded, method_key(&function))) {
        if (space.text)
            buffer_bytes(&text, space.text, space.length);
        else
            buffer_append(&text, file_or_signature(listing, id));
    } else if (space.text && !id_map_get(&listing->is_overloaded, brief_key(&function))) {
        CLEANUP(buffer_free) struct buffer brief = {0};
        buffer_append(&text, brief_signature(&function, &brief));
    } else {
        buffer_append(&text, function.signature);
    }
    table_cell(&listing->table, STYLE_DIM, "%s", buffer_text(&text));
}

static void add_source_cell(struct listing *listing, const struct frame *frame,
                            struct function function)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    function.file = short_path(listing, function.file);
    // A native function's parameters would only repeat its name, at length.
    const char *source =
        function.symbol && !function.file ? NULL : function_source(&function, &text);
    if (shows(listing, KEY_LINE) && frame->line)
        table_cell(&listing->table, STYLE_PLAIN, "%s:%" PRIu32,
                   frame->file ? short_path(listing, frame->file) : "?", frame->line);
    else if (shows(listing, KEY_FUNCTION) && !shows(listing, KEY_LINE) && source)
        table_cell(&listing->table, STYLE_DIM, "%s", source);
    else
        table_empty_cell(&listing->table);
}

static void add_task_cell(struct listing *listing, enum key key, const struct group *group)
{
    if (!shows(listing, key)) {
        table_empty_cell(&listing->table);
        return;
    }
    const struct profile *profile = listing->grouping->profile;
    const struct thread *thread = &profile->tables.threads.items[group->thread];
    const char *script = key == KEY_PID ? script_of_thread(profile, thread) : NULL;
    table_cell(&listing->table, STYLE_PLAIN, "%" PRId32 " %s%s%s",
               (int32_t)(key == KEY_PID ? thread->pid : thread->tid),
               key == KEY_PID ? thread->process_name : thread->name, script ? " " : "",
               script ? path_basename(script) : "");
}

static void add_place_cells(struct listing *listing, const struct group *group)
{
    const struct profile *profile = listing->grouping->profile;
    uint32_t id = profile->frames.items[group->frame].function;
    const struct function *function = &profile->functions.items[id];
    struct table *table = &listing->table;
    const char *file = shows(listing, KEY_FILE) ? listing->grouping->file_of_function[id] : "";
    file = file ? file : listing->grouping->class_of_function[id];
    table_cell(table, STYLE_PLAIN, "%s", file ? file : function->library);
    table_cell(table, STYLE_PLAIN, "%s",
               shows(listing, KEY_PACKAGE) ? listing->grouping->package_of_function[id] : "");
    table_cell(table, shows(listing, KEY_FUNCTION) ? STYLE_DIM : STYLE_PLAIN, "%s",
               shows(listing, KEY_LIBRARY) ? short_path(listing, function->library) : "");
    table_cell(table, STYLE_PLAIN, "%s",
               shows(listing, KEY_ACTIVITY) ? activity_name(group->activity) : "");
    const char *type =
        shows(listing, KEY_TYPE) ? object_type_name(profile, group->object_type) : "";
    table_cell(table, STYLE_PLAIN, "%s", type ? type : UNKNOWN_NAME);
}

static const char *name_of(const struct listing *listing, const struct function *function,
                           struct buffer *text)
{
    if (listing->layout == LAYOUT_NATIVE)
        return function->name;
    // A namespace would push the method out of sight, and the file tells as much.
    const char *space_end =
        listing->layout == LAYOUT_PROGRAM && function->file ? strrchr(function->name, '\\') : NULL;
    return space_end && space_end[1] ? space_end + 1 : function_with_class(function, text);
}

static void add_key_cells(struct listing *listing, const struct row *row, const char *branches)
{
    const struct profile *profile = listing->grouping->profile;
    const struct group *group = &listing->grouping->groups.items[row->group];
    const struct function *function = frame_function(profile, group->frame);
    struct table *table = &listing->table;
    if (shows(listing, KEY_FUNCTION)) {
        table_empty_cell(table);
        table_indent(table, branches);
        CLEANUP(buffer_free) struct buffer text = {0};
        table_cell(table, STYLE_PLAIN, "%s%s", name_of(listing, function, &text),
                   function->is_ambiguous ? AMBIGUOUS_MARK : "");
    } else {
        table_indent(table, branches);
        table_empty_cell(table);
        table_empty_cell(table);
    }
    if (shows(listing, KEY_TIER))
        add_tier_cell(listing, row);
    else
        table_empty_cell(table);
    if (listing->layout == LAYOUT_PROGRAM)
        add_brief_source_cell(listing, profile->frames.items[group->frame].function);
    else
        add_source_cell(listing, &profile->frames.items[group->frame], *function);
    add_place_cells(listing, group);
    add_task_cell(listing, KEY_PID, group);
    add_task_cell(listing, KEY_THREAD, group);
}

static void add_percent_cell(struct listing *listing, struct amount amount, enum style style)
{
    if (amount.count)
        table_cell(&listing->table, style, "%.1f%%",
                   percent_of(amount.weight, listing->grouping->profile->total_weight));
    else
        table_cell(&listing->table, STYLE_DIM, "-");
}

bool shows_weights(const struct profile *profile)
{
    return event_has_uneven_samples(shown_event(profile)) ||
           (profile->has_runtime && event_unit(shown_event(profile)) != WEIGHT_COUNT);
}

bool weighs_bytes(const struct profile *profile)
{
    return event_unit(shown_event(profile)) == WEIGHT_BYTES;
}

struct number_text weight_text(const struct profile *profile, uint64_t weight)
{
    return weighs_bytes(profile) ? size_text(weight) : milliseconds_text(weight);
}

static bool has_weights(const struct listing *listing)
{
    const struct profile *profile = listing->grouping->profile;
    return listing->layout == LAYOUT_NATIVE ? event_has_uneven_samples(shown_event(profile))
                                            : shows_weights(profile);
}

static void add_weight_cell(struct listing *listing, struct amount amount)
{
    table_cell(&listing->table, amount.count ? STYLE_PLAIN : STYLE_DIM, "%s",
               amount.count ? weight_text(listing->grouping->profile, amount.weight).text : "-");
}

// `first` is what the rows are ordered by.
static void add_amount_cells(struct listing *listing, struct amount first, struct amount second)
{
    add_percent_cell(listing, first, STYLE_BOLD);
    add_percent_cell(listing, second, STYLE_PLAIN);
    if (has_weights(listing)) {
        add_weight_cell(listing, first);
        add_weight_cell(listing, second);
    } else {
        table_cell(&listing->table, STYLE_PLAIN, "%s", with_commas(first.count).text);
    }
}

static enum layout usual_layout(const struct grouping *grouping)
{
    return grouping->profile->has_runtime ? LAYOUT_RUNTIME : LAYOUT_NATIVE;
}

static void print_listing(struct listing *listing, const struct terminal *terminal)
{
    table_print(&listing->table, terminal);
    table_free(&listing->table);
    pool_free(&listing->base_names);
    vec_free(&listing->path_of_base);
    id_map_free(&listing->is_overloaded);
    free(listing->file_of_function);
}

static void print_rows(const struct terminal *terminal, const struct flat_report *report,
                       size_t limit, enum layout layout)
{
    struct listing listing = {.layout = layout,
                              .table.favours_names = layout == LAYOUT_PROGRAM,
                              .grouping = &report->grouping,
                              .shares = &report->shares};
    size_t count = MIN(report->rows.count, limit);
    if (has_weights(&listing))
        table_columns(&listing.table, COLUMN_NUMBER, "Self", "Total",
                      WEIGHT_HEADING(report->grouping.profile, "Self"),
                      WEIGHT_HEADING(report->grouping.profile, "Total"));
    else
        table_columns(&listing.table, COLUMN_NUMBER, "Self", "Total", "Samples");
    add_key_columns(&listing);
    for (size_t i = 0; i < count; i++)
        note_row(&listing, &report->rows.items[i]);
    for (size_t i = 0; i < count; i++) {
        const struct row *row = &report->rows.items[i];
        add_amount_cells(&listing, row->self, row->total);
        add_key_cells(&listing, row, "");
    }
    print_listing(&listing, terminal);
}

void print_flat_report(const struct terminal *terminal, const struct flat_report *report,
                       size_t limit)
{
    print_rows(terminal, report, limit, usual_layout(&report->grouping));
}

void print_program_report(const struct terminal *terminal, const struct flat_report *report,
                          size_t limit)
{
    print_rows(terminal, report, limit, LAYOUT_PROGRAM);
}

void print_native_report(const struct terminal *terminal, const struct flat_report *report,
                         size_t limit)
{
    print_rows(terminal, report, limit, LAYOUT_NATIVE);
}

// An only child stands right under its parent, so that deep stacks stay on the page.
static void draw_branches(const struct tree_node *node, u32_vec *indent_of_depth,
                          struct buffer *indent, struct buffer *ret)
{
    indent_of_depth->count = node->depth;
    indent->count = node->depth ? vec_last(indent_of_depth) : 0;
    ret->count = 0;
    buffer_bytes(ret, indent->items, indent->count);
    if (!node->is_only_child) {
        buffer_append(ret, node->is_last_child ? "└ " : "├ ");
        buffer_append(indent, node->is_last_child ? "  " : "│ ");
    }
    vec_push(indent_of_depth, (uint32_t)indent->count);
}

void print_call_tree(const struct terminal *terminal, const struct call_tree *tree)
{
    struct listing listing = {.layout = usual_layout(&tree->grouping),
                              .grouping = &tree->grouping,
                              .shares = &tree->shares};
    if (has_weights(&listing))
        table_columns(&listing.table, COLUMN_NUMBER, "Total", "Self",
                      WEIGHT_HEADING(tree->grouping.profile, "Total"),
                      WEIGHT_HEADING(tree->grouping.profile, "Self"));
    else
        table_columns(&listing.table, COLUMN_NUMBER, "Total", "Self", "Samples");
    add_key_columns(&listing);
    vec_each (node, &tree->nodes)
        note_row(&listing, &node->row);
    AUTO_VEC u32_vec indent_of_depth = {0};
    CLEANUP(buffer_free) struct buffer indent = {0};
    CLEANUP(buffer_free) struct buffer branches = {0};
    vec_each (node, &tree->nodes) {
        add_amount_cells(&listing, node->row.total, node->row.self);
        draw_branches(node, &indent_of_depth, &indent, &branches);
        add_key_cells(&listing, &node->row, buffer_text(&branches));
    }
    print_listing(&listing, terminal);
}
