// Schemas, and the encoding of markers.
#include "listener.h"
#include "session.h"

#include <stdlib.h>

static const struct schema generic_schema = {.stores_name = true};
static const struct schema *_Atomic schemas[JITSIGHT_MAX_SCHEMAS] = {&generic_schema};
static _Atomic uint64_t last_schema_id;

// id:u32 flags:u32 keyword:u64 name:str count:u32 {type:u32 name:str}...
static void put_schema(struct encoder *out, uint32_t id, const struct jitsight_schema *schema)
{
    put_u32(out, id);
    put_u32(out, schema->flags & JITSIGHT_SCHEMA_STORE_NAME);
    put_u64(out, schema->keyword);
    put_text(out, schema->name);
    put_u32(out, (uint32_t)schema->field_count);
    for (size_t i = 0; i < schema->field_count; i++) {
        put_u32(out, schema->fields[i].type);
        put_text(out, schema->fields[i].name);
    }
}

static bool is_valid(const struct jitsight_schema *schema)
{
    if (!schema->name || schema->field_count > JITSIGHT_MAX_FIELDS ||
        (schema->field_count && !schema->fields))
        return false;
    for (size_t i = 0; i < schema->field_count; i++)
        if (!schema->fields[i].name || schema->fields[i].type > JITSIGHT_FIELD_TEXT)
            return false;
    return true;
}

uint32_t jitsight_schema_register(const struct jitsight_schema *schema)
{
    KEEP_ERRNO;
    struct jitsight_schema known;
    copy_sized(&known, sizeof known, schema);
    uint64_t id = is_valid(&known) ? ++last_schema_id : JITSIGHT_MAX_SCHEMAS;
    if (id >= JITSIGHT_MAX_SCHEMAS)
        return JITSIGHT_SCHEMA_GENERIC;
    struct encoder measure = {0};
    put_schema(&measure, (uint32_t)id, &known);
    struct encoder metadata = {0};
    jitsight_listener_put_metadata(&metadata, &known);
    struct schema *copy = calloc(1, sizeof *copy + measure.size + metadata.size);
    if (!copy)
        return JITSIGHT_SCHEMA_GENERIC;
    copy->stores_name = known.flags & JITSIGHT_SCHEMA_STORE_NAME;
    copy->field_count = (uint32_t)known.field_count;
    for (size_t i = 0; i < known.field_count; i++)
        copy->types[i] = (uint8_t)known.fields[i].type;
    copy->body_size = measure.size;
    put_schema(&(struct encoder){copy->body, copy->body_size}, (uint32_t)id, &known);
    copy->keyword = known.keyword;
    copy->metadata_size = metadata.size;
    metadata = (struct encoder){copy->body + copy->body_size, copy->metadata_size};
    jitsight_listener_put_metadata(&metadata, &known);
    schemas[id] = copy;
    return (uint32_t)id;
}

bool jitsight_schema_is_wanted(uint32_t schema)
{
    const struct schema *known = schema < JITSIGHT_MAX_SCHEMAS ? schemas[schema] : NULL;
    return known && (is_recording() || jitsight_listener_wants_markers(known->keyword));
}

// Threads that race here each write the schema, which readers allow.
static bool write_schema_once(uint32_t id, const struct schema *schema)
{
    _Atomic bool *is_written = &jitsight_session.process->is_schema_written[id];
    if (id == JITSIGHT_SCHEMA_GENERIC || *is_written)
        return true;
    struct marker_record *record = jitsight_marker_claim(schema->body_size);
    if (!record)
        return false;
    memcpy(record->body, schema->body, schema->body_size);
    marker_commit(record, KIND_SCHEMA);
    *is_written = true;
    return true;
}

// schema:u32 tid:u32 start:u64 [end:u64] category:str [name:str] {text:str | number:u64}...
__attribute__((always_inline)) static inline void put_marker(struct encoder *out,
                                                             const struct schema *schema,
                                                             uint32_t tid,
                                                             const struct marker *marker)
{
    put_u32(out, marker->schema_id);
    put_u32(out, tid);
    put_u64(out, marker->start);
    if (marker->kind == KIND_SPAN)
        put_u64(out, marker->end);
    put_text(out, marker->category);
    if (schema->stores_name)
        put_text(out, marker->name);
    for (uint32_t i = 0; i < schema->field_count; i++) {
        const union jitsight_value *value = &marker->values[i];
        if (schema->types[i] == JITSIGHT_FIELD_TEXT)
            put_text(out, value->text);
        else
            put_u64(out,
                    schema->types[i] == JITSIGHT_FIELD_BOOLEAN ? value->boolean : value->natural);
    }
}

static void write_marker(const struct marker *marker)
{
    const struct schema *schema = schemas[marker->schema_id];
    if (schema->field_count && !marker->values)
        return;
    if (jitsight_listener_wants_markers(schema->keyword))
        jitsight_listener_mark(schema, marker);
    if (!is_recording() || !write_schema_once(marker->schema_id, schema))
        return;
    uint32_t tid = jitsight_sys_thread_id();
    struct encoder measure = {0};
    put_marker(&measure, schema, tid, marker);
    struct marker_record *record = jitsight_marker_claim(measure.size);
    if (!record)
        return;
    put_marker(&(struct encoder){record->body, measure.size}, schema, tid, marker);
    marker_commit(record, marker->kind);
}

void jitsight_mark_instant(uint32_t schema, const char *name, const char *category,
                           const union jitsight_value *values)
{
    if (jitsight_schema_is_wanted(schema))
        write_marker(
            &(struct marker){KIND_INSTANT, schema, session_time(), 0, name, category, values});
}

void jitsight_mark_span(uint32_t schema, const char *name, const char *category, uint64_t start,
                        uint64_t end, const union jitsight_value *values)
{
    if (!start || !jitsight_schema_is_wanted(schema))
        return;
    if (!end)
        end = session_time();
    write_marker(&(struct marker){KIND_SPAN, schema, start, end < start ? start : end, name,
                                  category, values});
}
