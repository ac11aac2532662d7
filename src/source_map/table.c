#include "source_map/table.h"

#include "base/search.h"
#include "base/text.h"
#include "base/url.h"

#include <cJSON.h>
#include <limits.h>

enum { GENERATED_COLUMN, SOURCE, ORIGINAL_LINE, ORIGINAL_COLUMN, NAME, FIELD_COUNT };

// A generated line with more is a minifier's, and stands for no one original line.
enum { MAX_SEGMENTS_IN_LINE = 1024 };

struct parser {
    const char *directory;
    struct string_pool *strings;
    struct map_table *table;
    struct error *err;
};

// What one section of an index map counts from.
struct origin {
    struct text_place place;
    size_t source, name;
};

static const cJSON *member(const cJSON *object, const char *name)
{
    return cJSON_GetObjectItemCaseSensitive(object, name);
}

// Base64 digits, least significant first: bit 5 says that more follow. The lowest bit is the sign.
static bool read_number(const char **text, int64_t *ret)
{
    int64_t value = 0;
    for (unsigned shift = 0; shift < 35; shift += 5) {
        int digit = base64_digit(**text);
        if (digit < 0)
            return false;
        ++*text;
        value |= (int64_t)(digit & 31) << shift;
        if (!(digit & 32)) {
            *ret = value & 1 ? -(value >> 1) : value >> 1;
            return true;
        }
    }
    return false;
}

// A segment is 1, 4 or 5 differences to the previous values. Returns how many, or 0 for a fault.
static int read_fields(const char **text, int64_t fields[FIELD_COUNT])
{
    int count = 0;
    for (int64_t difference; **text && **text != ',' && **text != ';'; count++) {
        if (count == FIELD_COUNT || !read_number(text, &difference))
            return 0;
        fields[count] += difference;
        if (fields[count] < 0 || fields[count] > INT32_MAX)
            return 0;
    }
    return count == 1 || count >= 4 ? count : 0;
}

// mappings = line (";" line)*; line = [segment ("," segment)*]
static bool read_mappings(struct parser *parser, const char *start, struct origin origin)
{
    struct map_table *table = parser->table;
    int64_t fields[FIELD_COUNT] = {[GENERATED_COLUMN] = origin.place.column};
    uint32_t line = origin.place.line;
    for (const char *text = start; *text;) {
        if (*text == ';') {
            line++;
            fields[GENERATED_COLUMN] = 0;
        }
        if (*text == ';' || *text == ',') {
            text++;
            continue;
        }
        int count = read_fields(&text, fields);
        size_t source = origin.source + (size_t)fields[SOURCE];
        size_t name = origin.name + (size_t)fields[NAME];
        if (!count || (count > SOURCE && source >= table->sources.count) ||
            (count > NAME && name >= table->names.count))
            return fail(parser->err, ERR_MALFORMED, "bad segment at character %td of \"mappings\"",
                        text - start);
        vec_push(
            &table->segments,
            (struct map_segment){
                .generated = {line, (uint32_t)fields[GENERATED_COLUMN]},
                .original = {(uint32_t)fields[ORIGINAL_LINE], (uint32_t)fields[ORIGINAL_COLUMN]},
                .source = count > SOURCE && table->sources.items[source] ? source : NO_ID,
                .name = count > NAME && table->names.items[name] ? name : NO_ID,
            });
    }
    return true;
}

static const char *resolve_source(struct parser *parser, const char *root, const char *source)
{
    if (!source)
        return NULL;
    if (!root || url_has_scheme(source))
        root = "";
    AUTO_FREE char *url =
        xasprintf("%s%s%s", root, !*root || ends_with(root, "/") ? "" : "/", source);
    AUTO_FREE char *path = url_to_path(url, parser->directory);
    return pool_text(parser->strings, path ? path : url);
}

static bool read_coordinate(const cJSON *offset, const char *name, uint32_t *ret)
{
    double value = cJSON_GetNumberValue(member(offset, name));
    if (!(value >= 0 && value <= INT32_MAX))
        return false;
    *ret = (uint32_t)value;
    return true;
}

