#include "runtime/grammar.h"

// "[JIT] " LABEL "@" FILE ":" LINE
static bool parse_name(const char *raw, struct parsed_name *ret)
{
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

#define INSTALL "conda create -n rb -c conda-forge ruby"

const struct runtime ruby_runtime = {
    .name = "Ruby",
    .binaries = {"ruby", "ruby[0-9]*", "libruby*.so*"},
    .grammar = parse_name,
    .lists_patches = true,
    .naming_remedy = "give Ruby 3.3 or later `--yjit-perf`" AS_RECORD_DOES,
    .frame_remedy = "give Ruby 3.3 or later `--yjit-perf`" AS_RECORD_DOES,
    .interpreter_loops = {"rb_vm_exec", "vm_exec*", "ruby_run_node"},
    .hidden_remedy = "Ruby has no switch that names interpreted methods, or callers",
    .command = {.programs = "ruby*",
                .scripts = "*.rb",
                .with_value = "-[Ir]",
                .with_code = "-*([a-z])[eE]|-[eE]*"},
    .notes = {{"off-ruby-no-yjit",
               "Ruby methods have names only under YJIT; run Ruby 3.3 or later with --yjit"}},
    .idle_jit = "YJIT compiled nothing, so Ruby methods have no names; run ruby with --yjit",
    .check = {.id = "ruby",
              .question = {"ruby", "--yjit", "--version"},
              .before_version = "\nruby ",
              .usage = "ruby --yjit",
              .least_version = "3.3",
              .too_old = {"methods have names from 3.3 on", INSTALL},
              .jit_sign = "+YJIT",
              .no_jit = {"it is built without YJIT, so methods have no names", INSTALL}},
};
