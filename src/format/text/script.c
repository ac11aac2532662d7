// The text that `perf script` prints, in any layout of its -F fields.
#include "format/text/event_types.h"
#include "format/text/frame_set.h"
#include "format/text/lines.h"
#include "format/text/script_frame.h"
#include "format/text/script_layout.h"
#include "format/text/script_record.h"
#include "format/text/script_threads.h"

enum { MAX_EVENT_TYPES = 4096 };

enum state {
    BETWEEN_SAMPLES,
    AFTER_HEADER, // that has no address, so a call chain may follow
    AFTER_GAP,    // a blank line followed such a header
    IN_CHAIN,
    AFTER_ADDRESS, // a sample of one line, which a source line may follow
    SKIPPING,      // the frames of a header that could not be read
};

struct script_parser {
    struct source *source;
    struct event_log *log;
    struct script_layout layout;
    struct line_reader lines;
    struct frame_set frames;
    struct script_threads threads;
    struct id_map type_of_name;

    enum state state;
    struct spooled_sample sample;
};

// Text that is cut within a path or a symbol may end in a parenthesis too.
static bool ends_with_library(const struct frame_text *frame)
{
    return !is_empty(frame->library) && strchr("/[.", *frame->library.at) &&
           !piece_find(frame->symbol, " (/");
}

// NO_ID if the text is no frame, or may be only the start of one.
static uint32_t frame_of(struct script_parser *parser, struct piece text, uint64_t context)
{
    struct hash128 key = frame_key(text, context);
    uint32_t id = frame_set_get(&parser->frames, key);
    struct frame_text parsed;
    if (id != NO_ID || !parse_frame_text(text, parser->layout.has_libraries, &parsed))
        return id;
    if (parser->lines.is_cut && !ends_with_library(&parsed))
        return NO_ID;
    return frame_set_add(&parser->frames, key,
                         frame_of_text(&parsed, context == KEY_CHAIN, &parser->log->strings));
}

static void end_sample(struct script_parser *parser, enum state next)
{
    struct spooled_sample *sample = &parser->sample;
    enum state state = parser->state;
    parser->state = next;
    if (state == BETWEEN_SAMPLES || state == SKIPPING)
        return;
    if (!sample->frames.count)
        vec_push(&sample->frames, frame_set_unknown(&parser->frames));
    frame_set_join_inlined(&parser->frames, &sample->frames);
    const uint32_t *jit_pids = parser->frames.jit_pids.items;
    const uint32_t *jit_frame = vec_find(frame, &sample->frames, jit_pids[*frame]);
    if (jit_frame)
        script_threads_note_pid(&parser->threads, sample->thread, jit_pids[*jit_frame]);
    struct event_type *type = &parser->log->types.items[sample->type];
    type->has_stacks |= state == IN_CHAIN;
    type->has_branches |= sample->branches.count > 0;
    parser->source->end_ns = MAX(parser->source->end_ns, sample->time_ns);
    spool_add(parser->source->reader, sample);
}

static void warn(struct script_parser *parser, const char *what)
{
    warn_of_line(&parser->lines, parser->source,
                 parser->lines.is_cut ? "the file ends within this line, which was left out"
                                      : what);
}

// NO_ID past the limit.
static uint32_t type_of(struct script_parser *parser, const struct script_header *header)
{
    struct event_log *log = parser->log;
    if (log->types.count && piece_is(header->event, log->types.items[parser->sample.type].name))
        return parser->sample.type;
    const char *name = is_empty(header->event) ? pool_text(&log->strings, UNTOLD_EVENT)
                                               : pool_piece(&log->strings, header->event);
    uint32_t *type = id_map_slot(&parser->type_of_name, (uintptr_t)name);
    if (*type == NO_ID && log->types.count < MAX_EVENT_TYPES) {
        *type = (uint32_t)log->types.count;
        vec_push(&log->types, event_type_named(name, header->has_period, &log->strings));
    }
    return *type;
}

static void read_branches(struct script_parser *parser, struct piece trailer)
{
    if (parser->lines.is_cut || !parse_branches(trailer, &parser->sample.branches)) {
        parser->sample.branches.count = 0;
        warn_of_line(&parser->lines, parser->source,
                     "its branch stack is damaged, and was left out");
    }
}

