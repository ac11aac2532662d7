#include "format/cpuprofile/document.h"

#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <yajl/yajl_parse.h>

// The old layout nests twice for each frame.
enum { MAX_DEPTH = 16384, BLOCK_BYTES = 1 << 20, MAX_NODES = 1 << 30 };

// What an object or an array is, or else the value that a key announces.
enum part {
    IGNORED,
    DOCUMENT,
    // Objects.
    PROFILE,
    NODE,
    CALL_FRAME,
    POSITION,
    // Arrays.
    NODES,
    CHILDREN,
    POSITIONS,
    SAMPLES,
    TIME_DELTAS,
    TIMESTAMPS,
    // Numbers.
    START_TIME,
    END_TIME,
    ID,
    PARENT,
    HIT_COUNT,
    LINE_NUMBER,
    COLUMN_NUMBER,
    LINE,
    TICKS,
    SAMPLE,
    TIME_DELTA,
    TIMESTAMP,
    CHILD, // an id, or in the old layout a node
    // Strings.
    FUNCTION_NAME,
    URL,
    // Signs of other files.
    TRACE_EVENTS,
    SELF_SIZE,
};

static const struct {
    const char *key;
    enum part within, part;
} keys[] = {
    {"id", NODE, ID},
    {"callFrame", NODE, CALL_FRAME},
    {"hitCount", NODE, HIT_COUNT},
    {"children", NODE, CHILDREN},
    {"parent", NODE, PARENT},
    {"positionTicks", NODE, POSITIONS},
    {"selfSize", NODE, SELF_SIZE},
    {"functionName", CALL_FRAME, FUNCTION_NAME},
    {"url", CALL_FRAME, URL},
    {"lineNumber", CALL_FRAME, LINE_NUMBER},
    {"columnNumber", CALL_FRAME, COLUMN_NUMBER},
    {"line", POSITION, LINE},
    {"ticks", POSITION, TICKS},
    {"nodes", PROFILE, NODES},
    {"head", PROFILE, NODE},
    {"samples", PROFILE, SAMPLES},
    {"timeDeltas", PROFILE, TIME_DELTAS},
    {"timestamps", PROFILE, TIMESTAMPS},
    {"startTime", PROFILE, START_TIME},
    {"endTime", PROFILE, END_TIME},
    {"profile", PROFILE, PROFILE}, // the inspector's answer, saved whole
    {"traceEvents", PROFILE, TRACE_EVENTS},
};

static const enum part items[] = {
    [DOCUMENT] = PROFILE,     [NODES] = NODE,     [CHILDREN] = CHILD,
    [POSITIONS] = POSITION,   [SAMPLES] = SAMPLE, [TIME_DELTAS] = TIME_DELTA,
    [TIMESTAMPS] = TIMESTAMP,
};

struct level {
    enum part part, next; // `next` is what the next value in it is
    uint32_t node;        // the innermost, or NO_ID
};

struct parser {
    struct importer *importer;
    struct cpuprofile *profile;
    yajl_handle yajl;
    VEC(struct level) levels;
    size_t block_start, last_token_block;
    int64_t last_timestamp;
    const char *fault;
};

static size_t start_of_json(const struct mapped_file *file)
{
    return file->size >= 3 && memcmp(file->data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

// Writers order the keys as they like, so any of the profile's may be the first.
bool cpuprofile_recognize(const struct mapped_file *file)
{
    enum { SEEN_BYTES = 4096 };
    size_t start = start_of_json(file);
    AUTO_FREE char *text =
        xstrndup((const char *)file->data + start, MIN(file->size - start, SEEN_BYTES));
    char first_key[32];
    if (sscanf(text, " { \"%31[^\"]", first_key) != 1)
        return false;
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i].within == PROFILE && text_equal(keys[i].key, first_key))
            return true;
    return strstr(text, "\"functionName\"") || strstr(text, "\"traceEvents\"");
}

// yajl's callbacks return 0 to stop.
static int refuse(struct parser *parser, const char *fault)
{
    parser->fault = fault;
    return 0;
}

static int refuse_type(struct parser *parser)
{
    return refuse(parser, "a value is not of the type that a .cpuprofile has there");
}

static struct level *top(struct parser *parser)
{
    parser->last_token_block = parser->block_start;
    return &vec_last(&parser->levels);
}

