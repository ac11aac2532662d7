// The JavaScript and WebAssembly engines other than V8.
#include "runtime/grammar.h"

static const struct tier_mark spidermonkey_marks[] = {
    {"Interpreter: ", TIER_INTERPRETER, "Interpreter"},
    {"BaselineInterpreter", TIER_INTERPRETER, "Baseline Interpreter"},
    {"BlinterpOp: ", TIER_INTERPRETER, "Baseline Interpreter"},
    {"Baseline: ", TIER_BASELINE, "Baseline"},
    {"Ion: ", TIER_OPTIMIZED, "Ion"},
    {"BaselineIC: ", TIER_STUB},
    {"BaselineICFallback: ", TIER_STUB},
    {"IonIC: ", TIER_STUB},
    {"IC: ", TIER_STUB},
    {"Trampoline: ", TIER_STUB},
    {"WasmTrampoline: ", TIER_STUB},
    {"VMWrapper: ", TIER_STUB},
    {"RegExp: ", TIER_REGEXP, "Irregexp"},
    {"Wasm: ", TIER_JIT, "Wasm"},
    {0},
};

// PREFIX NAME " (" FILE:LINE:COLUMN ")", or PREFIX FILE:LINE:COLUMN. Stubs keep their prefix.
bool parse_spidermonkey_name(const char *raw, struct arena *arena, struct parsed_name *ret)
{
    (void)arena;
    const char *text = take_tier_mark(spidermonkey_marks, raw, ret);
    if (!text)
        return false;
    ret->name = slice_of(raw);
    if (ret->tier == TIER_STUB || ret->tier == TIER_REGEXP)
        return true;
    struct slice place = slice_of(text);
    const char *open = strstr(text, " (");
    if (cut_line_and_column(&place, ret)) {
        ret->name = slice_of("");
        ret->file = place;
    } else if (open && cut_suffix(&place, ")") && cut_line_and_column(&place, ret)) {
        ret->name = slice_between(text, open);
        ret->file = slice_between(open + 2, slice_end(place));
    } else if (ret->tier != TIER_INTERPRETER) {
        ret->name = slice_of(text);
    }
    return true;
}

static const struct tier_mark javascriptcore_marks[] = {
    {"JSC-Baseline: ", TIER_BASELINE, "Baseline"},
    {"JSC-DFG: ", TIER_MID, "DFG"},
    {"JSC-FTL: ", TIER_OPTIMIZED, "FTL"},
    {"JSC-WasmBBQ: ", TIER_WASM_BASELINE, "BBQ"},
    {"JSC-WasmOMG: ", TIER_WASM_OPTIMIZED, "OMG"},
    {"JSC-YarrJIT: ", TIER_REGEXP, "Yarr"},
    {0},
};

// "JSC-" KIND ": " NAME "[Call" or "[Construct" ... "] " FILE:LINE:COLUMN
bool parse_javascriptcore_name(const char *raw, struct arena *arena, struct parsed_name *ret)
{
    (void)arena;
    const char *kind = after_prefix(raw, "JSC-");
    const char *colon = kind ? strstr(kind, ": ") : NULL;
    if (!colon)
        return false;
    const char *text = take_tier_mark(javascriptcore_marks, raw, ret);
    if (!text || ret->tier == TIER_REGEXP) {
        struct slice word = slice_between(kind, colon);
        if (cut_suffix(&word, "InlineCache") || cut_suffix(&word, "Thunk") ||
            cut_suffix(&word, "OSRExit"))
            ret->tier = TIER_STUB;
        ret->name = slice_of(raw);
        return true;
    }
    const char *open = strstr(text, "[Call");
    if (!open)
        open = strstr(text, "[Construct");
    ret->name = open ? slice_between(text, open) : slice_of(text);
    const char *close = open ? strstr(open, "] ") : NULL;
    if (close) {
        ret->file = slice_of(close + 2);
        cut_line_and_column(&ret->file, ret);
    }
    return true;
}

static const char *after_index(const char *text, const char *opening)
{
    text = text ? after_prefix(text, opening) : NULL;
    size_t digits = text ? strspn(text, "0123456789") : 0;
    return digits ? after_prefix(text + digits, "]") : NULL;
}

// "wasm[" MODULE "]::function[" INDEX "]", perhaps with "::" NAME
bool parse_wasmtime_name(const char *raw, struct arena *arena, struct parsed_name *ret)
{
    (void)arena;
    const char *member = after_index(raw, "wasm[");
    if (!member)
        return false;
    ret->name = slice_of(raw);
    const char *end = after_index(member, "::function[");
    if (!end) {
        ret->tier = TIER_STUB;
        return strstr(member, "trampoline[") != NULL;
    }
    const char *name = after_prefix(end, "::");
    if (name) {
        ret->name = slice_of(name);
        ret->signature = slice_between(raw, end);
    }
    return name || !*end;
}
