#include "output/file_kinds.h"

#include "base/text.h"

#include <fnmatch.h>

static bool is_folded_line(const char *line)
{
    const char *blank = strrchr(line, ' ');
    uint64_t count;
    return blank && blank > line && parse_decimal(blank + 1, &count);
}

// The lines of a log or a table may end in numbers too. So either the name must say what it is, or
// a stack must be followed by a deeper one that starts with it, as happens in our order.
static bool has_folded_lines(const char *path, char *text)
{
    bool is_sure = fnmatch("*.@(folded|collapsed)?(.gz)", path, FNM_EXTMATCH) == 0;
    for (char *end; (end = strchr(text, '\n')); text = end + 1) {
        *end = '\0';
        if (!is_folded_line(text))
            return false;
        size_t length = (size_t)(strrchr(text, ' ') - text);
        is_sure |= strncmp(text, end + 1, length) == 0 && end[1 + length] == ';';
    }
    return is_sure;
}

const struct file_kind folded_kind = {.name = "surely a file of folded stacks",
                                      .has_lines = has_folded_lines};

const struct file_kind speedscope_kind = {
    .name = "a speedscope export",
    .starts = {"{\"$schema\":\"https://www.speedscope.app/*\"exporter\":\"jitsight@*"}};

const struct file_kind firefox_kind = {
    .name = "a Firefox export",
    .starts = {"{\"threads\":\\[{\"name\":*\"processType\":\"default\"*",
               "{\"threads\":\\[]*\"importedFrom\":\"jitsight *"}};

// Its first sample type, whose name and unit are strings 1 and 2.
const struct file_kind pprof_kind = {.name = "a pprof export",
                                     .starts = {"\x0a\x04\x08\x01\x10\x02*"}};

// The first attribute of its first resource, or without samples its dictionary's empty items.
const struct file_kind otlp_kind = {
    .name = "an OTLP export",
    .starts = {"\n*\n\x0cservice.name\x12*unknown_service*", "\x12\x0e\n"}};

const struct file_kind cpuprofile_kind = {.name = "a .cpuprofile of jitsight's",
                                          .starts = {"{\"exporter\":\"jitsight@*\"nodes\":*"}};

const struct file_kind flame_graph_kind = {.name = "a flame graph of jitsight's",
                                           .starts = {"<?xml *\n<svg *'jitsight-flame-graph'*"}};

const struct file_kind bolt_kind = {
    .name = "a profile for BOLT",
    .starts = {"no_lbr[ \n]*", "[01] * [0-9a-f]* [01] * [0-9a-f]* [0-9]* [0-9]*\n*"}};

const struct file_kind heatmap_text_kind = {.name = "a heatmap in text",
                                            .starts = {"[0-9]* sample*\n*, in buckets of *"}};

const struct file_kind heatmap_svg_kind = {
    .name = "a heatmap in SVG", .starts = {"<?xml *\n<svg *\n<style>text{*.empty{fill:*"}};

const struct file_kind heatmap_csv_kind = {.name = "a heatmap in CSV",
                                           .starts = {"address,*,percent,*,function\n*"}};

const struct file_kind heatmap_json_kind = {.name = "a heatmap in JSON",
                                            .starts = {"{\"samples\":*\"bucket_bytes\":*"}};

const struct file_kind page_kind = {
    .name = "a page of jitsight's",
    .starts = {"<!doctype html>\n*Content-Security-Policy*<title>jitsight</title>*"}};
