#include "format/pprof/tables.h"

#include "base/text.h"
#include "format/cpuprofile/frames.h"
#include "format/pprof/fields.h"
#include "format/protobuf.h"

#include <fnmatch.h>

enum { MAX_SAMPLE_TYPES = 64 };

struct pprof_function {
    const char *name, *system_name, *file;
    uint32_t start_line;
};

struct table_reader {
    struct importer *importer;
    struct pprof_tables *tables;
    struct id_map function_indexes, mapping_indexes; // by id
    VEC(struct pprof_function) functions;
    VEC(struct mapping_event) mappings;
    VEC(struct cursor) lines; // of one location
    const char *fault;        // if more is known than that a field is damaged
};

static bool is_profile_field(const struct protobuf_field *field)
{
    enum { COMMENT = 13, DOC_URL = 15 }; // The first may be packed.
    bool is_message = field->number <= PROFILE_STRING || field->number == PROFILE_PERIOD_TYPE;
    return field->number == COMMENT || (field->number <= DOC_URL && field->has_bytes == is_message);
}

// There is no magic number, so the first fields must all be what a profile's are.
bool pprof_recognize(const struct mapped_file *file)
{
    enum { ENOUGH_FIELDS = 6, LEAST_FIELDS = 3 };
    struct cursor c = cursor_over(file->data, file->size, false);
    struct protobuf_field field;
    unsigned count = 0;
    for (; count < ENOUGH_FIELDS && protobuf_next(&c, &field); count++) {
        if (!is_profile_field(&field))
            return false;
        struct protobuf_field part;
        while (field.number != PROFILE_STRING && field.number <= PROFILE_PERIOD_TYPE &&
               protobuf_next(&field.bytes, &part)) {
        }
        if (field.bytes.failed)
            return false;
    }
    return count >= (c.failed ? ENOUGH_FIELDS : LEAST_FIELDS);
}

const char *pprof_string(const struct pprof_tables *tables, uint64_t index, struct cursor *message)
{
    message->failed |= index && index >= tables->strings.count;
    return index < tables->strings.count ? tables->strings.items[index] : NULL;
}

void pprof_read_numbers(struct cursor *message, uint64_t *ret, size_t count)
{
    memset(ret, 0, count * sizeof *ret);
    for (struct protobuf_field field; protobuf_next(message, &field);)
        if (field.number < count)
            ret[field.number] = field.value;
}

static uint32_t as_line(uint64_t number)
{
    return number <= INT32_MAX ? (uint32_t)number : 0;
}

static struct value_type read_value_type(const struct pprof_tables *tables, struct cursor *message)
{
    uint64_t fields[VALUE_UNIT + 1];
    pprof_read_numbers(message, fields, COUNT_OF(fields));
    const char *name = pprof_string(tables, fields[VALUE_TYPE], message);
    const char *unit = pprof_string(tables, fields[VALUE_UNIT], message);
    return (struct value_type){name ? name : "samples", unit ? unit : "count"};
}

// False if the id is taken.
static bool add_id(struct table_reader *reader, struct id_map *map, uint64_t id, size_t value)
{
    uint32_t *slot = id_map_slot(map, id);
    if (*slot != NO_ID)
        reader->fault = "an id is used twice";
    *slot = (uint32_t)value;
    return !reader->fault;
}

static void read_function(struct table_reader *reader, struct cursor *message)
{
    uint64_t fields[FUNCTION_LINE + 1];
    pprof_read_numbers(message, fields, COUNT_OF(fields));
    add_id(reader, &reader->function_indexes, fields[FUNCTION_ID], reader->functions.count);
    vec_push(&reader->functions,
             (struct pprof_function){
                 .name = pprof_string(reader->tables, fields[FUNCTION_NAME], message),
                 .system_name = pprof_string(reader->tables, fields[FUNCTION_SYSTEM_NAME], message),
                 .file = pprof_string(reader->tables, fields[FUNCTION_FILE], message),
                 .start_line = as_line(fields[FUNCTION_LINE])});
}

// False if it is no GNU build id, so that no file can be checked against it.
static bool parse_build_id(const char *text, struct build_id *ret)
{
    size_t length = strlen(text);
    if (length % 2 || length / 2 > BUILD_ID_MAX_BYTES ||
        text[strspn(text, "0123456789abcdefABCDEF")])
        return false;
    for (; *text; text += 2)
        ret->bytes[ret->size++] = (uint8_t)strtoul((char[]){text[0], text[1], '\0'}, NULL, 16);
    return true;
}

