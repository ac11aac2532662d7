#include "output/text/findings.h"

#include "event/stall.h"
#include "output/text/slow_spots.h"

#include <ctype.h>
#include <math.h>

static const struct {
    const char *command, *options;
} steps[STEP_COUNT] = {
    [STEP_RECORD_ALLOC] = {.command = "record", .options = " -e " ALLOC_EVENT},
    [STEP_REPORT_ALLOC] = {.command = "report", .options = " --event " ALLOC_EVENT},
    [STEP_REPORT_GC] = {.command = "report", .options = " --activity gc"},
    [STEP_TIERS] = {.command = "tiers", .options = ""},
    [STEP_REPORT_STALLS] = {.command = "report", .options = " --marker " STALL_MARKER},
    [STEP_RECORD_OFF_CPU] = {.command = "record", .options = " --off-cpu"},
};

static bool records_again(const struct report_finding *finding)
{
    return text_equal(steps[finding->step].command, "record");
}

static void append_shell_word(struct buffer *text, const char *word)
{
    bool is_plain = true;
    for (const char *at = word; *at; at++)
        is_plain &= isalnum((unsigned char)*at) || strchr("+,-./:@_", *at);
    buffer_append(text, is_plain ? "" : "'");
    for (const char *at = word; *at; at++)
        if (*at == '\'')
            buffer_append(text, "'\\''");
        else
            buffer_u8(text, (uint8_t)*at);
    buffer_append(text, is_plain ? "" : "'");
}

static const char *command_of(const struct report_finding *finding, const char *path,
                              struct buffer *text)
{
    buffer_format(text, "jitsight %s", steps[finding->step].command);
    if (path && !records_again(finding)) {
        buffer_append(text, *path == '-' && path[1] ? " ./" : " ");
        append_shell_word(text, path);
    }
    buffer_append(text, steps[finding->step].options);
    return buffer_text(text);
}

static const char *sentence_of(const struct report_finding *finding, struct buffer *text)
{
    CLEANUP(buffer_free) struct buffer place = {0};
    const char *where = short_place(finding->file, finding->line, &place);
    if (finding->kind == FINDING_GC)
        buffer_format(text, "GC takes %.0f%%", finding->percent);
    else if (finding->kind == FINDING_COMPILER)
        buffer_format(text, "The JIT compiler takes %.0f%%", finding->percent);
    else if (finding->kind == FINDING_DEOPT)
        buffer_format(text, "`%s` was deoptimised %s times at %s, in code that takes %.0f%%",
                      finding->function, with_commas(finding->count).text, where, finding->percent);
    else if (finding->kind == FINDING_MEGAMORPHIC)
        buffer_format(text, "Megamorphic inline caches take %.0f%%%s%s", finding->percent,
                      *where ? ", mostly at " : "", where);
    else if (finding->kind == FINDING_BLOCKED_STALL)
        buffer_format(text, "The loop was off the CPU for %.0f%% of its stalls, which no row shows",
                      finding->percent);
    else
        buffer_format(text, "The event loop was stalled for %.0f%% of the time, at most for %s",
                      finding->percent, duration_text(finding->longest_ns).text);
    return buffer_text(text);
}

void print_findings(const struct terminal *terminal, const struct report_findings *findings,
                    const char *path)
{
    if (findings->all.count)
        terminal_end_line(terminal);
    vec_each (finding, &findings->all) {
        CLEANUP(buffer_free) struct buffer sentence = {0};
        CLEANUP(buffer_free) struct buffer command = {0};
        terminal_paragraph(terminal, STYLE_YELLOW, "%s: %s `%s`.", sentence_of(finding, &sentence),
                           records_again(finding) ? "run it again under" : "see",
                           command_of(finding, path, &command));
    }
}

void json_findings(struct json *json, const struct report_findings *findings, const char *path)
{
    static const char *const kinds[FINDING_KIND_COUNT] = {[FINDING_GC] = "gc",
                                                          [FINDING_DEOPT] = "deoptimization",
                                                          [FINDING_MEGAMORPHIC] = "megamorphic",
                                                          [FINDING_STALL] = "stall",
                                                          [FINDING_COMPILER] = "compiler",
                                                          [FINDING_BLOCKED_STALL] =
                                                              "blocked_stall"};
    json_each_object (json, "findings", finding, &findings->all) {
        CLEANUP(buffer_free) struct buffer sentence = {0};
        CLEANUP(buffer_free) struct buffer command = {0};
        json_string(json, "kind", kinds[finding->kind]);
        json_real(json, "percent", round(finding->percent * 100) / 100);
        json_string(json, "text", sentence_of(finding, &sentence));
        json_string(json, "command", command_of(finding, path, &command));
    }
}
