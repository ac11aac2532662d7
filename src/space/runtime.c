#include "space/runtime.h"

#include "base/text.h"
#include "base/url.h"

#include <ctype.h>
#include <elf.h>
#include <fnmatch.h>

static bool is_special(char letter)
{
    return letter == '*' || letter == '?' || letter == '[' || letter == '\\';
}

bool matches_any(const char *const *patterns, const char *text)
{
    for (; *patterns; patterns++) {
        size_t same = 0; // The plain start spares most calls.
        while (text[same] && (*patterns)[same] == text[same] && !is_special(text[same]))
            same++;
        char next = (*patterns)[same];
        if (is_special(next) ? fnmatch(*patterns + same, text + same, 0) == 0 : next == text[same])
            return true;
    }
    return false;
}

const struct runtime *runtime_of_binary(runtime_list known, const char *path)
{
    const char *name = path_basename(path);
    while (*known && !matches_any((*known)->binaries, name))
        known++;
    return *known;
}

static bool try_grammar(const struct runtime *row, const char *raw, struct arena *arena,
                        struct parsed_name *ret)
{
    *ret = (struct parsed_name){.arena = arena};
    return row->grammar && row->grammar(raw, ret);
}

// Returns the runtime that wrote the name, or NULL for a name of no known grammar.
static const struct runtime *parse_name(runtime_list known, const struct runtime *runtime,
                                        const char *raw, struct arena *arena,
                                        struct parsed_name *ret)
{
    if (runtime && try_grammar(runtime, raw, arena, ret))
        return runtime;
    for (; *known; known++)
        if ((*known)->is_unmistakable && *known != runtime && try_grammar(*known, raw, arena, ret))
            return *known;
    *ret = (struct parsed_name){.name = {raw, strlen(raw)}};
    return NULL;
}

static const char *terminated(struct slice slice, struct arena *arena)
{
    if (!slice.length)
        return NULL;
    return slice.text[slice.length] ? arena_text(arena, slice.text, slice.length) : slice.text;
}

static void name_function(struct function_name *function, const struct parsed_name *parsed,
                          struct arena *arena)
{
    function->name = parsed->name.length ? terminated(parsed->name, arena) : "(anonymous)";
    function->signature = terminated(parsed->signature, arena);
    if (!function->file && !function->line) {
        function->file = terminated(parsed->file, arena);
        function->line = parsed->line;
        function->column = parsed->column;
    }
}

// An inlined function must equal the same function compiled alone.
static void name_inlined_calls(runtime_list known, const struct runtime *runtime,
                               struct code_details *details, struct arena *arena)
{
    for (uint32_t i = 0; i < details->inline_count; i++) {
        struct function_name *function = &details->inlines[i].function;
        struct parsed_name parsed;
        if (function->name && !function->signature &&
            parse_name(known, runtime, function->name, arena, &parsed))
            name_function(function, &parsed, arena);
    }
}

// Keeps the positions that lie within the code once `bias` is taken off.
static void correct_positions(struct code_details *details, uint32_t bias)
{
    // A version that adds no bias gives itself away by a position below it.
    if (details->position_count && details->positions[0].offset < bias)
        bias = 0;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < details->position_count; i++) {
        struct code_position position = details->positions[i];
        position.offset -= bias;
        if (position.offset < details->size)
            details->positions[kept++] = position;
    }
    details->position_count = kept;
}

static bool is_all_zeros(const uint8_t *bytes, size_t size)
{
    return size == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0);
}

void runtime_interpret(runtime_list known, const struct runtime *runtime,
                       struct code_details *details, struct arena *arena)
{
    if (details->is_final)
        return;
    struct parsed_name parsed;
    const struct runtime *writer = parse_name(known, runtime, details->raw_name, arena, &parsed);
    if (!details->function.name)
        name_function(&details->function, &parsed, arena);
    if (details->tier == TIER_JIT && !details->tier_word) {
        details->tier = parsed.tier;
        details->tier_word = parsed.tier_word;
    }
    name_inlined_calls(known, runtime, details, arena);

