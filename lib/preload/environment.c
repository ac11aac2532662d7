// Environments, without libc's functions for them: shells replace those with their own.
#include "preload/preload.h"

#include <stdlib.h>
#include <unistd.h>

char *entry_value(const char *entry, const char *name)
{
    for (; *name && *entry == *name; name++)
        entry++;
    return !*name && *entry == '=' ? (char *)entry + 1 : NULL;
}

char *environment_value(char *const *environment, const char *name)
{
    char *value = NULL;
    for (; environment && *environment && !value; environment++)
        value = entry_value(*environment, name);
    return value;
}

const char *user_setting(const char *name)
{
    return environment_value(environ, name);
}

size_t count_strings(char *const *strings)
{
    size_t count = 0;
    while (strings && strings[count])
        count++;
    return count;
}

static void replace_environment(const char *removed_name, char *added_entry)
{
    static char **volatile made; // keeps the array reachable, for leak checkers
    size_t count = count_strings(environ), kept = 0;
    char **entries = calloc(count + 2, sizeof *entries);
    if (!entries)
        return;
    for (size_t i = 0; i < count; i++)
        if (!removed_name || !entry_value(environ[i], removed_name))
            entries[kept++] = environ[i];
    entries[kept] = added_entry;
    made = entries;
    environ = made;
}

void environment_add(char *entry)
{
    replace_environment(NULL, entry);
}

void environment_remove(const char *name)
{
    replace_environment(name, NULL);
}
