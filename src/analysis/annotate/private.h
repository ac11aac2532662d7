// What the steps of annotation share: annotate.c finds the samples of each compilation,
// code.c its bytes and names, and listing.c lays the one over the other.
#pragma once

#include "analysis/annotate/annotate.h"

// The samples at one location.
struct hit {
    uint64_t offset; // within the compilation; for a return address, the call's last byte
    const struct location *location;
    uint32_t frame; // the function's; NO_ID if only `host_samples` are here
    struct heat heat;
    uint64_t host_samples;
    uint32_t callee; // or NO_ID
};

typedef VEC(struct hit) hit_vec;

// A compilation's code, be it native or generated. What it points to lives in `arena`,
// which the caller of `machine_code_load` frees.
struct machine_code {
    const struct profile *profile;
    const struct location *location; // any within it
    uint64_t address, size;
    enum architecture architecture;
    bool is_thumb;
    const uint8_t *bytes; // or NULL
    const char *missing;  // why they are NULL

    struct function_code native;
    struct code_details generated;
    struct arena arena;
};

// Where a location lies: in which compilation, and how far in.
struct code_place {
    uint64_t start, offset;
    struct symbol symbol; // of native code; else its name is NULL
};

struct code_place place_of_location(const struct profile *profile, const struct location *location);

void machine_code_load(struct machine_code *code, const struct profile *profile,
                       const struct location *location);
// Sets the instruction's `file`, `line` and `inlined`.
void machine_code_locate(struct machine_code *code, struct string_pool *strings,
                         struct annotated_instruction *instruction);
// "NAME" or "NAME+0x1f" for the instruction's target, or NULL.
const char *machine_code_name_target(struct machine_code *code,
                                     const struct instruction *instruction,
                                     struct string_pool *strings);

// Fills the compilation's instructions, `off_boundary` and `missing_code`. `hits` are by offset.
void list_instructions(struct machine_code *code, const hit_vec *hits, bool is_att,
                       struct string_pool *strings, struct compilation *ret);

static inline void heat_merge(struct heat *sum, struct heat part)
{
    amount_join(&sum->self, part.self);
    amount_join(&sum->called, part.called);
}
