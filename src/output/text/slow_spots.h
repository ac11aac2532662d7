// The lines at which a JIT's assumptions fail: deoptimisations, and megamorphic inline caches.
#pragma once

#include "analysis/tiers/deopts.h"
#include "analysis/tiers/megamorphic.h"
#include "output/json.h"
#include "output/terminal.h"

// Both print nothing where there are none, since not every recording could have them.
void print_deopts(const struct terminal *terminal, const struct deopt_report *report, size_t limit);
void print_megamorphic(const struct terminal *terminal, const struct megamorphic_report *report,
                       size_t limit);
void json_deopts(struct json *json, const struct deopt_report *report, size_t limit);
void json_megamorphic(struct json *json, const struct megamorphic_report *report, size_t limit);

// "FILE:LINE" without the file's folder, in `text`. Empty if `file` is NULL.
const char *short_place(const char *file, uint32_t line, struct buffer *text);
