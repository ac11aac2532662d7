#include "format/jfr/chunk.h"

#include "agent/java_names.h"
#include "base/text.h"

enum { MAX_NESTING = 16, READS_PER_BYTE = 256, HAS_VARINTS = 1 };

bool jfr_has_magic(const struct mapped_file *file)
{
    return file->size >= 4 && memcmp(file->data, "FLR", 4) == 0;
}

bool jfr_fail(struct jfr_chunk *chunk, size_t at, const char *fault)
{
    if (!chunk->fault) {
        chunk->fault = fault;
        chunk->fault_at = at;
    }
    return false;
}

// Unlike in LEB128, the ninth byte is the last, and has eight bits.
uint64_t jfr_varint(struct cursor *c)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 56; shift += 7) {
        uint8_t byte = cursor_u8(c);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return value;
    }
    return value | (uint64_t)cursor_u8(c) << 56;
}

static void append_utf8(struct buffer *ret, uint32_t point)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    buffer_u8(ret, (uint8_t)(leads[more] | point >> 6 * more));
    while (more--)
        buffer_u8(ret, 0x80 | (point >> 6 * more & 0x3f));
}

static void read_utf16(struct cursor *c, uint64_t count, struct buffer *ret)
{
    for (uint32_t high = 0; count-- && !c->failed;) {
        uint32_t unit = jfr_varint(c) & 0xffff;
        bool is_high = unit >> 10 == 0xd800 >> 10, is_low = unit >> 10 == 0xdc00 >> 10;
        if (ret && !is_high)
            append_utf8(ret,
                        is_low && high ? 0x10000 + ((high & 0x3ff) << 10 | (unit & 0x3ff)) : unit);
        high = is_high ? unit : 0;
    }
}

// string = 0 (null) | 1 (empty) | 2 key | (3 | 5) length byte* | 4 length utf16_unit*
bool jfr_read_string(struct cursor *c, struct buffer *ret)
{
    enum { EMPTY = 1, KEY, UTF8, UTF16, LATIN1 };
    uint8_t encoding = cursor_u8(c);
    c->failed |= encoding > LATIN1;
    if (encoding <= KEY)
        return encoding == KEY;
    uint64_t length = jfr_varint(c);
    const uint8_t *bytes = encoding == UTF16 ? NULL : cursor_take(c, length);
    if (encoding == UTF16)
        read_utf16(c, length, ret);
    if (ret && bytes && encoding == UTF8)
        buffer_bytes(ret, bytes, length);
    for (size_t i = 0; ret && bytes && encoding == LATIN1 && i < length; i++)
        append_utf8(ret, bytes[i]);
    return false;
}

bool jfr_next_event(struct jfr_chunk *chunk, struct cursor *events, struct jfr_event *ret)
{
    if (chunk->fault || !cursor_left(events))
        return false;
    size_t at = events->pos;
    uint64_t size = jfr_varint(events);
    ret->class_id = jfr_varint(events);
    if (events->failed || size < events->pos - at || size > events->end - at)
        return jfr_fail(chunk, at, "an event's size does not fit its chunk");
    ret->body = (struct cursor){events->data, events->pos, at + size};
    events->pos = ret->body.end;
    uint32_t index =
        ret->class_id > JFR_CHECKPOINT ? id_map_get(&chunk->class_indexes, ret->class_id) : NO_ID;
    ret->class = index == NO_ID ? NULL : &chunk->classes.items[index];
    return true;
}

