// A script's name and lines. V8 counts lines only when it is asked, so we count them in its source.
#include "runtime/v8/engine.h"

#include "base/search.h"
#include "base/text.h"

enum { SOURCE = 8, NAME = 16, LINE_OFFSET = 24, COLUMN_OFFSET = 32, ID = 64, EVAL_CALLER = 72 };
enum { MAX_NAME_UNITS = 4096, MAX_SOURCE_UNITS = 256 << 20, MAX_MAPPED_UNITS = 64 << 20 };
enum { HASHED_UNITS = 256, CHUNK_UNITS = 32 << 10 };

int32_t v8_script_id(struct v8 *v8, uint64_t object)
{
    return small_integer(v8_field(v8, object, ID));
}

uint64_t v8_script_source(struct v8 *v8, uint64_t object)
{
    return v8_follow(v8, v8_field(v8, object, SOURCE));
}

static bool find_lines(struct v8 *v8, uint64_t source, struct v8_script *script)
{
    AUTO_FREE uint16_t *units = xmalloc(sizeof *units * MIN(script->length + 1, CHUNK_UNITS));
    vec_push(&script->line_starts, 0);
    uint32_t after_return = NO_ID;
    for (uint32_t done = 0, count; done < script->length; done += count) {
        count = MIN(script->length - done, CHUNK_UNITS);
        if (!v8_read_units(v8, source, done, count, units))
            return false;
        for (uint32_t i = 0; i < count; i++) {
            uint16_t unit = units[i];
            if (unit > '\r' ? (unit | 1) != 0x2029 : unit != '\n' && unit != '\r')
                continue;
            script->line_starts.count -= unit == '\n' && done + i == after_return;
            vec_push(&script->line_starts, done + i + 1);
            after_return = unit == '\r' ? done + i + 1 : NO_ID;
        }
    }
    return true;
}

// What was transformed in memory has its map only there.
static void keep_text_with_map(struct v8 *v8, uint64_t object, struct v8_script *script)
{
    CLEANUP(buffer_free) struct buffer url = {0};
    uint64_t map_url = v8_field(v8, object, v8->layout.release->script_url + WORD);
    if (!script->file || script->length > MAX_MAPPED_UNITS ||
        !v8_read_text(v8, map_url, strlen("data:"), &url) ||
        !text_equal(buffer_text(&url), "data:"))
        return;
    if (v8_read_text(v8, v8_field(v8, object, SOURCE), script->length, &script->text))
        script->text_hash = hash_bytes(script->text.items, script->text.count, 0);
    else
        buffer_free(&script->text);
}

static bool read_own_file(struct v8 *v8, uint64_t object, struct buffer *ret)
{
    return v8_read_text(v8, v8_field(v8, object, NAME), MAX_NAME_UNITS, ret) &&
           (ret->count || v8_read_text(v8, v8_field(v8, object, v8->layout.release->script_url),
                                       MAX_NAME_UNITS, ret));
}

// What `eval` or `new Function` compiled goes by the file that did so.
static bool read_file_name(struct v8 *v8, uint64_t object, struct buffer *ret)
{
    ret->count = 0;
    if (!read_own_file(v8, object, ret))
        return false;
    uint64_t caller = ret->count ? 0 : v8_field(v8, object, EVAL_CALLER);
    uint64_t origin =
        v8_type(v8, caller) == v8->layout.shared_type ? v8_script_of_shared(v8, caller) : 0;
    if (v8_type(v8, origin) != v8->layout.script_type)
        return true;
    if (!read_own_file(v8, origin, ret))
        return false;
    if (ret->count)
        buffer_append(ret, " > eval");
    return true;
}

// Each worker numbers its scripts for itself, so the key has the name and the first words too.
// Returns 0 if the script cannot be read.
static uint64_t read_key(struct v8 *v8, uint64_t object, struct buffer *ret_file)
{
    uint64_t source = v8_script_source(v8, object);
    uint32_t length = v8_string_length(v8, source);
    uint16_t head[HASHED_UNITS] = {0};
    if (!v8_is_text(v8, source) || !v8_read_units(v8, source, 0, MIN(length, HASHED_UNITS), head) ||
        !read_file_name(v8, object, ret_file))
        return 0;
    uint64_t key = key_of_pair((uint32_t)v8_script_id(v8, object), length);
    return hash_bytes(head, sizeof head, hash_bytes(buffer_text(ret_file), ret_file->count, key));
}

static uint32_t read_script(struct v8 *v8, uint64_t object)
{
    CLEANUP(buffer_free) struct buffer file = {0};
    uint64_t key = read_key(v8, object, &file);
    uint32_t known = key ? id_map_get(&v8->script_ids, key) : NO_ID;
    if (!key || known != NO_ID)
        return known;
    uint64_t source = v8_script_source(v8, object);
    struct v8_script script = {.serial = v8->next_script_serial++,
                               .length = v8_string_length(v8, source),
                               .line_offset = small_integer(v8_field(v8, object, LINE_OFFSET)),
                               .column_offset = small_integer(v8_field(v8, object, COLUMN_OFFSET))};
    bool has_lines = script.length > MAX_SOURCE_UNITS || find_lines(v8, source, &script);
    // New strings move at each collection, and others take their place.
    v8_read_anew(v8);
    if (!has_lines || read_key(v8, object, &file) != key ||
        v8_script_source(v8, object) != source) {
        vec_free(&script.line_starts);
        return NO_ID;
    }
    script.file = file.count ? pool_text(&v8->strings, buffer_text(&file)) : NULL;
    keep_text_with_map(v8, object, &script);
    vec_push(&v8->scripts, copy_of_bytes(&script, sizeof script));
    return *id_map_slot(&v8->script_ids, key) = (uint32_t)v8->scripts.count - 1;
}

void v8_drop_source(struct v8_script *script)
{
    vec_free(&script->line_starts);
    buffer_free(&script->text);
}

struct v8_script *v8_script(struct v8 *v8, uint64_t object)
{
    enum { TRIES = 2 };
    if (v8_type(v8, object) != v8->layout.script_type)
        return NULL;
    uint64_t place = hash_pair(object, (uint32_t)v8_script_id(v8, object));
    uint32_t number = id_map_get(&v8->script_ids, place);
    for (int i = 0; i < TRIES && number == NO_ID; i++)
        if ((number = read_script(v8, object)) != NO_ID)
            *id_map_slot(&v8->script_ids, place) = number;
    return number == NO_ID ? NULL : v8->scripts.items[number];
}

struct code_position v8_place(const struct v8_script *script, uint32_t source)
{
    struct code_position place = {.inlined = NO_ID, .file = script->file};
    if (!script->length || source > script->length || !script->line_starts.count)
        return place;
    const uint32_t *starts = script->line_starts.items;
    size_t line = count_before(i, script->line_starts.count, starts[i] <= source);
    int64_t column =
        (int64_t)source - starts[line - 1] + 1 + (line == 1 ? script->column_offset : 0);
    place.line = (uint32_t)MAX((int64_t)line + script->line_offset, 0);
    place.column = place.line ? (uint32_t)MAX(column, 1) : 0;
    return place;
}