static void read_mapping(struct table_reader *reader, struct cursor *message)
{
    uint64_t fields[MAPPING_BUILD_ID + 1];
    pprof_read_numbers(message, fields, COUNT_OF(fields));
    struct mapping_event mapping = {
        .start = fields[MAPPING_START],
        .size = subtract_saturating(fields[MAPPING_LIMIT], fields[MAPPING_START]),
        .file_offset = fields[MAPPING_OFFSET],
        .path = pprof_string(reader->tables, fields[MAPPING_FILE], message)};
    const char *id = pprof_string(reader->tables, fields[MAPPING_BUILD_ID], message);
    mapping.is_executable = mapping.size && mapping.path && *mapping.path == '/' &&
                            (!id || parse_build_id(id, &mapping.build_id));
    add_id(reader, &reader->mapping_indexes, fields[MAPPING_ID], reader->mappings.count);
    vec_push(&reader->mappings, mapping);
    if (mapping.is_executable)
        vec_push(&reader->tables->mappings, mapping);
}

// What all the frames of a location share.
static struct named_frame frame_in(const struct mapping_event *mapping, uint64_t address)
{
    struct named_frame frame = {.address = address, .outer = NO_ID, .kind = FRAME_NATIVE};
    frame.library = mapping ? mapping->path : NULL;
    if (!frame.library)
        return frame;
    if (starts_with(frame.library, "[kernel") ||
        fnmatch("*.ko?(.*)", frame.library, FNM_EXTMATCH) == 0) {
        frame.kind = FRAME_KERNEL;
    } else if (text_equal(frame.library, "[jit]") || starts_with(frame.library, "//anon") ||
               fnmatch("*/@(perf-*.map|jit-*.dump)", frame.library, FNM_EXTMATCH) == 0) {
        frame.kind = FRAME_JIT;
    } else if (mapping->is_executable && address - mapping->start < mapping->size) {
        frame.address = address - mapping->start + mapping->file_offset;
        frame.is_file_offset = true;
    }
    return frame;
}

// A runtime's own profiler gives neither addresses nor binaries. But so do some of Go's.
static bool is_interpreted(const struct named_frame *frame)
{
    return !frame->address && !frame->library && frame->file &&
           fnmatch("*.@(go|[sS]|[ch]?(c|pp|xx)|rs|zig)", frame->file, FNM_EXTMATCH) != 0;
}

static void name_frame(struct named_frame *frame, const struct pprof_function *function)
{
    const char *symbol = function->system_name;
    frame->symbol = function->name ? function->name : symbol;
    frame->file = function->file;
    // As our own exports, among others, call code without a name.
    if (frame->symbol &&
        (text_equal(frame->symbol, "[unknown]") || starts_with(frame->symbol, "[unknown] (")))
        frame->symbol = NULL;
    if (!frame->symbol || (!frame->address && describe_pseudo_frame(frame)))
        return;
    if (frame->kind == FRAME_JIT || is_interpreted(frame)) {
        frame->kind = FRAME_JIT;
        frame->is_function_name = frame->file != NULL;
        frame->start_line = function->start_line;
    } else if (symbol && (starts_with(symbol, "_Z") || starts_with(symbol, "_R"))) {
        frame->symbol = symbol;
    }
}

// Returns the innermost frame. The lines come innermost first.
static uint32_t import_lines(struct table_reader *reader, struct named_frame place,
                             struct cursor *location)
{
    for (size_t i = reader->lines.count; i--;) {
        uint64_t fields[LINE_NUMBER + 1];
        pprof_read_numbers(&reader->lines.items[i], fields, COUNT_OF(fields));
        location->failed |= reader->lines.items[i].failed;
        struct named_frame frame = place;
        frame.line = as_line(fields[LINE_NUMBER]);
        uint32_t function = id_map_get(&reader->function_indexes, fields[LINE_FUNCTION]);
        if (function != NO_ID)
            name_frame(&frame, &reader->functions.items[function]);
        else if (fields[LINE_FUNCTION])
            reader->fault = "a location refers to a function that the file lacks";
        place.outer = import_frame(reader->importer, &frame);
    }
    return reader->lines.count ? place.outer : import_frame(reader->importer, &place);
}

