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

const struct runtime javascriptcore_runtime = {
    .name = "JavaScriptCore",
    .binaries = {"libjavascriptcoregtk*.so*", "libWPEWebKit*.so*", "jsc", "bun"},
    .activities = &javascriptcore_activities,
    .grammar = parse_name,
    .is_unmistakable = true,
    .naming_remedy = "set JSC_useJITDump=1, or JSC_logJITCodeForPerf=1 in older versions",
    .command = {.programs = "bun|jsc", JAVASCRIPT_COMMAND},
};
