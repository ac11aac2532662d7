#include "format/recording/markers.h"

#include "base/map.h"

// schema = name count (name type)*
static void encode_schema(const struct marker_schema *schema, struct buffer *ret)
{
    buffer_string(ret, schema->name);
    buffer_varint(ret, schema->field_count);
    for (uint32_t i = 0; i < schema->field_count; i++) {
        buffer_string(ret, schema->fields[i].name);
        buffer_varint(ret, schema->fields[i].type);
    }
}

static const struct marker_schema *decode_schema(struct cursor *c, struct event_log *log)
{
    struct marker_schema schema = {.name = pool_text(&log->strings, cursor_string(c))};
    uint64_t count = cursor_varint(c);
    c->failed |= count > cursor_left(c) / 2;
    schema.field_count = c->failed ? 0 : (uint32_t)count;
    struct marker_field *fields = arena_alloc(&log->arena, schema.field_count * sizeof *fields);
    for (uint32_t i = 0; i < schema.field_count; i++) {
        fields[i].name = pool_text(&log->strings, cursor_string(c));
        uint64_t type = cursor_varint(c);
        fields[i].type = type <= MARKER_TEXT ? type : MARKER_UNSIGNED;
    }
    schema.fields = fields;
    return arena_copy(&log->arena, &schema, sizeof schema);
}

// marker = start duration pid tid is_instant:u8 name category schema_number [schema] value*
// Schemas are numbered from 1 as they first appear, and 0 is none. A value is a string or 64 bits.
void stored_markers_encode(const struct marker_event *markers, size_t count, struct buffer *ret)
{
    CLEANUP(id_map_free) struct id_map numbers = {0};
    for (const struct marker_event *marker = markers; marker < markers + count; marker++) {
        buffer_varint(ret, marker->start_ns);
        buffer_varint(ret, marker->end_ns - marker->start_ns);
        buffer_varint(ret, marker->pid);
        buffer_varint(ret, marker->tid);
        buffer_u8(ret, marker->is_instant);
        buffer_string(ret, marker->name);
        buffer_string(ret, marker->category);
        const struct marker_schema *schema = marker->schema;
        size_t known = numbers.entries.count;
        buffer_varint(ret, schema ? id_map_number(&numbers, (uintptr_t)schema) + 1 : 0);
        if (schema && numbers.entries.count > known)
            encode_schema(schema, ret);
        for (uint32_t i = 0; schema && i < schema->field_count; i++) {
            if (schema->fields[i].type == MARKER_TEXT)
                buffer_string(ret, marker->values[i].text);
            else
                buffer_varint(ret, marker->values[i].natural);
        }
    }
}

static const union marker_value *decode_values(struct cursor *c, const struct marker_schema *schema,
                                               struct event_log *log)
{
    union marker_value *values = arena_alloc(&log->arena, schema->field_count * sizeof *values);
    for (uint32_t i = 0; i < schema->field_count; i++) {
        if (schema->fields[i].type == MARKER_TEXT)
            values[i].text = pool_text(&log->strings, cursor_string(c));
        else
            values[i].natural = cursor_varint(c);
    }
    return values;
}

bool stored_markers_read(struct cursor block, struct event_log *log)
{
    struct cursor *c = &block;
    AUTO_VEC VEC(const struct marker_schema *) schemas = {0};
    while (cursor_left(c)) {
        struct marker_event marker = {.start_ns = cursor_varint(c)};
        marker.end_ns = add_saturating(marker.start_ns, cursor_varint(c));
        marker.pid = (uint32_t)cursor_varint(c);
        marker.tid = (uint32_t)cursor_varint(c);
        marker.is_instant = cursor_u8(c);
        marker.name = pool_text(&log->strings, cursor_string(c));
        marker.category = pool_text(&log->strings, cursor_string(c));
        uint64_t number = cursor_varint(c);
        if (number == schemas.count + 1)
            vec_push(&schemas, decode_schema(c, log));
        c->failed |= number > schemas.count;
        if (number && !c->failed) {
            marker.schema = schemas.items[number - 1];
            marker.values = decode_values(c, marker.schema, log);
        }
        if (!c->failed)
            vec_push(&log->markers, marker);
    }
    return !c->failed;
}
