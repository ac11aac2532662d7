// Adds functions to a profile, each once. All zeros but `profile` is an empty one.
#pragma once

#include "base/map.h"
#include "binary/demangle.h"
#include "profile/profile.h"

struct function_table {
    struct profile *profile;
    struct hash_index first_on_line;
    struct id_map namesakes; // the others, by that first one and their column
    struct id_map by_symbol_address;
    const char *jit_library;
    struct arena scratch;
};

struct native_names {
    const char *symbol;
    struct demangled demangled;
};

// Any thread may call this. `declared` may be NULL.
struct native_names native_names_of(const char *symbol, const struct source_frame *declared,
                                    struct arena *arena);

uint32_t function_of_code(struct function_table *table, const struct function_name *name,
                          bool is_ambiguous);
// `declared` may be NULL. A function's inlined copies and its own code are one function.
uint32_t function_of_symbol(struct function_table *table, struct module *module, uint64_t svma,
                            const struct native_names *names, const struct source_frame *declared);
uint32_t function_of_inline(struct function_table *table, struct module *module,
                            const struct source_frame *frame);
// A native function as text names it, mangled or not. `module` may be NULL.
uint32_t function_of_text(struct function_table *table, const char *symbol, const char *library,
                          struct module *module);
// Such as UNKNOWN_NAME. `module` may be NULL.
uint32_t function_of_placeholder(struct function_table *table, const char *name,
                                 const char *library, struct module *module);
void function_table_free(struct function_table *table);
