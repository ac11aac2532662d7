#include "runtime/grammar.h"

// CLASS ":" METHOD " (" ARGUMENTS ")", after "(wrapper " KIND ") " if Mono made the method up
static bool parse_name(const char *raw, struct parsed_name *ret)
{
    static const char *const stubs[] = {"*_trampoline",    "*_trampoline_*",    "delegate_invoke_*",
                                        "throw_exception", "rethrow_exception", NULL};
    const char *colon = strchr(raw, ':');
    const char *open = colon ? strstr(colon, " (") : NULL;
    // A dynamic method is code that the program made, such as a compiled expression.
    bool is_wrapper =
        starts_with(raw, "(wrapper ") && !starts_with(raw, "(wrapper dynamic-method)");
    if (open && ends_with(open, ")") && !is_wrapper) {
        ret->name = slice_between(colon + 1, start_of_arguments(open));
        cut_suffix(&ret->name, " ");
        ret->signature = slice_of(raw);
        return colon[1] != ':';
    }
    ret->name = slice_of(raw);
    ret->tier = TIER_STUB;
    return open || (!colon && matches_any(stubs, raw));
}

static const struct run_number run_numbers[] = {
    {.context = "wrapper_native", .opening = "_0x", .digits = HEXADECIMAL},
    {.context = "rgctx", .opening = "_", .digits = DECIMAL}, // a slot, in the order of first use
    {0},
};

const struct runtime mono_runtime = {
    .name = "Mono",
    .binaries = {"mono", "mono-sgen", "mono-boehm", "libmono*-2.0.so*"},
    .activities = &mono_activities,
    .grammar = parse_name,
    .run_numbers = run_numbers,
    .naming_remedy = "give mono `--jitmap` and set `MONO_DEBUG=disable_omit_fp`" AS_RECORD_DOES,
    .frame_remedy = "set `MONO_DEBUG=disable_omit_fp`" AS_RECORD_DOES,
    .interpreter_loops = {"*interp_exec_method*"},
    .hidden_remedy = "run mono without its interpreter",
    .packages = {"^([^ :]+)\\.[^.: ]+:[^: ]+ \\("},
    .command = {.programs = "mono", .scripts = "*.dll|*.exe"},
    .check = {.id = "mono", .question = {"mono", "--version"}, .before_version = "version "},
};
