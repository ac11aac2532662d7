#include "runtime/packages.h"

#include "base/text.h"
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

// Go's is "example.com/shop/cart.(*Cart).Add", and a generic's arguments may hold paths too. Its
// assembly has such names as well, whereas in C's a dot starts a suffix such as ".cold".
struct slice package_of_symbol(const char *symbol, const char *file)
{
    if (!ends_with(file, ".go") && !ends_with(file, ".s"))
        return (struct slice){0};
    size_t length = strcspn(symbol, "([");
    const char *slash = memrchr(symbol, '/', length), *last = slash ? slash : symbol;
    const char *dot = memchr(last, '.', length - (size_t)(last - symbol));
    return dot && dot > symbol ? (struct slice){symbol, (size_t)(dot - symbol)} : (struct slice){0};
}
