// CPython, Ruby, PHP, Erlang, Julia and LuaJIT.
#include "runtime/grammar.h"

// Splits "Outer.inner" into the name that was written and the whole, which tells namesakes apart.
static void set_qualified_name(struct slice whole, char separator, struct parsed_name *ret)
{
    const char *last = slice_find_last(whole, separator);
    ret->name = last ? slice_between(last + 1, slice_end(whole)) : whole;
    if (last)
        ret->signature = whole;
}

// "py::" QUALIFIED_NAME ":" FILE. The code is a trampoline that calls the interpreter's loop.
bool parse_cpython_name(const char *raw, struct arena *arena, struct parsed_name *ret)
{
    (void)arena;
    const char *name = after_prefix(raw, "py::");
    const char *colon = name ? strchr(name, ':') : NULL;
    if (!colon || colon[1] == ':')
        return false;
    ret->name = slice_between(name, colon);
    ret->file = slice_of(colon + 1);
    ret->tier = TIER_INTERPRETER;
    ret->tier_word = "CPython";
    return true;
}

// "[JIT] " LABEL "@" FILE ":" LINE
bool parse_yjit_name(const char *raw, struct arena *arena, struct parsed_name *ret)
{
    (void)arena;
    const char *label = after_prefix(raw, "[JIT] ");
    if (!label)
        return false;
    ret->tier_word = "YJIT";
    ret->name = slice_of(label);
    const char *at = strchr(label, '@');
    if (!at)
        return true;
    if (at[1] == '@') // the unary operators +@ and -@
        at++;
    ret->name = slice_between(label, at);
    ret->file = slice_of(at + 1);
    cut_number(&ret->file, ':', &ret->line);
    return true;
}

// "JIT$" FUNCTION, "TRACE-" NUMBER "$" FUNCTION "$" LINE, or "JIT$$" STUB. FUNCTION is the file for
// code outside any function. A trace's line is where it starts, which tells nothing of the
// function.
bool parse_php_name(const char *raw, struct arena *arena, struct parsed_name *ret)
{
    (void)arena;
    const char *dollar = strchr(raw, '$');
    bool is_trace = starts_with(raw, "TRACE-");
    if (!dollar || !(is_trace || starts_with(raw, "JIT$")))
        return false;
    if (dollar[1] == '$') {
        *ret = (struct parsed_name){.name = slice_of(raw), .tier = TIER_STUB};
        return true;
    }
    struct slice function = slice_of(dollar + 1);
    uint32_t line;
    if (is_trace)
        cut_number(&function, '$', &line);
    ret->tier_word = is_trace ? "tracing JIT" : "function JIT";
    if (function.text[0] == '/') {
        ret->name = slice_of("{main}");
        ret->file = function;
    } else if (function.text[0] == '{') { // "{closure:FILE:LINE}"
        ret->name = function;
    } else {
        set_qualified_name(function, slice_find_last(function, ':') ? ':' : '\\', ret);
    }
    return true;
}

// "$" MODULE ":" FUNCTION "/" ARITY, or "$global::" STUB. Some versions leave out the dollar sign.
bool parse_erlang_name(const char *raw, struct arena *arena, struct parsed_name *ret)
{
    (void)arena;
    struct slice text = slice_of(raw + (raw[0] == '$'));
    const char *colon = strchr(text.text, ':');
    if (!colon)
        return false;
    cut_suffix(&text, "-CodeInfoPrologue");
    struct slice whole = text;
    uint32_t arity;
    if (!cut_number(&text, '/', &arity) || slice_end(text) <= colon) {
        *ret = (struct parsed_name){.name = whole, .tier = TIER_STUB};
        return colon[1] == ':';
    }
    ret->name = slice_between(colon + 1, slice_end(text));
    if (ret->name.text[0] == '\'' && ret->name.length > 1 && cut_suffix(&ret->name, "'"))
        ret->name = slice_between(colon + 2, slice_end(ret->name));
    ret->signature = whole;
    ret->tier_word = "BeamAsm";
    return true;
}

static const struct tier_mark julia_marks[] = {
    {"julia_", TIER_OPTIMIZED, "LLVM"},
    {"japi1_", TIER_OPTIMIZED, "LLVM"},
    {"japi3_", TIER_OPTIMIZED, "LLVM"},
    {"jfptr_", TIER_STUB},
    {"jlcapi_", TIER_STUB},
    {"jlplt_", TIER_STUB},
    {"tojlinvoke", TIER_STUB},
    {0},
};

// CONVENTION "_" FUNCTION "_" NUMBER, where each specialisation has a number of its own
bool parse_julia_name(const char *raw, struct arena *arena, struct parsed_name *ret)
{
    (void)arena;
    const char *function = take_tier_mark(julia_marks, raw, ret);
    if (!function)
        return false;
    ret->name = slice_of(ret->tier == TIER_STUB ? raw : function);
    uint32_t number;
    return cut_number(&ret->name, '_', &number) || ret->tier == TIER_STUB;
}

const struct run_number julia_run_numbers[] = {
    {.context = "tojlinvoke", .digits = DECIMAL},
    {0},
};

// "TRACE_" NUMBER "::" FILE ":" LINE
const struct run_number luajit_run_numbers[] = {
    {.opening = "TRACE_", .digits = DECIMAL, .closing = "::"},
    {0},
};
