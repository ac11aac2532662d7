// The comparison of two profiles, as text and as JSON. Each shows the first `limit` rows.
#pragma once

#include "analysis/diff/diff.h"
#include "output/json.h"
#include "output/terminal.h"

// The table, and the verdict under it.
void print_diff(const struct terminal *terminal, const struct diff *diff, size_t limit);
// The members "measure", "absolute", "noise_level", "compared" and "rows".
void json_diff(struct json *json, const struct diff *diff, size_t limit);
