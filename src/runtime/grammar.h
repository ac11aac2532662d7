// How each runtime spells the names of its code. Private to this folder.
#pragma once

#include "base/text.h"
#include "event/code.h"
#include "runtime/run_numbers.h"

// Part of a string. `text` is NULL where there is none.
struct slice {
    const char *text;
    size_t length;
};

// What a name says. Slices point into the name, into literals or into the arena.
struct parsed_name {
    struct slice name, signature, file;
    uint32_t line, column;
    enum tier tier;
    const char *tier_word;
    bool has_false_lines; // what its debug record calls lines are something else
};

// `ret` starts as all zeros, and means nothing if the name is not of this grammar.
typedef bool name_grammar(const char *raw, struct arena *arena, struct parsed_name *ret);

name_grammar parse_v8_name, parse_spidermonkey_name, parse_javascriptcore_name, parse_wasmtime_name;
name_grammar parse_jvm_name, parse_dotnet_name, parse_mono_name;
name_grammar parse_cpython_name, parse_yjit_name, parse_php_name, parse_erlang_name;
name_grammar parse_julia_name;

extern const struct run_number v8_run_numbers[], jvm_run_numbers[], dotnet_run_numbers[];
extern const struct run_number mono_run_numbers[], julia_run_numbers[], luajit_run_numbers[];

// A regular expression's name as all versions of V8 are shown: "RegExp:" SOURCE.
const char *v8_regexp_name(const char *name, struct arena *arena);

// Whether one of the shell patterns, which end with NULL, matches all of `text`.
bool matches_any(const char *const *patterns, const char *text);

// Text that stands for a tier. A table of them ends with all zeros.
struct tier_mark {
    const char *text;
    enum tier tier;
    const char *word;
};

// Sets the tier of the first mark that starts `text`, and returns what follows it. Else NULL.
const char *take_tier_mark(const struct tier_mark *marks, const char *text,
                           struct parsed_name *ret);

static inline struct slice slice_between(const char *from, const char *to)
{
    return (struct slice){from, (size_t)(to - from)};
}

static inline struct slice slice_of(const char *text)
{
    return (struct slice){text, strlen(text)};
}

static inline const char *slice_end(struct slice slice)
{
    return slice.text + slice.length;
}

static inline const char *slice_find_last(struct slice slice, char wanted)
{
    return memrchr(slice.text, wanted, slice.length);
}

// Each shortens the slice if it ends so, and changes nothing otherwise.
bool cut_suffix(struct slice *slice, const char *suffix);
bool cut_number(struct slice *slice, char separator, uint32_t *ret);    // `separator`, then digits
bool cut_line_and_column(struct slice *slice, struct parsed_name *ret); // ":LINE:COLUMN"
