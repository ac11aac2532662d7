// What is known of each runtime, as one table.
#pragma once

#include "event/code.h"

struct runtime;

// The runtime that a process has inside if it maps this binary, or NULL.
const struct runtime *runtime_of_binary(const char *path);
const char *runtime_name(const struct runtime *runtime);
// What the user can do when this runtime's code has no names. `runtime` may be NULL.
const char *runtime_remedy(const struct runtime *runtime);
// Whether its map also lists patches to living code, so that a line ends only the bytes that it
// covers. `runtime` may be NULL.
bool runtime_lists_patches(const struct runtime *runtime);

// Derives `function`, `tier` and `tier_word` from `raw_name`, where the source left them unset, and
// corrects `positions` for the runtime's habits. `runtime` may be NULL: names that tell their own
// grammar, as V8's do, are understood in any process. New strings go in the arena.
void runtime_interpret(const struct runtime *runtime, struct code_details *details,
                       struct arena *arena);

// What a runtime's own native function is, such as V8's Builtins_AddHandler.
struct native_role {
    enum tier tier;        // TIER_NATIVE for ordinary code
    const char *tier_word; // or NULL
    bool is_bytecode_handler;
};

struct native_role runtime_native_role(const char *symbol);

// Whether generated code of this name and of the interpreter's tier is the interpreter itself,
// which runs all functions, and not the entry of one.
bool runtime_is_interpreter(const char *name);
