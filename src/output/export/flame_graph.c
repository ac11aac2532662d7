// A flame graph as a plain SVG. It has no script, since sites that show a README remove those.
#include "analysis/tree.h"
#include "base/text.h"
#include "output/export/export.h"
#include "output/export/formats.h"
#include "output/terminal.h"
#include "output/xml.h"
#include "profile/names.h"

// In pixels.
enum { WIDTH = 1200, MARGIN = 10, GRAPH_WIDTH = WIDTH - 2 * MARGIN, TOP = 56, ROW_HEIGHT = 17 };
#define CHARACTER_WIDTH 7.25
#define MIN_BOX_WIDTH 0.25

#define STYLE_SHEET                                                                                \
    "text{font:12px 'DejaVu Sans Mono',Menlo,Consolas,monospace;fill:#10141b}"                     \
    ".title{font-size:16px;font-weight:bold}.dark{fill:#fff}g rect{stroke:#fff;stroke-width:.5}"

// As in the viewer.
static const struct {
    const char *fill;
    bool is_dark;
} colours[TIER_COUNT] = {
    [TIER_INTERPRETER] = {"#ef763c"},   [TIER_BASELINE] = {"#f5dc55"},
    [TIER_MID] = {"#83ebb7"},           [TIER_OPTIMIZED] = {"#3a6ae3", true},
    [TIER_WASM_BASELINE] = {"#c094f9"}, [TIER_WASM_OPTIMIZED] = {"#4618a8", true},
    [TIER_JIT] = {"#2d947c", true},     [TIER_REGEXP] = {"#a12e37", true},
    [TIER_STUB] = {"#c8a476"},          [TIER_NATIVE] = {"#cbd1dc"},
    [TIER_KERNEL] = {"#474f5e", true},
};

struct drawing {
    const struct profile *profile;
    struct call_tree tree;
    struct buffer body, source;
    uint32_t rows;
    bool has_tier[TIER_COUNT];
};

// The tier that most of the samples under the node ran it in.
static enum tier tier_of(const struct call_tree *tree, const struct tree_node *node)
{
    const struct tier_share *shares = tree->shares.items, *most = NULL;
    for (uint32_t id = node->row.first_share; id != NO_ID; id = shares[id].next)
        most = !most || shares[id].total.weight > most->total.weight ? &shares[id] : most;
    return most ? most->tier : TIER_NATIVE;
}

static void put_box(struct drawing *drawing, const struct tree_node *node, double x, double width)
{
    struct buffer *out = &drawing->body;
    const struct function *function = frame_function(
        drawing->profile, drawing->tree.grouping.groups.items[node->row.group].frame);
    const char *source = function_source(function, &drawing->source);
    CLEANUP(buffer_free) struct buffer method = {0};
    AUTO_FREE char *name = xasprintf("%s%s", function_with_class(function, &method),
                                     function->is_ambiguous ? AMBIGUOUS_MARK : "");
    enum tier tier = tier_of(&drawing->tree, node);
    drawing->has_tier[tier] = true;
    unsigned y = TOP + (drawing->rows - 1 - node->depth) * ROW_HEIGHT;
    buffer_append(out, "<g><title>");
    put_xml(out, name, SIZE_MAX);
    buffer_append(out, "\n");
    put_xml(out, source ? source : function->library, SIZE_MAX);
    buffer_format(out,
                  "\n%.2f%%, %s samples, %s</title>"
                  "<rect x='%.2f' y='%u' width='%.2f' height='%d' fill='%s'/>",
                  percent_of(node->row.total.weight, drawing->profile->total_weight),
                  with_commas(node->row.total.count).text, tier_name(tier), x, y, width, ROW_HEIGHT,
                  colours[tier].fill);
    enum { PADDING = 3, MIN_CHARACTERS = 3, BASELINE = 13 };
    size_t room = (size_t)(MAX(width - 2 * PADDING, 0.0) / CHARACTER_WIDTH);
    if (room >= MIN_CHARACTERS) {
        CLEANUP(buffer_free) struct buffer label = {0};
        escape_text(&label, name);
        bool fits = text_width(buffer_text(&label)) <= room;
        if (!fits)
            label.count =
                (size_t)(after_columns(buffer_text(&label), room - 1) - buffer_text(&label));
        buffer_format(out, "<text x='%.2f' y='%u'%s>", x + PADDING, y + BASELINE,
                      colours[tier].is_dark ? " class='dark'" : "");
        put_xml(out, buffer_text(&label), SIZE_MAX);
        buffer_append(out, fits ? "</text>" : "…</text>");
    }
    buffer_append(out, "</g>\n");
}

