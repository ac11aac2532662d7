#include "output/text/call_trace.h"

#include "base/text.h"
#include "event/place.h"
#include "profile/profile.h"

#include <inttypes.h>

enum { MAX_INDENTED_DEPTH = 40 };

static const struct {
    const char *word, *sentence;
} ends[] = {
    [END_RETURNED] = {.word = "returned"},
    [END_UNWOUND] = {.word = "unwound",
                     .sentence = "The call did not return: an exception or a longjmp left it."},
    [END_MAX_STEPS] = {.word = "max-steps",
                       .sentence = "The call went on after this; --max-steps raises the limit."},
    [END_INTERRUPTED] = {.word = "interrupted",
                         .sentence = "Tracing was interrupted before the call returned."},
    [END_EXIT] = {.word = "exit",
                  .sentence = "The thread or the command ended before the call returned."},
    [END_EXEC] = {.word = "exec",
                  .sentence = "The process began another program before the call returned."},
};

static struct number_text name_or_number(const char *prefix, const char *name, int number)
{
    struct number_text result;
    if (name && number)
        snprintf(result.text, sizeof result.text, "%s%s", prefix, name);
    else
        snprintf(result.text, sizeof result.text, "%d", number);
    return result;
}

static struct number_text error_name(int number)
{
    return name_or_number("", strerrorname_np(number), number);
}

static struct number_text signal_name(int number)
{
    return name_or_number("SIG", sigabbrev_np(number), number);
}

static void print_event(const struct terminal *terminal, const struct trace_entry *entry,
                        const struct place *place)
{
    if (entry->kind == ENTRY_ERRNO)
        terminal_print(terminal, STYLE_RED, "errno = %s", error_name(entry->number).text);
    else
        terminal_print(terminal, STYLE_YELLOW, "system call %s failed with %s", entry->system_call,
                       error_name(entry->number).text);
    CLEANUP(buffer_free) struct buffer text = {0};
    if (entry->number && strerrordesc_np(entry->number))
        buffer_format(&text, " (%s)", strerrordesc_np(entry->number));
    buffer_append(&text, ", by ");
    put_place(&text, place);
    terminal_print(terminal, STYLE_PLAIN, "%s", buffer_text(&text));
}

static void print_call(const struct terminal *terminal, const struct trace_entry *entry,
                       const struct place *place)
{
    const struct place_function *function = &place->function;
    if (entry->kind == ENTRY_SIGNAL)
        terminal_print(terminal, STYLE_MAGENTA, "%s: ", signal_name(entry->number).text);
    else if (entry->kind == ENTRY_JUMP)
        terminal_print(terminal, STYLE_DIM, "-> ");
    CLEANUP(buffer_free) struct buffer text = {0};
    put_place_name(&text, place);
    terminal_print(terminal, STYLE_BOLD, "%s", buffer_text(&text));
    text.count = 0;
    put_place_origin(&text, function);
    if (function->name)
        terminal_print(terminal,
                       function->tier == TIER_NATIVE ? STYLE_DIM : style_of_tier(function->tier),
                       "  %s", buffer_text(&text));
    if (function->file && function->line)
        terminal_print(terminal, STYLE_DIM, "  %s:%" PRIu32, path_basename(function->file),
                       function->line);
    if (entry->was_unwound)
        terminal_print(terminal, STYLE_YELLOW, "  (unwound)");
}

static bool are_alike(const struct trace_entry *a, const struct trace_entry *b)
{
    return a->kind == b->kind && a->depth == b->depth && a->place == b->place &&
           a->self == b->self && a->total == b->total && a->number == b->number &&
           a->system_call == b->system_call && a->was_unwound == b->was_unwound;
}

// For each entry, how many it makes with all that are inside it.
static uint32_t *subtree_sizes(const struct call_trace *trace)
{
    uint32_t *sizes = xcalloc(trace->entries.count, sizeof *sizes);
    for (size_t i = trace->entries.count; i--;) {
        sizes[i]++;
        if (i)
            sizes[trace->entries.items[i].parent] += sizes[i];
    }
    return sizes;
}

// How often the subtree at `first` comes in a row.
static size_t count_run(const struct call_trace *trace, const uint32_t *sizes, size_t first)
{
    const struct trace_entry *entries = trace->entries.items;
    size_t size = sizes[first], count = 1;
    for (size_t next = first + size; next < trace->entries.count && sizes[next] == size;
         next += size, count++)
        for (size_t i = 0; i < size; i++)
            if (!are_alike(&entries[first + i], &entries[next + i]))
                return count;
    return count;
}

