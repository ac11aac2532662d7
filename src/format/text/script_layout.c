#include "format/text/script_layout.h"

#include "format/text/lines.h"
#include "format/text/script_frame.h"

enum { LINES_TO_LEARN = 2000, MAX_LINE_BYTES = 1 << 20 };

struct line_counts {
    unsigned timed, records, frames, libraries;
    unsigned untimed, with_event, with_cpu; // of headers that are surely such
    unsigned with_tid, without_tid;
    unsigned binary;
};

bool is_script_comment(struct piece line)
{
    struct script_header header;
    return take_prefix(&line, "#") &&
           (is_empty(line) || *line.at == ' ' ||
            (line.end[-1] != ' ' &&
             !parse_timed_header(line, &(struct script_layout){0}, &header)));
}

bool is_loose_frame(struct piece line)
{
    struct frame_text frame;
    return parse_frame_text(line, true, &frame) && (!is_empty(frame.library) || frame.is_inlined);
}

static bool count_frame(struct line_counts *counts, struct piece text)
{
    struct frame_text frame;
    if (!parse_frame_text(text, false, &frame))
        return false;
    counts->libraries += !is_empty(frame.library);
    return true;
}

// perf pads its fields and ends each with a blank, which sets even a line without an address apart
// from prose and from folded stacks.
static bool is_padded(struct piece line, const struct script_header *header)
{
    if (line.end[-1] != ' ')
        return false;
    if (!is_empty(header->event))
        return is_empty(trimmed(header->rest));
    return (header->has_tid || header->has_period) &&
           (is_empty(header->name) ||
            (*line.at == ' ' && header->name.end - line.at == NAME_WIDTH));
}

static bool has_code(const struct script_header *header)
{
    struct piece rest = {header->rest.at, start_of_trailer(header->rest)};
    struct piece frame = find_sampled_address(rest);
    if (rest.end < header->rest.end || is_loose_frame(frame))
        return true;
    return !is_empty(frame) && take_word(&frame).end - rest.at > ADDRESS_WIDTH;
}

static void count_header(struct line_counts *counts, struct piece line, bool precedes_frame)
{
    const struct script_layout unknown = {0};
    struct script_header header;
    if (!parse_timed_header(line, &unknown, &header))
        parse_untimed_header(line, &unknown, &header);
    if (header.is_record) {
        counts->records++;
        counts->timed += header.has_time;
        return;
    }
    if (!header.has_time && !precedes_frame && !has_code(&header) && !is_padded(line, &header))
        return;
    ++*(header.has_time ? &counts->timed : &counts->untimed);
    ++*(header.has_tid ? &counts->with_tid : &counts->without_tid);
    counts->with_event += !is_empty(header.event);
    counts->with_cpu += header.has_cpu;
    header.rest.end = start_of_trailer(header.rest);
    count_frame(counts, find_sampled_address(header.rest));
}

static bool is_frame(struct line_counts *counts, struct piece line, bool follows_header)
{
    struct script_header header;
    if (*line.at != '\t' && (!follows_header || !is_loose_frame(line) ||
                             parse_timed_header(line, &(struct script_layout){0}, &header)))
        return false;
    return count_frame(counts, line);
}

// Whether the line is a header that a call chain may follow.
static bool awaits_chain(struct piece line)
{
    struct script_header header;
    if (!parse_timed_header(line, &(struct script_layout){0}, &header))
        parse_untimed_header(line, &(struct script_layout){0}, &header);
    return is_empty(find_sampled_address(header.rest));
}

static bool is_binary(struct piece line)
{
    for (const char *at = line.at; at < line.end; at++)
        if ((unsigned char)*at < '\t')
            return true;
    return false;
}

bool learn_script_layout(const struct mapped_file *file, struct script_layout *ret)
{
    struct line_counts counts = {0};
    struct line_reader lines = {.file = file};
    struct piece line, held = {0}; // a line that is a header if a frame follows
    bool is_in_chain = false;
    for (unsigned seen = 0; seen < LINES_TO_LEARN && next_line(&lines, &line);) {
        if (is_script_comment(line))
            continue;
        seen++;
        counts.binary += is_binary(line);
        bool is_text =
            !is_empty(trimmed(line)) && piece_length(line) < MAX_LINE_BYTES && !has_nul(line);
        bool frame =
            is_text && is_frame(&counts, line, is_in_chain || (held.at && awaits_chain(held)));
        if (held.at)
            count_header(&counts, held, frame);
        counts.frames += frame;
        // What is indented within a chain is a source line or a branch stack.
        is_in_chain = frame || (is_in_chain && is_text &&
                                take_prefix(&(struct piece){line.at, line.end}, "  "));
        bool is_trailer = start_of_trailer(line) == line.at && counts.frames;
        held = is_text && !is_in_chain && !is_trailer ? line : (struct piece){0};
    }
    if (held.at && (!lines.is_cut || !(counts.timed + counts.untimed)))
        count_header(&counts, held, false);
    unsigned headers = counts.with_tid + counts.without_tid;
    *ret = (struct script_layout){.has_headers = headers || !counts.frames,
                                  .lacks_time = counts.timed <= counts.untimed,
                                  .lacks_cpu = counts.with_cpu * 4 < headers,
                                  .lacks_event = counts.with_event <= headers / 2,
                                  .lacks_tid = counts.without_tid > 0,
                                  .has_libraries = counts.libraries > 0};
    // Among the bytes of another format, a few lines may look right by chance.
    if (counts.binary > 2 * (headers + counts.records + counts.frames))
        return false;
    return headers || counts.records || (counts.frames && counts.frames >= lines.number / 4);
}
