// The flat report and the call tree, as text and as JSON.
#pragma once

#include "analysis/flat.h"
#include "analysis/tree.h"
#include "output/json.h"
#include "output/terminal.h"

// The first `limit` rows.
void print_flat_report(const struct terminal *terminal, const struct flat_report *report,
                       size_t limit);
void print_call_tree(const struct terminal *terminal, const struct call_tree *tree);

// The members "rows" and "tree".
void json_flat_report(struct json *json, const struct flat_report *report, size_t limit);
void json_call_tree(struct json *json, const struct call_tree *tree);
// The members that say which function it is: "function", "source", and where they apply "symbol"
// and "ambiguous".
void json_function(struct json *json, const struct function *function);
