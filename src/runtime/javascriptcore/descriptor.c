#include "runtime/grammar.h"

static const struct tier_mark marks[] = {
    {"JSC-Baseline: ", TIER_BASELINE, "Baseline"},
    {"JSC-DFG: ", TIER_MID, "DFG"},
    {"JSC-FTL: ", TIER_OPTIMIZED, "FTL"},
    {"JSC-WasmBBQ: ", TIER_WASM_BASELINE, "BBQ"},
    {"JSC-WasmOMG: ", TIER_WASM_OPTIMIZED, "OMG"},
    {"JSC-YarrJIT: ", TIER_REGEXP, "Yarr"},
    {0},
};

#define HASH_LABEL "source hash "
#define HASH_DIGITS HEXADECIMAL "ghijklmnopqrstuvwxyzGHIJKLMNOPQRSTUVWXYZ"

enum { HASH_BYTES = 6 };

static const struct run_number run_numbers[] = {
    // It changes when the function is edited.
    {.context = HASH_LABEL, .digits = HASH_DIGITS, .min_digits = HASH_BYTES, .is_identity = true},
    {0},
};

// Without a place, the hash of its text is all that tells a function from its namesakes.
static void take_hash(struct parsed_name *ret)
{
    const char *mark = slice_find_last(ret->name, '#');
    if (!mark || slice_end(ret->name) - mark != 1 + HASH_BYTES ||
        strspn(mark + 1, HASH_DIGITS) != HASH_BYTES)
        return;
    ret->name = slice_between(ret->name.text, mark);
    char *signature = arena_alloc(ret->arena, strlen(HASH_LABEL) + HASH_BYTES + 1);
    *(char *)mempcpy(stpcpy(signature, HASH_LABEL), mark + 1, HASH_BYTES) = '\0';
    ret->signature = slice_of(signature);
}

// MODULE ".wasm-function[" NAME "]", with an index where the module has no names
static struct slice wasm_function(struct slice whole)
{
    static const char label[] = ".wasm-function[";
    const char *found = memmem(whole.text, whole.length, label, strlen(label));
    struct slice name = found ? slice_between(found + strlen(label), slice_end(whole)) : whole;
    if (!found || !cut_suffix(&name, "]"))
        return whole;
    return strspn(name.text, DECIMAL) == name.length ? slice_between(found + 1, slice_end(whole))
                                                     : name;
}

// "JSC-" KIND ": " NAME "#" HASH, or in some versions
// "JSC-" KIND ": " NAME "[Call" or "[Construct" ... "] " FILE:LINE:COLUMN
static bool parse_name(const char *raw, struct parsed_name *ret)
{
    const char *kind = after_prefix(raw, "JSC-");
    const char *colon = kind ? strstr(kind, ": ") : NULL;
    if (!colon)
        return false;
    const char *text = take_tier_mark(marks, raw, ret);
    if (!text || ret->tier == TIER_REGEXP) {
        struct slice word = slice_between(kind, colon);
        if (cut_suffix(&word, "InlineCache") || cut_suffix(&word, "Thunk") ||
            cut_suffix(&word, "OSRExit") || cut_suffix(&word, "OSREntry"))
            ret->tier = TIER_STUB;
        ret->name = slice_of(raw);
        return true;
    }
    const char *open = strstr(text, "[Call");
    if (!open)
        open = strstr(text, "[Construct");
    ret->name = open ? slice_between(text, open) : slice_of(text);
    if (!open)
        take_hash(ret);
    if (ret->tier == TIER_WASM_BASELINE || ret->tier == TIER_WASM_OPTIMIZED)
        ret->name = wasm_function(ret->name);
    const char *close = open ? strstr(open, "] ") : NULL;
    if (close) {
        ret->file = slice_of(close + 2);
        cut_line_and_column(&ret->file, ret);
    }
    return true;
}

const struct runtime javascriptcore_runtime = {
    .name = "JavaScriptCore",
    .binaries = {"libjavascriptcoregtk*.so*", "libWPEWebKit*.so*", "jsc"},
    .activities = &javascriptcore_activities,
    .grammar = parse_name,
    .run_numbers = run_numbers,
    .is_unmistakable = true,
    .naming_remedy = "set `JSC_useJITDump=1`, or JSC_logJITCodeForPerf=1 in older versions",
    .command = {.programs = "jsc", JAVASCRIPT_COMMAND},
};

const struct runtime bun_runtime = {
    .name = "Bun",
    .binaries = {"bun", "bun.exe", "bun-profile"},
    .activities = &javascriptcore_activities,
    .grammar = parse_name,
    .naming_remedy = "set `BUN_JSC_useJITDump=1`" AS_RECORD_DOES,
    .notes = {{"off-bun-old", "this Bun cannot write a dump, so its code has no names; 1.3 can"}},
    .command = {.programs = "bun", JAVASCRIPT_COMMAND},
};
