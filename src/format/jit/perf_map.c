#include "format/jit/perf_map.h"

#include "base/file.h"
#include "event/clock.h"

#include <inttypes.h>

enum {
    READ_BYTES = 64 * 1024,
    MAX_LINE_BYTES = (1 << 20) + 64 /* a name and its numbers */,
    MAX_WARNED_LINES = 3
};

struct perf_map {
    struct code_source source;
    int fd;
    struct warnings *warnings;
    uint64_t offset, line_number, bad_lines;
    uint64_t last_read_ns;
    struct buffer unfinished; // the start of a line whose end has not come
    struct arena names;       // a load's key points here
};

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

static int hex_digit(char c)
{
    if (c >= '0' && c <= '9')
        return c - '0';
    c |= 0x20;
    return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

// A number, and the blanks that must follow it.
static bool take_hex(const char **text, const char *end, uint64_t *ret)
{
    const char *at = *text;
    if (end - at > 2 && at[0] == '0' && (at[1] | 0x20) == 'x')
        at += 2;
    const char *first = at;
    for (*ret = 0; at < end && hex_digit(*at) >= 0; at++) {
        if (*ret >> 60)
            return false;
        *ret = *ret << 4 | (uint64_t)hex_digit(*at);
    }
    if (at == first || (at < end && !is_blank(*at)))
        return false;
    while (at < end && is_blank(*at))
        at++;
    *text = at;
    return true;
}

const char *perf_map_parse_line(const char *line, size_t length, struct perf_map_line *ret)
{
    const char *end = line + length;
    while (line < end && is_blank(*line))
        line++;
    while (line < end && is_blank(end[-1]))
        end--;
    uint64_t size;
    if (!take_hex(&line, end, &ret->address))
        return "the address is no 64-bit hexadecimal number";
    if (!take_hex(&line, end, &size))
        return "the size is no hexadecimal number";
    if (size > UINT32_MAX || ret->address > UINT64_MAX - size)
        return "the size is too large";
    if (line == end)
        return "the name is missing";
    ret->size = (uint32_t)size;
    ret->name = line;
    ret->name_length = (size_t)(end - line);
    return NULL;
}

static void reject_line(struct perf_map *map, const char *cause)
{
    if (map->bad_lines++ < MAX_WARNED_LINES)
        warn_of(map->warnings, "%s: line %" PRIu64 ": %s; the line is not used", map->source.path,
                map->line_number, cause);
}

static void add_line(struct perf_map *map, const char *text, size_t length, uint64_t now_ns)
{
    if (!map->line_number++ && length >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0) {
        text += 3;
        length -= 3;
    }
    length = MIN(length, MAX_LINE_BYTES); // The middle of a longer one has been dropped.
    while (length && is_blank(text[length - 1]))
        length--;
    if (!length)
        return;
    struct perf_map_line line;
    const char *fault = perf_map_parse_line(text, length, &line);
    if (fault) {
        reject_line(map, fault);
        return;
    }
    struct code_event load = {
        .change = CODE_LOAD,
        .address = line.address,
        .size = line.size,
        .key = (uintptr_t)arena_text(&map->names, line.name, line.name_length),
    };
    if (map->source.timing == TIMING_STAMPED) {
        load.time_ns = map->last_read_ns;
        uint64_t waited_ms = subtract_saturating(now_ns, map->last_read_ns) / NS_PER_MS + 1;
        load.uncertain_ms = MIN(waited_ms, UNCERTAIN_FOR_EVER);
    }
    vec_push(&map->source.events, load);
}

static void add_whole_lines(struct perf_map *map, uint64_t now_ns)
{
    char *text = (char *)map->unfinished.items, *end = text + map->unfinished.count;
    for (char *newline; (newline = memchr(text, '\n', (size_t)(end - text))); text = newline + 1)
        add_line(map, text, (size_t)(newline - text), now_ns);
    // An endless line keeps only its start.
    map->unfinished.count = MIN((size_t)(end - text), MAX_LINE_BYTES);
    memmove(map->unfinished.items, text, map->unfinished.count);
}

static void read_more(struct code_source *source, uint64_t now_ns, bool is_last)
{
    struct perf_map *map = (struct perf_map *)source;
    for (size_t got = READ_BYTES; got == READ_BYTES;) {
        vec_reserve(&map->unfinished, READ_BYTES);
        got = read_at(map->fd, map->unfinished.items + map->unfinished.count, READ_BYTES,
                      map->offset);
        map->offset += got;
        map->unfinished.count += got;
        if (got)
            add_whole_lines(map, now_ns);
    }
    if (is_last && map->unfinished.count) {
        // Without its newline the name may be cut, and a wrong name is worse than none.
        bool has_bare_returns = memchr(map->unfinished.items, '\r', map->unfinished.count - 1);
        warn_of(map->warnings, "%s: line %" PRIu64 ": %s", source->path, map->line_number + 1,
                has_bare_returns
                    ? "lines end in a carriage return alone, not in a newline; they are not used"
                    : "the last line has no newline, so it may be cut; it is not used");
        map->unfinished.count = 0;
    }
    if (is_last && map->bad_lines > MAX_WARNED_LINES)
        warn_of(map->warnings, "%s: %" PRIu64 " more lines are not used", source->path,
                map->bad_lines - MAX_WARNED_LINES);
    map->last_read_ns = now_ns;
}

static bool describe(struct code_source *source, const struct code_event *load,
                     enum code_parts parts, struct arena *arena, struct code_details *ret)
{
    (void)parts;
    if (((struct perf_map *)source)->fd < 0)
        return false;
    const char *name = (const char *)(uintptr_t)load->key;
    *ret = (struct code_details){.raw_name = arena_text(arena, name, strlen(name)),
                                 .size = load->size};
    return true;
}

static void close_file(struct code_source *source)
{
    struct perf_map *map = (struct perf_map *)source;
    close_descriptor(&map->fd);
    buffer_free(&map->unfinished);
    arena_free(&map->names);
}

static void destroy(struct code_source *source)
{
    close_file(source);
    free(source);
}

struct code_source *perf_map_open(int fd, const char *path, uint64_t watched_since_ns,
                                  struct warnings *warnings)
{
    static const struct code_source_ops ops = {
        .read_more = read_more, .describe = describe, .destroy = destroy, .close_file = close_file};
    struct perf_map *map = xmalloc(sizeof *map);
    *map = (struct perf_map){
        .source = {.ops = &ops,
                   .path = path,
                   .process_time_ns = UINT64_MAX,
                   .timing = watched_since_ns == MAP_NOT_WATCHED ? TIMING_NONE : TIMING_STAMPED},
        .fd = fd,
        .warnings = warnings,
        .last_read_ns = watched_since_ns,
    };
    return &map->source;
}
