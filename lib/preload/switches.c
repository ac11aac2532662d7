// Answers the variables by which runtimes give themselves away.
#include "preload/preload.h"
#include "runtime/list.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

// One that has no switch keeps this empty one.
#define DEFINE(name) __attribute__((weak)) struct runtime_switch name##_switch;
#define ADDRESS(name) &name##_switch,
EACH_RUNTIME(DEFINE)
struct runtime_switch *const switches[] = {EACH_RUNTIME(ADDRESS) NULL};

static const char *answer(const struct runtime_switch *owner, struct question *question,
                          const void *asker, const char *value)
{
    const void *first = question->first_asker;
    if (first)
        return owner->repeats_to_first_asker && asker == first ? question->given : NULL;
    if ((owner->symbol && !symbol_near(asker, owner->symbol)) ||
        !atomic_compare_exchange_strong(&question->first_asker, &first, asker))
        return NULL;
    question->given = question->answer(asker, value);
    return question->given;
}

EXPORT char *getenv(const char *name)
{
    // Allocators read their options as they start, when nothing can be looked up yet.
    char *value =
        is_next_found(NEXT_getenv) ? NEXT(getenv)(name) : environment_value(environ, name);
    for (struct runtime_switch *const *row = switches; process.is_recorded && *row; row++) {
        for (struct question *question = (*row)->questions; question->variable; question++) {
            if (name[0] != question->variable[0] || strcmp(name, question->variable) != 0)
                continue;
            int saved_errno = errno;
            const char *ours = answer(*row, question, __builtin_return_address(0), value);
            errno = saved_errno;
            return ours ? (char *)ours : value;
        }
    }
    return value;
}

const char *join_options(const char *ours, char separator, const char *theirs)
{
    char *joined;
    if (!theirs || !*theirs)
        return strdup(ours);
    return asprintf(&joined, "%s%c%s", ours, separator, theirs) < 0 ? NULL : joined;
}
