#include "format/text/folded.h"

#include "format/spool.h"
#include "format/text/event_types.h"
#include "format/text/frame_set.h"
#include "format/text/lines.h"

enum { LINES_TO_RECOGNIZE = 32 };

// A sample counts up to 2^32, so this bounds how many a short file can make.
#define MAX_TOTAL (UINT64_C(1) << 46)

struct folded_parser {
    struct source *source;
    struct line_reader lines;
    struct frame_set frames;
    struct spooled_sample sample;
    uint64_t total;
};

static bool split_line(struct piece line, struct piece *ret_stack, uint64_t *ret_count)
{
    if (!is_decimal(take_last_word(&line), ret_count) || is_empty(trimmed(line)))
        return false;
    *ret_stack = (struct piece){line.at, trimmed(line).end};
    return !has_nul(line);
}

static bool is_comment(struct piece line)
{
    return is_empty(trimmed(line)) || *line.at == '#';
}

static void read_comment(struct source *source, struct piece line)
{
    if (!take_prefix(&line, FOLDED_WEIGHT_COMMENT))
        return;
    AUTO_FREE char *text = xstrndup(line.at, piece_length(line));
    double weight = strtod(text, NULL);
    if (weight > source->hidden_sample_weight && weight < (double)MAX_TOTAL)
        source->hidden_sample_weight = weight;
}

static bool recognize(const struct mapped_file *file)
{
    struct line_reader lines = {.file = file};
    unsigned good = 0, bad = 0;
    for (struct piece line; good + bad < LINES_TO_RECOGNIZE && next_line(&lines, &line);) {
        struct piece stack;
        uint64_t count;
        if (!is_comment(line))
            ++*(split_line(line, &stack, &count) ? &good : &bad);
    }
    return good && good >= bad;
}

// Flame graph tools mark the kind of a frame after its name.
static struct named_frame parse_frame(struct piece text, struct string_pool *strings)
{
    struct named_frame frame = {.outer = NO_ID};
    if (take_suffix(&text, "_[k]"))
        frame.kind = FRAME_KERNEL;
    else if (take_suffix(&text, "_[j]") || take_suffix(&text, "_[i]"))
        frame.kind = FRAME_JIT;
    if (!is_empty(text) && !piece_is(text, "[unknown]"))
        frame.symbol = pool_piece(strings, text);
    return frame;
}

// A Java class is written "Lpackage/Name;::method", whose semicolon divides nothing.
static const char *last_divider(struct piece stack)
{
    const char *divider = memrchr(stack.at, ';', piece_length(stack));
    while (divider && take_prefix(&(struct piece){divider, stack.end}, ";::")) {
        const char *before = memrchr(stack.at, ';', (size_t)(divider - stack.at));
        if (*(before ? before + 1 : stack.at) != 'L')
            break;
        divider = before;
    }
    return divider;
}

uint64_t folded_line_without_count(const struct mapped_file *file)
{
    struct line_reader lines = {.file = file};
    uint64_t first = 0, count;
    unsigned stacks = 0, others = 0;
    for (struct piece line, stack;
         stacks + others < LINES_TO_RECOGNIZE && next_line(&lines, &line);) {
        if (is_comment(line))
            continue;
        const char *divider = last_divider(trimmed(line));
        bool is_stack = divider && divider + 1 < trimmed(line).end && !is_blank(divider[1]);
        bool is_markup = *line.at == '{' || *line.at == '<';
        ++*(is_stack && !is_markup && !has_nul(line) ? &stacks : &others);
        if (!first && !split_line(line, &stack, &count))
            first = lines.number;
    }
    return stacks > others ? first : 0;
}

static void read_frames(struct folded_parser *parser, struct piece stack)
{
    struct event_log *log = &parser->source->log;
    parser->sample.frames.count = 0;
    for (bool has_more = true; has_more;) {
        const char *divider = last_divider(stack);
        struct piece text = {divider ? divider + 1 : stack.at, stack.end};
        struct hash128 key = frame_key(text, KEY_CHAIN);
        uint32_t frame = frame_set_get(&parser->frames, key);
        if (frame == NO_ID)
            frame = frame_set_add(&parser->frames, key, parse_frame(text, &log->strings));
        vec_push(&parser->sample.frames, frame);
        has_more = divider != NULL;
        stack.end = divider;
    }
}

static void read_line(struct folded_parser *parser, struct piece line)
{
    struct piece stack;
    uint64_t count;
    if (!split_line(line, &stack, &count)) {
        warn_of_line(&parser->lines, parser->source,
                     "not a stack followed by a whole number, and was skipped");
        return;
    }
    if (count > MAX_TOTAL - parser->total) {
        warn_of_line(&parser->lines, parser->source,
                     "its count takes the total past 2^46, and was skipped");
        return;
    }
    parser->total += count;
    read_frames(parser, stack);
    for (struct spooled_sample *sample = &parser->sample; count; count -= sample->count) {
        sample->period = sample->count = (uint32_t)MIN(count, UINT32_MAX);
        spool_add(parser->source->reader, sample);
    }
}

static bool open_folded(struct source *source, struct error *err)
{
    struct spool *spool = spool_create(source);
    vec_push(&spool->threads, (struct spooled_thread){0});
    vec_push(&source->log.types, event_type_named(UNTOLD_EVENT, false, &source->log.strings));
    vec_last(&source->log.types).has_stacks = true;
    struct folded_parser parser = {
        .source = source, .lines.file = &source->file, .frames.log = &source->log};
    for (struct piece line; next_line(&parser.lines, &line);)
        if (is_comment(line))
            read_comment(source, line);
        else
            read_line(&parser, line);
    finish_line_warnings(&parser.lines, source);
    frame_set_free(&parser.frames);
    vec_free(&parser.sample.frames);
    return spool_finish(source, err);
}

const struct source_format folded_format = {.recognize = recognize,
                                            .open = open_folded,
                                            .read_samples = spool_read_samples,
                                            .close = spool_close};
