// Marker files as Firefox and the users of samply write them.
#include "format/jit/marker_file.h"

#include <inttypes.h>

enum { MAX_LINE_BYTES = 1 << 20 };

static const char blanks[] = " \t\r", byte_order_mark[] = "\xef\xbb\xbf";

// A number, and the blanks that must follow it.
static bool take_decimal(const char **text, uint64_t *ret)
{
    const char *at = *text;
    for (*ret = 0; *at >= '0' && *at <= '9'; at++)
        if (__builtin_mul_overflow(*ret, 10, ret) || __builtin_add_overflow(*ret, *at - '0', ret))
            return false;
    if (at == *text || !strchr(blanks, *at))
        return false;
    *text = at + strspn(at, blanks);
    return true;
}

// line = START END NAME. Returns what is wrong with it, or NULL.
static const char *add_marker(struct marker_file *file, const char *text)
{
    struct marker_event marker = {.pid = file->pid, .tid = file->tid, .category = ""};
    if (!take_decimal(&text, &marker.start_ns))
        return "the start is no whole decimal number of nanoseconds";
    if (!take_decimal(&text, &marker.end_ns))
        return "the end is no whole decimal number of nanoseconds";
    if (marker.end_ns < marker.start_ns)
        return "the end is before the start";
    size_t length = strlen(text);
    while (length && strchr(blanks, text[length - 1]))
        length--;
    if (!length)
        return "the name is missing";
    marker.is_instant = marker.start_ns == marker.end_ns;
    marker.start_ns = clocks_to_ns(&file->log->clocks, FILE_CLOCK_UNSTATED, marker.start_ns);
    marker.end_ns = clocks_to_ns(&file->log->clocks, FILE_CLOCK_UNSTATED, marker.end_ns);
    marker.name = pool_slice(&file->log->strings, text, length);
    vec_push(&file->log->markers, marker);
    return NULL;
}

static const char *use_line(struct marker_file *file, bool has_newline)
{
    const char *text = buffer_text(&file->line);
    if (strlen(text) < file->line.count)
        return "it holds a NUL byte, as text in UTF-16 does";
    if (file->line.count == MAX_LINE_BYTES)
        return "it is too long";
    if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
        text += strlen(byte_order_mark);
    text += strspn(text, blanks);
    if (!*text)
        return NULL;
    const char *carriage_return = strchr(text, '\r');
    if (carriage_return && carriage_return[strspn(carriage_return, blanks)])
        return "it holds a carriage return; lines must end in LF or CRLF";
    return has_newline ? add_marker(file, text) : "the last line has no newline, so it may be cut";
}

static void end_line(struct marker_file *file, bool has_newline)
{
    file->line_number++;
    const char *fault = use_line(file, has_newline);
    if (fault) {
        AUTO_FREE char *cause = xasprintf("line %" PRIu64 ": %s", file->line_number, fault);
        marker_file_reject(file, file->line_offset, cause, "the line is not used");
    }
    file->line.count = 0;
    file->line_offset = file->offset;
}

void marker_file_read_text(struct marker_file *file, bool is_last)
{
    for (const uint8_t *bytes; (bytes = file_window_at(&file->window, file->offset, 1));) {
        size_t size = file->window.bytes.count - (size_t)(bytes - file->window.bytes.items);
        const uint8_t *newline = memchr(bytes, '\n', size);
        size_t length = newline ? (size_t)(newline - bytes) : size;
        buffer_bytes(&file->line, bytes, MIN(length, MAX_LINE_BYTES - file->line.count));
        file->offset += length + (newline != NULL);
        if (newline)
            end_line(file, true);
    }
    if (is_last && file->line.count)
        end_line(file, false);
}
