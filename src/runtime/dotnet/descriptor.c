#include "runtime/dotnet/clr.h"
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
    // A state machine, by the place of its method in its class.
    {.context = ">d__", .digits = DECIMAL, .is_identity = true},
    {0},
};

static bool parse_name(const char *raw, struct parsed_name *ret)
{
    struct method_name name;
    if (!split_method_name(raw, &name))
        return parse_stub(raw, ret);
    ret->name = source_method_name(&name, ret->arena);
    ret->signature = slice_between(raw, name.tier);
    take_tier_mark(suffixes, name.tier, ret);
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
    .open_reader = clr_open,
    .attach = clr_attach,
    .grammar = parse_name,
    .run_numbers = run_numbers,
    .is_unmistakable = true,
    .naming_remedy = "set `DOTNET_PerfMapEnabled=2 DOTNET_PerfMapStubGranularity=2`" AS_RECORD_DOES,
    .packages = {" \\[([^] ]+)] .*::"},
    .command = {.programs = "dotnet", .scripts = "*.dll|*.exe"},
    .check = {.id = "dotnet",
              .question = {"dotnet", "--list-runtimes"},
              .before_version = "Microsoft.NETCore.App "},
};
