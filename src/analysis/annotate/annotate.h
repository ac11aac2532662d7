// Which instructions and lines of a function are hot?
//
//     struct annotator *annotator = annotator_create(profile, (struct annotator_options){0});
//     annotate(annotator, function, &annotation); // for any number of functions
//
// The profile should be loaded with `needs_lines`. One thread at a time.
#pragma once

#include "analysis/stack_amounts.h"
#include "binary/disasm/disassemble.h"

// A sample counts once for a function, in its innermost frame.
struct heat {
    struct amount self;   // taken right here, which includes code inlined here
    struct amount called; // taken in what is called from here
};

static inline struct amount heat_total(struct heat heat)
{
    return (struct amount){heat.self.count + heat.called.count,
                           add_saturating(heat.self.weight, heat.called.weight)};
}

struct annotated_instruction {
    uint64_t address;
    uint32_t size;    // 0 in code without bytes
    const char *text; // NULL in code without bytes
    bool is_data;     // bytes that are no instruction
    enum flow flow;

    struct heat heat;
    uint64_t host_samples; // in an inlined copy: taken here, but not in the function's part
    uint64_t off_boundary; // how many of `heat` fell inside it, or on data

    const char *file; // of the innermost source position; NULL if `line` is 0
    uint32_t line;
    const char *inlined; // the name of the inlined function that holds that position, or NULL

    uint32_t jump_to;        // index of the instruction that it jumps to, or NO_ID
    const char *target;      // name of the other code that it calls, jumps to or refers to; or NULL
    uint32_t sampled_callee; // the function most seen under it on stacks, or NO_ID
};

// One piece of machine code that holds the function: a symbol, or one load of JIT code.
struct compilation {
    uint32_t host;   // the function that was compiled
    bool is_inlined; // that is another, into which this one was inlined
    enum tier tier;
    const char *tier_word; // or NULL
    enum architecture architecture;
    uint64_t address, size; // in a binary, as that states it
    uint32_t code;          // its jit_code, or NO_ID
    struct heat heat;
    uint64_t off_boundary; // if not 0, these bytes are probably not what ran

    // Why there is no disassembly, or NULL. If set, `instructions` are just the sampled places.
    const char *missing_code;
    VEC(struct annotated_instruction) instructions; // by address
};

// A line of the function itself: inlined code counts at its call.
struct annotated_line {
    const char *file; // or NULL
    uint32_t line;
    struct heat heat;
};

// Its strings are its own or the profile's.
struct annotation {
    const struct profile *profile;
    uint32_t function;
    struct heat heat;
    VEC(struct compilation) compilations; // hottest first
    VEC(struct annotated_line) lines;     // those with samples, by file and line
    struct string_pool strings;
};

struct annotator_options {
    bool is_att;
    // NULL, or for each stack the one frame in which it counts, or NO_ID. An annotation is then of
    // all those frames, whatever their function.
    const uint32_t *frame_of_stack;
};

struct annotator;

// Reads all stacks once. Borrows the profile.
struct annotator *annotator_create(const struct profile *profile, struct annotator_options options);
void annotator_destroy(struct annotator *annotator);
// The locations in the code that was compiled for this function. The caller frees the vector.
u32_vec annotator_host_locations(const struct annotator *annotator, uint32_t function);

// The result may outlive the annotator.
void annotate(struct annotator *annotator, uint32_t function, struct annotation *ret);
void annotation_free(struct annotation *annotation);
// The last that starts at or before this offset in the code.
uint32_t instruction_at(const struct compilation *compilation, uint64_t offset);

// How far the event's samples may lie from the instruction that caused them. NULL if it is precise.
const char *skid_note(const struct profile *profile);
