#include "format/etl/tracelogging.h"

#include <inttypes.h>
#include <time.h>

enum { TYPE_MASK = 0x1f, FIXED_ARRAY = 0x20, COUNTED_ARRAY = 0x40, ARRAY_MASK = 0x60, MORE = 0x80 };
enum { IN_STRUCT = 24, OUT_CHARACTER = 2, OUT_BOOLEAN = 3 };
enum { MAX_FIELDS = 256, MAX_NESTING = 8, MAX_NAME_BYTES = 1024, MAX_SHOWN_ITEMS = 64 };

static void spell_narrow(struct cursor *c, struct buffer *out)
{
    buffer_append(out, cursor_string(c));
}

static void spell_counted_wide(struct cursor *c, struct buffer *out)
{
    struct cursor text = cursor_slice(c, cursor_u16(c));
    take_wide_text(&text, out);
}

static void spell_counted_narrow(struct cursor *c, struct buffer *out)
{
    struct cursor text = cursor_slice(c, cursor_u16(c));
    buffer_bytes(out, text.data, strnlen((const char *)text.data, text.end));
}

static void spell_hex(struct cursor *c, size_t size, struct buffer *out)
{
    while (size-- && !c->failed)
        buffer_format(out, "%02x", cursor_u8(c));
}

static void spell_binary(struct cursor *c, struct buffer *out)
{
    spell_hex(c, cursor_u16(c), out);
}

static void spell_guid(struct cursor *c, struct buffer *out)
{
    buffer_format(out, "%08" PRIx32, cursor_u32(c));
    buffer_format(out, "-%04x", cursor_u16(c));
    buffer_format(out, "-%04x-", cursor_u16(c));
    spell_hex(c, 2, out);
    buffer_append(out, "-");
    spell_hex(c, 6, out);
}

static void spell_filetime(struct cursor *c, struct buffer *out)
{
    uint64_t ticks = cursor_u64(c);
    time_t seconds = (time_t)(ticks / FILETIME_PER_SECOND - FILETIME_OF_1970 / FILETIME_PER_SECOND);
    struct tm day = {0};
    gmtime_r(&seconds, &day);
    buffer_format(out, "%04d-%02d-%02dT%02d:%02d:%02d.%07" PRIu64 "Z", day.tm_year + 1900,
                  day.tm_mon + 1, day.tm_mday, day.tm_hour, day.tm_min, day.tm_sec,
                  ticks % FILETIME_PER_SECOND);
}

// year month weekday day hour minute second millisecond, each u16
static void spell_systemtime(struct cursor *c, struct buffer *out)
{
    unsigned parts[8];
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        parts[i] = cursor_u16(c);
    buffer_format(out, "%04u-%02u-%02uT%02u:%02u:%02u.%03u", parts[0], parts[1], parts[3], parts[4],
                  parts[5], parts[6], parts[7]);
}

// revision:u8 count:u8 authority[6], big-endian, u32[count]
static void spell_sid(struct cursor *c, struct buffer *out)
{
    unsigned revision = cursor_u8(c), count = cursor_u8(c);
    uint64_t authority = 0;
    for (int i = 0; i < 6; i++)
        authority = authority << 8 | cursor_u8(c);
    buffer_format(out, "S-%u-%" PRIu64, revision, authority);
    while (count-- && !c->failed)
        buffer_format(out, "-%" PRIu32, cursor_u32(c));
}

enum { POINTER_SIZED = UINT8_MAX };

// By in-type. One with neither a size nor a spelling is unknown.
static const struct in_type {
    enum marker_type type;
    uint8_t size;
    void (*spell)(struct cursor *c, struct buffer *out);
} in_types[TYPE_MASK + 1] = {
    [1] = {.type = MARKER_TEXT, .spell = take_wide_text},
    [2] = {.type = MARKER_TEXT, .spell = spell_narrow},
    [3] = {.type = MARKER_INTEGER, .size = 1},
    [4] = {.type = MARKER_UNSIGNED, .size = 1},
    [5] = {.type = MARKER_INTEGER, .size = 2},
    [6] = {.type = MARKER_UNSIGNED, .size = 2},
    [7] = {.type = MARKER_INTEGER, .size = 4},
    [8] = {.type = MARKER_UNSIGNED, .size = 4},
    [9] = {.type = MARKER_INTEGER, .size = 8},
    [10] = {.type = MARKER_UNSIGNED, .size = 8},
    [11] = {.type = MARKER_REAL, .size = 4},
    [12] = {.type = MARKER_REAL, .size = 8},
    [13] = {.type = MARKER_BOOLEAN, .size = 4},
    [14] = {.type = MARKER_TEXT, .spell = spell_binary},
    [15] = {.type = MARKER_TEXT, .spell = spell_guid},
    [16] = {.type = MARKER_UNSIGNED, .size = POINTER_SIZED},
    [17] = {.type = MARKER_TEXT, .spell = spell_filetime},
    [18] = {.type = MARKER_TEXT, .spell = spell_systemtime},
    [19] = {.type = MARKER_TEXT, .spell = spell_sid},
    [20] = {.type = MARKER_UNSIGNED, .size = 4},
    [21] = {.type = MARKER_UNSIGNED, .size = 8},
    [22] = {.type = MARKER_TEXT, .spell = spell_counted_wide},
    [23] = {.type = MARKER_TEXT, .spell = spell_counted_narrow},
    [25] = {.type = MARKER_TEXT, .spell = spell_binary},
};

static enum marker_type item_type(const struct logged_field *field)
{
    const struct in_type *in = &in_types[field->in_type & TYPE_MASK];
    if (in->type == MARKER_UNSIGNED && field->out_type == OUT_BOOLEAN)
        return MARKER_BOOLEAN;
    bool is_character =
        in->type == MARKER_UNSIGNED && in->size <= 2 && field->out_type == OUT_CHARACTER;
    return is_character ? MARKER_TEXT : in->type;
}

