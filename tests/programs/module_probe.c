// Usage: module_probe [--live] [--symfs DIR] [--release RELEASE]
// Reads commands, each a JSON array on one line, and answers each with one line of JSON. Numbers go
// both ways as hexadecimal strings. tests/e2e/probe.py is the other end.
#include "base/file.h"
#include "base/text.h"
#include "binary/debuginfod.h"
#include "binary/stored/symbols.h"
#include "binary/windows/symbols.h"

#include <cJSON.h>
#include <inttypes.h>
#include <stdio.h>

struct probe_state {
    struct module_set *set;
    struct warnings warnings;
    struct module *module;
    struct arena arena;
};

static const char *text_at(const cJSON *arguments, int index)
{
    const char *text = cJSON_GetStringValue(cJSON_GetArrayItem(arguments, index));
    return text ? text : "";
}

static uint64_t number_at(const cJSON *arguments, int index)
{
    return strtoull(text_at(arguments, index), NULL, 16);
}

static cJSON *json_number(uint64_t value)
{
    char text[sizeof "0x" + 16];
    snprintf(text, sizeof text, "0x%" PRIx64, value);
    return cJSON_CreateString(text);
}

static cJSON *json_text(const char *text)
{
    return text ? cJSON_CreateString(text) : cJSON_CreateNull();
}

#define JSON_LIST(...) json_list((cJSON *[]){__VA_ARGS__, NULL})

static cJSON *json_list(cJSON **items)
{
    cJSON *list = cJSON_CreateArray();
    for (; *items; items++)
        cJSON_AddItemToArray(list, *items);
    return list;
}

static cJSON *json_bytes(const uint8_t *bytes, size_t size)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    for (size_t i = 0; i < size; i++)
        buffer_format(&text, "%02x", bytes[i]);
    return cJSON_CreateString(buffer_text(&text));
}

static size_t parse_bytes(const char *text, struct arena *arena, const uint8_t **ret)
{
    size_t size = strlen(text) / 2;
    uint8_t *bytes = arena_alloc(arena, size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)strtoul((char[]){text[2 * i], text[2 * i + 1], '\0'}, NULL, 16);
    *ret = bytes;
    return size;
}

static cJSON *json_frames(const struct source_frame *frames, uint32_t count)
{
    cJSON *list = cJSON_CreateArray();
    for (uint32_t i = 0; i < count; i++)
        cJSON_AddItemToArray(list, JSON_LIST(json_text(frames[i].symbol), json_text(frames[i].file),
                                             json_number(frames[i].line),
                                             json_text(frames[i].declared_file),
                                             json_number(frames[i].declared_line)));
    return list;
}

// kind, path, build id, inode, is 32-bit, address of _text
static cJSON *choose_module(struct probe_state *state, const cJSON *arguments)
{
    const uint8_t *id;
    size_t id_size = parse_bytes(text_at(arguments, 3), &state->arena, &id);
    struct module_identity identity = {
        .kind = number_at(arguments, 1),
        .path = text_at(arguments, 2),
        .build_id = build_id_from(id, id_size),
        .inode = number_at(arguments, 4),
        .is_32_bit = number_at(arguments, 5),
        .anchor_symbol = number_at(arguments, 6) ? "_text" : NULL,
        .anchor_address = number_at(arguments, 6),
    };
    state->module = module_set_get(state->set, &identity);
    return cJSON_CreateNull();
}

// pid, start, end
static cJSON *hold(struct probe_state *state, const cJSON *arguments)
{
    module_hold(state->module, (uint32_t)number_at(arguments, 1), number_at(arguments, 2),
                number_at(arguments, 3));
    return cJSON_CreateNull();
}

// offset...
static cJSON *resolve(struct probe_state *state, const cJSON *arguments)
{
    cJSON *list = cJSON_CreateArray();
    for (const cJSON *item = arguments->child->next; item; item = item->next) {
        struct native_place place;
        module_resolve(state->module, strtoull(item->valuestring, NULL, 16), true, &state->arena,
                       &place);
        cJSON_AddItemToArray(
            list, JSON_LIST(json_number(place.gap), json_number(place.svma),
                            json_text(place.symbol.name), json_number(place.symbol.svma),
                            json_number(place.symbol.size), json_number(place.symbol.is_thumb),
                            json_frames(place.frames, place.frame_count)));
    }
    return list;
}

// svma
static cJSON *symbol_at(struct probe_state *state, const cJSON *arguments)
{
    struct symbol symbol = {0};
    module_symbol_starting_at(state->module, number_at(arguments, 1), &symbol);
    return json_text(symbol.name);
}

