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

// Other agents spell a method "La/B;::f", "La/B;f(I)V", "a.B::f" or "a/B.f". Its class may have any
// name, so only a name without a class can be one of HotSpot's stubs.
static bool is_hotspot_stub(const char *raw)
{
    static const char *const with_class[] = {"*[.;]*", "*::*", NULL};
    static const char *const stubs[] = {"*[ _]stub",
                                        "*[ _]stub[ s]*",
                                        "Stub Generator *",
                                        "*[ _]blob",
                                        "*Blob",
                                        "*Blob *",
                                        "adapters",
                                        "* adapters*",
                                        "[iv]table *",
                                        "_*_Java",
                                        "*arraycopy*",
                                        "* throw_exception",
                                        "resolve_*_call",
                                        "jni_fast_*",
                                        "*_barrier_slow",
                                        "InlineCacheBuffer",
                                        NULL};
    return starts_with(raw, "StubRoutines")
               ? !strpbrk(raw, ".;")
               : !matches_any(with_class, raw) && matches_any(stubs, raw);
}

bool parse_jvm_name(const char *raw, struct arena *arena, struct parsed_name *ret)
{
    if (parse_java_method(as_utf8(raw, arena), ret))
        return true;
    ret->name = slice_of(raw);
    ret->tier = text_equal(raw, "Interpreter") ? TIER_INTERPRETER : TIER_STUB;
    return ret->tier == TIER_INTERPRETER || is_hotspot_stub(raw);
}

// These classes only forward a call. A lambda's own code is a method such as lambda$main$0.
const struct run_number jvm_run_numbers[] = {
    {.context = "$$Lambda", .opening = "$", .digits = DECIMAL},
    // A hidden class ends in its address, and before Java 15 in a hash code.
    {.opening = "/0x", .digits = HEXADECIMAL, .min_digits = 8},
    {.opening = ".0x", .digits = HEXADECIMAL, .min_digits = 8},
    {.opening = "/", .digits = DECIMAL, .min_digits = 4},
    {.opening = ".", .digits = DECIMAL, .min_digits = 4},
    {.context = "$$Lambda", .opening = "/", .digits = HEXADECIMAL "x"},
    {.context = "$$Lambda", .opening = ".", .digits = HEXADECIMAL "x", .min_digits = 7},
    {.context = "MH", .opening = "/0x", .digits = HEXADECIMAL, .min_digits = 16},
    {.context = "MH", .opening = ".0x", .digits = HEXADECIMAL, .min_digits = 16},
    {.context = "$Proxy", .digits = DECIMAL},
    {.context = "jdk.proxy", .digits = DECIMAL},
    {.context = "GeneratedMethodAccessor", .digits = DECIMAL},
    {.context = "GeneratedConstructorAccessor", .digits = DECIMAL},
    {.context = "GeneratedSerializationConstructorAccessor", .digits = DECIMAL},
    {.context = "CGLIB", .opening = "$$", .digits = HEXADECIMAL, .min_digits = 5},
    {.context = ")", .opening = "@0x", .digits = HEXADECIMAL}, // Java 8's adapters
    {0},
};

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
    static const char *const stubs[] = {"stub *<*>", "stub<[0-9]*> *<*>", NULL};
    ret->name = slice_of(raw);
    ret->tier = TIER_STUB;
    return matches_any(stubs, raw);
}

const struct run_number dotnet_run_numbers[] = {
    {.opening = " /* MT: 0x", .digits = HEXADECIMAL, .closing = " */"},
    {.context = "stub", .opening = "<", .digits = DECIMAL, .closing = ">"},
    // Compiled expressions and regular expressions, in the order of their compilation.
    {.context = "lambda_method", .digits = DECIMAL, .is_identity = true},
    {.context = "Regex", .digits = DECIMAL, .is_identity = true},
    {0},
};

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
    static const char *const stubs[] = {"*_trampoline",    "*_trampoline_*",    "delegate_invoke_*",
                                        "throw_exception", "rethrow_exception", NULL};
    (void)arena;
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

const struct run_number mono_run_numbers[] = {
    {.context = "wrapper_native", .opening = "_0x", .digits = HEXADECIMAL},
    {.context = "rgctx", .opening = "_", .digits = DECIMAL}, // a slot, in the order of first use
    {0},
};
