// A heatmap as text, SVG, CSV and JSON.
#pragma once

#include "analysis/heatmap/heatmap.h"
#include "output/json.h"
#include "output/terminal.h"

// Unless `is_exact`, a picture's cell stands for as many buckets as it takes to keep it short.
void print_heatmap(const struct terminal *terminal, const struct heatmap *map, bool is_exact);
void write_heatmap_svg(FILE *out, const struct heatmap *map, bool is_exact);
// A row for each bucket that was touched.
void write_heatmap_csv(FILE *out, const struct heatmap *map);
// Members of an object that the caller has begun.
void json_heatmap(struct json *json, const struct heatmap *map);
