// All runtimes, and what any of them can tell from a function's name alone.
#pragma once

#include "space/runtime.h"

extern const struct runtime *const runtimes[];

struct native_role runtime_native_role(const char *symbol);
// The bytecode that this function handles, in the pool. NULL if it is no handler.
const char *bytecode_of_handler(const char *function, struct string_pool *strings);
bool is_builtin_file(const char *file); // It is inside a runtime's binary, and has no path.
// The runtime whose interpreter, and not the entry of one function, has this name. Or NULL.
const struct runtime *runtime_of_interpreter(const char *name);