static bool read_plain_map(struct parser *parser, const cJSON *map, struct text_place place)
{
    struct map_table *table = parser->table;
    const char *mappings = cJSON_GetStringValue(member(map, "mappings"));
    const char *root = cJSON_GetStringValue(member(map, "sourceRoot"));
    const cJSON *sources = member(map, "sources"), *names = member(map, "names");
    if (!mappings || !cJSON_IsArray(sources))
        return fail(parser->err, ERR_MALFORMED, "\"mappings\" or \"sources\" is missing");
    if (root && strlen(root) > PATH_MAX) // each source gets a copy
        return fail(parser->err, ERR_MALFORMED, "\"sourceRoot\" is longer than any path");

    struct origin origin = {place, table->sources.count, table->names.count};
    for (const cJSON *item = sources->child; item; item = item->next)
        vec_push(&table->sources, resolve_source(parser, root, cJSON_GetStringValue(item)));
    for (const cJSON *item = names ? names->child : NULL; item; item = item->next)
        vec_push(&table->names, pool_text(parser->strings, cJSON_GetStringValue(item)));
    return read_mappings(parser, mappings, origin);
}

// cJSON's limit on nesting bounds the recursion.
static bool read_map(struct parser *parser, const cJSON *map, struct text_place place)
{
    const cJSON *sections = member(map, "sections");
    if (!sections)
        return read_plain_map(parser, map, place);
    for (const cJSON *section = sections->child; section; section = section->next) {
        struct text_place start;
        if (!read_coordinate(member(section, "offset"), "line", &start.line) ||
            !read_coordinate(member(section, "offset"), "column", &start.column))
            return fail(parser->err, ERR_MALFORMED, "a section has no valid \"offset\"");
        start.column += start.line == 0 ? place.column : 0;
        start.line += place.line;
        // The section before ends here, even if this one starts with unmapped text.
        vec_push(&parser->table->segments,
                 (struct map_segment){.generated = start, .source = NO_ID, .name = NO_ID});
        if (!read_map(parser, member(section, "map"), start))
            return false;
    }
    return true;
}

static int compare_places(struct text_place a, struct text_place b)
{
    return a.line != b.line ? COMPARE(a.line, b.line) : COMPARE(a.column, b.column);
}

// Of segments at one place, the one that tells most comes last, where a search finds it.
static int compare_segments(const void *left, const void *right)
{
    const struct map_segment *a = left, *b = right;
    int order = compare_places(a->generated, b->generated);
    order = order ? order : COMPARE(b->source, a->source);
    order = order ? order : COMPARE(b->name, a->name);
    return order ? order : compare_places(a->original, b->original);
}

bool map_table_parse(struct buffer *json, const char *directory, struct string_pool *strings,
                     struct map_table *ret, struct error *err)
{
    const char *start = buffer_text(json), *end = start;
    // Servers put such a line first, so that the map cannot be run as a script.
    const char *text = starts_with(start, ")]}'") ? start + strcspn(start, "\n") : start;
    cJSON *map = cJSON_ParseWithOpts(text, &end, false);
    if (!map)
        return fail(err, ERR_MALFORMED, "bad JSON at byte %td%s", end - start,
                    *end == '[' || *end == '{' ? ", or nesting past the limit" : "");
    struct parser parser = {directory, strings, ret, err};
    bool is_read = read_map(&parser, map, (struct text_place){0});
    cJSON_Delete(map);
    vec_sort(&ret->segments, compare_segments);
    return is_read;
}

void map_table_free(struct map_table *table)
{
    vec_free(&table->segments);
    vec_free(&table->sources);
    vec_free(&table->names);
}

const struct map_segment *map_table_find(const struct map_table *table, struct text_place place)
{
    size_t before = count_before(i, table->segments.count,
                                 compare_places(table->segments.items[i].generated, place) <= 0);
    if (before == 0 || table->segments.items[before - 1].generated.line != place.line)
        return NULL;
    return &table->segments.items[before - 1];
}

const struct map_segment *map_table_find_line(const struct map_table *table, uint32_t line)
{
    const struct map_segment *last = map_table_find(table, (struct text_place){line, UINT32_MAX});
    for (const struct map_segment *other = last; other && other > table->segments.items;) {
        if ((--other)->generated.line != line)
            break;
        if (other->source != last->source || other->original.line != last->original.line ||
            last - other > MAX_SEGMENTS_IN_LINE)
            return NULL;
    }
    return last;
}
