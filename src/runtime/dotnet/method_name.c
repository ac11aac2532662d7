#include "runtime/dotnet/method_name.h"

#include "runtime/grammar.h"

// RETURN_TYPE " [" ASSEMBLY "] " TYPE ["[" TYPES "]"] "::" METHOD "(" ARGUMENTS ")" ["[" TIER "]"]
bool split_method_name(const char *raw, struct method_name *ret)
{
    const char *colons = strstr(raw, "::"), *assembly = NULL, *type = NULL;
    const char *open = colons ? start_of_arguments(colons) : NULL;
    // In the return type, no blank follows an assembly.
    for (const char *at = raw; open && !type && (at = strstr(at, " [")) && at < colons;) {
        assembly = at + 2;
        at = strchrnul(assembly, ']');
        type = at < colons && at[1] == ' ' ? at + 2 : NULL;
    }
    if (!type)
        return false;
    const char *arguments = memchr(type, '[', (size_t)(colons - type));
    const char *close = strrchr(open, ')');
    *ret = (struct method_name){.assembly = slice_between(assembly, type - 2),
                                .type = slice_between(type, arguments ? arguments : colons),
                                .method = slice_between(colons + 2, open),
                                .tier = close ? close + 1 : open};
    return true;
}

// C# writes "<" METHOD ">d__" NUMBER, or for a lambda "<" METHOD ">d". Visual Basic writes
// "VB$StateMachine_" NUMBER "_" METHOD, and F# METHOD "@" LINE.
static struct slice state_machine_method(struct slice type)
{
    const char *plus = slice_find_last(type, '+');
    if (!plus)
        return (struct slice){0};
    struct slice own = slice_between(plus + 1, slice_end(type));
    uint32_t number;
    cut_number(&own, '`', &number);
    const char *numbered = after_prefix(own.text, "VB$StateMachine_");
    if (numbered) {
        numbered += strspn(numbered, DECIMAL);
        return *numbered == '_' ? slice_between(numbered + 1, slice_end(own)) : (struct slice){0};
    }
    if (own.text[0] != '<')
        return slice_find_last(own, '@') ? own : (struct slice){0};
    if (cut_number(&own, '_', &number))
        cut_suffix(&own, "_");
    return cut_suffix(&own, ">d") ? slice_between(own.text + 1, slice_end(own)) : (struct slice){0};
}

struct slice source_method_name(const struct method_name *name, struct arena *arena)
{
    struct slice rest = name->method;
    bool is_body = cut_suffix(&rest, "MoveNext") && !rest.length;
    struct slice method = is_body ? state_machine_method(name->type) : (struct slice){0};
    if (!method.length)
        return name->method;
    // A type's name cannot hold the dots of an interface's method, so C# makes them dashes.
    char *text = arena_text(arena, method.text, method.length);
    for (char *dash = text; method.text[-1] == '<' && (dash = strchr(dash, '-'));)
        *dash = '.';
    return slice_of(text);
}
