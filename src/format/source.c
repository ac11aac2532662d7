#include "format/source.h"

#include "base/buffer.h"
#include "base/text.h"
#include "format/gunzip.h"
#include "format/jit/jitdump.h"
#include "format/text/folded.h"

#include <inttypes.h>

// Those without a magic number come last.
static const struct source_format *const formats[] = {
    &perf_data_format,   &etl_format,    &jfr_format,  &cpuprofile_format,
    &perf_script_format, &folded_format, &pprof_format};

static bool has_start(const struct mapped_file *file, const char *start)
{
    return file->size >= strlen(start) && !memcmp(file->data, start, strlen(start));
}

// What a server sends for `?debug=1`. Some of its lines would pass for folded stacks.
static bool is_pprof_text(const struct mapped_file *file)
{
    static const char *const starts[] = {"heap profile: ", "goroutine profile: total ",
                                         "threadcreate profile: total ", "--- mutex:\n",
                                         "--- contention:\n"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (has_start(file, starts[i]))
            return true;
    return false;
}

// By the first attribute of its first resource.
static bool is_otlp(const struct mapped_file *file)
{
    static const char key[] = "\n\x0cservice.name\x12";
    return has_start(file, "\n") && memmem(file->data, MIN(file->size, 32), key, strlen(key));
}

static bool refuse(const struct source *source, struct error *err)
{
    const struct mapped_file *file = &source->file;
    if (!file->size)
        return fail(err, ERR_TRUNCATED, "%s: the file is empty", source->name);
    if (jitdump_has_magic(file->data, file->size))
        return fail(err, ERR_UNSUPPORTED,
                    "%s: a jitdump holds no samples; give the recording, and this file with --jit",
                    source->name);
    if (is_pprof_text(file))
        return fail(err, ERR_UNSUPPORTED,
                    "%s: is the text form of a pprof profile; fetch it without debug=1, or "
                    "convert it with `pprof -proto`",
                    source->name);
    if (is_otlp(file))
        return fail(err, ERR_UNSUPPORTED,
                    "%s: is OTLP, which jitsight writes but does not read; give the recording, or "
                    "a pprof export",
                    source->name);
    if (is_gzip(file))
        return fail(err, ERR_UNSUPPORTED, "%s: is compressed twice; unpack it with gunzip first",
                    source->name);
    if (file->size >= 2 &&
        (!memcmp(file->data, "\xff\xfe", 2) || !memcmp(file->data, "\xfe\xff", 2)))
        return fail(err, ERR_UNSUPPORTED,
                    "%s: is UTF-16 text; convert it with `iconv -f UTF-16 -t UTF-8` first",
                    source->name);
    uint64_t line = folded_line_without_count(file);
    if (line)
        return fail(err, ERR_MALFORMED,
                    "%s: line %" PRIu64 ": looks like folded stacks, but most lines do not end in "
                    "a blank and a whole number",
                    source->name, line);
    return fail_at(err, ERR_UNSUPPORTED, source->name, 0,
                   "not a profile that jitsight reads (no known format starts like this)");
}

static const struct source_format *format_of(const struct mapped_file *file)
{
    if (is_pprof_text(file) || is_otlp(file))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i]->recognize(file))
            return formats[i];
    return NULL;
}

static bool is_profile(const struct mapped_file *start)
{
    return format_of(start);
}

static bool open_by_content(struct source *source, struct error *err)
{
    if (is_gzip(&source->file) && !gunzip_source(source, is_profile, err))
        return false;
    source->format = format_of(&source->file);
    return source->format ? source->format->open(source, err) : refuse(source, err);
}

struct source *source_open(const char *path, struct warnings *warnings, struct error *err)
{
    bool is_stdin = text_equal(path, "-");
    struct source *source = xcalloc(1, sizeof *source);
    source->name = is_stdin ? "standard input" : path;
    source->path = is_stdin ? NULL : path;
    source->warnings = warnings;
    source->met_damage = xcalloc(1, sizeof *source->met_damage);
    if (!map_input(path, &source->file, err) || !open_by_content(source, err)) {
        source_close(source);
        return NULL;
    }
    event_log_sort(&source->log);
    return source;
}

void source_close(struct source *source)
{
    if (!source)
        return;
    if (source->format)
        source->format->close(source);
    event_log_free(&source->log);
    mapped_file_close(&source->file);
    free(source->met_damage);
    free(source);
}

void warn_of_damage(const struct source *source, const char *format, ...)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_format_rest(&text, format);
    warn_of(source->warnings, "%s", buffer_text(&text));
    *source->met_damage = true;
}

// Recordings store it, so it is told by these very words.
#define DAMAGE_NOTE "The input was damaged or cut short, so samples may be missing."

static bool has_damage_note(const struct source *source)
{
    return vec_find(note, &source->log.notes, text_equal(*note, DAMAGE_NOTE)) != NULL;
}

bool source_is_damaged(const struct source *source)
{
    return *source->met_damage || has_damage_note(source);
}

const char *source_damage_note(const struct source *source)
{
    return *source->met_damage && !has_damage_note(source) ? DAMAGE_NOTE : NULL;
}
