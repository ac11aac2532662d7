// An instant or a span that a program marked. Strings belong to the event log.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Stored in recordings, so new types go at the end.
enum marker_type { MARKER_INTEGER, MARKER_UNSIGNED, MARKER_REAL, MARKER_BOOLEAN, MARKER_TEXT };

struct marker_field {
    const char *name;
    enum marker_type type;
};

struct marker_schema {
    const char *name;
    const struct marker_field *fields;
    uint32_t field_count;
};

union marker_value {
    int64_t integer;
    uint64_t natural; // also a boolean
    double real;
    const char *text;
};

// As a marker's tid: its thread is not known, so it holds for all of the process.
enum { MARKER_ANY_THREAD = 0 };

struct marker_event {
    uint64_t start_ns, end_ns; // equal for an instant
    uint32_t pid, tid;
    bool is_instant;
    const char *name, *category;        // never NULL
    const struct marker_schema *schema; // NULL: no fields
    const union marker_value *values;   // one for each field
};