static void read_location(struct table_reader *reader, struct cursor *message)
{
    uint64_t fields[LOCATION_ADDRESS + 1] = {0};
    reader->lines.count = 0;
    for (struct protobuf_field field; !reader->fault && protobuf_next(message, &field);) {
        if (field.number < COUNT_OF(fields))
            fields[field.number] = field.value;
        else if (field.number == LOCATION_LINE)
            vec_push(&reader->lines, field.bytes);
        if (reader->lines.count > MAX_INLINE_DEPTH)
            reader->fault = "a location has more than 1,024 inlined functions";
    }
    uint32_t mapping = id_map_get(&reader->mapping_indexes, fields[LOCATION_MAPPING]);
    struct named_frame place = frame_in(mapping == NO_ID ? NULL : &reader->mappings.items[mapping],
                                        fields[LOCATION_ADDRESS]);
    add_id(reader, &reader->tables->frame_of_location, fields[LOCATION_ID],
           import_lines(reader, place, message));
}

static void read_field(struct table_reader *reader, struct protobuf_field *field)
{
    struct pprof_tables *tables = reader->tables;
    struct cursor *bytes = &field->bytes;
    switch (field->number) {
    case PROFILE_SAMPLE_TYPE:
        vec_push(&tables->sample_types, read_value_type(tables, bytes));
        if (tables->sample_types.count > MAX_SAMPLE_TYPES)
            reader->fault = "it has more than 64 sample types";
        break;
    case PROFILE_MAPPING:
        read_mapping(reader, bytes);
        break;
    case PROFILE_FUNCTION:
        read_function(reader, bytes);
        break;
    case PROFILE_LOCATION:
        read_location(reader, bytes);
        break;
    case PROFILE_PERIOD_TYPE:
        tables->period_type = read_value_type(tables, bytes);
        break;
    case PROFILE_PERIOD:
        tables->period = (int64_t)field->value;
        break;
    case PROFILE_DEFAULT_SAMPLE_TYPE:
        tables->default_type = pprof_string(tables, field->value, bytes);
        break;
    default:
        break;
    }
}

static bool read_fields_at(const struct source *source, struct table_reader *reader,
                           const u64_vec *offsets, struct error *err)
{
    size_t released = 0;
    vec_each (offset, offsets) {
        struct cursor c = {source->file.data, (size_t)*offset, source->file.size};
        release_read_pages(&source->file, &released, c.pos);
        struct protobuf_field field;
        if (protobuf_next(&c, &field))
            read_field(reader, &field);
        if (c.failed || field.bytes.failed || reader->fault)
            return fail_at(err, ERR_MALFORMED, source->name, *offset, "%s",
                           reader->fault
                               ? reader->fault
                               : "a field is damaged, or names a string that the file lacks");
    }
    return true;
}

static bool read_tables(const struct source *source, struct table_reader *reader, struct error *err)
{
    AUTO_VEC u64_vec locations = {0}; // offsets; they refer to the others, and those to strings
    AUTO_VEC u64_vec others = {0};
    struct cursor c = cursor_over(source->file.data, source->file.size, false);
    struct protobuf_field field;
    for (size_t at = 0, released = 0; protobuf_next(&c, &field); at = c.pos) {
        if (field.number == PROFILE_STRING)
            vec_push(
                &reader->tables->strings,
                import_text(reader->importer, c.data + field.bytes.pos, cursor_left(&field.bytes)));
        else if (field.number == PROFILE_LOCATION)
            vec_push(&locations, at);
        else if (field.number != PROFILE_SAMPLE)
            vec_push(&others, at);
        release_read_pages(&source->file, &released, at);
    }
    if (c.failed)
        return fail_at(err, ERR_TRUNCATED, source->name, c.pos,
                       "a field of this pprof file is damaged or cut short");
    return read_fields_at(source, reader, &others, err) &&
           read_fields_at(source, reader, &locations, err) &&
           (reader->tables->sample_types.count ||
            fail(err, ERR_MALFORMED, "%s: looks like a pprof file, but has no sample type",
                 source->name));
}

bool pprof_read_tables(const struct source *source, struct importer *importer,
                       struct pprof_tables *ret, struct error *err)
{
    struct table_reader reader = {.importer = importer, .tables = ret};
    ret->period_type = (struct value_type){"", ""};
    bool ok = read_tables(source, &reader, err);
    id_map_free(&reader.function_indexes);
    id_map_free(&reader.mapping_indexes);
    vec_free(&reader.functions);
    vec_free(&reader.mappings);
    vec_free(&reader.lines);
    return ok;
}

void pprof_tables_free(struct pprof_tables *tables)
{
    vec_free(&tables->strings);
    vec_free(&tables->sample_types);
    id_map_free(&tables->frame_of_location);
    vec_free(&tables->mappings);
}
