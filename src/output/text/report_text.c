#include "output/text/report.h"

#include "base/text.h"
#include "output/text/table.h"

#include <inttypes.h>

struct listing {
    const struct grouping *grouping;
    const tier_share_vec *shares;
    struct table table;
    // Paths are shown by their last part, unless two that are shown end alike.
    struct string_pool base_names;
    VEC(const char *) path_of_base; // NULL where several have it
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

static void note_row(struct listing *listing, const struct row *row)
{
    const struct profile *profile = listing->grouping->profile;
    uint32_t frame = listing->grouping->groups.items[row->group].frame;
    note_path(listing, frame_function(profile, frame)->file);
    note_path(listing, frame_function(profile, frame)->library);
    note_path(listing, profile->frames.items[frame].file);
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
    table_columns(table, COLUMN_PATH, shows(listing, KEY_LINE) ? "Line" : "Source", "Library");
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
    const struct thread *thread = &listing->grouping->profile->tables.threads.items[group->thread];
    table_cell(&listing->table, STYLE_PLAIN, "%" PRId32 " %s",
               (int32_t)(key == KEY_PID ? thread->pid : thread->tid),
               key == KEY_PID ? thread->process_name : thread->name);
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
        table_cell(table, STYLE_PLAIN, "%s%s", function->name,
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
    add_source_cell(listing, &profile->frames.items[group->frame], *function);
    table_cell(table, shows(listing, KEY_FUNCTION) ? STYLE_DIM : STYLE_PLAIN, "%s",
               shows(listing, KEY_LIBRARY) ? short_path(listing, function->library) : "");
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

static void print_listing(struct listing *listing, const struct terminal *terminal)
{
    table_print(&listing->table, terminal);
    table_free(&listing->table);
    pool_free(&listing->base_names);
    vec_free(&listing->path_of_base);
}

void print_flat_report(const struct terminal *terminal, const struct flat_report *report,
                       size_t limit)
{
    struct listing listing = {.grouping = &report->grouping, .shares = &report->shares};
    size_t count = MIN(report->rows.count, limit);
    table_columns(&listing.table, COLUMN_NUMBER, "Self", "Total", "Samples");
    add_key_columns(&listing);
    for (size_t i = 0; i < count; i++)
        note_row(&listing, &report->rows.items[i]);
    for (size_t i = 0; i < count; i++) {
        const struct row *row = &report->rows.items[i];
        add_percent_cell(&listing, row->self, STYLE_BOLD);
        add_percent_cell(&listing, row->total, STYLE_PLAIN);
        table_cell(&listing.table, STYLE_PLAIN, "%s", with_commas(row->self.count).text);
        add_key_cells(&listing, row, "");
    }
    print_listing(&listing, terminal);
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
    struct listing listing = {.grouping = &tree->grouping, .shares = &tree->shares};
    table_columns(&listing.table, COLUMN_NUMBER, "Total", "Self", "Samples");
    add_key_columns(&listing);
    vec_each (node, &tree->nodes)
        note_row(&listing, &node->row);
    AUTO_VEC u32_vec indent_of_depth = {0};
    CLEANUP(buffer_free) struct buffer indent = {0};
    CLEANUP(buffer_free) struct buffer branches = {0};
    vec_each (node, &tree->nodes) {
        add_percent_cell(&listing, node->row.total, STYLE_BOLD);
        add_percent_cell(&listing, node->row.self, STYLE_PLAIN);
        table_cell(&listing.table, STYLE_PLAIN, "%s", with_commas(node->row.total.count).text);
        draw_branches(node, &indent_of_depth, &indent, &branches);
        add_key_cells(&listing, &node->row, buffer_text(&branches));
    }
    print_listing(&listing, terminal);
}
