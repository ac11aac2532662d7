#include "format/text/lines.h"

#include <inttypes.h>

enum { RELEASE_BYTES = 4 << 20, HEAD_BYTES = 64 << 10, MAX_LINE_WARNINGS = 10 };

static char terminator_of(const struct mapped_file *file)
{
    size_t head = MIN(file->size, HEAD_BYTES);
    return memchr(file->data, '\n', head) || !memchr(file->data, '\r', head) ? '\n' : '\r';
}

bool next_line(struct line_reader *lines, struct piece *ret)
{
    const char *text = (const char *)lines->file->data;
    size_t left = lines->file->size - lines->position;
    if (!left)
        return false;
    if (!lines->position)
        lines->terminator = terminator_of(lines->file);
    if (lines->position - lines->released >= RELEASE_BYTES) {
        mapped_file_release(lines->file, lines->released, lines->position);
        lines->released = lines->position;
    }
    const char *start = text + lines->position, *end = memchr(start, lines->terminator, left);
    lines->is_cut = !end;
    *ret = (struct piece){start, end ? end : start + left};
    lines->position += piece_length(*ret) + !lines->is_cut;
    lines->number++;
    take_suffix(ret, "\r");
    take_prefix(ret, "\xef\xbb\xbf"); // on any line, since files get joined
    return true;
}

void warn_of_line(struct line_reader *lines, const struct source *source, const char *what)
{
    // Other lines that cannot be read are mostly a tool's own messages among the samples.
    if (lines->is_cut)
        *source->met_damage = true;
    if (++lines->fault_count <= MAX_LINE_WARNINGS)
        warn_of(source->warnings, "%s: line %" PRIu64 ": %s", source->name, lines->number, what);
}

void finish_line_warnings(const struct line_reader *lines, const struct source *source)
{
    if (lines->fault_count > MAX_LINE_WARNINGS)
        warn_of(source->warnings, "%s: %" PRIu64 " more lines could not be read", source->name,
                lines->fault_count - MAX_LINE_WARNINGS);
}