static int enter(struct parser *parser, enum part part, uint32_t node)
{
    if (parser->levels.count > MAX_DEPTH)
        return refuse(parser, "its JSON is nested more than 16,384 deep");
    vec_push(&parser->levels,
             (struct level){part, part < COUNT_OF(items) ? items[part] : IGNORED, node});
    return 1;
}

static int leave(void *context)
{
    struct parser *parser = context;
    top(parser);
    parser->levels.count--;
    return 1;
}

static int enter_node(struct parser *parser, uint32_t parent)
{
    struct cpuprofile *profile = parser->profile;
    if (profile->nodes.count >= MAX_NODES)
        return refuse(parser, "it has more than 2^30 nodes");
    uint64_t offset = parser->block_start + yajl_get_bytes_consumed(parser->yajl) - 1;
    vec_push(&profile->nodes,
             (struct profile_node){.offset = offset, .line = -1, .column = -1, .parent = parent});
    return enter(parser, NODE, (uint32_t)profile->nodes.count - 1);
}

static int on_object(void *context)
{
    struct parser *parser = context;
    struct cpuprofile *profile = parser->profile;
    struct level level = *top(parser);
    profile->is_old_layout |= level.part == PROFILE && level.next == NODE;
    if (level.next == NODE || level.next == CHILD)
        return enter_node(parser, level.node);
    if (level.next == POSITION) {
        struct profile_node *node = &profile->nodes.items[level.node];
        if (node->first_line + node->line_count != profile->lines.count)
            node->first_line = (uint32_t)profile->lines.count, node->line_count = 0;
        node->line_count++;
        vec_push(&profile->lines, (struct line_ticks){0});
    }
    return level.next <= POSITION ? enter(parser, level.next, level.node) : refuse_type(parser);
}

static int on_array(void *context)
{
    struct parser *parser = context;
    struct level level = *top(parser);
    bool fits = level.next == IGNORED || (level.next >= NODES && level.next <= TIMESTAMPS);
    return fits ? enter(parser, level.next, level.node) : refuse_type(parser);
}

static int on_key(void *context, const unsigned char *key, size_t length)
{
    struct parser *parser = context;
    struct level *level = top(parser);
    level->next = IGNORED;
    for (size_t i = 0; i < COUNT_OF(keys) && level->next == IGNORED; i++) {
        // The old layout has the frame's keys in the node.
        bool is_within =
            keys[i].within == level->part || (keys[i].within == CALL_FRAME && level->part == NODE);
        if (is_within && strlen(keys[i].key) == length && !memcmp(keys[i].key, key, length))
            level->next = keys[i].part;
    }
    if (level->next == TRACE_EVENTS)
        return refuse(parser, "this is a trace of events, not a .cpuprofile");
    if (level->next == SELF_SIZE)
        return refuse(parser, "this is a heap profile, not a .cpuprofile");
    return 1;
}

// Never out of the range of int64_t, nor of exact sums.
static double parse_number(const char *text, size_t length)
{
    enum { EXACT_DIGITS = 15 };
    uint64_t whole = 0;
    size_t count = 0;
    for (; count < MIN(length, EXACT_DIGITS) && text[count] >= '0' && text[count] <= '9'; count++)
        whole = 10 * whole + (uint64_t)(text[count] - '0');
    if (count == length)
        return (double)whole;
    AUTO_FREE char *copy = xstrndup(text, length);
    return fmax(-0x1p53, fmin(strtod(copy, NULL), 0x1p53));
}

static uint32_t as_count(int64_t value)
{
    return (uint32_t)MAX(0, MIN(value, (int64_t)INT32_MAX));
}

static int take_node_number(struct parser *parser, const struct level *level, int64_t value)
{
    struct cpuprofile *profile = parser->profile;
    struct profile_node *node = &profile->nodes.items[level->node];
    if (level->next == ID)
        node->id = value, node->has_id = true;
    else if (level->next == PARENT)
        node->parent_id = value, node->has_parent_id = true;
    else if (level->next == CHILD)
        vec_push(&profile->links, (struct child_link){level->node, value});
    else if (level->next == HIT_COUNT)
        node->hit_count = as_count(value);
    else if (level->next == LINE_NUMBER)
        node->line = value;
    else if (level->next == COLUMN_NUMBER)
        node->column = value;
    else if (level->next == LINE)
        vec_last(&profile->lines).line = as_count(value);
    else if (level->next == TICKS)
        vec_last(&profile->lines).ticks = as_count(value);
    else
        return refuse_type(parser);
    return 1;
}

