// What interpreters call their bytecodes.
#pragma once

#include "base/string_pool.h"

// The bytecode whose handler has this function name, as in "Add.Wide" for Builtins_AddWideHandler.
// NULL if the function is no handler of a known runtime. `tier_word` may be NULL.
const char *bytecode_of_handler(const char *function, const char *tier_word,
                                struct string_pool *strings);
