// V8, as in Node, Deno and Chromium.
#include "runtime/grammar.h"
#include "runtime/v8/libuv/event_loop.h"
#include "runtime/v8/v8.h"

#include <stdio.h>

static const char *const function_kinds[] = {
    "JS:", "Eval:", "Script:", "LazyCompile:", "Function:"};

// ' is code specialised to a context; o is code entered by on-stack replacement.
static const struct tier_mark function_marks[] = {
    {"^", TIER_BASELINE, "Sparkplug"},
    {"~", TIER_INTERPRETER, "Ignition"},
    {"*'", TIER_OPTIMIZED, "TurboFan"},
    {"*", TIER_OPTIMIZED, "TurboFan"},
    {"+'", TIER_MID, "Maglev"},
    {"+", TIER_MID, "Maglev"},
    {"o*'", TIER_OPTIMIZED, "TurboFan"},
    {"o*", TIER_OPTIMIZED, "TurboFan"},
    {"o+'", TIER_MID, "Maglev"},
    {"o+", TIER_MID, "Maglev"},
    {0},
};

static const struct tier_mark wasm_suffixes[] = {
    {"-liftoff", TIER_WASM_BASELINE, "Liftoff"},
    {"-turbofan", TIER_WASM_OPTIMIZED, "TurboFan"},
    {0},
};

static const char *const wasm_wrappers[] = {"js-to-wasm", "wasm-to-js", "wasm-to-capi", "js-to-js",
                                            "c-wasm-entry"};

static const struct tier_mark other_kinds[] = {
    {"Builtin:", TIER_STUB},
    {"BytecodeHandler:", TIER_INTERPRETER, "Ignition"},
    {"RegExp:", TIER_REGEXP, "Irregexp"},
    {"RegExp.>", TIER_REGEXP, "Irregexp"},
    {"RegExp.<", TIER_REGEXP, "Irregexp"},
    {0},
};

static bool starts_like_a_file(const char *text)
{
    if (text[0] == '/' || starts_with(text, "node:") || path_is_windows(text))
        return true;
    const char *after_scheme = text + strspn(text, "abcdefghijklmnopqrstuvwxyz-");
    return after_scheme > text && starts_with(after_scheme, "://");
}

// Both the name and the file may hold spaces. NULL if there is none. Of several places the last is
// taken, since names such as "GET /users" are common, and folders that end in a space are not.
static const char *find_space_before_file(struct slice text)
{
    const char *end = slice_end(text), *first = memchr(text.text, ' ', text.length);
    const char *second = NULL, *before_file = NULL;
    if (first == text.text)
        return first;
    for (const char *space = first; space; space = memchr(space + 1, ' ', end - space - 1)) {
        if (space + 1 == end || starts_like_a_file(space + 1)) // code from eval has no file
            before_file = space;
        if (space != first && !second)
            second = space;
    }
    bool is_accessor = starts_with(text.text, "get ") || starts_with(text.text, "set ");
    return before_file ? before_file : is_accessor && second ? second : first;
}

// MARK NAME " " FILE ":" LINE ":" COLUMN. Before Node 20 there is no column.
static bool parse_javascript(const char *text, struct parsed_name *ret)
{
    const char *after_mark = take_tier_mark(function_marks, text, ret);
    if (!after_mark) { // bytecode that will never be optimised has no mark
        ret->tier = TIER_INTERPRETER;
        ret->tier_word = "Ignition";
    }
    ret->has_false_lines = ret->tier == TIER_BASELINE; // they are bytecode offsets
    struct slice rest = slice_of(after_mark ? after_mark : text);
    ret->name = rest;
    bool has_place = cut_line_and_column(&rest, ret) || cut_number(&rest, ':', &ret->line);
    const char *space = has_place ? find_space_before_file(rest) : NULL;
    if (!space) {
        ret->line = ret->column = 0;
        return after_mark != NULL;
    }
    ret->name = slice_between(rest.text, space);
    ret->file = slice_between(space + 1, slice_end(rest));
    return true;
}

// NAME "-" INDEX "-liftoff", or "-turbofan"
static bool parse_wasm(const char *text, struct parsed_name *ret)
{
    struct slice whole = slice_of(text);
    for (const struct tier_mark *suffix = wasm_suffixes; suffix->text; suffix++) {
        struct slice name = whole;
        uint32_t index;
        if (!cut_suffix(&name, suffix->text) || !cut_number(&name, '-', &index))
            continue;
        enum { ROOM = sizeof "wasm-function[4294967295]" };
        char *signature = arena_alloc(ret->arena, ROOM);
        snprintf(signature, ROOM, "wasm-function[%u]", index);
        *ret = (struct parsed_name){.name = name,
                                    .signature = slice_of(signature),
                                    .tier = suffix->tier,
                                    .tier_word = suffix->word};
        return true;
    }
    return false;
}

static bool parse_wasm_wrapper(const char *text, struct parsed_name *ret)
{
    for (size_t i = 0; i < COUNT_OF(wasm_wrappers); i++) {
        if (starts_with(text, wasm_wrappers[i])) {
            *ret = (struct parsed_name){.name = slice_of(text), .tier = TIER_STUB};
            return true;
        }
    }
    return false;
}

// Builtins take the names of their ELF symbols, so that they read the same with or without them:
// "Add.Wide" and "Handler" give Builtins_AddWideHandler.
static struct slice builtin_symbol(const char *name, const char *suffix, struct arena *arena)
{
    char *symbol = arena_alloc(arena, sizeof "Builtins_" + strlen(name) + strlen(suffix));
    char *next = stpcpy(symbol, "Builtins_");
    for (; *name; name++)
        if (*name != '.')
            *next++ = *name;
    return slice_between(symbol, stpcpy(next, suffix));
}

