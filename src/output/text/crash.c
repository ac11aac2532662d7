#include "output/text/crash.h"

#include "base/text.h"
#include "event/crash.h"

#include <inttypes.h>

enum { SHOWN_CRASHES = 5, SHOWN_FRAMES = 24 };

// Any program can write a marker of this name.
static bool is_crash(const struct marker_event *marker)
{
    const struct marker_schema *schema = marker->schema;
    if (!schema || !text_equal(schema->name, CRASH_SCHEMA) ||
        schema->field_count < CRASH_FIELD_COUNT)
        return false;
    for (size_t i = 0; i < CRASH_FIELD_COUNT; i++)
        if (schema->fields[i].type != MARKER_TEXT)
            return false;
    return true;
}

static void print_stack(const struct terminal *terminal, const char *stack)
{
    size_t count = 0;
    for (; *stack; count++) {
        size_t length = strcspn(stack, "\n");
        if (count < SHOWN_FRAMES) {
            terminal_print(terminal, STYLE_DIM, "  %2zu  ", count);
            terminal_line(terminal, count ? STYLE_PLAIN : STYLE_BOLD, "%.*s", (int)length, stack);
        }
        stack += length + (stack[length] != '\0');
    }
    if (count > SHOWN_FRAMES)
        terminal_line(terminal, STYLE_DIM, "      and %zu more lines in the marker",
                      count - SHOWN_FRAMES);
}

static void print_crash(const struct terminal *terminal, const struct marker_event *marker)
{
    static const struct {
        enum crash_field field;
        const char *before;
    } details[] = {{CRASH_CAUSE, ", "},
                   {CRASH_ADDRESS, " at "},
                   {CRASH_ENDED_BY, "; its handler ended it with "}};
    const union marker_value *values = marker->values;
    terminal_print(terminal, STYLE_RED, "Crash in %s (process %" PRIu32, values[CRASH_THREAD].text,
                   marker->pid);
    if (marker->tid != marker->pid)
        terminal_print(terminal, STYLE_RED, ", thread %" PRIu32, marker->tid);
    terminal_print(terminal, STYLE_RED, "): %s", values[CRASH_SIGNAL].text);
    for (size_t i = 0; i < COUNT_OF(details); i++)
        if (*values[details[i].field].text)
            terminal_print(terminal, STYLE_PLAIN, "%s%s", details[i].before,
                           values[details[i].field].text);
    terminal_end_line(terminal);
    if (*values[CRASH_INSTRUCTION].text)
        terminal_line(terminal, STYLE_YELLOW, "      %s", values[CRASH_INSTRUCTION].text);
    print_stack(terminal, values[CRASH_STACK].text);
}

void print_crashes(const struct terminal *terminal, const struct event_log *log)
{
    size_t count = 0;
    vec_each (marker, &log->markers)
        if (is_crash(marker) && count++ < SHOWN_CRASHES)
            print_crash(terminal, marker);
    if (count > SHOWN_CRASHES)
        terminal_line(terminal, STYLE_RED, "%zu more crashes are markers in the recording.",
                      count - SHOWN_CRASHES);
}