// The sampled address, if the line has one, and the branches. False if it is damaged.
static bool read_rest(struct script_parser *parser, struct piece rest)
{
    uint32_t frame = frame_set_get(&parser->frames, frame_key(trimmed(rest), KEY_SAMPLED));
    struct piece trailer = {frame == NO_ID ? start_of_trailer(rest) : rest.end, rest.end};
    if (frame == NO_ID) {
        struct piece text = find_sampled_address((struct piece){rest.at, trailer.at});
        frame = is_empty(text) ? NO_ID : frame_of(parser, text, KEY_SAMPLED);
        if (frame == NO_ID && (!is_empty(text) || parser->lines.is_cut))
            return false;
    }
    if (!is_empty(trailer))
        read_branches(parser, trailer);
    const u64_vec *branches = &parser->sample.branches;
    if (frame != NO_ID)
        vec_push(&parser->sample.frames, frame);
    parser->state = frame != NO_ID || branches->count ? AFTER_ADDRESS : AFTER_HEADER;
    return true;
}

static bool begin_sample(struct script_parser *parser, const struct script_header *header)
{
    struct spooled_sample *sample = &parser->sample;
    uint32_t type = type_of(parser, header);
    if (type == NO_ID)
        return false;
    sample->type = type;
    sample->time_ns = header->time_ns;
    sample->period = header->has_period ? header->period : 1;
    sample->frames.count = sample->branches.count = 0;
    if (!read_rest(parser, header->rest))
        return false;
    sample->thread = script_thread_of(&parser->threads, header, &parser->log->strings);
    return true;
}

static bool read_record(struct script_parser *parser, const struct script_header *header)
{
    size_t count = parser->log->changes.count;
    if (parser->lines.is_cut &&
        !take_suffix(&(struct piece){header->rest.at, header->rest.end}, ")"))
        return false;
    if (!parse_record_line(header->rest, header->time_ns, parser->log))
        return false;
    if (parser->log->changes.count > count)
        script_threads_note_change(&parser->threads, &vec_last(&parser->log->changes));
    return true;
}

static void take_header(struct script_parser *parser, struct script_header *header)
{
    // Without times, the order of the lines decides which mappings a sample sees.
    if (parser->layout.lacks_time)
        header->time_ns = parser->lines.number;
    end_sample(parser, SKIPPING);
    if (header->is_record && !read_record(parser, header))
        warn(parser, "this PERF_RECORD line cannot be read, and was skipped");
    else if (!header->is_record && (has_nul(header->name) || !begin_sample(parser, header)))
        warn(parser, "this sample cannot be read, and was skipped");
    else if (header->is_record)
        parser->state = BETWEEN_SAMPLES;
}

static void begin_bare_sample(struct script_parser *parser, struct piece line)
{
    struct piece nothing = {line.at, line.at};
    take_header(parser, &(struct script_header){nothing, nothing, nothing});
}

static void read_frame(struct script_parser *parser, struct piece line)
{
    if (parser->state == BETWEEN_SAMPLES && !parser->layout.has_headers)
        begin_bare_sample(parser, line);
    if (parser->state == BETWEEN_SAMPLES || parser->state == AFTER_ADDRESS) {
        end_sample(parser, SKIPPING);
        warn(parser, "this call chain belongs to no sample, and was skipped");
    }
    if (parser->state == SKIPPING)
        return;
    uint32_t frame = frame_of(parser, line, KEY_CHAIN);
    if (frame == NO_ID) {
        warn(parser, "this frame cannot be read, and is shown as [unknown]");
        frame = frame_set_unknown(&parser->frames);
    }
    vec_push(&parser->sample.frames, frame);
    parser->state = IN_CHAIN;
}

// A name of 14 characters is indented just as a source line is.
static bool is_untimed_sample(const struct script_parser *parser, struct piece line)
{
    struct script_header header;
    if (!parser->layout.lacks_time || parser->state != AFTER_ADDRESS)
        return false;
    parse_untimed_header(line, &parser->layout, &header);
    return !is_empty(find_sampled_address(header.rest));
}

static bool read_source_line(struct script_parser *parser, struct piece line)
{
    if (!parser->sample.frames.count || parser->lines.is_cut || !take_prefix(&line, "  ") ||
        is_blank(*line.at))
        return false;
    uint32_t *last = &vec_last(&parser->sample.frames);
    uint64_t context = KEY_SOURCE + (uint64_t)*last;
    uint32_t id = frame_set_get(&parser->frames, frame_key(line, context));
    if (id == NO_ID) {
        struct piece text = {line.at, start_of_trailer(line)};
        struct hash128 key = frame_key(text, context);
        struct named_frame frame = parser->log->named_frames.items[*last];
        if (is_untimed_sample(parser, line) ||
            !parse_source_line(text, &parser->log->strings, &frame))
            return false;
        id = frame_set_get(&parser->frames, key);
        id = id == NO_ID ? frame_set_add(&parser->frames, key, frame) : id;
        read_branches(parser, (struct piece){text.end, line.end});
    }
    *last = id;
    return true;
}

