#include "output/text/validation.h"

#include <inttypes.h>

// Notes tend to hold for every record of a file.
enum { MAX_PRINTED_NOTES = 10 };

static void print_summary(const struct terminal *terminal, const char *path,
                          const struct validation *validation)
{
    const struct findings *findings = &validation->findings;
    terminal_print(terminal, STYLE_PLAIN, "%s: %s", path, validation->format);
    for (const struct tally *tally = validation->tallies; tally->what; tally++)
        if (tally->count || tally == validation->tallies)
            terminal_print(terminal, STYLE_PLAIN, ", %s: %s", tally->what,
                           with_commas(tally->count).text);
    terminal_end_line(terminal);
    terminal_print(terminal, findings->fault_count ? STYLE_RED : STYLE_GREEN, "Faults: %s",
                   with_commas(findings->fault_count).text);
    terminal_print(terminal, STYLE_PLAIN, ", notes: %s", with_commas(findings->note_count).text);
}

void print_validation(const struct terminal *terminal, const char *path,
                      const struct validation *validation)
{
    const struct findings *findings = &validation->findings;
    uint64_t notes = 0, left_out = findings->fault_count + findings->note_count;
    vec_each (finding, &findings->list) {
        if (!finding->is_fault && notes++ >= MAX_PRINTED_NOTES)
            continue;
        left_out--;
        terminal_print(terminal, STYLE_PLAIN, "%s: offset 0x%" PRIx64 ": ", path, finding->offset);
        terminal_print(terminal, finding->is_fault ? STYLE_RED : STYLE_YELLOW, "%s",
                       finding->is_fault ? "fault:" : "note:");
        terminal_line(terminal, STYLE_PLAIN, " %s", finding->text);
    }
    print_summary(terminal, path, validation);
    if (left_out)
        terminal_print(terminal, STYLE_DIM, " (%s not shown)", with_commas(left_out).text);
    terminal_end_line(terminal);
}

static void json_findings(struct json *json, const char *key, const struct findings *findings,
                          bool are_faults)
{
    json_array (json, key)
        vec_each (finding, &findings->list)
            if (finding->is_fault == are_faults)
                json_object (json, NULL) {
                    json_unsigned(json, "offset", finding->offset);
                    json_string(json, "text", finding->text);
                }
}

void json_validation(struct json *json, const char *path, const struct validation *validation)
{
    const struct findings *findings = &validation->findings;
    json_string(json, "file", path);
    json_string(json, "format", validation->format);
    json_bool(json, "ok", !findings->fault_count);
    json_begin_object(json, "counts");
    for (const struct tally *tally = validation->tallies; tally->what; tally++)
        json_unsigned(json, tally->what, tally->count);
    json_unsigned(json, "faults", findings->fault_count);
    json_unsigned(json, "notes", findings->note_count);
    json_end_object(json);
    json_findings(json, "faults", findings, true);
    json_findings(json, "notes", findings, false);
}
