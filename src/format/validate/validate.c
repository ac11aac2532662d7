#include "format/validate/validate.h"

#include "base/sort.h"
#include "base/text.h"
#include "format/jit/jitdump.h"
#include "format/jit/marker_file.h"
#include "format/jit/perf_map.h"
#include "format/jit/side_file_records.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <unistd.h>

validator *validator_for(const struct validated_file *file)
{
    static const struct {
        const char *pattern;
        validator *validate;
    } names[] = {
        {"jit-*.dump", validate_jitdump},
        {"jit-*.side", validate_side_file},
        {"*.map", validate_perf_map},
        {"marker-*.txt", validate_marker_file},
    };
    if (jitdump_has_magic(file->bytes.data, file->bytes.size))
        return validate_jitdump;
    if (library_file_has_magic(file->bytes.data, file->bytes.size, SIDE_FILE_MAGIC))
        return validate_side_file;
    if (library_file_has_magic(file->bytes.data, file->bytes.size, MARKER_FILE_MAGIC))
        return validate_marker_file;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (fnmatch(names[i].pattern, path_basename(file->path), 0) == 0)
            return names[i].validate;
    return NULL;
}

struct line {
    const char *text;
    size_t length, offset, next_offset;
    uint64_t number;
    bool has_newline;
};

// Steps to the next line that is not blank. `line` starts as all zeros.
static bool next_line(const struct mapped_file *file, struct line *line)
{
    if (!line->number && file->size >= 3 && memcmp(file->data, "\xef\xbb\xbf", 3) == 0)
        line->next_offset = 3;
    while (line->next_offset < file->size) {
        line->offset = line->next_offset;
        line->text = (const char *)file->data + line->offset;
        const char *newline = memchr(line->text, '\n', file->size - line->offset);
        line->length = newline ? (size_t)(newline - line->text) : file->size - line->offset;
        line->has_newline = newline;
        line->next_offset += line->length + 1;
        line->number++;
        for (size_t i = 0; i < line->length; i++)
            if (line->text[i] != ' ' && line->text[i] != '\t' && line->text[i] != '\r')
                return true;
    }
    return false;
}

validator *validator_for_text(const struct validated_file *file)
{
    struct line line = {0};
    if (!next_line(&file->bytes, &line))
        return NULL;
    // A span's end is no smaller than its start, while code is smaller than its address.
    AUTO_FREE char *text = xstrndup(line.text, line.length);
    char *after_start, *after_end;
    uint64_t start = strtoull(text, &after_start, 10), end = strtoull(after_start, &after_end, 10);
    if (after_end > after_start && (*after_end == ' ' || *after_end == '\t') && end >= start)
        return validate_marker_file;
    struct perf_map_line entry;
    return perf_map_parse_line(line.text, line.length, &entry) ? NULL : validate_perf_map;
}

struct listed_code {
    uint64_t address, end, offset, line_number;
};

void validate_perf_map(const struct validated_file *file, struct validation *ret)
{
    AUTO_VEC VEC(struct listed_code) listed = {0};
    for (struct line line = {0}; next_line(&file->bytes, &line);) {
        struct perf_map_line entry;
        const char *fault = line.has_newline ? perf_map_parse_line(line.text, line.length, &entry)
                                             : "the last line has no newline, so it may be cut";
        if (fault)
            add_fault(&ret->findings, line.offset, "line %" PRIu64 ": %s", line.number, fault);
        else
            vec_push(&listed, (struct listed_code){entry.address, entry.address + entry.size,
                                                   line.offset, line.number});
    }
    ret->format = "perf map";
    ret->tallies[0] = (struct tally){"entries", listed.count};

    vec_sort_by(&listed, address);
    const struct listed_code *furthest = NULL;
    vec_each (code, &listed) {
        if (furthest && code->address < furthest->end && code->address < code->end)
            add_note(&ret->findings, code->offset,
                     "line %" PRIu64 ": overlaps line %" PRIu64 ", and a map has no times to tell "
                     "them apart; a jitdump has",
                     code->line_number, furthest->line_number);
        if (!furthest || code->end > furthest->end)
            furthest = code;
    }
}

void validate_marker_file(const struct validated_file *file, struct validation *ret)
{
    ret->format = "marker file";
    struct library_header header = {0};
    struct error err;
    if (library_file_has_magic(file->bytes.data, file->bytes.size, MARKER_FILE_MAGIC) &&
        !library_header_read(file->fd, file->path, MARKER_FILE_MAGIC, &header, &err)) {
        add_error_as_fault(&ret->findings, &err);
        return;
    }
    if (header.dropped)
        add_note(&ret->findings, 0, "%" PRIu64 " markers found no room, and were dropped",
                 header.dropped);
    // Any clock will do, since times are only compared.
    CLEANUP(event_log_free)
    struct event_log log = {
        .clocks = {.tsc.mult = 1, .stated = {true, FILE_CLOCK_SAMPLES, NS_PER_SECOND}}};
    struct marker_file *markers = marker_file_open(dup(file->fd), file->path, 0, 0, &log, NULL);
    markers->findings = &ret->findings;
    marker_file_read_more(markers, true);
    marker_file_close(markers);
    ret->tallies[0].what = "spans";
    ret->tallies[1].what = "instants";
    vec_each (marker, &log.markers)
        ret->tallies[marker->is_instant].count++;
}

static const char *side_record_fault(struct side_prefix record, struct cursor *body)
{
    if (record.kind == SIDE_UNLOAD && record.size < SIDE_UNLOAD_BYTES)
        return "an unload record is shorter than its fields";
    CLEANUP(arena_free) struct arena arena = {0};
    return record.kind == SIDE_CODE ? side_code_read(body, true, &arena, &(struct code_details){0})
                                    : NULL;
}

void validate_side_file(const struct validated_file *file, struct validation *ret)
{
    ret->format = "side file";
    struct library_header header;
    struct error err;
    if (!library_header_read(file->fd, file->path, SIDE_FILE_MAGIC, &header, &err)) {
        add_error_as_fault(&ret->findings, &err);
        return;
    }
    ret->tallies[0].what = "code records";
    ret->tallies[1].what = "unloads";
    struct cursor c = cursor_over(file->bytes.data, file->bytes.size, header.swap);
    if (!cursor_take(&c, header.size))
        add_fault(&ret->findings, 8, "the header is longer than the file");
    for (uint64_t next_sequence = 0; cursor_left(&c);) {
        size_t offset = c.pos;
        struct side_prefix record = side_prefix_read(&c);
        bool is_short = !c.failed && record.size < SIDE_PREFIX_BYTES;
        struct cursor body = cursor_slice(&c, (uint64_t)record.size - SIDE_PREFIX_BYTES);
        const char *fault = is_short   ? "a record is shorter than its fields"
                            : c.failed ? "the file ends inside a record"
                            : record.sequence < next_sequence ? "the sequence goes backwards"
                                                              : side_record_fault(record, &body);
        if (fault)
            add_fault(&ret->findings, offset, "%s", fault);
        else if (record.kind == SIDE_CODE || record.kind == SIDE_UNLOAD)
            ret->tallies[record.kind == SIDE_UNLOAD].count++;
        next_sequence = record.sequence + (record.kind == SIDE_CODE);
    }
}