// header = "FLR\0" major:u16 minor:u16 size:u64 checkpoint_at:u64 metadata_at:u64 start_ns:u64
//          duration_ns:u64 start_ticks:u64 ticks_per_second:u64 flags:u32, big-endian
bool jfr_chunk_open(struct jfr_chunk *chunk, const struct mapped_file *file, size_t at)
{
    struct cursor c = {file->data, at, file->size, .swap = !HOST_IS_BIG_ENDIAN};
    if (!jfr_has_magic(&(struct mapped_file){file->data + at, file->size - at}))
        return jfr_fail(chunk, at, "no chunk starts where the one before ends");
    cursor_take(&c, 4);
    uint16_t major = cursor_u16(&c);
    cursor_u16(&c);
    uint64_t size = cursor_u64(&c), checkpoint_at = cursor_u64(&c), metadata_at = cursor_u64(&c);
    chunk->start_ns = cursor_u64(&c);
    cursor_u64(&c);
    chunk->start_ticks = cursor_u64(&c);
    chunk->ticks_per_second = cursor_u64(&c);
    uint32_t flags = cursor_u32(&c);
    if (!c.failed && (major < 1 || major > 2 || !(flags & HAS_VARINTS)))
        return jfr_fail(chunk, at,
                        "this version of JFR is unknown; those of JDK 8u262 and later are read");
    if (c.failed || size > file->size - at || !checkpoint_at || !metadata_at)
        return jfr_fail(chunk, at, "a chunk is cut short, or its recorder never finished it");
    if (metadata_at < c.pos - at || metadata_at >= size || !chunk->ticks_per_second)
        return jfr_fail(chunk, at, "a chunk's header is damaged");
    chunk->bytes = (struct cursor){file->data, c.pos, at + size};
    chunk->bytes_to_read = size * READS_PER_BYTE;
    struct cursor rest = {file->data, at + metadata_at, at + size};
    struct jfr_event event;
    if (!jfr_next_event(chunk, &rest, &event) || event.class_id != JFR_METADATA)
        return jfr_fail(chunk, at, "a chunk's header does not point at its metadata");
    return jfr_read_metadata(chunk, event.body);
}

static bool charge(struct jfr_chunk *chunk, size_t from, const struct cursor *c)
{
    if (c->failed)
        return jfr_fail(chunk, from, "a value does not have the fields that the metadata lists");
    chunk->bytes_to_read = subtract_saturating(chunk->bytes_to_read, c->pos - from);
    return chunk->bytes_to_read
               ? !chunk->fault
               : jfr_fail(chunk, from, "its constants unfold to more than 256 times its size");
}

static void read_fields(const struct jfr_chunk *chunk, const struct jfr_class *class,
                        struct cursor *c, unsigned depth, struct jfr_object *ret);

// Returns it if it is a number. Each takes a byte at least, which bounds every loop.
static uint64_t read_value(const struct jfr_chunk *chunk, const struct jfr_class *class,
                           struct cursor *c, unsigned depth)
{
    switch (class->encoding) {
    case JFR_BYTE:
        return cursor_u8(c);
    case JFR_VARINT:
        return jfr_varint(c);
    case JFR_FLOAT:
    case JFR_DOUBLE:
        cursor_take(c, class->encoding == JFR_FLOAT ? sizeof(float) : sizeof(double));
        break;
    case JFR_STRING:
        if (jfr_read_string(c, NULL))
            jfr_varint(c);
        break;
    case JFR_FIELDS:
        c->failed |= !class->field_count || depth >= MAX_NESTING;
        read_fields(chunk, class, c, depth + 1, NULL);
        break;
    }
    return 0;
}

static uint64_t read_item(const struct jfr_chunk *chunk, const struct jfr_field_layout *layout,
                          struct cursor *c, unsigned depth)
{
    c->failed |= layout->type == NO_ID && !layout->is_key;
    return layout->is_key || c->failed
               ? jfr_varint(c)
               : read_value(chunk, &chunk->classes.items[layout->type], c, depth);
}

static void read_fields(const struct jfr_chunk *chunk, const struct jfr_class *class,
                        struct cursor *c, unsigned depth, struct jfr_object *ret)
{
    for (uint32_t i = 0; i < class->field_count && !c->failed; i++) {
        const struct jfr_field_layout *layout = &chunk->fields.items[class->first_field + i];
        struct jfr_value value = {layout, layout->is_array ? jfr_varint(c) : 0};
        value.at = c->pos;
        if (!layout->is_array)
            value.number = read_item(chunk, layout, c, depth);
        for (uint64_t n = 0; layout->is_array && n < value.number && !c->failed; n++)
            read_item(chunk, layout, c, depth);
        if (ret && !c->failed)
            ret->fields[layout->role] = value;
    }
}

bool jfr_read_object(struct jfr_chunk *chunk, const struct jfr_class *class, struct cursor *c,
                     struct jfr_object *ret)
{
    size_t from = c->pos;
    *ret = (struct jfr_object){0};
    if (!chunk->fault)
        read_fields(chunk, class, c, 0, ret);
    return charge(chunk, from, c);
}

