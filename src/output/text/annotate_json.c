#include "output/text/annotate.h"
#include "output/text/report.h"

static void json_heat(struct json *json, struct heat heat, uint64_t whole_weight)
{
    json_unsigned(json, "self", heat.self.count);
    json_unsigned(json, "called", heat.called.count);
    json_real(json, "percent", percent_of(heat_total(heat).weight, whole_weight));
}

static void json_identity(struct json *json, const struct function *function)
{
    json_function(json, function);
    json_string(json, "library", function->library);
}

static void json_instruction(struct json *json, const struct annotation *annotation,
                             const struct compilation *compilation,
                             const struct annotated_instruction *row)
{
    static const char *const kinds[] = {
        [FLOW_CALL] = "call", [FLOW_RETURN] = "return", [FLOW_JUMP] = "jump", [FLOW_TRAP] = "trap"};
    json_address(json, "address", row->address);
    json_unsigned(json, "offset", row->address - compilation->address);
    json_unsigned(json, "size", row->size);
    json_string(json, "text", row->text);
    json_heat(json, row->heat, heat_total(annotation->heat).weight);
    json_optional(json, "kind", row->is_data ? "data" : kinds[row->flow]);
    if (row->host_samples)
        json_unsigned(json, "host", row->host_samples);
    if (row->off_boundary)
        json_unsigned(json, "off_boundary", row->off_boundary);
    if (row->line) {
        json_string(json, "file", row->file);
        json_unsigned(json, "line", row->line);
    }
    json_optional(json, "inlined", row->inlined);
    if (row->jump_to != NO_ID)
        json_unsigned(json, "jump_to",
                      compilation->instructions.items[row->jump_to].address - compilation->address);
    json_optional(json, "target", row->target);
    if (row->sampled_callee != NO_ID)
        json_string(json, "seen_in",
                    annotation->profile->functions.items[row->sampled_callee].name);
}

static void json_compilation(struct json *json, const struct annotation *annotation,
                             const struct compilation *compilation)
{
    const struct profile *profile = annotation->profile;
    json_string(json, "tier", tier_name(compilation->tier));
    json_string(json, "tier_word", compilation->tier_word);
    json_string(json, "inlined_into",
                compilation->is_inlined ? profile->functions.items[compilation->host].name : NULL);
    json_string(json, "architecture", architecture_name(compilation->architecture));
    json_address(json, "address", compilation->address);
    json_unsigned(json, "size", compilation->size);
    if (compilation->code != NO_ID)
        json_unsigned(json, "pid",
                      process_pid(space_code(profile->replay.space, compilation->code).process));
    json_heat(json, compilation->heat, heat_total(annotation->heat).weight);
    json_unsigned(json, "off_boundary", compilation->off_boundary);
    json_string(json, "missing_code", compilation->missing_code);
    json_each_object (json, "instructions", row, &compilation->instructions)
        json_instruction(json, annotation, compilation, row);
}

void json_annotation(struct json *json, const struct annotation_view *view)
{
    const struct annotation *annotation = view->annotation;
    json_identity(json, &annotation->profile->functions.items[annotation->function]);
    json_heat(json, annotation->heat, annotation->profile->total_weight);
    json_string(json, "skid", skid_note(annotation->profile));
    json_each_object (json, "lines", line, &annotation->lines) {
        json_string(json, "file", line->file);
        json_unsigned(json, "line", line->line);
        json_string(json, "text", source_line(view->sources, line->file, line->line));
        json_heat(json, line->heat, heat_total(annotation->heat).weight);
    }
    json_each_object (json, "compilations", compilation, &annotation->compilations)
        json_compilation(json, annotation, compilation);
}

void json_candidates(struct json *json, const struct profile *profile,
                     const candidate_vec *candidates)
{
    json_each_object (json, "candidates", candidate, candidates) {
        json_identity(json, &profile->functions.items[candidate->function]);
        json_unsigned(json, "self", candidate->self.count);
        json_unsigned(json, "total", candidate->total.count);
    }
}