// A line that goes on with the open sample, and is not indented by a tab.
static bool read_continuation(struct script_parser *parser, struct piece line)
{
    enum state state = parser->state;
    if (state == BETWEEN_SAMPLES)
        return false;
    if (state == SKIPPING)
        return is_loose_frame(line) || start_of_trailer(line) == line.at;
    if (*line.at == '|' || read_source_line(parser, line)) // the first is of the `srccode` field
        return true;
    if (state == AFTER_ADDRESS)
        return false;
    if (*line.at == ' ' && start_of_trailer(line) == line.at) {
        read_branches(parser, line);
        end_sample(parser, BETWEEN_SAMPLES);
        return true;
    }
    if (!is_loose_frame(line))
        return false;
    read_frame(parser, line);
    return true;
}

static bool fits_layout(const struct script_header *header, const struct script_layout *layout)
{
    if (header->is_record)
        return true;
    return header->has_time != layout->lacks_time &&
           (layout->lacks_event || !is_empty(header->event)) &&
           (header->has_time || header->has_tid || layout->lacks_tid);
}

static void read_blank_line(struct script_parser *parser, struct piece line)
{
    if (parser->state == BETWEEN_SAMPLES && !parser->layout.has_headers) {
        if (parser->lines.position < parser->source->file.size)
            begin_bare_sample(parser, line);
    } else if (parser->state == AFTER_HEADER && parser->layout.has_headers) {
        parser->state = AFTER_GAP;
    } else {
        end_sample(parser, BETWEEN_SAMPLES);
    }
}

static void refuse_line(struct script_parser *parser)
{
    // Left out in silence, it would join the frames on either side as caller and callee.
    if (parser->state == IN_CHAIN) {
        vec_push(&parser->sample.frames, frame_set_unknown(&parser->frames));
        warn(parser, "this frame cannot be read, and is shown as [unknown]");
        return;
    }
    end_sample(parser, SKIPPING);
    warn(parser, "not a line of `perf script` like those before it, and was skipped");
}

static bool is_known_frame(const struct script_parser *parser, struct piece line)
{
    return parser->state == IN_CHAIN &&
           frame_set_get(&parser->frames, frame_key(line, KEY_CHAIN)) != NO_ID;
}

static void read_line(struct script_parser *parser, struct piece line)
{
    const struct script_layout *layout = &parser->layout;
    struct script_header header;
    if (is_empty(trimmed(line))) {
        read_blank_line(parser, line);
    } else if (*line.at == '\t' || is_known_frame(parser, line)) {
        read_frame(parser, line);
    } else if (is_script_comment(line)) {
        parse_comment_line(line, parser->log);
    } else if (parse_timed_header(line, layout, &header) || !read_continuation(parser, line)) {
        if (!header.has_time)
            parse_untimed_header(line, layout, &header);
        if (fits_layout(&header, layout))
            take_header(parser, &header);
        else
            refuse_line(parser);
    }
}

static bool recognize(const struct mapped_file *file)
{
    return learn_script_layout(file, &(struct script_layout){0});
}

static bool open_script(struct source *source, struct error *err)
{
    struct spool *spool = spool_create(source);
    struct event_log *log = &source->log;
    struct script_parser parser = {.source = source,
                                   .log = log,
                                   .lines.file = &source->file,
                                   .frames.log = log,
                                   .sample.count = 1};
    learn_script_layout(&source->file, &parser.layout);
    log->has_times = !parser.layout.lacks_time;
    for (struct piece line; next_line(&parser.lines, &line);)
        read_line(&parser, line);
    end_sample(&parser, BETWEEN_SAMPLES);
    finish_line_warnings(&parser.lines, source);
    settle_chain_addresses(log);
    script_threads_finish(&parser.threads, spool, log);
    if (!log->types.count)
        vec_push(&log->types, event_type_named(UNTOLD_EVENT, false, &log->strings));

    frame_set_free(&parser.frames);
    id_map_free(&parser.type_of_name);
    vec_free(&parser.sample.frames);
    vec_free(&parser.sample.branches);
    return spool_finish(source, err);
}

const struct source_format perf_script_format = {.recognize = recognize,
                                                 .open = open_script,
                                                 .read_samples = spool_read_samples,
                                                 .close = spool_close};
