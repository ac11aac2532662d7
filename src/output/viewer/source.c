// The page's source text: the lines near sampled ones, and no others.
#include "analysis/annotate/source_text.h"
#include "base/sort.h"
#include "output/viewer/page.h"

enum { LINES_BEFORE = 10, LINES_AFTER = 14, MAX_LINES = 100000 };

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

// By file and line. Filters leave frames behind that no sample has, and those do not count.
static wanted_line_vec wanted_lines(struct page *page)
{
    const struct profile *profile = page->profile;
    AUTO_FREE bool *is_stack_seen = xcalloc(profile->tables.stacks.count, sizeof(bool));
    AUTO_FREE bool *is_frame_seen = xcalloc(profile->frames.count, sizeof(bool));
    wanted_line_vec lines = {0};
    vec_each (sample, &profile->tables.samples) {
        for (struct frame_walk walk = frames_from_leaf(profile, sample->stack);
             !is_stack_seen[sample->stack] && next_frame(profile, &walk);) {
            if (is_frame_seen[walk.frame])
                continue;
            is_frame_seen[walk.frame] = true;
            const struct frame *frame = &profile->frames.items[walk.frame];
            const struct function *function = frame_function(profile, walk.frame);
            want(page, &lines, frame->file, frame->line);
            want(page, &lines, function->file, function->line);
        }
        is_stack_seen[sample->stack] = true;
    }
    vec_sort_by(&lines, line);
    vec_sort_by(&lines, file);
    return lines;
}

// Each as [file, line, indentation, text]. Returns the number of files that had any.
static size_t json_lines(struct page *page, struct json *json, struct source_texts *texts)
{
    AUTO_VEC wanted_line_vec lines = wanted_lines(page);
    struct wanted_line last = {0};
    size_t file_count = 0, line_count = 0;
    vec_each (wanted, &lines) {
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
    json_begin_array(&block.json, "lines");
    size_t file_count = options->omits_source ? 0 : json_lines(page, &block.json, texts);
    json_end_array(&block.json);
    json_block_write(&block, page->out, "source");
    source_texts_destroy(texts);
    return file_count;
}
