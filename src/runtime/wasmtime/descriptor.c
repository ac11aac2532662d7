#include "runtime/grammar.h"

static const char *after_index(const char *text, const char *opening)
{
    text = text ? after_prefix(text, opening) : NULL;
    size_t digits = text ? strspn(text, "0123456789") : 0;
    return digits ? after_prefix(text + digits, "]") : NULL;
}

// "wasm[" MODULE "]::function[" INDEX "]", perhaps with "::" NAME
static bool parse_name(const char *raw, struct parsed_name *ret)
{
    const char *member = after_index(raw, "wasm[");
    if (!member)
        return false;
    ret->name = slice_of(raw);
    const char *end = after_index(member, "::function[");
    if (!end) {
        ret->tier = TIER_STUB;
        return strstr(member, "trampoline[") != NULL;
    }
    const char *name = after_prefix(end, "::");
    if (name) {
        ret->name = slice_of(name);
        ret->signature = slice_between(raw, end);
    }
    return name || !*end;
}

const struct runtime wasmtime_runtime = {
    .name = "Wasmtime",
    .binaries = {"wasmtime", "libwasmtime.so*"},
    .activities = &wasmtime_activities,
    .grammar = parse_name,
    .is_unmistakable = true,
    .naming_remedy = "give wasmtime --profile=jitdump",
};
