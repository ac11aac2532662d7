#include "source_map/source_maps.h"

#include "base/file.h"
#include "base/text.h"
#include "base/url.h"
#include "source_map/script.h"

#include <sys/stat.h>
#include <unistd.h>

// A profile may name one file in many spellings, so their sum has a limit too.
enum { MAX_FILE_BYTES = 512 << 20, MAX_TOTAL_BYTES = 1 << 30 };

struct source_maps {
    const char *symfs;
    struct warnings *warnings;
    struct string_pool script_names;
    struct id_map script_ids;     // by name and text
    VEC(struct script *) scripts; // NULL for one without a map
    struct string_pool strings;
    uint64_t kept_bytes; // of maps and their scripts
};

struct source_maps *source_maps_create(const char *symfs, struct warnings *warnings)
{
    struct source_maps *maps = xcalloc(1, sizeof *maps);
    maps->symfs = symfs;
    maps->warnings = warnings;
    return maps;
}

static void script_destroy(struct script *script)
{
    if (!script)
        return;
    buffer_free(&script->bytes);
    map_table_free(&script->table);
    vec_free(&script->segment_offsets);
    free(script);
}

void source_maps_destroy(struct source_maps *maps)
{
    if (!maps)
        return;
    vec_each (script, &maps->scripts)
        script_destroy(*script);
    vec_free(&maps->scripts);
    pool_free(&maps->script_names);
    id_map_free(&maps->script_ids);
    pool_free(&maps->strings);
    free(maps);
}

// Reads only as much as the file claims to have, since some in /proc never end.
static bool read_text(const struct source_maps *maps, const char *path, struct buffer *ret,
                      struct error *err)
{
    AUTO_FREE char *moved = maps->symfs ? xasprintf("%s%s", maps->symfs, path) : NULL;
    path = moved && access(moved, F_OK) == 0 ? moved : path;
    AUTO_CLOSE int fd = open_regular(path, err);
    struct stat status;
    if (fd < 0)
        return false;
    if (fstat(fd, &status) != 0)
        return fail_os(err, "%s", path);
    if (status.st_size > MAX_FILE_BYTES)
        return fail(err, ERR_UNSUPPORTED, "%s: larger than the limit of %d MB", path,
                    MAX_FILE_BYTES >> 20);
    vec_reserve(ret, (size_t)status.st_size + 1);
    ret->count = read_at(fd, ret->items, (size_t)status.st_size, 0);
    return true;
}

// Commands that npm installs have no extension.
static bool may_be_script(const char *path)
{
    const char *extension = strrchr(path_basename(path), '.');
    return !extension || text_equal(extension, ".js") || text_equal(extension, ".mjs") ||
           text_equal(extension, ".cjs");
}

static bool read_map(struct source_maps *maps, const char *script_path, const char *url,
                     struct map_table *ret, struct error *err)
{
    if (maps->kept_bytes > MAX_TOTAL_BYTES)
        return fail(err, ERR_UNSUPPORTED, "other scripts and maps fill the limit of %d MB",
                    MAX_TOTAL_BYTES >> 20);
    CLEANUP(buffer_free) struct buffer json = {0};
    AUTO_FREE char *directory = path_directory(script_path);
    if (starts_with(url, "data:")) {
        if (!url_decode_data(url, &json))
            return fail(err, ERR_MALFORMED, "malformed data: URL");
        return map_table_parse(&json, directory, &maps->strings, ret, err);
    }
    AUTO_FREE char *path = url_to_path(url, directory);
    if (!path)
        return fail(err, ERR_UNSUPPORTED, "%.200s is no local file, and is not fetched", url);
    if (!read_text(maps, path, &json, err))
        return false;
    maps->kept_bytes += json.count;
    AUTO_FREE char *map_directory = path_directory(path);
    struct error cause;
    return map_table_parse(&json, map_directory, &maps->strings, ret, &cause) ||
           fail(err, cause.kind, "%s: %s", path, cause.text);
}

