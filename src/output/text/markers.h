// The first `limit` rows of a marker report, as text and as JSON.
#pragma once

#include "analysis/markers.h"
#include "output/json.h"
#include "output/terminal.h"

void print_marker_report(const struct terminal *terminal, const struct marker_report *report,
                         size_t limit);
// The member "markers".
void json_marker_report(struct json *json, const struct marker_report *report, size_t limit);
