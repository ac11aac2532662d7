// Finding a binary's functions by name.
#pragma once

#include "binary/module.h"

struct found_function {
    uint64_t offset;  // in the file
    bool is_resolver; // an ifunc's: it only chooses the function, when the library is loaded
};

typedef VEC(struct found_function) found_function_vec;

// Appends each function of the module's file that has this symbol or this demangled name, with or
// without its parameters. It reads the symbols anew, so the caller should keep the answer.
void module_find_functions(struct module *module, const char *name, found_function_vec *ret);

// The functions that `name` may have meant: it with other scopes, template arguments or parameters.
void module_visit_namesakes(struct module *module, const char *name,
                            void (*visit)(void *context, const char *name), void *context);
