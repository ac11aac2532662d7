// The warm-up story, as text and as JSON. Each list has at most `limit` functions.
#pragma once

#include "analysis/tiers/tiers.h"
#include "output/json.h"
#include "output/terminal.h"

void print_tier_report(const struct terminal *terminal, const struct tier_report *report,
                       size_t limit);
// The members "tiers", "timeline", "functions", "never_optimized" and "fell_back".
void json_tier_report(struct json *json, const struct tier_report *report, size_t limit);
