// The parts of the Firefox Profiler export. A table there is an object of columns and a length, and
// each thread has tables and strings of its own.
#pragma once

#include "base/map.h"
#include "output/export/export.h"
#include "output/json.h"

// Categories: the default, one for each tier, then those of the markers.
enum { FIRST_TIER_CATEGORY = 1, FIRST_MARKER_CATEGORY = FIRST_TIER_CATEGORY + TIER_COUNT };

struct firefox {
    struct json json;
    const struct profile *profile;
    const char **label_of;
    uint64_t origin_ns, end_ns, interval_ns;
    bool has_cpu_time, has_equal_weights;
    struct id_map libs; // numbers the modules, by their address

    struct string_pool marker_categories;
    struct string_pool schema_shapes; // a schema's name and fields as one text
    VEC(const struct marker_schema *) schemas;

    // Of the thread being written. The arrays are by the profile's ids, and hold a row plus one, or
    // 0.
    struct string_pool strings;
    uint32_t *row_of_stack, *row_of_frame, *row_of_function;
};

// Runs the statement once for each row `i`, inside an array.
#define COLUMN(json, key, count, statement)                                                        \
    json_array (json, key)                                                                         \
        for (size_t i = 0; i < (count); i++)                                                       \
    statement

static inline void begin_table(struct json *json, const char *key, size_t length)
{
    json_begin_object(json, key);
    json_unsigned(json, "length", length);
}

// In milliseconds.
void firefox_time(struct firefox *firefox, const char *key, uint64_t ns);
// An index into the thread's strings, or null.
void firefox_string(struct firefox *firefox, const char *text);
// A column that is the same JSON `value` throughout.
void firefox_constant(struct firefox *firefox, const char *key, size_t length, const char *value);

// A thread's samples and the tables that they need.
void firefox_write_samples(struct firefox *firefox, const struct sort_entry *order, size_t count);
// A thread's markers, given by their ids in the log.
void firefox_write_markers(struct firefox *firefox, const u32_vec *ids);
// The schemas of all the markers that have been written.
void firefox_write_schemas(struct firefox *firefox);
