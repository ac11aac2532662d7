// What is known of each runtime, as one table.
#pragma once

#include "event/code.h"

struct runtime;

// The runtime that a process has inside if it maps this binary, or NULL.
const struct runtime *runtime_of_binary(const char *path);
const char *runtime_name(const struct runtime *runtime);
// What the user can do about generated code in a process of this runtime, which may be NULL: where
// it has no name, and where it has one but cannot be unwound. `mapping_path` may be NULL too.
const char *runtime_naming_remedy(const struct runtime *runtime, const char *mapping_path,
                                  bool has_named_code);
const char *runtime_frame_remedy(const struct runtime *runtime);
// Why the runtime's stacks are cut whatever the user does, or NULL.
const char *runtime_stack_limit(const struct runtime *runtime);
// Whether its map also lists patches to living code, so that a line ends only the bytes that it
// covers. `runtime` may be NULL.
bool runtime_lists_patches(const struct runtime *runtime);

// Derives `function`, `tier` and `tier_word` from `raw_name`, where the source left them unset, and
// corrects `positions` for the runtime's habits. `runtime` may be NULL: names that tell their own
// grammar, as V8's do, are understood in any process. New strings go in the arena.
void runtime_interpret(const struct runtime *runtime, struct code_details *details,
                       struct arena *arena);

// Spells functions and files as they are in every run and every version of the runtime: without
// its addresses and counters, and with paths for file: URLs. It comes last, also for final details,
// since earlier releases stored theirs without it. `runtime` may be NULL.
void runtime_normalize(const struct runtime *runtime, struct code_details *details,
                       struct arena *arena);
// One name or signature without those addresses and counters. Either pointer may be NULL.
const char *runtime_stable_name(const struct runtime *runtime, const char *name,
                                struct arena *arena);
// Also without those that must stay, since nothing else tells two functions of a run apart.
const char *runtime_loose_name(const char *name, struct arena *arena);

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
