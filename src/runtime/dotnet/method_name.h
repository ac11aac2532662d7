// The names in .NET's dumps and maps.
#pragma once

#include "space/runtime.h"

struct method_name {
    struct slice assembly, method;
    struct slice type; // as NAMESPACE.OUTER+INNER, without its type arguments
    const char *tier;  // what follows the arguments
};

bool split_method_name(const char *raw, struct method_name *ret); // False for a stub's name.
// The method as its programmer knows it: the body of an async method or an iterator is compiled
// as the MoveNext of a type that is named after it.
struct slice source_method_name(const struct method_name *name, struct arena *arena);
