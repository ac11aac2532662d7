#include "runtime/grammar.h"
#include "runtime/ruby/ruby.h"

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

#define REMEDY READ_BY_RECORD "; or give Ruby 3.3 or later `--yjit-perf`"

const struct runtime ruby_runtime = {
    .name = "Ruby",
    .binaries = {"ruby", "ruby[0-9]*", "libruby*.so*"},
    .activities = &ruby_activities,
    .heap_symbol = "ruby_version",
    .open_heap_reader = ruby_open_reader,
    .grammar = parse_name,
    .lists_patches = true,
    .naming_remedy = REMEDY,
    .frame_remedy = REMEDY,
    .interpreter_loops = {"rb_vm_exec", "vm_exec*", "ruby_run_node"},
    .loops_caller = "ruby_run_node", // it also shuts the VM down
    .hidden_remedy = READ_BY_RECORD,
    .packages = {"^.*/gems/([^/]+)-[0-9][^/]*/", "/lib/ruby/[^/]+/([^/.]+)"},
    .command = {.programs = "ruby*",
                .scripts = "*.rb",
                .with_value = "-[Ir]",
                .with_code = "-*([a-z])[eE]|-[eE]*"},
    .check = {.id = "ruby",
              .question = {"ruby", "--version"},
              .before_version = "ruby ",
              .least_version = "3.1",
              .too_old = {"methods have names from 3.1 on",
                          "conda create -n rb -c conda-forge ruby"}},
};
