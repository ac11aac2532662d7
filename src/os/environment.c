#include "os/environment.h"

#include "base/cursor.h"
#include "base/text.h"
#include "os/proc.h"
#include "preload/program.h"

// The library says the same itself, but not to a program with default options of its own.
#define ASAN_OPTION "verify_asan_link_order=0"

void environment_copy(struct environment *ret, char *const *entries)
{
    *ret = (struct environment){0};
    for (; *entries; entries++)
        vec_push(&ret->entries, (char *)pool_text(&ret->strings, *entries));
    vec_push(&ret->entries, NULL);
}

bool environment_of_process(struct environment *ret, uint32_t pid)
{
    *ret = (struct environment){0};
    CLEANUP(buffer_free) struct buffer block = {0};
    bool ok = proc_read(pid, "environ", &block);
    for (struct cursor c = cursor_over(block.items, block.count, false); cursor_left(&c);)
        vec_push(&ret->entries, (char *)pool_text(&ret->strings, cursor_string(&c)));
    vec_push(&ret->entries, NULL);
    return ok;
}

void environment_free(struct environment *environment)
{
    vec_free(&environment->entries);
    pool_free(&environment->strings);
}

static char **find_variable(const struct environment *environment, const char *name)
{
    char **entry = environment->entries.items;
    while (*entry && !(starts_with(*entry, name) && (*entry)[strlen(name)] == '='))
        entry++;
    return entry;
}

const char *environment_get(const struct environment *environment, const char *name)
{
    const char *entry = *find_variable(environment, name);
    return entry ? entry + strlen(name) + 1 : NULL;
}

void environment_set_list(struct environment *environment, const char *name, const char *first,
                          const char *second)
{
    char **entry = find_variable(environment, name);
    bool is_new = !*entry, has_both = first && *first && second && *second;
    *entry = (char *)pool_format(&environment->strings, "%s=%s%s%s", name, first ? first : "",
                                 has_both ? ":" : "", second ? second : "");
    if (is_new)
        vec_push(&environment->entries, NULL);
}

void environment_preload(struct environment *environment, const char *library)
{
    const char *given = environment_get(environment, "LD_PRELOAD");
    AUTO_FREE char *theirs = xstrdup(given ? given : "");
    remove_preload_entry(theirs);
    environment_set_list(environment, "LD_PRELOAD", theirs, library);
    const char *asan = environment_get(environment, "ASAN_OPTIONS");
    if (library && !(asan && starts_with(asan, ASAN_OPTION)))
        environment_set_list(environment, "ASAN_OPTIONS", ASAN_OPTION, asan);
}
