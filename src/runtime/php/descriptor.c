#include "runtime/grammar.h"
#include "runtime/php/php.h"

// Splits "Outer.inner" into the name that was written and the whole, which tells namesakes apart.
static void set_qualified_name(struct slice whole, char separator, struct parsed_name *ret)
{
    const char *last = slice_find_last(whole, separator);
    ret->name = last ? slice_between(last + 1, slice_end(whole)) : whole;
    if (last)
        ret->signature = whole;
}

// "JIT$" FUNCTION, "TRACE-" NUMBER "$" FUNCTION "$" LINE, or "JIT$$" STUB. FUNCTION is the file for
// code outside any function. A trace's line is where it starts, which tells nothing of the
// function.
static bool parse_name(const char *raw, struct parsed_name *ret)
{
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

const struct runtime php_runtime = {
    .name = "PHP",
    .binaries = {"php", "php[0-9]*", "php-fpm*", "php-cgi*", "libphp*.so"},
    .activities = &php_activities,
    .heap_symbol = "execute_ex",
    .open_heap_reader = php_open_reader,
    .grammar = parse_name,
    .naming_remedy = READ_BY_RECORD "; or give php `-d opcache.jit_debug=32`",
    .own_memory = {"/dev/zero*", "/anon_hugepage*", "/SYSV*"}, // OPcache's is shared
    .other_jit_remedy = "it is PCRE's, which names no regular expression; give php `-d pcre.jit=0` "
                        "to see their native callers, though they then run slower",
    .x86_64_shapes = {{.pattern = "JIT$[!$]*", IN_INTERPRETER}, // "JIT$$" is a stub, which may push
                      {.pattern = "TRACE-*", IN_INTERPRETER}},
    .interpreter_loops = {"execute_ex*", "zend_execute"},
    .hidden_remedy = READ_BY_RECORD,
    .packages = {"^.*/vendor/([^/]+/[^/]+)/.*\\.php$"},
    .command = {.programs = "php*",
                .scripts = "*.php|*.phar",
                .with_value = "-[cd]",
                .with_code = "-r*"},
    .check = {.id = "php",
              .question = {"php", "--version"},
              .before_version = "PHP ",
              .least_version = "8.1",
              .too_old = {"functions have names from 8.1 on",
                          "conda create -n php -c conda-forge php"}},
};
