// TraceLogging events, which carry the names and types of their own fields.
#pragma once

#include "event/marker.h"
#include "format/etl/event.h"

struct logged_field {
    const char *name; // a struct's members are STRUCT.MEMBER
    uint8_t in_type, out_type;
    uint16_t fixed_count;
    enum marker_type type; // an array is text
};

struct logged_layout {
    const char *name;
    struct logged_field *fields;
    uint32_t field_count;
    bool is_partial; // the fields stop before one that we cannot decode
};

// Fails the cursor if the metadata is malformed.
struct logged_layout logged_layout_read(struct cursor *metadata, struct string_pool *strings,
                                        struct arena *arena);
// Takes the field from the event's payload. `scratch` is overwritten.
union marker_value logged_value_read(const struct logged_field *field, struct etl_event *event,
                                     struct string_pool *strings, struct buffer *scratch);
