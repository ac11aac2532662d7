#include "profile/names.h"

#include "base/search.h"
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

struct method {
    const char *class, *class_end; // in the signature; NULL if it tells no class
    const char *separator, *name;
};

static struct method split_signature(const struct function *function)
{
    const char *signature = function->symbol ? NULL : function->signature;
    struct method method = {.name = signature ? find_member(signature, function->name) : NULL};
    if (!method.name)
        return method;
    method.separator = method.name - 1;
    method.separator -= method.separator > signature && method.separator[-1] == ':';
    method.class = method.class_end = before_brackets(signature, method.separator);
    while (method.class > signature && !strchr(" .\\", method.class[-1]))
        method.class --;
    return method.class < method.class_end ? method : (struct method)
    {
        0
    };
}

static const char *join_method(const struct function *function, struct slice space,
                               struct buffer *text)
{
    struct method method = split_signature(function);
    if (!method.class)
        return function->name;
    const char *start = space.text ? space.text : method.class;
    text->count = 0;
    buffer_bytes(text, start, (size_t)(method.class_end - start));
    buffer_bytes(text, method.separator, (size_t)(method.name - method.separator));
    buffer_append(text, function->name);
    return buffer_text(text);
}

const char *function_with_class(const struct function *function, struct buffer *text)
{
    return join_method(function, (struct slice){0}, text);
}

const char *qualified_function(const struct function *function, struct buffer *text)
{
    return join_method(function, function_namespace(function), text);
}

struct slice function_namespace(const struct function *function)
{
    const char *end = split_signature(function).class, *start = end;
    while (start && start > function->signature && start[-1] != ' ')
        start--;
    return start == end ? (struct slice){0} : (struct slice){start, (size_t)(end - start) - 1};
}

struct slice function_class(const struct function *function)
{
    struct method method = split_signature(function);
    struct slice space = function_namespace(function);
    const char *start = space.text ? space.text : method.class;
    return start ? (struct slice){start, (size_t)(method.class_end - start)} : (struct slice){0};
}

bool append_parameters(struct buffer *ret, const struct function *function)
{
    struct method method = split_signature(function);
    const char *open = method.class ? strchr(method.name + strlen(function->name), '(') : NULL;
    size_t word = ret->count;
    for (const char *at = open; at && *at; at++) {
        if (*at == '.') {
            ret->count = word;
            continue;
        }
        buffer_u8(ret, (uint8_t)*at);
        word = strchr("(, <[", *at) ? ret->count : word;
    }
    return open;
}

const char **files_of_functions(const struct profile *profile)
{
    const char **files = xcalloc(profile->functions.count, sizeof *files);
    for (size_t id = 0; id < profile->functions.count; id++)
        files[id] = profile->functions.items[id].file;
    vec_each (frame, &profile->frames)
        if (!files[frame->function])
            files[frame->function] = frame->file;
    return files;
}

const char *script_of_thread(const struct profile *profile, const struct thread *thread)
{
    const struct process_script *scripts = profile->log->scripts.items;
    size_t count = profile->log->scripts.count;
    for (size_t at = count_before(i, count, scripts[i].pid < thread->pid);
         at < count && scripts[at].pid == thread->pid; at++)
        if (space_process(profile->replay.space, thread->pid, scripts[at].time_ns) ==
            thread->process)
            return scripts[at].path;
    return NULL;
}
