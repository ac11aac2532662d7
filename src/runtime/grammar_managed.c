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

static bool is_surrogate(const uint8_t *at, uint8_t half)
{
    return at[0] == 0xed && (at[1] & 0xf0) == half && (at[2] & 0xc0) == 0x80;
}

// The JVM's "modified UTF-8" has two surrogates for a letter above U+FFFF.
static const char *as_utf8(const char *raw, struct arena *arena)
{
    if (!strchr(raw, '\xed'))
        return raw;
    char *text = arena_text(arena, raw, strlen(raw)), *out = text;
    for (const uint8_t *at = (const uint8_t *)raw; *at;) {
        if (!is_surrogate(at, 0xa0) || !is_surrogate(at + 3, 0xb0)) {
            *out++ = (char)*at++;
            continue;
        }
        uint32_t point = 0x10000 + ((at[1] & 0xfu) << 16 | (at[2] & 0x3fu) << 10 |
                                    (at[4] & 0xfu) << 6 | (at[5] & 0x3fu));
        *out++ = (char)(0xf0 | point >> 18);
        for (int shift = 12; shift >= 0; shift -= 6)
            *out++ = (char)(0x80 | (point >> shift & 0x3f));
        at += 6;
    }
    *out = '\0';
    return text;
}

bool parse_jvm_name(const char *raw, struct arena *arena, struct parsed_name *ret)
{
    static const char *const stub_words[] = {"stub", "adapter", "blob", "vtable", "itable", NULL};
    if (parse_java_method(as_utf8(raw, arena), ret))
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
