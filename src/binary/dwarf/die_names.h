// The whole name of a C++ function that has no linkage name. GCC leaves that out where the function
// is local to its file: in an unnamed namespace, a lambda, or a template of one of those.
#pragma once

#include "base/buffer.h"
#include "base/map.h"

#include <elfutils/libdw.h>

// What encloses each function and type, for the units that were asked of. All zeros is empty.
struct die_names {
    struct id_map units;
    struct id_map enclosing; // from a DIE's address to an index into `scopes`
    VEC(Dwarf_Die) scopes;
};

// Appends the namespaces, classes and functions around the function, each followed by "::".
void die_names_qualify(struct die_names *names, Dwarf_Die function, struct buffer *ret);
void die_names_free(struct die_names *names);
