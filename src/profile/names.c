#include "profile/names.h"

#include "base/text.h"

// Where the name stands in the signature as a member: after a separator, and before the parameters,
// an arity or the end. NULL if nowhere.
static const char *find_member(const char *signature, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = signature; length && (at = strstr(at, name)); at++)
        if (at > signature && strchr(".:", at[-1]) &&
            (!at[length] || strchr("(/", at[length]) || starts_with(at + length, " (")))
            return at;
    return NULL;
}

// Steps back over a generic class's arguments.
static const char *before_brackets(const char *start, const char *end)
{
    size_t depth = 0;
    for (const char *at = end; at > start; at--) {
        depth += at[-1] == ']';
        if (!depth)
            return at;
        depth -= at[-1] == '[';
    }
    return end;
}

const char *function_with_class(const struct function *function, struct buffer *text)
{
    const char *signature = function->symbol ? NULL : function->signature;
    const char *member = signature ? find_member(signature, function->name) : NULL;
    if (!member)
        return function->name;
    const char *separator = member - 1;
    separator -= separator > signature && separator[-1] == ':';
    const char *end = before_brackets(signature, separator), *start = end;
    while (start > signature && !strchr(" .\\", start[-1]))
        start--;
    if (start == end)
        return function->name;
    text->count = 0;
    buffer_bytes(text, start, (size_t)(end - start));
    buffer_bytes(text, separator, (size_t)(member - separator));
    buffer_append(text, function->name);
    return buffer_text(text);
}

const char *script_of_thread(const struct profile *profile, const struct thread *thread)
{
    vec_each (script, &profile->log->scripts)
        if (script->pid == thread->pid &&
            space_process(profile->replay.space, script->pid, script->time_ns) == thread->process)
            return script->path;
    return NULL;
}
