// The first screen of a report.
#pragma once

#include "analysis/overview.h"
#include "output/json.h"
#include "output/terminal.h"

// The width that it keeps to where the terminal states none.
enum { OVERVIEW_COLUMNS = 120 };

// One line, of those that have samples.
void print_activities(const struct terminal *terminal, const struct profile *profile);
// The member "activities".
void json_activities(struct json *json, const struct profile *profile);
// The first `limit` functions that are not the program's.
void print_native_rows(const struct terminal *terminal, const struct overview *overview,
                       size_t limit);