static void print_entry(const struct terminal *terminal, const struct call_trace *trace,
                        const struct trace_entry *entry, int width, size_t times)
{
    bool is_call = entry_is_call(entry);
    terminal_print(terminal, STYLE_PLAIN, "%*s  %*s  %*s", width,
                   is_call ? with_commas(entry->total).text : "", width,
                   is_call ? with_commas(entry->self).text : "",
                   2 * (int)MIN(entry->depth, (uint32_t)MAX_INDENTED_DEPTH), "");
    if (entry->depth > MAX_INDENTED_DEPTH)
        terminal_print(terminal, STYLE_DIM, "[%" PRIu32 "] ", entry->depth);
    if (times > 1)
        terminal_print(terminal, STYLE_CYAN, "%s x ", with_commas(times).text);
    (is_call ? print_call : print_event)(terminal, entry, &trace->places.items[entry->place]);
    terminal_end_line(terminal);
}

void print_call_trace(const struct terminal *terminal, const struct call_trace *trace)
{
    const struct trace_entry *root = &trace->entries.items[0];
    CLEANUP(buffer_free) struct buffer name = {0};
    put_place_name(&name, &trace->places.items[root->place]);
    terminal_line(terminal, STYLE_PLAIN, "Call %s of %s: %s instructions",
                  with_commas(trace->call_number).text, buffer_text(&name),
                  with_commas(root->total).text);
    int width = (int)MAX(strlen("Total"), strlen(with_commas(root->total).text));
    terminal_line(terminal, STYLE_BOLD, "%*s  %*s  Function", width, "Total", width, "Self");

    AUTO_FREE uint32_t *sizes = subtree_sizes(trace);
    AUTO_FREE size_t *repeats = xcalloc(trace->entries.count, sizeof *repeats); // entries to skip
    for (size_t i = 0; i < trace->entries.count; i += repeats[i] ? repeats[i] : 1) {
        if (repeats[i])
            continue;
        size_t times = count_run(trace, sizes, i);
        if (times > 1)
            repeats[i + sizes[i]] = (times - 1) * sizes[i];
        print_entry(terminal, trace, &trace->entries.items[i], width, times);
    }
    if (trace->fatal_signal)
        terminal_line(terminal, STYLE_RED, "%s killed the process before the call returned.",
                      signal_name(trace->fatal_signal).text);
    else if (ends[trace->end].sentence)
        terminal_line(terminal, STYLE_YELLOW, "%s", ends[trace->end].sentence);
    if (!trace->knows_errno)
        terminal_line(terminal, STYLE_YELLOW,
                      "This thread's errno was not found, so its changes are not shown.");
}

// "FILE:LINE", or null without a file.
static void json_source(struct json *json, const char *key, const char *file, uint32_t line)
{
    AUTO_FREE char *source = file && line ? xasprintf("%s:%" PRIu32, file, line) : NULL;
    json_string(json, key, source ? source : file);
}

static void json_entry(struct json *json, const struct trace_entry *entry,
                       const struct place *place)
{
    static const char *const kinds[] = {[ENTRY_CALL] = "call",
                                        [ENTRY_JUMP] = "jump",
                                        [ENTRY_SIGNAL] = "signal",
                                        [ENTRY_ERRNO] = "errno",
                                        [ENTRY_FAILED_SYSTEM_CALL] = "failed-system-call"};
    json_string(json, "kind", kinds[entry->kind]);
    json_unsigned(json, "depth", entry->depth);
    const struct place_function *function = &place->function;
    json_string(json, "function", function->name ? function->name : UNKNOWN_NAME);
    json_source(json, "source", function->file, function->line);
    json_string(json, "library", function->library);
    json_string(json, "tier", tier_name(function->tier));
    json_string(json, "tier_word", function->tier_word);
    if (function->is_ambiguous)
        json_bool(json, "ambiguous", true);
    json_unsigned(json, "offset", place->offset);
    if (entry_is_call(entry)) {
        json_unsigned(json, "self", entry->self);
        json_unsigned(json, "total", entry->total);
        json_bool(json, "unwound", entry->was_unwound);
    } else {
        json_source(json, "line", place->file, place->line);
        json_string(json, "error", error_name(entry->number).text);
    }
    if (entry->kind == ENTRY_SIGNAL)
        json_string(json, "signal", signal_name(entry->number).text);
    else if (entry->kind == ENTRY_ERRNO)
        json_string(json, "previous", error_name(entry->previous_errno).text);
    else if (entry->kind == ENTRY_FAILED_SYSTEM_CALL)
        json_string(json, "system_call", entry->system_call);
}

void json_call_trace(struct json *json, const struct call_trace *trace)
{
    json_unsigned(json, "pid", trace->pid);
    json_unsigned(json, "tid", trace->tid);
    json_unsigned(json, "call", trace->call_number);
    json_unsigned(json, "instructions", trace->entries.items[0].total);
    json_string(json, "end", ends[trace->end].word);
    if (trace->fatal_signal)
        json_string(json, "killed_by", signal_name(trace->fatal_signal).text);
    json_bool(json, "knows_errno", trace->knows_errno);
    json_each_object (json, "entries", entry, &trace->entries)
        json_entry(json, entry, &trace->places.items[entry->place]);
}
