// The flat report and the call tree, as text and as JSON.
#pragma once

#include "analysis/flat.h"
#include "analysis/tree.h"
#include "output/json.h"
#include "output/terminal.h"

// Whether tables have milliseconds or bytes in place of counts of samples.
bool shows_weights(const struct profile *profile);
bool weighs_bytes(const struct profile *profile);
#define WEIGHT_HEADING(profile, label) (weighs_bytes(profile) ? label " bytes" : label " ms")
struct number_text weight_text(const struct profile *profile, uint64_t weight);
double rounded_percent(uint64_t part, uint64_t whole); // as JSON has it

// Each prints the first `limit` rows. Where there is a runtime, they show methods with their class,
// and times.
void print_flat_report(const struct terminal *terminal, const struct flat_report *report,
                       size_t limit);
// For `program_report_init`: narrower, since all its code is the program's.
void print_program_report(const struct terminal *terminal, const struct flat_report *report,
                          size_t limit);
// As for a program without a runtime: bare names, and counts of samples.
void print_native_report(const struct terminal *terminal, const struct flat_report *report,
                         size_t limit);
void print_call_tree(const struct terminal *terminal, const struct call_tree *tree);

// The members "rows" and "tree".
void json_flat_report(struct json *json, const struct flat_report *report, size_t limit);
void json_call_tree(struct json *json, const struct call_tree *tree);
// The members that say which function it is: "function", "source", and where they apply "symbol"
// and "ambiguous".
void json_function(struct json *json, const struct function *function);
