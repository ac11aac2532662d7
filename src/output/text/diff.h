// The comparison of two profiles, as text and as JSON. Each shows the first `limit` rows.
#pragma once

#include "analysis/diff/gate.h"
#include "output/json.h"
#include "output/terminal.h"

// The table, and the verdict under it.
void print_diff(const struct terminal *terminal, const struct diff *diff, size_t limit);
// The members "measure", "absolute", "noise_level", "compared" and "rows".
void json_diff(struct json *json, const struct diff *diff, size_t limit);

// The member "gate".
void json_gate(struct json *json, const struct gate *gate);
// "parse (app.js:4) grew by 5.70 points", and so on for the first few failures.
void describe_failures(const struct gate *gate, struct buffer *ret);
