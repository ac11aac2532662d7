// The page's source text: the lines near sampled ones, and no others.
#include "analysis/annotate/source_text.h"
#include "base/sort.h"
#include "base/text.h"
#include "output/viewer/page.h"

#include <ctype.h>
#include <limits.h>

enum { LINES_BEFORE = 10, LINES_AFTER = 14, MAX_LINES = 100000, MAX_FUNCTION_LINES = 2000 };

struct wanted_line {
    uint64_t file, line;
};

typedef VEC(struct wanted_line) wanted_line_vec;

// A profile can name any file and a page is passed on, so keys and settings must stay out of it.
static bool is_named_like_source(const char *path)
{
    static const char extensions[] =
        ".S.asm.c.cc.cjs.clj.cpp.cs.cts.cu.cxx.d.dart.erl.ex.exs.f.f90.fs.go.groovy.h.hh.hpp.hrl"
        ".hs.htm.html.hxx.inc.inl.java.jl.js.jsx.kt.lua.m.mjs.ml.mm.mts.nim.php.pl.py.pyx.rb.rs.s"
        ".scala.svelte.swift.tcc.ts.tsx.vb.vue.wat.zig.";
    const char *extension = strrchr(path_basename(path), '.');
    AUTO_FREE char *wanted = extension ? xasprintf("%s.", extension) : NULL;
    return wanted && strstr(extensions, wanted);
}

static void want(struct page *page, wanted_line_vec *lines, const char *file, uint32_t line)
{
    if (file && line && is_named_like_source(file))
        vec_push(lines, (struct wanted_line){page_string(page, file), line});
}

static bool declares(const char *text, const char *name)
{
    for (const char *at = text; *name && (at = strstr(at, name)); at++)
        if ((at == text || !(isalnum((unsigned char)at[-1]) || strchr("_.", at[-1]))) &&
            at[strlen(name) + strspn(at + strlen(name), " ")] == '(')
            return true;
    return false;
}

// Goes out through the blocks around a line, by their indentation, to the outermost that has the
// function's name. A constructor or a lambda has none, and gets the outermost with parameters.
static uint32_t find_start(struct source_texts *texts, const char *name, const struct frame *inner)
{
    uint32_t named = 0, with_parameters = 0;
    unsigned least = UINT_MAX;
    for (uint32_t line = inner->line; line && least && inner->line - line < MAX_FUNCTION_LINES;
         line--) {
        const char *text = source_line(texts, inner->file, line);
        if (!text)
            break;
        unsigned indent = source_indent(texts, inner->file, line);
        if (strchr("{})/*#", *text) || indent >= least) // also skips a blank line
            continue;
        least = indent;
        named = declares(text, name) ? line : named;
        with_parameters = strchr(text, '(') ? line : with_parameters;
    }
    return named ? named : with_parameters;
}

// As [function, file, line], for those whose runtime tells only the lines of their statements.
// `first_frames` are those with the lowest line, by function.
static void json_starts(struct page *page, struct json *json, struct source_texts *texts,
                        const struct frame *first_frames, wanted_line_vec *lines)
{
    for (size_t id = 0; id < page->profile->functions.count; id++) {
        const struct frame *first = &first_frames[id];
        const struct function *function = &page->profile->functions.items[id];
        if (function->line || !first->file || !is_named_like_source(first->file))
            continue;
        uint32_t line = find_start(texts, function->name, first);
        if (!line)
            continue;
        want(page, lines, first->file, line);
        json_array (json, NULL) {
            json_unsigned(json, NULL, id);
            json_unsigned(json, NULL, page_string(page, first->file));
            json_unsigned(json, NULL, line);
        }
    }
}

// Filters leave frames behind that no sample has, and those do not count.
static wanted_line_vec sampled_lines(struct page *page, struct frame *ret_first_frames)
{
    const struct profile *profile = page->profile;
    AUTO_FREE bool *are_callers_seen = xcalloc(profile->tables.stacks.count, sizeof(bool));
    AUTO_FREE uint32_t *firsts = first_stacks_by_callers(&profile->tables);
    AUTO_FREE bool *is_frame_seen = xcalloc(profile->frames.count, sizeof(bool));
    wanted_line_vec lines = {0};
    vec_each (sample, &profile->tables.samples) {
        prefetch_later_leaf(profile, sample);
        struct frame_walk walk = frames_from_leaf(profile, sample->stack);
        if (are_callers_seen[firsts[sample->stack]])
            walk.locations_left = 1;
        while (next_frame(profile, &walk)) {
            if (is_frame_seen[walk.frame])
                continue;
            is_frame_seen[walk.frame] = true;
            const struct frame *frame = &profile->frames.items[walk.frame];
            const struct function *function = frame_function(profile, walk.frame);
            struct frame *first = &ret_first_frames[frame->function];
            if (frame->line && (!first->line || frame->line < first->line))
                *first = *frame;
            want(page, &lines, frame->file, frame->line);
            want(page, &lines, function->file, function->line);
        }
        are_callers_seen[firsts[sample->stack]] = true;
    }
    return lines;
}

// Each as [file, line, indentation, text]. Returns the number of files that had any.
static size_t json_lines(struct page *page, struct json *json, struct source_texts *texts,
                         wanted_line_vec *lines)
{
    vec_sort_by(lines, line);
    vec_sort_by(lines, file);
    struct wanted_line last = {0};
    size_t file_count = 0, line_count = 0;
    vec_each (wanted, lines) {
        const char *path = page->strings.strings.items[wanted->file];
        uint64_t done = wanted->file == last.file ? last.line : 0;
        uint64_t line = MAX(subtract_saturating(wanted->line, LINES_BEFORE), done + 1);
        for (; line <= wanted->line + LINES_AFTER && line_count < MAX_LINES; line++, line_count++) {
            const char *text = source_line(texts, path, (uint32_t)line);
            if (!text)
                break;
            file_count += wanted->file != last.file;
            last = (struct wanted_line){wanted->file, line};
            json_begin_array(json, NULL);
            json_unsigned(json, NULL, wanted->file);
            json_unsigned(json, NULL, line);
            json_unsigned(json, NULL, source_indent(texts, path, (uint32_t)line));
            json_string(json, NULL, text);
            json_end_array(json);
        }
    }
    if (line_count == MAX_LINES)
        warn_of(page->options->warnings, "the page holds only %d lines of source", MAX_LINES);
    return file_count;
}

size_t write_source(struct page *page)
{
    const struct viewer_options *options = page->options;
    struct source_texts *texts =
        source_texts_create(page->profile, &options->source_root, 1, options->warnings);
    struct json_block block;
    json_block_begin(&block);
    json_bool(&block.json, "is_omitted", options->omits_source);
    AUTO_FREE struct frame *first_frames =
        xcalloc(page->profile->functions.count, sizeof *first_frames);
    AUTO_VEC wanted_line_vec lines = {0};
    if (!options->omits_source)
        lines = sampled_lines(page, first_frames);
    json_array (&block.json, "starts")
        json_starts(page, &block.json, texts, first_frames, &lines);
    json_begin_array(&block.json, "lines");
    size_t file_count = json_lines(page, &block.json, texts, &lines);
    json_end_array(&block.json);
    json_block_write(&block, page->out, "source");
    source_texts_destroy(texts);
    return file_count;
}
