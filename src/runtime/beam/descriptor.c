#include "runtime/grammar.h"

// "$" MODULE ":" FUNCTION "/" ARITY, or "$global::" STUB. Some versions leave out the dollar sign.
static bool parse_name(const char *raw, struct parsed_name *ret)
{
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

const struct runtime beam_runtime = {
    .name = "Erlang",
    .binaries = {"beam.smp", "beam.*.smp"},
    .activities = &beam_activities,
    .grammar = parse_name,
    .naming_remedy = "give erl `+JPperf true`" AS_RECORD_DOES,
    .interpreter_loops = {"process_main"},
    .hidden_remedy = "use an Erlang that has the JIT",
    .stack_limit = "nothing mends that, since the emulator's C code and Erlang code run on "
                   "different stacks",
    // What a process's first function returns to, and the scheduler's loop, which never returns.
    .x86_64_shapes = {{.pattern = "*erts_beamasm:normal_exit/0*", .is_outermost = true},
                      {.pattern = "*global::process_main", .is_outermost = true}},
    .packages = {"^([^: ]+):[^:]+/[0-9]+$"},
    .command = {.programs = "escript|elixir",
                .scripts = "*.erl|*.escript|*.exs",
                .with_code = "-e"},
    .notes = {{"off-erlang-no-jit",
               "this Erlang emulator has no JIT, so its functions have no names; use "
               "OTP 24 or later, built with the JIT"},
              {"off-erlang-protected",
               "Erlang names its functions only where memory may be both writable and "
               "executable; record it without MemoryDenyWriteExecute"}},
    .check = {.id = "erlang",
              .question = {"erl", "-version"},
              .before_version = "version ",
              .least_version = "12",
              .too_old = {"functions have names from OTP 24 (emulator 12) on",
                          "conda create -n otp -c conda-forge erlang"}},
};
