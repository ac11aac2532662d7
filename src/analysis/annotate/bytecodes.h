// Which bytecode handlers does an interpreter spend its time in? A sample belongs to the innermost
// handler on its stack.
#pragma once

#include "analysis/rows.h"

// What ran when a handler's sample was taken.
enum handler_part {
    PART_OWN,
    PART_CALLED,      // builtins, inline caches, the runtime
    PART_COMPILED,    // compiled code of the program, with all that it called
    PART_INTERPRETED, // an interpreted function, but none of its handlers
    HANDLER_PART_COUNT,
};

struct handler {
    const char *name;  // the bytecode's, such as "Add.Wide"
    uint32_t function; // the first of that name
    struct amount parts[HANDLER_PART_COUNT];
    VEC(struct hot_function) callees; // what it called for PART_CALLED, hottest first
};

struct bytecodes {
    const struct profile *profile;
    VEC(struct handler) handlers; // by `handler_cost`, highest first
    struct amount in_handlers;    // all parts of all of them

    struct string_pool names;
    const char **name_of_function; // NULL for what is no handler
    uint32_t *frame_of_stack;      // its innermost handler, or NO_ID
};

// `pattern` is an extended regular expression for the handlers' function names, or NULL for those
// of known runtimes. Borrows the profile. The result is to be freed after a failure too.
bool bytecodes_init(struct bytecodes *ret, const struct profile *profile, const char *pattern,
                    struct error *err);
void bytecodes_free(struct bytecodes *bytecodes);

// Its own samples and those of what it called, leaving out the program's code.
struct amount handler_cost(const struct handler *handler);
// By its exact name, or its function's. NULL if it has no samples.
const struct handler *find_handler(const struct bytecodes *bytecodes, const char *name);
// For `annotator_options.frame_of_stack`. The caller frees it.
uint32_t *handler_frames(const struct bytecodes *bytecodes, const struct handler *handler);