struct layout_reader {
    struct cursor *metadata;
    struct string_pool *strings;
    VEC(struct logged_field) fields;
};

static void skip_tags(struct cursor *c)
{
    while (cursor_u8(c) & MORE) {
    }
}

// field = name:str in_type:u8 [out_type:u8 [tags]] [fixed_count:u16]; a struct's out-type counts
// its members, which follow. False where the fields cannot be decoded any further.
static bool read_field(struct layout_reader *reader, const char *parent, unsigned depth)
{
    struct cursor *c = reader->metadata;
    const char *name = cursor_string(c);
    struct logged_field field = {.in_type = cursor_u8(c)};
    uint8_t out_type = field.in_type & MORE ? cursor_u8(c) : 0;
    if (out_type & MORE)
        skip_tags(c);
    field.out_type = out_type & ~MORE;
    unsigned array = field.in_type & ARRAY_MASK;
    field.fixed_count = array == FIXED_ARRAY ? cursor_u16(c) : 0;
    if (c->failed || array == ARRAY_MASK || reader->fields.count == MAX_FIELDS ||
        (parent && strlen(parent) > MAX_NAME_BYTES))
        return false;
    field.name = parent ? pool_format(reader->strings, "%s.%s", parent, name)
                        : pool_text(reader->strings, name);
    if ((field.in_type & TYPE_MASK) == IN_STRUCT) {
        bool is_known = !array && depth < MAX_NESTING;
        for (unsigned i = 0; is_known && i < field.out_type; i++)
            is_known = read_field(reader, field.name, depth + 1);
        return is_known;
    }
    const struct in_type *in = &in_types[field.in_type & TYPE_MASK];
    if (!in->size && !in->spell)
        return false;
    field.type = array ? MARKER_TEXT : item_type(&field);
    vec_push(&reader->fields, field);
    return true;
}

// metadata = size:u16 tags name:str field*
struct logged_layout logged_layout_read(struct cursor *metadata, struct string_pool *strings,
                                        struct arena *arena)
{
    struct layout_reader reader = {metadata, strings};
    cursor_u16(metadata);
    skip_tags(metadata);
    struct logged_layout layout = {pool_text(strings, cursor_string(metadata))};
    while (cursor_left(metadata) && !layout.is_partial)
        layout.is_partial = !read_field(&reader, NULL, 0);
    vec_reserve(&reader.fields, 1);
    layout.field_count = (uint32_t)reader.fields.count;
    layout.fields =
        arena_copy(arena, reader.fields.items, layout.field_count * sizeof *layout.fields);
    vec_free(&reader.fields);
    return layout;
}

static union marker_value take_number(const struct logged_field *field, struct etl_event *event)
{
    const struct in_type *in = &in_types[field->in_type & TYPE_MASK];
    unsigned size = in->size == POINTER_SIZED ? event->pointer_bytes : in->size;
    union marker_value value = {.natural = 0};
    for (unsigned i = 0; i < size; i++)
        value.natural |= (uint64_t)cursor_u8(&event->payload) << 8 * i;
    if (in->type == MARKER_INTEGER && size && size < 8 && value.natural >> (8 * size - 1))
        value.natural |= UINT64_MAX << 8 * size;
    if (in->type == MARKER_REAL && size == sizeof(float)) {
        union {
            uint32_t bits;
            float real;
        } single = {(uint32_t)value.natural};
        value.real = single.real;
    }
    if (item_type(field) == MARKER_BOOLEAN)
        value.natural = value.natural != 0;
    return value;
}

static void spell_item(const struct logged_field *field, struct etl_event *event,
                       struct buffer *out)
{
    const struct in_type *in = &in_types[field->in_type & TYPE_MASK];
    if (in->spell) {
        in->spell(&event->payload, out);
        return;
    }
    union marker_value value = take_number(field, event);
    uint16_t character = (uint16_t)value.natural;
    struct cursor text = cursor_over(&character, sizeof character, false);
    switch (item_type(field)) {
    case MARKER_INTEGER:
        buffer_format(out, "%" PRId64, value.integer);
        break;
    case MARKER_UNSIGNED:
        buffer_format(out, "%" PRIu64, value.natural);
        break;
    case MARKER_REAL:
        buffer_format(out, "%g", value.real);
        break;
    case MARKER_BOOLEAN:
        buffer_append(out, value.natural ? "true" : "false");
        break;
    case MARKER_TEXT:
        take_wide_text(&text, out);
        break;
    }
}

static void spell_array(const struct logged_field *field, struct etl_event *event,
                        struct buffer *out)
{
    unsigned count =
        field->in_type & COUNTED_ARRAY ? cursor_u16(&event->payload) : field->fixed_count;
    size_t shown_bytes = 0;
    buffer_append(out, "[");
    for (unsigned i = 0; i < count && !event->payload.failed; i++) {
        buffer_append(out, i ? ", " : "");
        spell_item(field, event, out);
        if (i < MAX_SHOWN_ITEMS)
            shown_bytes = out->count;
        out->count = shown_bytes;
    }
    buffer_append(out, count > MAX_SHOWN_ITEMS ? ", ...]" : "]");
}

union marker_value logged_value_read(const struct logged_field *field, struct etl_event *event,
                                     struct string_pool *strings, struct buffer *scratch)
{
    if (field->type != MARKER_TEXT)
        return take_number(field, event);
    scratch->count = 0;
    if (field->in_type & ARRAY_MASK)
        spell_array(field, event, scratch);
    else
        spell_item(field, event, scratch);
    return (union marker_value){.text = pool_text(strings, buffer_text(scratch))};
}
