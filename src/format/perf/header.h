// The parts of a perf.data around its records: header, event descriptions and feature table.
#pragma once

#include "format/perf/layout.h"
#include "format/source.h"

struct perf_header {
    bool swap, is_simpleperf;
    size_t data_start, data_end;
    bool is_unfinished; // its writer never came back to the header
};

bool perf_has_magic(const struct mapped_file *file);

// Fills `layouts` and the source's log. In pipe mode both stay empty: all comes as records.
bool perf_read_header(struct source *source, struct perf_layouts *layouts, struct perf_header *ret,
                      struct error *err);

// False if the section is damaged; what could be read of it is kept. Unknown features are ignored.
bool perf_read_feature(unsigned feature, struct cursor section, const struct perf_layouts *layouts,
                       struct event_log *log);
bool perf_read_build_id(const struct perf_record *record, struct event_log *log);
