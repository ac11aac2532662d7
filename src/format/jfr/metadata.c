// A chunk's metadata: a tree of elements, of which only "class" and its "field"s matter here.
#include "base/text.h"
#include "format/jfr/chunk.h"

enum { MAX_DEPTH = 16, MAX_CLASSES = 1 << 16, MAX_STRINGS = 1 << 20 };

struct metadata_reader {
    struct jfr_chunk *chunk;
    struct cursor c;
    VEC(const char *) strings;
    u64_vec type_ids; // by field, since a class may be listed after its use
};

struct attributes {
    const char *name, *id, *class, *constant_pool, *dimension;
};

static enum jfr_field role_of(const char *name)
{
    static const char *const names[FIELD_COUNT][5] = {
        [FIELD_START_TIME] = {"startTime"},
        [FIELD_DURATION] = {"duration", "samplingPeriod"},
        [FIELD_THREAD] = {"eventThread", "sampledThread"},
        [FIELD_STACK_TRACE] = {"stackTrace"},
        [FIELD_STATE] = {"state"},
        [FIELD_SAMPLES] = {"samples", "samplesCount", "lostSamples"},
        [FIELD_SIZE] = {"weight", "allocationSize", "size"},
        [FIELD_TLAB_SIZE] = {"tlabSize"},
        [FIELD_ID] = {"id", "osThreadId", "pid"},
        [FIELD_NAME] = {"name", "javaName"},
        [FIELD_VALUE] = {"value"},
        [FIELD_OS_NAME] = {"osName"},
        [FIELD_TYPE] = {"type"},
        [FIELD_DESCRIPTOR] = {"descriptor"},
        [FIELD_MODIFIERS] = {"modifiers"},
        [FIELD_TRUNCATED] = {"truncated"},
        [FIELD_FRAMES] = {"frames"},
        [FIELD_METHOD] = {"method"},
        [FIELD_LINE] = {"lineNumber"},
        [FIELD_OBJECT_CLASS] = {"objectClass", "monitorClass", "parkedClass"},
    };
    for (enum jfr_field role = 0; role < FIELD_COUNT; role++)
        for (const char *const *known = names[role]; *known; known++)
            if (text_equal(name, *known))
                return role;
    return FIELD_OTHER;
}

static enum jfr_encoding encoding_of(const char *name)
{
    static const struct {
        const char *name;
        enum jfr_encoding encoding;
    } primitives[] = {
        {"boolean", JFR_BYTE}, {"byte", JFR_BYTE},     {"char", JFR_VARINT},
        {"short", JFR_VARINT}, {"int", JFR_VARINT},    {"long", JFR_VARINT},
        {"float", JFR_FLOAT},  {"double", JFR_DOUBLE}, {"java.lang.String", JFR_STRING},
    };
    for (size_t i = 0; i < COUNT_OF(primitives); i++)
        if (text_equal(name, primitives[i].name))
            return primitives[i].encoding;
    return JFR_FIELDS;
}

static const char *next_string(struct metadata_reader *reader)
{
    uint64_t index = jfr_varint(&reader->c);
    reader->c.failed |= index >= reader->strings.count;
    return reader->c.failed ? "" : reader->strings.items[index];
}

static struct attributes read_attributes(struct metadata_reader *reader)
{
    struct attributes found = {"", "", "", "", ""};
    for (uint64_t count = jfr_varint(&reader->c); count && !reader->c.failed; count--) {
        const char *key = next_string(reader), *value = next_string(reader);
        const char **slot = text_equal(key, "name")           ? &found.name
                            : text_equal(key, "id")           ? &found.id
                            : text_equal(key, "class")        ? &found.class
                            : text_equal(key, "constantPool") ? &found.constant_pool
                            : text_equal(key, "dimension")    ? &found.dimension
                                                              : NULL;
        if (slot)
            *slot = value;
    }
    return found;
}

static uint64_t id_in(struct metadata_reader *reader, const char *text)
{
    uint64_t id = 0;
    reader->c.failed |= !parse_decimal(text, &id);
    return id;
}

static void read_element(struct metadata_reader *reader, unsigned depth, bool is_in_class)
{
    struct jfr_chunk *chunk = reader->chunk;
    const char *kind = next_string(reader);
    struct attributes attributes = read_attributes(reader);
    bool is_class = text_equal(kind, "class");
    if (is_class) {
        *id_map_slot(&chunk->class_indexes, id_in(reader, attributes.id)) =
            (uint32_t)chunk->classes.count;
        vec_push(&chunk->classes, (struct jfr_class){.name = attributes.name,
                                                     .encoding = encoding_of(attributes.name),
                                                     .first_field = (uint32_t)chunk->fields.count});
    } else if (is_in_class && text_equal(kind, "field")) {
        vec_last(&chunk->classes).field_count++;
        vec_push(&reader->type_ids, id_in(reader, attributes.class));
        vec_push(&chunk->fields,
                 (struct jfr_field_layout){.role = role_of(attributes.name),
                                           .is_key = text_equal(attributes.constant_pool, "true"),
                                           .is_array = text_equal(attributes.dimension, "1")});
    }
    reader->c.failed |= depth > MAX_DEPTH || chunk->classes.count > MAX_CLASSES;
    for (uint64_t count = jfr_varint(&reader->c); count && !reader->c.failed; count--)
        read_element(reader, depth + 1, is_class);
}

bool jfr_read_metadata(struct jfr_chunk *chunk, struct cursor body)
{
    enum { NUMBERS_BEFORE_STRINGS = 3, USEFUL_BYTES = 256 };
    struct metadata_reader reader = {.chunk = chunk, .c = body};
    CLEANUP(buffer_free) struct buffer text = {0};
    for (int i = 0; i < NUMBERS_BEFORE_STRINGS; i++)
        jfr_varint(&reader.c);
    uint64_t count = jfr_varint(&reader.c);
    for (reader.c.failed |= count > MAX_STRINGS; count && !reader.c.failed; count--) {
        text.count = 0;
        reader.c.failed |= jfr_read_string(&reader.c, &text);
        vec_push(&reader.strings,
                 arena_text(&chunk->arena, buffer_text(&text), MIN(text.count, USEFUL_BYTES)));
    }
    read_element(&reader, 0, false);
    for (size_t i = 0; i < reader.type_ids.count; i++)
        chunk->fields.items[i].type = id_map_get(&chunk->class_indexes, reader.type_ids.items[i]);
    vec_free(&reader.strings);
    vec_free(&reader.type_ids);
    return !reader.c.failed || jfr_fail(chunk, reader.c.pos,
                                        "the metadata is damaged, is nested more than 16 deep, or "
                                        "has more than 65,536 classes");
}
