// The JVM, .NET and Mono, whose names are a method's class and signature.
#include "runtime/grammar.h"

// The match of the last ")", since Kotlin and F# allow parentheses in names. Else the first "(".
static const char *start_of_arguments(const char *text)
{
    const char *close = strrchr(text, ')');
    for (size_t at = close ? (size_t)(close - text) : 0, depth = 1; at--;) {
        depth += text[at] == ')';
        if (text[at] == '(' && !--depth)
            return text + at;
    }
    return strchr(text, '(');
}

// RETURN_TYPE " " CLASS "." METHOD "(" ARGUMENTS ")"
static bool parse_java_method(const char *raw, struct parsed_name *ret)
{
    const char *space = strchr(raw, ' '), *open = start_of_arguments(raw);
    if (!space || !open || open < space || !ends_with(open, ")"))
        return false;
    const char *dot = slice_find_last(slice_between(space, open), '.');
    if (!dot)
        return false;
    ret->name = slice_between(dot + 1, open);
    ret->signature = slice_of(raw);
    return true;
}

static bool holds_any(const char *text, const char *const *words)
{
    for (; *words; words++)
        if (strcasestr(text, *words))
            return true;
    return false;
}

bool parse_jvm_name(const char *raw, struct arena *arena, struct parsed_name *ret)
{
    static const char *const stub_words[] = {"stub", "adapter", "blob", "vtable", "itable", NULL};
    (void)arena;
    if (parse_java_method(raw, ret))
        return true;
    ret->name = slice_of(raw);
    ret->tier = text_equal(raw, "Interpreter") ? TIER_INTERPRETER : TIER_STUB;
    return ret->tier == TIER_INTERPRETER || holds_any(raw, stub_words);
}

static const struct tier_mark dotnet_suffixes[] = {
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

static bool parse_dotnet_stub(const char *raw, struct parsed_name *ret)
{
    ret->name = slice_of(raw);
    ret->tier = TIER_STUB;
    return starts_with(raw, "stub") && strchr(raw, '<') && ends_with(raw, ">");
}

// RETURN_TYPE " [" ASSEMBLY "] " CLASS "::" METHOD "(" ARGUMENTS ")", perhaps with "[" TIER "]"
bool parse_dotnet_name(const char *raw, struct arena *arena, struct parsed_name *ret)
{
    (void)arena;
    const char *colons = strstr(raw, "::"), *assembly = strstr(raw, " [");
    const char *open = colons ? start_of_arguments(colons) : NULL;
    if (!open || !assembly || assembly > colons)
        return parse_dotnet_stub(raw, ret);
    ret->name = slice_between(colons + 2, open);
    ret->signature = slice_between(raw, strrchr(open, ')') ? strrchr(open, ')') + 1 : open);
    take_tier_mark(dotnet_suffixes, slice_end(ret->signature), ret);
    if (starts_with(ret->name.text, "IL_STUB_")) {
        ret->tier = TIER_STUB;
        ret->tier_word = NULL;
    }
    return true;
}

// CLASS ":" METHOD " (" ARGUMENTS ")", after "(wrapper " KIND ") " if Mono made the method up
bool parse_mono_name(const char *raw, struct arena *arena, struct parsed_name *ret)
{
    static const char *const stub_words[] = {"trampoline", "delegate_invoke", NULL};
    (void)arena;
    const char *colon = strchr(raw, ':');
    const char *open = colon ? strstr(colon, " (") : NULL;
    if (open && ends_with(open, ")") && !starts_with(raw, "(wrapper ")) {
        ret->name = slice_between(colon + 1, start_of_arguments(open));
        cut_suffix(&ret->name, " ");
        ret->signature = slice_of(raw);
        return colon[1] != ':';
    }
    ret->name = slice_of(raw);
    ret->tier = TIER_STUB;
    return open || holds_any(raw, stub_words);
}
