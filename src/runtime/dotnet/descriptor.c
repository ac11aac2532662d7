#include "runtime/grammar.h"

static const struct tier_mark suffixes[] = {
    {"[QuickJitted]", TIER_BASELINE, "Tier0"},
    {"[InstrumentedTier]", TIER_BASELINE, "Tier0 instrumented"},
    {"[MinOptJitted]", TIER_BASELINE, "MinOpts"},
    {"[InstrumentedTierOptimized]", TIER_MID, "Tier1 instrumented"},
    {"[PreJIT]", TIER_MID, "ReadyToRun"},
    {"[ReadyToRun]", TIER_MID, "ReadyToRun"},
    {"[OptimizedTier1]", TIER_OPTIMIZED, "Tier1"},
    {"[OptimizedTier1OSR]", TIER_OPTIMIZED, "Tier1 OSR"},
    {"[Optimized]", TIER_OPTIMIZED, "FullOpts"},
    {0},
};

static bool parse_stub(const char *raw, struct parsed_name *ret)
{
    static const char *const stubs[] = {"stub *<*>", "stub<[0-9]*> *<*>", NULL};
    ret->name = slice_of(raw);
    ret->tier = TIER_STUB;
    return matches_any(stubs, raw);
}

static const struct run_number run_numbers[] = {
    {.opening = " /* MT: 0x", .digits = HEXADECIMAL, .closing = " */"},
    {.context = "stub", .opening = "<", .digits = DECIMAL, .closing = ">"},
    // Compiled expressions and regular expressions, in the order of their compilation.
    {.context = "lambda_method", .digits = DECIMAL, .is_identity = true},
    {.context = "Regex", .digits = DECIMAL, .is_identity = true},
    {0},
};

// RETURN_TYPE " [" ASSEMBLY "] " CLASS "::" METHOD "(" ARGUMENTS ")", perhaps with "[" TIER "]"
static bool parse_name(const char *raw, struct parsed_name *ret)
{
    const char *colons = strstr(raw, "::"), *assembly = strstr(raw, " [");
    const char *open = colons ? start_of_arguments(colons) : NULL;
    if (!open || !assembly || assembly > colons)
        return parse_stub(raw, ret);
    ret->name = slice_between(colons + 2, open);
    ret->signature = slice_between(raw, strrchr(open, ')') ? strrchr(open, ')') + 1 : open);
    take_tier_mark(suffixes, slice_end(ret->signature), ret);
    if (starts_with(ret->name.text, "IL_STUB_")) {
        ret->tier = TIER_STUB;
        ret->tier_word = NULL;
    }
    return true;
}

const struct runtime dotnet_runtime = {
    .name = ".NET",
    .binaries = {"libcoreclr.so", "libclrjit.so", "coreclr.dll", "clr.dll"},
    .activities = &dotnet_activities,
    .grammar = parse_name,
    .run_numbers = run_numbers,
    .is_unmistakable = true,
    .naming_remedy = "set `DOTNET_PerfMapEnabled=2 DOTNET_PerfMapStubGranularity=2`" AS_RECORD_DOES,
    .command = {.programs = "dotnet", .scripts = "*.dll|*.exe"},
    .check = {.id = "dotnet",
              .question = {"dotnet", "--list-runtimes"},
              .before_version = "Microsoft.NETCore.App "},
};
