// An annotated function, and the list of functions to choose from, as text and as JSON.
#pragma once

#include "analysis/annotate/annotate.h"
#include "analysis/annotate/source_text.h"
#include "analysis/function_choice.h"
#include "output/json.h"
#include "output/terminal.h"

struct annotation_view {
    const struct annotation *annotation;
    struct source_texts *sources;
    bool shows_all; // text: fold nothing
};

void print_annotation(const struct terminal *terminal, const struct annotation_view *view);
// One compilation's instructions.
void print_listing(const struct terminal *terminal, const struct annotation_view *view,
                   const struct compilation *compilation);
// The same for an interpreted one: its source lines.
void print_source_listing(const struct terminal *terminal, const struct annotation_view *view,
                          const struct compilation *compilation);
enum style style_of_heat(double percent);
void print_candidates(const struct terminal *terminal, const struct profile *profile,
                      const candidate_vec *candidates, size_t limit);

// These write members of an object that the caller has begun.
void json_annotation(struct json *json, const struct annotation_view *view);
void json_candidates(struct json *json, const struct profile *profile,
                     const candidate_vec *candidates);