// svma
static cJSON *function_code(struct probe_state *state, const cJSON *arguments)
{
    struct symbol symbol;
    struct function_code code;
    if (!module_symbol_starting_at(state->module, number_at(arguments, 1), &symbol) ||
        !module_function_code(state->module, &symbol, &state->arena, &code))
        return cJSON_CreateNull();
    cJSON *ranges = cJSON_CreateArray();
    for (size_t i = 0; i < code.range_count; i++)
        cJSON_AddItemToArray(
            ranges, JSON_LIST(json_number(code.ranges[i].svma),
                              json_frames(code.ranges[i].frames, code.ranges[i].frame_count)));
    return JSON_LIST(json_bytes(code.bytes, symbol.size), ranges);
}

static cJSON *layout(struct probe_state *state, const cJSON *arguments)
{
    (void)arguments;
    const struct module_layout *found = module_layout(state->module);
    if (!found)
        return cJSON_CreateNull();
    cJSON *segments = cJSON_CreateArray(), *sections = cJSON_CreateArray();
    for (size_t i = 0; i < found->segment_count; i++) {
        const struct module_segment *segment = &found->segments[i];
        if (segment->is_executable)
            cJSON_AddItemToArray(segments,
                                 JSON_LIST(json_number(segment->file_offset),
                                           json_number(segment->svma), json_number(segment->size)));
    }
    for (size_t i = 0; i < found->section_count; i++)
        cJSON_AddItemToArray(sections, JSON_LIST(json_text(found->sections[i].name),
                                                 json_number(found->sections[i].svma),
                                                 json_number(found->sections[i].size)));
    return JSON_LIST(json_text(architecture_name(found->architecture)), segments, sections);
}

// wants code, offset...
static cJSON *encode(struct probe_state *state, const cJSON *arguments)
{
    VEC(struct sampled_offset) offsets = {0};
    for (const cJSON *item = cJSON_GetArrayItem(arguments, 2); item; item = item->next)
        vec_push(&offsets, (struct sampled_offset){strtoull(item->valuestring, NULL, 16),
                                                   number_at(arguments, 1)});
    CLEANUP(buffer_free) struct buffer blob = {0};
    stored_symbols_encode(state->module, offsets.items, offsets.count, &blob);
    vec_free(&offsets);
    return json_bytes(blob.items, blob.count);
}

// blob
static cJSON *load(struct probe_state *state, const cJSON *arguments)
{
    struct stored_symbols stored_symbols;
    struct error err;
    stored_symbols.size = parse_bytes(text_at(arguments, 1), &state->arena, &stored_symbols.bytes);
    return json_text(stored_symbols_load(state->set, stored_symbols, &err) ? NULL : err.text);
}

static cJSON *warnings(struct probe_state *state, const cJSON *arguments)
{
    (void)arguments;
    cJSON *list = cJSON_CreateArray();
    vec_each (text, &state->warnings.texts.strings)
        cJSON_AddItemToArray(list, json_text(*text));
    return list;
}

static void answer(struct probe_state *state, const char *line)
{
    static const struct {
        const char *name;
        cJSON *(*run)(struct probe_state *state, const cJSON *arguments);
    } commands[] = {
        {"module", choose_module}, {"hold", hold},     {"resolve", resolve},
        {"symbol", symbol_at},     {"layout", layout}, {"code", function_code},
        {"encode", encode},        {"load", load},     {"warnings", warnings},
    };
    cJSON *arguments = cJSON_Parse(line), *result = NULL;
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (text_equal(commands[i].name, text_at(arguments, 0)))
            result = commands[i].run(state, arguments);
    AUTO_FREE char *text = cJSON_PrintUnformatted(result);
    puts(text ? text : "unknown command");
    fflush(stdout);
    cJSON_Delete(result);
    cJSON_Delete(arguments);
}

static void ignore_progress(const struct download_progress *progress)
{
    (void)progress;
}

int main(int argc, char **argv)
{
    debuginfod_enable(ignore_progress);
    struct module_search search = {.load_windows_symbols = windows_symbols_load};
    for (int i = 1; i < argc; i++) {
        if (text_equal(argv[i], "--live"))
            search.is_live = true;
        else if (text_equal(argv[i], "--symfs"))
            search.symfs = argv[++i];
        else if (text_equal(argv[i], "--release"))
            search.kernel_release = argv[++i];
    }
    struct probe_state state = {.warnings = WARNINGS_INIT};
    state.set = module_set_create(&search, &state.warnings);
    AUTO_FREE char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, stdin) > 0;)
        answer(&state, line);
    module_set_destroy(state.set);
    warnings_free(&state.warnings);
    arena_free(&state.arena);
    return 0;
}
