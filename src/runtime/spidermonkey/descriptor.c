#include "runtime/grammar.h"

static const struct tier_mark marks[] = {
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
    {"RegExp", TIER_REGEXP, "Irregexp"},
    {"Wasm: ", TIER_JIT, "Wasm"},
    {0},
};

// FILE ": Function " NAME [" [baseline]" | " [optimized]"] " (WASM:" INDEX ")"
static bool parse_wasm(const char *text, struct parsed_name *ret)
{
    static const char label[] = ": Function ";
    const char *file_end = strstr(text, label);
    struct slice name = slice_of(file_end ? file_end + strlen(label) : "");
    const char *index = slice_find_last(name, '(');
    if (!cut_suffix(&name, ")") || !cut_number(&name, ':', &(uint32_t){0}) ||
        !cut_suffix(&name, " (WASM"))
        return false;
    if (cut_suffix(&name, " [baseline]"))
        *ret = (struct parsed_name){.tier = TIER_WASM_BASELINE, .tier_word = "Baseline"};
    else if (cut_suffix(&name, " [optimized]"))
        *ret = (struct parsed_name){.tier = TIER_WASM_OPTIMIZED, .tier_word = "Ion"};
    ret->name = name;
    ret->file = slice_between(text, file_end);
    ret->signature = slice_between(index + 1, strchr(index, ')'));
    return true;
}

// PREFIX NAME " (" FILE:LINE:COLUMN ")", or PREFIX FILE:LINE:COLUMN. Stubs keep their prefix.
static bool parse_name(const char *raw, struct parsed_name *ret)
{
    const char *text = take_tier_mark(marks, raw, ret);
    if (!text)
        return false;
    ret->name = slice_of(raw);
    if (ret->tier == TIER_STUB || ret->tier == TIER_REGEXP ||
        (ret->tier == TIER_JIT && parse_wasm(text, ret)))
        return true;
    struct slice place = slice_of(text);
    const char *open = strstr(text, " (");
    if (cut_line_and_column(&place, ret)) {
        ret->name = slice_of("");
        ret->file = place;
    } else if (open && cut_suffix(&place, ")") && cut_line_and_column(&place, ret)) {
        ret->name = starts_with(text, "* (") ? slice_of("") : slice_between(text, open);
        ret->file = slice_between(open + 2, slice_end(place));
    } else if (ret->tier != TIER_INTERPRETER) {
        ret->name = slice_of(text);
    }
    return true;
}

static const char *bytecode(const char *function, struct string_pool *strings)
{
    return pool_text(strings, after_prefix(function, "BlinterpOp: "));
}

const struct runtime spidermonkey_runtime = {
    .name = "SpiderMonkey",
    .binaries = {"libxul.so", "libmozjs*.so*", "js", "js[0-9]*", "xul.dll", "js.exe"},
    .activities = &spidermonkey_activities,
    .grammar = parse_name,
    .naming_remedy = "use a build made with --enable-perf, which Debian's are not; set "
                     "IONPERF=func and PERF_SPEW_DIR, and in Firefox MOZ_DISABLE_CONTENT_SANDBOX=1",
    .bytecode = bytecode,
    .interpreters = {"BaselineInterpreter*", "BlinterpOp: *"},
    .command = {.programs = "js", JAVASCRIPT_COMMAND},
};
