// The typed marker file. Its writer fills it through a shared mapping, ahead of which lie zeros.
#include "format/jit/marker_file.h"

#include <inttypes.h>

enum { KIND_UNFINISHED, KIND_PADDING, KIND_SCHEMA, KIND_INSTANT, KIND_SPAN };
enum { RECORD_HEADER_BYTES = 8, MAX_RECORD_BYTES = 1 << 20, MAX_FIELDS = 32, STORES_NAME = 1 };

static const char cut_record[] = "a record is shorter than its fields";

static const char *take_text(struct marker_file *file, struct cursor *c)
{
    return pool_text(&file->log->strings, cursor_string(c));
}

// schema = id:u32 flags:u32 keyword:u64 name:str count:u32 (type:u32 name:str)*
static const char *read_schema(struct marker_file *file, struct cursor *c)
{
    uint32_t id = cursor_u32(c), flags = cursor_u32(c);
    cursor_u64(c);
    struct marker_schema schema = {.name = take_text(file, c)};
    schema.field_count = cursor_u32(c);
    if (schema.field_count > MAX_FIELDS)
        return "a schema has too many fields";
    struct marker_field fields[MAX_FIELDS];
    for (uint32_t i = 0; i < schema.field_count; i++) {
        uint32_t type = cursor_u32(c);
        if (type > MARKER_TEXT)
            return "a schema has a field of an unknown type";
        fields[i] = (struct marker_field){take_text(file, c), (enum marker_type)type};
    }
    if (c->failed)
        return cut_record;
    struct arena *arena = &file->log->arena;
    schema.fields = arena_copy(arena, fields, schema.field_count * sizeof *fields);
    *id_map_slot(&file->schema_of_id, id) = (uint32_t)file->schemas.count;
    vec_push(&file->schemas, (struct stored_schema){arena_copy(arena, &schema, sizeof schema),
                                                    flags & STORES_NAME});
    return NULL;
}

static uint64_t take_time(const struct marker_file *file, struct cursor *c)
{
    return clocks_to_ns(&file->log->clocks, file->header.clock, cursor_u64(c));
}

static const union marker_value *take_values(struct marker_file *file, struct cursor *c,
                                             const struct marker_schema *schema)
{
    union marker_value *values =
        arena_alloc(&file->log->arena, schema->field_count * sizeof *values);
    for (uint32_t i = 0; i < schema->field_count; i++) {
        if (schema->fields[i].type == MARKER_TEXT)
            values[i].text = take_text(file, c);
        else
            values[i].natural = cursor_u64(c);
    }
    return values;
}

// In another pid namespace the writer knows its threads by numbers that no sample has. Only the
// first thread's can be translated.
static uint32_t sampled_tid(const struct marker_file *file, uint32_t tid)
{
    if (file->header.pid == file->pid)
        return tid;
    return tid == file->header.pid ? file->pid : MARKER_ANY_THREAD;
}

// marker = schema:u32 tid:u32 start:u64 [end:u64] category:str [name:str] (text:str | number:u64)*
static const char *read_marker(struct marker_file *file, struct cursor *c, bool is_instant)
{
    uint32_t id = cursor_u32(c), index = id_map_get(&file->schema_of_id, id);
    if (id && index == NO_ID)
        return "a marker's schema is not declared before it";
    const struct stored_schema *stored = id ? &file->schemas.items[index] : NULL;
    struct marker_event marker = {.pid = file->pid, .is_instant = is_instant};
    marker.tid = sampled_tid(file, cursor_u32(c));
    marker.start_ns = take_time(file, c);
    marker.end_ns = is_instant ? marker.start_ns : take_time(file, c);
    marker.category = take_text(file, c);
    marker.name = !stored || stored->stores_name ? take_text(file, c) : stored->schema->name;
    if (stored) {
        marker.schema = stored->schema;
        marker.values = take_values(file, c, stored->schema);
    }
    if (c->failed)
        return cut_record;
    if (marker.end_ns < marker.start_ns)
        return "a span ends before it starts";
    vec_push(&file->log->markers, marker);
    return NULL;
}

static const char *read_record(struct marker_file *file, uint32_t kind, struct cursor *body)
{
    if (kind == KIND_UNFINISHED)
        return "the writer ended in the middle of a marker";
    if (kind == KIND_SCHEMA)
        return read_schema(file, body);
    if (kind == KIND_INSTANT || kind == KIND_SPAN)
        return read_marker(file, body, kind == KIND_INSTANT);
    return NULL;
}

// record = kind:u32 size:u32 body. Returns where the finished records end, and in `ret_fault` what
// is wrong there, if anything.
static uint64_t find_end(struct marker_file *file, bool is_last, const char **ret_fault)
{
    uint64_t file_bytes = file_window_size(&file->window), offset = file->offset;
    while (offset < file_bytes) {
        struct cursor c =
            file_window_cursor(&file->window, offset, RECORD_HEADER_BYTES, file->header.swap);
        uint32_t kind = cursor_u32(&c), size = cursor_u32(&c);
        if (!c.failed && kind == KIND_UNFINISHED && (size == 0 || !is_last))
            break;
        if (c.failed || size > file_bytes - offset)
            *ret_fault = "the file ends inside a record";
        else if (size < RECORD_HEADER_BYTES || size > MAX_RECORD_BYTES || size % 8)
            *ret_fault = "a record has an impossible size";
        if (*ret_fault)
            break;
        offset += size;
    }
    return offset;
}

static void read_records(struct marker_file *file, uint64_t end)
{
    bool swap = file->header.swap;
    while (file->offset < end) {
        struct cursor c =
            file_window_cursor(&file->window, file->offset, RECORD_HEADER_BYTES, swap);
        uint32_t kind = cursor_u32(&c), size = cursor_u32(&c);
        c = file_window_cursor(&file->window, file->offset, size <= end - file->offset ? size : 0,
                               swap);
        if (!cursor_take(&c, RECORD_HEADER_BYTES)) // The file was rewritten meanwhile.
            return;
        const char *fault = read_record(file, kind, &c);
        if (fault)
            marker_file_reject(file, file->offset, fault, "the record is not used");
        file->offset += size;
    }
}

static void warn_of_dropped(struct marker_file *file)
{
    struct library_header now;
    struct error err;
    if (!library_header_read(file->window.fd, file->path, MARKER_FILE_MAGIC, &now, &err) ||
        !now.dropped)
        return;
    AUTO_FREE char *cause = xasprintf(
        "%" PRIu64 " markers were dropped, because the disk or the file was full", now.dropped);
    warn_of(file->warnings, "%s: %s", file->path, cause);
    marker_file_note_gap(file, cause);
}

void marker_file_read_typed(struct marker_file *file, bool is_last)
{
    // One read may copy a record's body before its writer finishes it, and its kind after. So the
    // bodies are read again once the kinds have been seen.
    const char *fault = NULL;
    file->window.bytes.count = 0;
    uint64_t end = find_end(file, is_last, &fault);
    file->window.bytes.count = 0;
    read_records(file, end);
    if (!is_last)
        return;
    if (fault)
        marker_file_reject(file, end, fault, "the markers before it are used");
    warn_of_dropped(file);
}
