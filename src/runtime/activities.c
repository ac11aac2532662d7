#include "runtime/activities.h"

#include "base/text.h"
#include "runtime/runtimes.h"

static const char *const dynamic_linker[] = {"_dl_start*", "dl_main",   "_dl_init",  "_dl_open",
                                             "dlopen*",    "___dlopen", "_dl_fixup", NULL};

static bool apply(const struct activity_rule *rules, const char *text, enum activity *ret)
{
    for (; text && rules && rules->patterns; rules++) {
        if (matches_any(rules->patterns, text)) {
            *ret = rules->activity;
            return true;
        }
    }
    return false;
}

struct native_library native_library_of(const char *path)
{
    struct native_library library = {runtime_of_binary(runtimes, path)};
    library.activity = library.runtime ? ACTIVITY_RUNTIME : ACTIVITY_NATIVE;
    for (runtime_list row = runtimes; *row; row++)
        if (apply((*row)->activities->libraries, path_basename(path), &library.activity))
            break;
    return library;
}

enum activity activity_of_native(struct native_library library, const char *name)
{
    if (activity_covers_callees(library.activity))
        return library.activity;
    for (runtime_list row = runtimes; !library.runtime && *row; row++)
        if ((*row)->activities->own_natives && matches_any((*row)->activities->own_natives, name))
            library = (struct native_library){*row, ACTIVITY_RUNTIME};
    if (!library.runtime)
        return matches_any(dynamic_linker, name) ? ACTIVITY_LOADING : library.activity;
    if (matches_any(library.runtime->interpreter_loops, name))
        return ACTIVITY_PROGRAM;
    apply(library.runtime->activities->natives, name, &library.activity);
    return library.activity;
}

enum activity activity_of_function(const char *file, const char *signature)
{
    enum activity activity = ACTIVITY_PROGRAM;
    for (runtime_list row = runtimes; *row; row++)
        if (apply((*row)->activities->functions, signature ? signature : file, &activity))
            break;
    return activity;
}

enum activity activity_of_thread(const char *name)
{
    enum activity activity = ACTIVITY_PROGRAM;
    for (runtime_list row = runtimes; *row; row++)
        if (apply((*row)->activities->threads, name, &activity))
            break;
    return activity;
}
