#include "output/redact.h"

#include "base/text.h"
#include "event/deopt.h"
#include "runtime/command_line.h"

void redaction_free(struct redaction *redaction)
{
    pool_free(&redaction->regexps);
}

// A process may make its arguments its title, as npm does, and that names its first thread. The
// pooled text is cut in place, since all threads that inherited the name share it.
static void cut_titles(struct event_log *log)
{
    vec_each (change, &log->changes) {
        bool is_title = change->change == SPACE_NAME && change->tid == change->pid && change->name;
        char *blank = is_title ? strchr(change->name, ' ') : NULL;
        if (blank)
            *blank = '\0';
    }
}

void redact_command(const struct redaction *redaction, struct event_log *log)
{
    if (redaction->keeps_command_line)
        return;
    AUTO_FREE char *start = log->command ? program_and_script(log->command) : NULL;
    // `record -p` lists its processes as "TITLE (pid N), ...".
    for (char *title = start, *pid; title && (pid = strstr(title, " (pid "));) {
        title = memmove(strchr(title, ' '), pid, strlen(pid) + 1);
        title = strchrnul(title, ')');
        title += strspn(title, "), ");
    }
    log->command = pool_text(&log->strings, start);
    cut_titles(log);
}

static const char *find_data_url(const char *text)
{
    const char *url = strstr(text, "data:text/");
    return url ? url : strstr(text, "data:application/");
}

// Without a scheme, a '?' may also be part of a name, as in Ruby's `empty?`.
static const char *find_query(const char *text)
{
    for (const char *mark = text; (mark = strchr(mark, '?')); mark++)
        if (mark[1 + strcspn(mark + 1, "=/@ ")] == '=' ||
            (mark - text > 3 && starts_with(mark - 3, ".js")))
            return mark;
    return NULL;
}

const char *redact_url(const char *text, struct string_pool *strings)
{
    const char *data = text ? find_data_url(text) : NULL;
    if (data)
        text = pool_slice(strings, text, (size_t)(data - text) + strlen("data:"));
    const char *mark = text ? strstr(text, "://") : NULL;
    if (!mark) {
        const char *query = text ? find_query(text) : NULL;
        return query ? pool_slice(strings, text, (size_t)(query - text)) : text;
    }
    const char *authority = mark + strlen("://");
    const char *at = memrchr(authority, '@', strcspn(authority, "/ "));
    const char *host = at ? at + 1 : authority;
    return pool_format(strings, "%.*s%.*s", (int)(authority - text), text, (int)strcspn(host, "?#"),
                       host);
}

static const char *redact_name(struct redaction *redaction, const char *name, bool is_regexp,
                               struct string_pool *strings)
{
    if (!is_regexp)
        return redact_url(name, strings);
    if (!redaction->omits_source)
        return name;
    uint32_t number = pool_id(&redaction->regexps, name, strlen(name)) + 1;
    return pool_format(strings, "RegExp:#%u", (unsigned)number);
}

// A crash has its stack as text, with a line for each frame. A deoptimisation has its files.
static const char *redact_frames(const struct redaction *redaction, const char *text,
                                 struct string_pool *strings)
{
    AUTO_FREE char *copy = xstrdup(text);
    AUTO_FREE char *regexp_mark = xasprintf(", %s", tier_name(TIER_REGEXP));
    CLEANUP(buffer_free) struct buffer kept = {0};
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        bool is_hidden = redaction->omits_source && strstr(line, regexp_mark);
        buffer_format(&kept, "%s%s", is_hidden ? "RegExp" : redact_url(line, strings),
                      rest ? "\n" : "");
    }
    return pool_text(strings, buffer_text(&kept));
}

static void redact_markers(const struct redaction *redaction, struct event_log *log)
{
    vec_each (marker, &log->markers) {
        if (!marker->schema ||
            !(text_equal(marker->name, "crash") || text_equal(marker->name, DEOPT_MARKER)))
            continue;
        size_t count = marker->schema->field_count;
        union marker_value *values =
            arena_copy(&log->arena, marker->values, count * sizeof *values);
        for (size_t i = 0; i < count; i++)
            if (marker->schema->fields[i].type == MARKER_TEXT && values[i].text)
                values[i].text = redact_frames(redaction, values[i].text, &log->strings);
        marker->values = values;
    }
}

void redact_profile(struct redaction *redaction, struct profile *profile)
{
    redact_command(redaction, &profile->replay.source->log);
    redact_markers(redaction, &profile->replay.source->log);
    AUTO_FREE bool *is_regexp = xcalloc(profile->functions.count, sizeof *is_regexp);
    vec_each (location, &profile->tables.locations)
        for (uint32_t i = 0; location->tier == TIER_REGEXP && i < location->frame_count; i++)
            is_regexp[profile->frames.items[location->first_frame + i].function] = true;
    struct string_pool *strings = &profile->strings;
    for (size_t id = 0; id < profile->functions.count; id++) {
        struct function *function = &profile->functions.items[id];
        function->name = redact_name(redaction, function->name, is_regexp[id], strings);
        function->file = redact_url(function->file, strings);
    }
    vec_each (frame, &profile->frames)
        frame->file = redact_url(frame->file, strings);
}

void redact_code(struct redaction *redaction, struct code_details *details,
                 struct string_pool *strings)
{
    bool is_regexp = details->tier == TIER_REGEXP;
    details->raw_name = redact_name(redaction, details->raw_name, is_regexp, strings);
    details->function.file = redact_url(details->function.file, strings);
    for (uint32_t i = 0; i < details->position_count; i++)
        details->positions[i].file = redact_url(details->positions[i].file, strings);
    if (is_regexp && redaction->omits_source)
        details->bytes = NULL; // its instructions spell out the text
}
