#include "base/text.h"
#include "output/export/firefox_private.h"

enum { PHASE_INSTANT, PHASE_SPAN };
enum { KEY_BYTES = 64 };

// Equal schemas of different files or processes become one.
static uint32_t schema_id(struct firefox *firefox, const struct marker_schema *schema)
{
    CLEANUP(buffer_free) struct buffer shape = {0};
    buffer_append(&shape, schema->name);
    for (uint32_t i = 0; i < schema->field_count; i++) {
        buffer_u8(&shape, '\n');
        buffer_u8(&shape, (uint8_t)('0' + schema->fields[i].type));
        buffer_append(&shape, schema->fields[i].name);
    }
    uint32_t id = pool_id(&firefox->schema_shapes, buffer_text(&shape), shape.count);
    if (id == firefox->schemas.count)
        vec_push(&firefox->schemas, schema);
    return id;
}

// Not the program's own name for it, which might be one that the profiler gives a meaning.
static void put_schema_name(struct json *json, const char *key, uint32_t id)
{
    char name[KEY_BYTES];
    snprintf(name, sizeof name, "jitsight-%u", (unsigned)id);
    json_string(json, key, name);
}

// Keys go into a template, so a field keeps its name only if that is a plain word and not taken.
static const char *field_key(const struct marker_schema *schema, uint32_t index, char *room)
{
    static const char *const reserved[] = {"type", "cause", "__proto__"};
    const char *name = schema->fields[index].name;
    bool is_usable = *name && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")];
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        is_usable &= !text_equal(name, reserved[i]);
    for (uint32_t i = 0; i < index; i++)
        is_usable &= !text_equal(name, schema->fields[i].name);
    if (is_usable)
        return name;
    snprintf(room, KEY_BYTES, "Field%u", (unsigned)index);
    return room;
}

static void put_value(struct json *json, const char *key, enum marker_type type,
                      union marker_value value)
{
    switch (type) {
    case MARKER_INTEGER:
        json_signed(json, key, value.integer);
        break;
    case MARKER_UNSIGNED:
        json_unsigned(json, key, value.natural);
        break;
    case MARKER_REAL:
        json_real(json, key, value.real);
        break;
    case MARKER_BOOLEAN:
        json_string(json, key, value.natural ? "true" : "false");
        break;
    case MARKER_TEXT:
        json_string(json, key, value.text);
        break;
    }
}

static void put_data(struct firefox *firefox, const struct marker_event *marker)
{
    const struct marker_schema *schema = marker->schema;
    if (!schema) {
        json_null(&firefox->json, NULL);
        return;
    }
    json_begin_object(&firefox->json, NULL);
    put_schema_name(&firefox->json, "type", schema_id(firefox, schema));
    for (uint32_t i = 0; i < schema->field_count; i++) {
        char room[KEY_BYTES];
        put_value(&firefox->json, field_key(schema, i, room), schema->fields[i].type,
                  marker->values[i]);
    }
    json_end_object(&firefox->json);
}

static void put_end(struct firefox *firefox, const struct marker_event *marker)
{
    if (marker->is_instant)
        json_null(&firefox->json, NULL);
    else
        firefox_time(firefox, NULL, subtract_saturating(marker->end_ns, firefox->origin_ns));
}

static uint32_t category_of(struct firefox *firefox, const struct marker_event *marker)
{
    size_t length = strlen(marker->category);
    return length ? FIRST_MARKER_CATEGORY +
                        pool_id(&firefox->marker_categories, marker->category, length)
                  : 0;
}

void firefox_write_markers(struct firefox *firefox, const u32_vec *ids)
{
    struct json *json = &firefox->json;
    const struct marker_event *all = firefox->profile->log->markers.items;
    const uint32_t *id = ids->items;
    size_t count = ids->count;
    begin_table(json, "markers", count);
    COLUMN(json, "name", count, firefox_string(firefox, all[id[i]].name));
    COLUMN(json, "startTime", count,
           firefox_time(firefox, NULL, all[id[i]].start_ns - firefox->origin_ns));
    COLUMN(json, "endTime", count, put_end(firefox, &all[id[i]]));
    COLUMN(json, "phase", count,
           json_unsigned(json, NULL, all[id[i]].is_instant ? PHASE_INSTANT : PHASE_SPAN));
    COLUMN(json, "category", count, json_unsigned(json, NULL, category_of(firefox, &all[id[i]])));
    COLUMN(json, "data", count, put_data(firefox, &all[id[i]]));
    json_end_object(json);
}

static void write_schema(struct json *json, const struct marker_schema *schema, uint32_t id)
{
    static const char *const formats[] = {[MARKER_INTEGER] = "integer",
                                          [MARKER_UNSIGNED] = "integer",
                                          [MARKER_REAL] = "decimal",
                                          [MARKER_BOOLEAN] = "string",
                                          [MARKER_TEXT] = "string"};
    static const char *const places[] = {"marker-chart", "marker-table", "timeline-overview"};
    CLEANUP(buffer_free) struct buffer label = {0};
    json_begin_object(json, NULL);
    put_schema_name(json, "name", id);
    COLUMN(json, "display", COUNT_OF(places), json_string(json, NULL, places[i]));
    json_array (json, "fields")
        for (uint32_t i = 0; i < schema->field_count; i++) {
            char room[KEY_BYTES];
            const char *key = field_key(schema, i, room);
            buffer_format(&label, "%s%s: {marker.data.%s}", i ? ", " : "", key, key);
            json_begin_object(json, NULL);
            json_string(json, "key", key);
            json_string(json, "label", schema->fields[i].name);
            json_string(json, "format", formats[schema->fields[i].type]);
            json_end_object(json);
        }
    json_string(json, "tableLabel", buffer_text(&label));
    json_end_object(json);
}

void firefox_write_schemas(struct firefox *firefox)
{
    COLUMN(&firefox->json, "markerSchema", firefox->schemas.count,
           write_schema(&firefox->json, firefox->schemas.items[i], (uint32_t)i));
}