static bool parse_other_kind(const char *raw, struct parsed_name *ret)
{
    const char *rest = take_tier_mark(other_kinds, raw, ret);
    if (!rest)
        return false;
    if (ret->tier == TIER_REGEXP)
        ret->name = slice_of(raw); // the pattern alone would not say what it is
    else if (!*rest || strchr(rest, ' '))
        return false;
    else if (ret->tier == TIER_STUB)
        ret->name = builtin_symbol(rest, "", ret->arena);
    else
        ret->name =
            builtin_symbol(text_equal(rest, "Star0") ? "ShortStar" : rest, "Handler", ret->arena);
    return true;
}

static bool parse_name(const char *raw, struct parsed_name *ret)
{
    for (size_t i = 0; i < COUNT_OF(function_kinds); i++) {
        const char *rest = after_prefix(raw, function_kinds[i]);
        if (rest)
            return parse_wasm(rest, ret) || parse_javascript(rest, ret) ||
                   parse_wasm_wrapper(rest, ret);
    }
    return parse_other_kind(raw, ret);
}

// "RegExp.> src: '" SOURCE "' flags: '" FLAGS "'" in Node 24. A long name is cut anywhere.
static const char *regexp_name(const char *name, struct arena *arena)
{
    const char *source = after_prefix(name, "RegExp.> src: '");
    source = source ? source : after_prefix(name, "RegExp.< src: '");
    if (!source)
        return name;
    struct slice whole = slice_of(source), cut = whole;
    if (cut_suffix(&cut, "'")) {
        while (cut.length && strchr("dgilmsuvy", slice_end(cut)[-1]))
            cut.length--;
        whole = cut_suffix(&cut, "' flags: '") ? cut : whole;
    }
    char *text = arena_alloc(arena, sizeof "RegExp:" + whole.length);
    *(char *)mempcpy(stpcpy(text, "RegExp:"), whole.text, whole.length) = '\0';
    return text;
}

static const struct run_number run_numbers[] = {
    // An index moves when the module is built again.
    {.context = "wasm-function[", .digits = DECIMAL, .is_identity = true},
    {0},
};

static struct native_role native_role(const char *symbol)
{
    if (!starts_with(symbol, "Builtins_"))
        return (struct native_role){TIER_NATIVE};
    // Atomics.Mutex has promise handlers, which are no bytecodes.
    if (ends_with(symbol, "Handler") && !starts_with(symbol, "Builtins_Atomics"))
        return (struct native_role){TIER_INTERPRETER, "Ignition", .is_bytecode_handler = true};
    return (struct native_role){TIER_STUB};
}

static const char *bytecode(const char *symbol, struct string_pool *strings)
{
    static const char *const operand_scales[] = {"ExtraWide", "Wide"};
    if (!native_role(symbol).is_bytecode_handler)
        return NULL;
    if (text_equal(symbol, "Builtins_ShortStarHandler"))
        return pool_text(strings, "Star0");
    struct slice name = slice_of(symbol + strlen("Builtins_"));
    cut_suffix(&name, "Handler");
    for (size_t i = 0; i < COUNT_OF(operand_scales); i++) {
        if (!cut_suffix(&name, operand_scales[i]))
            continue;
        // A scale alone is the prefix bytecode itself.
        return pool_format(strings, "%.*s%s%s", (int)name.length, name.text, name.length ? "." : "",
                           operand_scales[i]);
    }
    return pool_slice(strings, name.text, name.length);
}

const struct runtime node_runtime = {
    .name = "Node",
    .binaries = {"node", "nodejs", "libnode.so*", "node.exe"},
    .open_reader = v8_open,
    .loop_binaries = {"node", "nodejs", "libnode.so*", "libuv.so*"},
    .open_loop_reader = node_open_loop_reader,
    .activities = &v8_activities,
    .grammar = parse_name,
    .run_numbers = run_numbers,
    .is_unmistakable = true,
    .builtin_files = "node:",
    .debug_address_bias = ELF_HEADER_BIAS,
    .naming_remedy = "let `jitsight record` read Node, as it does by default, or give node "
                     "`--perf-prof --interpreted-frames-native-stack`",
    .interpreter_loops = {"Builtins_InterpreterEntryTrampoline"},
    .packages = {"^.*/node_modules/((@[^/]+/)?[^/]+)/", "^(node):"},
    .hooked_events = {ALLOC_EVENT},
    .command = {.programs = "node|nodejs|tsx|ts-node", JAVASCRIPT_COMMAND},
    .notes = {{"off-node-jitless",
               "Node ran without its JIT, so JavaScript functions have no names; leave "
               "out --jitless or --lite-mode"},
              {"off-node-snapshot", "Node's switches were left off, since a start-up snapshot "
                                    "loads only under the flags that "
                                    "built it; give --perf-prof --interpreted-frames-native-stack "
                                    "both to build it and to run it"},
              {"off-node-unknown",
               "Node's switches were left off, since this build has no safe way to take "
               "them; give it --perf-prof yourself"}},
    .check = {.id = "node", .question = {"node", "--version"}, .before_version = "v"},
};

const struct runtime v8_runtime = {
    .name = "V8",
    .binaries = {"electron", "d8", "libv8.so*", "chrome.dll", "msedge.dll"},
    .activities = &v8_activities,
    .grammar = parse_name,
    .run_numbers = run_numbers,
    .debug_address_bias = ELF_HEADER_BIAS,
    .naming_remedy =
        "give V8 the flag --perf-prof: in Electron, through --js-flags with --no-sandbox",
    .respell = regexp_name,
    .native_role = native_role,
    .bytecode = bytecode,
    .megamorphic_stubs = {"Builtins_*IC*_Megamorphic*"},
    .command = {.programs = "d8", JAVASCRIPT_COMMAND},
};