static bool load_script(struct source_maps *maps, const char *path, const struct script_text *text,
                        struct script *ret)
{
    struct error err;
    if (text)
        buffer_bytes(&ret->bytes, text->bytes, text->size);
    // A script that is gone may never have had a map, so that is no cause for a warning.
    else if (!read_text(maps, path, &ret->bytes, &err))
        return false;
    AUTO_FREE char *url = script_map_url(ret);
    if (!url)
        return false;
    if (!read_map(maps, path, url, &ret->table, &err)) {
        // Many packages, npm's own among them, are published without the maps that they name.
        if (err.kind != ERR_ABSENT || !strstr(path, "/node_modules/"))
            warn_of(
                maps->warnings,
                "%s: cannot use its source map (%s), so its generated names and lines are shown",
                path, err.text);
        return false;
    }
    maps->kept_bytes += ret->bytes.count;
    script_locate_segments(ret);
    return true;
}

static struct script *probe_script(struct source_maps *maps, const char *name,
                                   const struct script_text *text)
{
    bool is_url = starts_with(name, "file:");
    AUTO_FREE char *path = is_url ? url_to_path(name, "/") : xstrdup(name);
    if (!path || (!text && !may_be_script(path)))
        return NULL;
    struct script *script = xcalloc(1, sizeof *script);
    if (!load_script(maps, path, text, script)) {
        script_destroy(script);
        return NULL;
    }
    script->counts_byte_order_mark = (text || !is_url) && script_has_byte_order_mark(script);
    return script;
}

// One name may stand for several texts, one after the other or in several processes.
static const struct script *find_script(struct source_maps *maps,
                                        const struct code_details *details, const char *name)
{
    if (!name)
        return NULL;
    const struct script_text *text = NULL;
    for (uint32_t i = 0; i < details->text_count && !text; i++)
        text = text_equal(details->texts[i].file, name) ? &details->texts[i] : NULL;
    if (!text && *name != '/' && !starts_with(name, "file:///"))
        return NULL;
    uint32_t name_id = pool_id(&maps->script_names, name, strlen(name));
    uint32_t id = id_map_number(&maps->script_ids, hash_pair(name_id, text ? text->hash : 0));
    if (id == maps->scripts.count)
        vec_push(&maps->scripts, probe_script(maps, name, text));
    return maps->scripts.items[id];
}

// Engines count from 1, and maps from 0.
static struct text_place place_in_map(const struct script *script, uint32_t line, uint32_t column)
{
    bool is_shifted = script->counts_byte_order_mark && line == 1 && column > 1;
    return (struct text_place){line - 1, column - 1 - is_shifted};
}

// Leaves a place that has no original as it is. A column of 0 is unknown.
static void translate(const struct script *script, const char **file, uint32_t *line,
                      uint32_t *column)
{
    if (!script || *line == 0)
        return;
    const struct map_table *table = &script->table;
    const struct map_segment *segment =
        *column ? map_table_find(table, place_in_map(script, *line, *column))
                : map_table_find_line(table, *line - 1);
    if (!segment || segment->source == NO_ID)
        return;
    *file = table->sources.items[segment->source];
    *line = segment->original.line + 1;
    *column = *column ? segment->original.column + 1 : 0;
}

static void translate_function(struct source_maps *maps, const struct code_details *details,
                               struct function_name *function)
{
    const struct script *script = find_script(maps, details, function->file);
    if (!script)
        return;
    const struct map_table *table = &script->table;
    // This is the script's top level, which in a bundle belongs to no one source.
    if (function->line == 1 && function->column == 1) {
        if (table->sources.count == 1 && table->sources.items[0])
            function->file = table->sources.items[0];
        return;
    }
    if (function->name && function->line && function->column) {
        struct text_place place = place_in_map(script, function->line, function->column);
        const char *name = script_original_name(script, function->name, place);
        function->name = name ? name : function->name;
    }
    translate(script, &function->file, &function->line, &function->column);
}

void source_maps_apply(struct source_maps *maps, struct code_details *details)
{
    translate_function(maps, details, &details->function);
    for (uint32_t i = 0; i < details->position_count; i++) {
        struct code_position *position = &details->positions[i];
        translate(find_script(maps, details, position->file), &position->file, &position->line,
                  &position->column);
    }
    for (uint32_t i = 0; i < details->inline_count; i++) {
        struct inlined_call *call = &details->inlines[i];
        translate_function(maps, details, &call->function);
        translate(find_script(maps, details, call->call_file), &call->call_file, &call->call_line,
                  &call->call_column);
    }
}

const struct source_map_ops source_map_ops = {
    .create = source_maps_create, .apply = source_maps_apply, .destroy = source_maps_destroy};
