// What interpreters call their bytecodes.
#pragma once

#include "base/string_pool.h"

// The bytecode whose handler has this function name, as in "Add.Wide" for Builtins_AddWideHandler.
// NULL if the function is no handler of a known runtime. It lives in the pool.
const char *bytecode_of_handler(const char *function, struct string_pool *strings);
