#include "runtime/grammar.h"

static const struct tier_mark marks[] = {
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
static bool parse_name(const char *raw, struct parsed_name *ret)
{
    const char *function = take_tier_mark(marks, raw, ret);
    if (!function)
        return false;
    ret->name = slice_of(ret->tier == TIER_STUB ? raw : function);
    uint32_t number;
    return cut_number(&ret->name, '_', &number) || ret->tier == TIER_STUB;
}

static const struct run_number run_numbers[] = {
    {.context = "tojlinvoke", .digits = DECIMAL},
    {0},
};

const struct runtime julia_runtime = {
    .name = "Julia",
    .binaries = {"libjulia*.so*"},
    .activities = &julia_activities,
    .grammar = parse_name,
    .run_numbers = run_numbers,
    .debug_address_bias = ELF_HEADER_BIAS,
    .writes_zeros_for_code = true,
    .naming_remedy = "set `ENABLE_JITPROFILING=1`" AS_RECORD_DOES,
    .command = {.programs = "julia", .scripts = "*.jl", .with_code = "-[eE]*|--eval*"},
    .check = {.id = "julia", .question = {"julia", "--version"}, .before_version = "version "},
};