    if (parsed.has_false_lines)
        details->position_count = 0;
    correct_positions(details, writer ? writer->debug_address_bias : 0);
    if (runtime && runtime->writes_zeros_for_code && details->bytes &&
        is_all_zeros(details->bytes, details->size))
        details->bytes = NULL;
    details->is_final = true;
}

static const char *after(const char *text, const char *prefix)
{
    return text && prefix ? after_prefix(text, prefix) : text;
}

// What follows the number and its brackets, if they start `text`. Else NULL.
static const char *skip_number(const struct run_number *row, const char *text)
{
    const char *number = after(text, row->opening);
    size_t length = number ? strspn(number, row->digits) : 0;
    if (!length || length < row->min_digits || isalnum((uint8_t)number[length]))
        return NULL;
    return after(number + length, row->closing);
}

static const char *without_row(const struct run_number *row, const char *text, struct arena *arena)
{
    const char *sought = row->context ? row->context : row->opening, *rest = text;
    char *copy = NULL, *end = NULL;
    for (const char *at = text; (at = strstr(at, sought));) {
        const char *from = after(at, row->context), *until = skip_number(row, from);
        if (until) {
            if (!copy)
                copy = end = arena_alloc(arena, strlen(text) + 1);
            end = mempcpy(end, rest, (size_t)(from - rest));
            rest = until;
        }
        at = until ? until : at + 1;
    }
    if (!copy)
        return text;
    memcpy(end, rest, strlen(rest) + 1);
    return *copy ? copy : text;
}

// Where the runtime is unknown, a number needs its context: another JIT may name code by address.
const char *without_run_numbers(runtime_list known, const char *name, bool with_identities,
                                struct arena *arena)
{
    for (; name && *known; known++)
        for (const struct run_number *row = (*known)->run_numbers; row && row->digits; row++)
            if (row->context && (with_identities || !row->is_identity))
                name = without_row(row, name, arena);
    return name;
}

static const char *stable_name(runtime_list known, const struct runtime *runtime, const char *name,
                               struct arena *arena)
{
    if (!runtime || !name)
        return without_run_numbers(known, name, false, arena);
    for (const struct run_number *row = runtime->run_numbers; row && row->digits; row++)
        name = row->is_identity ? name : without_row(row, name, arena);
    return name;
}

// ES modules are named by URL.
static const char *as_path(const char *file, struct arena *arena)
{
    AUTO_FREE char *path = file ? file_url_to_path(file) : NULL;
    return path ? arena_text(arena, path, strlen(path)) : file;
}

static void normalize_function(runtime_list known, const struct runtime *runtime,
                               struct function_name *function, struct arena *arena)
{
    for (runtime_list row = known; function->name && *row; row++)
        if ((*row)->respell)
            function->name = (*row)->respell(function->name, arena);
    function->name = stable_name(known, runtime, function->name, arena);
    function->signature = stable_name(known, runtime, function->signature, arena);
    function->file = as_path(function->file, arena);
}

void runtime_normalize(runtime_list known, const struct runtime *runtime,
                       struct code_details *details, struct arena *arena)
{
    normalize_function(known, runtime, &details->function, arena);
    for (uint32_t i = 0; i < details->inline_count; i++) {
        normalize_function(known, runtime, &details->inlines[i].function, arena);
        details->inlines[i].call_file = as_path(details->inlines[i].call_file, arena);
    }
    const char *file = NULL, *path = NULL;
    for (uint32_t i = 0; i < details->position_count; i++) {
        if (details->positions[i].file != file)
            path = as_path(file = details->positions[i].file, arena);
        details->positions[i].file = path;
    }
}

bool runtime_may_own(const struct runtime *runtime, const char *path)
{
    return runtime && (!*runtime->own_memory || matches_any(runtime->own_memory, path));
}

struct frame_shape runtime_frame_shape(const struct runtime *runtime, uint16_t elf_machine,
                                       const struct code_details *code)
{
    if (runtime && elf_machine == EM_X86_64)
        for (const struct frame_shape *shape = runtime->x86_64_shapes; shape->pattern; shape++)
            if ((!shape->size || shape->size == code->size) &&
                fnmatch(shape->pattern, code->raw_name, 0) == 0)
                return *shape;
    return (struct frame_shape){0};
}
