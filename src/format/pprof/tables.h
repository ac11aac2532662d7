// All of a pprof file but its samples. Its fields come in any order and refer to one another, so
// this takes a pass of its own.
#pragma once

#include "format/importer.h"

struct value_type {
    const char *name, *unit; // never NULL
};

struct pprof_tables {
    VEC(const char *) strings; // in the log's pool; NULL for an empty one
    VEC(struct value_type) sample_types;
    struct value_type period_type;
    const char *default_type; // or NULL
    int64_t period;
    struct id_map frame_of_location;
    VEC(struct mapping_event) mappings; // of the binaries that may be found on this disk
};

bool pprof_recognize(const struct mapped_file *file);
// Adds a named frame for each location.
bool pprof_read_tables(const struct source *source, struct importer *importer,
                       struct pprof_tables *ret, struct error *err);
// Fails `message` if the table has no such string.
const char *pprof_string(const struct pprof_tables *tables, uint64_t index, struct cursor *message);
// Fills `ret[n]` with varint field n, for n below `count`. Those that are absent are 0.
void pprof_read_numbers(struct cursor *message, uint64_t *ret, size_t count);
void pprof_tables_free(struct pprof_tables *tables);
