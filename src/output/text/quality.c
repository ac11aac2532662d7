#include "output/text/quality.h"

#include "base/text.h"
#include "format/text/event_types.h"
#include "output/export/export.h"

#include <math.h>

enum { NOTABLE_UNSAMPLED_PERCENT = 5 };

const char *shown_event_name(const struct profile *profile)
{
    return profile->shown_type == NO_ID ? "all"
                                        : profile->log->types.items[profile->shown_type].name;
}

static uint64_t duration_ns(const struct profile *profile)
{
    return profile->log->has_times ? profile->tables.end_ns - profile->tables.start_ns : 0;
}

void print_profile_heading(const struct terminal *terminal, const struct profile *profile)
{
    terminal_print(terminal, STYLE_BOLD, "%s sample%s", with_commas(profile->sample_count).text,
                   profile->sample_count == 1 ? "" : "s");
    if (!text_equal(shown_event_name(profile), UNTOLD_EVENT))
        terminal_print(terminal, STYLE_PLAIN, " of %s%s", shown_event_name(profile),
                       profile->shown_type == NO_ID ? " events" : "");
    if (profile->is_filtered)
        terminal_print(terminal, STYLE_PLAIN, " pass the filters");
    else if (duration_ns(profile))
        terminal_print(terminal, STYLE_PLAIN, " over %s", duration_text(duration_ns(profile)).text);
    const struct event_type *type = shown_event(profile);
    if (event_is_hooked(type) && event_unit(type) == WEIGHT_BYTES)
        terminal_print(terminal, STYLE_PLAIN, ": about %s %s",
                       size_text(profile->total_weight).text,
                       text_equal(type->name, LIVE_EVENT) ? "alive at the end" : "allocated");
    else if (event_is_hooked(type))
        terminal_print(terminal, STYLE_PLAIN, ": about %s of waiting",
                       duration_text(profile->total_weight).text);
    else if (event_has_uneven_samples(type))
        terminal_print(terminal, STYLE_PLAIN, ": %s in all",
                       event_unit(type) == WEIGHT_BYTES
                           ? size_text(profile->total_weight).text
                           : duration_text(profile->total_weight).text);
    terminal_end_line(terminal);
}

// Rounded down, so that 100% means all.
static double share_percent(uint64_t part, uint64_t whole)
{
    return floor(percent_of(part, whole) * 10 + 1e-9) / 10;
}

static void print_faults(const struct terminal *terminal, const shortcoming_vec *faults,
                         const char *what, double min_weight)
{
    vec_each (fault, faults) {
        if ((double)fault->weight < min_weight)
            break;
        terminal_paragraph(terminal, STYLE_YELLOW, "  %s %s%s: %s; %s",
                           with_commas(fault->samples).text, what,
                           fault->library ? fault->library : "", fault->cause, fault->remedy);
    }
}

static void print_shares(const struct terminal *terminal, const struct quality *quality)
{
    CLEANUP(buffer_free) struct buffer line = {0};
    buffer_format(&line, "Quality: %.1f%% named, %s unnamed, %s ambiguous, %s lost",
                  share_percent(quality->named_weight, quality->weight),
                  with_commas(quality->unnamed).text, with_commas(quality->ambiguous).text,
                  with_commas(quality->lost).text);
    if (quality->has_stacks)
        buffer_format(&line, "; %.1f%% of stacks whole",
                      share_percent(quality->whole_weight, quality->weight));
    double hidden = share_percent(quality->hidden_weight, quality->weight);
    if (hidden > 0)
        buffer_format(&line, "; %.1f%% hide frames of the program", hidden);
    double unsampled = percent_of(quality->unsampled_weight, quality->weight);
    bool is_notable = unsampled >= NOTABLE_UNSAMPLED_PERCENT;
    if (is_notable)
        buffer_format(&line, "; %.1f%% unsampled", unsampled);
    terminal_paragraph(terminal, is_notable ? STYLE_YELLOW : STYLE_PLAIN, "%s", buffer_text(&line));
}

void print_quality(const struct terminal *terminal, const struct quality *quality, double min_share)
{
    if (quality->samples)
        print_shares(terminal, quality);
    double min_weight = (double)quality->weight * min_share;
    print_faults(terminal, &quality->name_faults, "in ", min_weight);
    print_faults(terminal, &quality->stack_faults, "under " TRUNCATED_NAME, min_weight);
    vec_each (fault, &quality->hidden_faults) {
        if ((double)fault->weight < min_weight)
            break;
        terminal_paragraph(terminal, STYLE_YELLOW, "  %s hide frames%s%s: %s; %s",
                           with_commas(fault->samples).text, fault->library ? " of " : "",
                           fault->library ? fault->library : "", fault->cause, fault->remedy);
    }
    vec_each (note, &quality->notes)
        terminal_paragraph(terminal, STYLE_PLAIN, "%s", *note);
}

void json_profile_heading(struct json *json, const struct profile *profile)
{
    json_unsigned(json, "samples", profile->sample_count);
    json_string(json, "event", shown_event_name(profile));
    json_string(json, "unit", weight_unit_name(event_unit(shown_event(profile))));
    if (event_has_uneven_samples(shown_event(profile)))
        json_unsigned(json, "weight", profile->total_weight);
    json_unsigned(json, "duration_ns", duration_ns(profile));
}

static void json_faults(struct json *json, const char *key, const shortcoming_vec *faults,
                        uint64_t whole_weight)
{
    json_each_object (json, key, fault, faults) {
        json_string(json, "code", fault->code);
        json_optional(json, "library", fault->library);
        json_unsigned(json, "samples", fault->samples);
        json_real(json, "percent", percent_of(fault->weight, whole_weight));
        json_string(json, "cause", fault->cause);
        json_string(json, "remedy", fault->remedy);
    }
}

void json_quality(struct json *json, const struct quality *quality)
{
    json_begin_object(json, "quality");
    json_unsigned(json, "named", quality->named);
    json_unsigned(json, "unnamed", quality->unnamed);
    json_unsigned(json, "ambiguous", quality->ambiguous);
    json_unsigned(json, "lost", quality->lost);
    json_unsigned(json, "throttles", quality->throttles);
    json_unsigned(json, "whole_stacks", quality->whole_stacks);
    json_unsigned(json, "truncated_stacks", quality->truncated_stacks);
    json_unsigned(json, "unsampled", quality->unsampled);
    json_unsigned(json, "hidden_frames", quality->hidden_frames);
    json_real(json, "named_percent", percent_of(quality->named_weight, quality->weight));
    json_real(json, "whole_percent", percent_of(quality->whole_weight, quality->weight));
    json_real(json, "truncated_percent", percent_of(quality->truncated_weight, quality->weight));
    json_real(json, "unsampled_percent", percent_of(quality->unsampled_weight, quality->weight));
    json_real(json, "hidden_percent", percent_of(quality->hidden_weight, quality->weight));
    json_bool(json, "damaged", quality->is_damaged);
    json_faults(json, "name_faults", &quality->name_faults, quality->weight);
    json_faults(json, "stack_faults", &quality->stack_faults, quality->weight);
    json_faults(json, "hidden_faults", &quality->hidden_faults, quality->weight);
    json_array (json, "notes")
        vec_each (note, &quality->notes)
            json_string(json, NULL, *note);
    json_end_object(json);
}