bool jfr_read_checkpoint(struct jfr_chunk *chunk, struct cursor body)
{
    enum { NUMBERS_BEFORE_FLAGS = 3 };
    size_t from = body.pos;
    for (int i = 0; i < NUMBERS_BEFORE_FLAGS; i++)
        jfr_varint(&body);
    cursor_u8(&body);
    for (uint64_t pools = jfr_varint(&body); pools && !body.failed; pools--) {
        uint32_t index = id_map_get(&chunk->class_indexes, jfr_varint(&body));
        uint64_t count = jfr_varint(&body);
        if (index == NO_ID && count)
            return jfr_fail(chunk, from, "a constant pool is of a class that the metadata lacks");
        for (; count && !body.failed; count--) {
            struct jfr_class *class = &chunk->classes.items[index];
            *id_map_slot(&class->constants, jfr_varint(&body)) = (uint32_t)chunk->constants.count;
            vec_push(&chunk->constants, (struct jfr_constant){body.pos, NO_ID});
            if (class->field_count || class->encoding != JFR_FIELDS)
                read_value(chunk, class, &body, 0);
        }
    }
    return charge(chunk, from, &body);
}

struct jfr_class *jfr_class_named(const struct jfr_chunk *chunk, const char *name)
{
    return vec_find(class, &chunk->classes, text_equal(class->name, name));
}

// NULL for an array too.
static const struct jfr_class *class_of(const struct jfr_chunk *chunk, struct jfr_value value)
{
    bool is_single = value.layout && !value.layout->is_array && value.layout->type != NO_ID;
    return is_single ? &chunk->classes.items[value.layout->type] : NULL;
}

static struct jfr_constant *find_constant(const struct jfr_chunk *chunk,
                                          const struct jfr_class *class, uint64_t key)
{
    uint32_t index = id_map_get(&class->constants, key);
    return index == NO_ID ? NULL : &chunk->constants.items[index];
}

struct jfr_constant *jfr_constant_of(const struct jfr_chunk *chunk, struct jfr_value value)
{
    const struct jfr_class *class = class_of(chunk, value);
    return class && value.layout->is_key ? find_constant(chunk, class, value.number) : NULL;
}

// NULL if the value refers to nothing.
static const struct jfr_class *locate(const struct jfr_chunk *chunk, struct jfr_value value,
                                      struct cursor *ret)
{
    const struct jfr_class *class = class_of(chunk, value);
    const struct jfr_constant *constant = jfr_constant_of(chunk, value);
    *ret = chunk->bytes;
    ret->pos = constant ? constant->at : value.at;
    return class && (constant || !value.layout->is_key) && !chunk->fault ? class : NULL;
}

void jfr_follow(struct jfr_chunk *chunk, struct jfr_value value, struct jfr_object *ret)
{
    struct cursor c;
    const struct jfr_class *class = locate(chunk, value, &c);
    if (class)
        jfr_read_object(chunk, class, &c, ret);
    else
        *ret = (struct jfr_object){0};
}

const char *jfr_text(struct jfr_chunk *chunk, struct jfr_value value, struct buffer *ret)
{
    ret->count = 0;
    struct cursor c;
    const struct jfr_class *class = locate(chunk, value, &c);
    if (class && class->encoding == JFR_FIELDS && class->field_count == 1) {
        struct jfr_object wrapper;
        jfr_read_object(chunk, class, &c, &wrapper);
        class = locate(chunk, wrapper.fields[chunk->fields.items[class->first_field].role], &c);
    }
    if (!class || class->encoding != JFR_STRING)
        return buffer_text(ret);
    size_t from = c.pos;
    const struct jfr_constant *constant =
        jfr_read_string(&c, ret) ? find_constant(chunk, class, jfr_varint(&c)) : NULL;
    if (constant) {
        from = c.pos = constant->at;
        jfr_read_string(&c, ret);
    }
    charge(chunk, from, &c);
    buffer_text(ret);
    return java_make_utf8((char *)ret->items);
}

void jfr_chunk_free(struct jfr_chunk *chunk)
{
    vec_each (class, &chunk->classes)
        id_map_free(&class->constants);
    vec_free(&chunk->classes);
    id_map_free(&chunk->class_indexes);
    vec_free(&chunk->fields);
    vec_free(&chunk->constants);
    arena_free(&chunk->arena);
}
