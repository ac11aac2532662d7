// The names by which llvm-bolt knows a binary's functions: a local symbol is NAME/N, where N counts
// the local symbols of that name in order of address.
#pragma once

#include "binary/module.h"

struct bolt_names {
    VEC(struct bolt_function) functions; // by address
    struct string_pool strings;
};

// False without the file or its symbol table. The result must be freed either way.
bool bolt_names_init(struct bolt_names *names, struct module *module);
void bolt_names_free(struct bolt_names *names);
// The function that holds the address, or NULL.
const char *bolt_name_at(const struct bolt_names *names, uint64_t svma, uint64_t *ret_offset);
