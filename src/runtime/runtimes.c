#include "runtime/runtimes.h"

#include "base/text.h"
#include "runtime/list.h"

#define DECLARE(name) extern const struct runtime name##_runtime;
#define ADDRESS(name) &name##_runtime,
EACH_RUNTIME(DECLARE)
const struct runtime *const runtimes[] = {EACH_RUNTIME(ADDRESS) NULL};

struct native_role runtime_native_role(const char *symbol)
{
    struct native_role role = {TIER_NATIVE};
    for (runtime_list row = runtimes; *row && role.tier == TIER_NATIVE; row++)
        role = (*row)->native_role ? (*row)->native_role(symbol) : role;
    return role;
}

const char *bytecode_of_handler(const char *function, struct string_pool *strings)
{
    const char *name = NULL;
    for (runtime_list row = runtimes; *row && !name; row++)
        name = (*row)->bytecode ? (*row)->bytecode(function, strings) : NULL;
    return name;
}

bool is_builtin_file(const char *file)
{
    runtime_list row = runtimes;
    while (*row && !((*row)->builtin_files && starts_with(file, (*row)->builtin_files)))
        row++;
    return *row;
}

const struct runtime *runtime_of_interpreter(const char *name)
{
    runtime_list row = runtimes;
    while (*row && !matches_any((*row)->interpreters, name))
        row++;
    return *row;
}
