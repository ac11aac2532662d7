#include "runtime/packages.h"

#include "base/vec.h"
#include "runtime/runtimes.h"

#include <regex.h>

// A match takes time that grows with the square of the length.
enum { MAX_TEXT_BYTES = 1024 };

struct package_finder {
    VEC(regex_t) patterns;
};

struct package_finder *package_finder_create(void)
{
    struct package_finder *finder = xcalloc(1, sizeof *finder);
    for (runtime_list row = runtimes; *row; row++) {
        for (const char *const *pattern = (*row)->packages; *pattern; pattern++) {
            regex_t regex;
            if (regcomp(&regex, *pattern, REG_EXTENDED) != 0) // They are our own.
                out_of_memory();
            vec_push(&finder->patterns, regex);
        }
    }
    return finder;
}

void package_finder_destroy(struct package_finder *finder)
{
    vec_each (regex, &finder->patterns)
        regfree(regex);
    vec_free(&finder->patterns);
    free(finder);
}

struct slice find_package(const struct package_finder *finder, const char *text)
{
    char start[MAX_TEXT_BYTES];
    size_t length = strnlen(text, sizeof start - 1);
    *(char *)mempcpy(start, text, length) = '\0';
    regmatch_t found[2];
    vec_each (regex, &finder->patterns)
        if (regexec(regex, start, COUNT_OF(found), found, 0) == 0)
            return (struct slice){text + found[1].rm_so, (size_t)(found[1].rm_eo - found[1].rm_so)};
    return (struct slice){0};
}