static void put_boxes(struct drawing *drawing)
{
    AUTO_FREE double *next_x = xcalloc(drawing->rows + 1, sizeof *next_x); // by depth
    next_x[0] = MARGIN;
    double scale = GRAPH_WIDTH / (double)MAX(drawing->profile->total_weight, 1);
    vec_each (node, &drawing->tree.nodes) {
        double x = next_x[node->depth + 1] = next_x[node->depth];
        double width = (double)node->row.total.weight * scale;
        next_x[node->depth] += width;
        put_box(drawing, node, x, width);
    }
}

static void put_heading(struct drawing *drawing)
{
    enum { TITLE_CHARACTERS = 120, SWATCH = 10, GAP = 16 };
    const struct profile *profile = drawing->profile;
    struct buffer *out = &drawing->body;
    AUTO_FREE char *title =
        xasprintf("%s samples of %s%s%s%s", with_commas(profile->sample_count).text,
                  shown_event(profile) ? shown_event(profile)->name : "all events",
                  profile->is_filtered ? ", filtered" : "", profile->log->command ? ": " : "",
                  profile->log->command ? profile->log->command : "");
    buffer_format(out, "<text x='%d' y='24' class='title'>", MARGIN);
    put_xml(out, title, TITLE_CHARACTERS);
    buffer_append(out, "</text>\n");
    double x = MARGIN;
    for (enum tier tier = 0; tier < TIER_COUNT; tier++) {
        if (!drawing->has_tier[tier])
            continue;
        buffer_format(out,
                      "<rect x='%.0f' y='35' width='%d' height='%d' fill='%s'/>"
                      "<text x='%.0f' y='44'>%s</text>\n",
                      x, SWATCH, SWATCH, colours[tier].fill, x + SWATCH + 4, tier_name(tier));
        x += SWATCH + GAP + CHARACTER_WIDTH * (double)strlen(tier_name(tier));
    }
}

void write_flame_graph(FILE *out, const struct profile *profile)
{
    struct drawing drawing = {.profile = profile};
    call_tree_init(
        &drawing.tree, profile,
        &(struct tree_options){.keys = DEFAULT_KEYS, .min_share = MIN_BOX_WIDTH / GRAPH_WIDTH});
    vec_each (node, &drawing.tree.nodes)
        drawing.rows = MAX(drawing.rows, node->depth + 1);
    put_boxes(&drawing);
    put_heading(&drawing);
    unsigned height = TOP + drawing.rows * ROW_HEIGHT + MARGIN;
    fprintf(out,
            "<?xml version='1.0' encoding='UTF-8'?>\n"
            "<svg xmlns='http://www.w3.org/2000/svg' class='jitsight-flame-graph' width='%d' "
            "height='%u' viewBox='0 0 %d %u'>\n<style>" STYLE_SHEET "</style>\n"
            "<rect width='100%%' height='100%%' fill='#fff'/>\n%s</svg>\n",
            WIDTH, height, WIDTH, height, buffer_text(&drawing.body));
    call_tree_free(&drawing.tree);
    buffer_free(&drawing.body);
    buffer_free(&drawing.source);
}