static int on_number(void *context, const char *text, size_t length)
{
    struct parser *parser = context;
    struct cpuprofile *profile = parser->profile;
    const struct level *level = top(parser);
    if (level->next == IGNORED)
        return 1;
    double real = parse_number(text, length);
    int64_t value = llrint(real);
    switch (level->next) {
    case SAMPLE:
        buffer_varint(&profile->samples, (uint64_t)value);
        profile->sample_count++;
        return 1;
    case TIMESTAMP:
        profile->has_timestamps = true;
        value -= parser->last_timestamp;
        parser->last_timestamp += value;
        // fall through
    case TIME_DELTA:
        buffer_varint(&profile->time_steps_us, (uint64_t)value);
        profile->time_count++;
        return 1;
    case START_TIME:
    case END_TIME:
        *(level->next == START_TIME ? &profile->start_time : &profile->end_time) = real;
        return 1;
    default:
        return level->node == NO_ID ? refuse_type(parser) : take_node_number(parser, level, value);
    }
}

static int on_string(void *context, const unsigned char *text, size_t length)
{
    struct parser *parser = context;
    const struct level *level = top(parser);
    if (level->next != FUNCTION_NAME && level->next != URL)
        return level->next == IGNORED || refuse_type(parser);
    struct profile_node *node = &parser->profile->nodes.items[level->node];
    *(level->next == URL ? &node->url : &node->name) = import_text(parser->importer, text, length);
    return 1;
}

// A key whose value is null is absent. In an array, null would shift what follows.
static int on_null(void *context)
{
    const struct level *level = top(context);
    return level->part <= POSITION || refuse_type(context);
}

static int on_boolean(void *context, int value)
{
    (void)value;
    return top(context)->next == IGNORED || refuse_type(context);
}

static bool explain(const struct source *source, struct parser *parser, struct error *err)
{
    uint64_t offset = parser->block_start + yajl_get_bytes_consumed(parser->yajl);
    if (parser->fault)
        return fail_at(err, ERR_MALFORMED, source->name, offset, "%s", parser->fault);
    unsigned char *text = yajl_get_error(parser->yajl, false, NULL, 0);
    error_set_at(err, ERR_MALFORMED, source->name, offset, "bad JSON (%.*s)",
                 (int)strcspn((char *)text, "\n"), text);
    yajl_free_error(parser->yajl, text);
    return false;
}

static bool parse_blocks(const struct source *source, struct parser *parser, struct error *err)
{
    // yajl reads an unfinished token anew with each block.
    enum { MAX_TOKEN_BYTES = 16 << 20 };
    const struct mapped_file *file = &source->file;
    for (size_t at = start_of_json(file); at < file->size; at += BLOCK_BYTES) {
        if (at - parser->last_token_block > MAX_TOKEN_BYTES)
            return fail_at(err, ERR_UNSUPPORTED, source->name, at,
                           "a value is longer than the limit of 16 MB");
        parser->block_start = at;
        if (yajl_parse(parser->yajl, file->data + at, MIN(file->size - at, BLOCK_BYTES)))
            return explain(source, parser, err);
        mapped_file_release(file, at, at + BLOCK_BYTES);
    }
    return parser->levels.count == 1 ||
           fail_at(err, ERR_TRUNCATED, source->name, file->size, "its JSON is cut short");
}

bool cpuprofile_parse(const struct source *source, struct importer *importer,
                      struct cpuprofile *ret, struct error *err)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_key,
        .yajl_end_map = leave,
        .yajl_start_array = on_array,
        .yajl_end_array = leave,
    };
    struct parser parser = {.importer = importer, .profile = ret};
    parser.yajl = yajl_alloc(&callbacks, NULL, &parser);
    if (!parser.yajl)
        out_of_memory();
    yajl_config(parser.yajl, yajl_dont_validate_strings, 1); // Every output mends bad UTF-8.
    enter(&parser, DOCUMENT, NO_ID);
    bool ok = parse_blocks(source, &parser, err);
    yajl_free(parser.yajl);
    vec_free(&parser.levels);
    return ok;
}

void cpuprofile_free(struct cpuprofile *profile)
{
    vec_free(&profile->nodes);
    vec_free(&profile->links);
    vec_free(&profile->lines);
    buffer_free(&profile->samples);
    buffer_free(&profile->time_steps_us);
}
