#include "base/text.h"
#include "cli/console.h"
#include "cli/input.h"
#include "output/file_kinds.h"
#include "output/heatmap/heatmap.h"

enum format { FORMAT_TEXT, FORMAT_SVG, FORMAT_CSV, FORMAT_JSON };

static const char *const format_names[] = {"text", "svg", "csv", "json", NULL};
static const struct file_kind *const format_kinds[] = {[FORMAT_TEXT] = &heatmap_text_kind,
                                                       [FORMAT_SVG] = &heatmap_svg_kind,
                                                       [FORMAT_CSV] = &heatmap_csv_kind,
                                                       [FORMAT_JSON] = &heatmap_json_kind};

enum { MAX_BUCKET_BYTES = 1 << 30 };

// Endings that promise a picture, so that text in such a file would be a surprise.
static bool is_other_picture(const char *ending)
{
    static const char *const endings[] = {".png", ".jpg", ".jpeg", ".gif", ".pdf", ".html"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (strcasecmp(ending, endings[i]) == 0)
            return true;
    return false;
}

static bool choose_format(struct call *call, int *ret)
{
    const char *output = option_text(call, "output");
    const char *dot = output ? strrchr(path_basename(output), '.') : NULL;
    if (dot && is_other_picture(dot) && !option_given(call, "format"))
        return fail(&call->err, ERR_USAGE, "cannot write %s; for a picture, end the name in .svg",
                    dot);
    for (int format = 0; dot && format_names[format]; format++)
        if (strcasecmp(dot + 1, format_names[format]) == 0)
            *ret = format;
    if (option_given(call, "json"))
        *ret = FORMAT_JSON;
    if (!option_choice(call, "format", format_names, ret))
        return false;
    return *ret == FORMAT_JSON || !option_given(call, "json") ||
           fail(&call->err, ERR_USAGE, "--json and --format %s ask for different things",
                format_names[*ret]);
}

static void write_result(const struct terminal *terminal, const struct heatmap *map,
                         enum format format, bool is_exact)
{
    CLEANUP(quality_free) struct quality quality;
    heatmap_quality(map, &quality);
    struct json json = {.out = terminal->out};
    switch (format) {
    case FORMAT_TEXT:
        print_profile_heading(terminal, map->profile);
        print_heatmap(terminal, map, is_exact);
        terminal_end_line(terminal);
        print_quality(terminal, &quality, NOTABLE_SHARE);
        break;
    case FORMAT_SVG:
        write_heatmap_svg(terminal->out, map, is_exact);
        break;
    case FORMAT_CSV:
        write_heatmap_csv(terminal->out, map);
        break;
    case FORMAT_JSON:
        json_begin_object(&json, NULL);
        json_profile_heading(&json, map->profile);
        json_heatmap(&json, map);
        json_quality(&json, &quality);
        json_end_object(&json);
        break;
    }
}

static bool run(struct call *call)
{
    int format = FORMAT_TEXT;
    struct heatmap_options options = {0};
    if (!choose_format(call, &format) ||
        !option_size(call, "bucket", 1, MAX_BUCKET_BYTES, &options.bucket_bytes))
        return false;
    const char *path = input_path(call);
    if (!spares_input(call, option_text(call, "output"), path))
        return false;
    const char *library = option_text(call, "library");
    struct profile_options needs = {
        .hides_inlines = true,
        .shown_library = library ? path_basename(library) : NULL,
        .needs_branches = !option_given(call, "no-branches"),
        .keeps_times = !library || strstr(JIT_LIBRARY, library),
    };
    AUTO_PROFILE struct profile *profile = load_profile(call, path, needs);
    struct heat_target target;
    if (!profile || !heat_target_find(profile, library, &target, &call->err))
        return false;
    options.with_time = target.process != NULL;
    CLEANUP(heatmap_free) struct heatmap map;
    struct result_stream result;
    if (!heatmap_init(&map, profile, &target, &options, &call->err))
        return false;
    if (format == FORMAT_TEXT && !option_given(call, "output"))
        result_open(&result, call);
    else if (!result_open_file(&result, call, option_text(call, "output"), format_kinds[format]))
        return false;
    write_result(&result.terminal, &map, format, option_given(call, "bucket"));
    return result_close(&result, call);
}

const struct command command_heatmap = {
    .name = "heatmap",
    .rank = 50,
    .summary = "show how hot code is laid out",
    .operands = "[FILE]",
    .description =
        "Shows the samples of one binary, or of one process's JIT code, by address; JIT code\n"
        "also over time. With that come each section's hotness and the working set. Where\n"
        "the recording has branch stacks, the runs between branches are counted instead.",
    .examples = "jitsight heatmap\n"
                "jitsight heatmap --library jit -o jit.svg\n"
                "jitsight heatmap --library libjvm.so --bucket 4K -o pages.csv",
    .options =
        (const struct option_spec[]){
            {"library", 0, "NAME", "a binary's path or name, or jit (default: the hottest)"},
            {"bucket", 0, "SIZE", "bytes in a bucket, and in a cell of the picture (default: 64)"},
            {"no-branches", 0, NULL, "count samples even if there are branch stacks"},
            {"output", 'o', "OUT", "where to write (default: standard output)"},
            {"format", 'f', "FORMAT", "text, svg, csv or json (default: as OUT ends, else text)",
             "text svg csv json"},
            JSON_OPTION,
            {0},
        },
    .shared_options = profile_options,
    .max_operands = 1,
    .run = run,
};
