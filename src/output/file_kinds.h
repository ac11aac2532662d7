// How to know the files that the exports, the heatmap and the viewer write.
#pragma once

#include "base/file_kind.h"

extern const struct file_kind folded_kind, speedscope_kind, firefox_kind, pprof_kind, otlp_kind,
    cpuprofile_kind, flame_graph_kind, bolt_kind;
extern const struct file_kind heatmap_text_kind, heatmap_svg_kind, heatmap_csv_kind,
    heatmap_json_kind;
extern const struct file_kind page_kind;
