// Chooses the rule for one address: from tables where there are some, else from the instructions.
#pragma once

#include "unwind/walk.h"

// `address` is a return address unless `is_exact`.
struct frame_info rules_in_module(const struct arch *arch, struct module *module, uint64_t offset,
                                  bool is_exact);
// As `derive_frame_pointer` in `struct arch`.
struct formula frame_pointer_in_module(const struct arch *arch, struct module *module,
                                       uint64_t offset);

// One piece of generated code, with what its source tells of it. All zeros is none.
struct generated_code {
    const uint8_t *bytes; // or NULL
    uint32_t size;
    struct code_unwind_data unwind;
    struct cfi_table *table;       // made from `unwind` when first needed; the owner destroys it
    struct unwind_rule fixed_rule; // what its runtime is known to need throughout; or RULE_NONE
    bool pushes_returns;           // so any of its addresses may be returned to
};

struct frame_info rules_in_generated_code(const struct arch *arch, struct generated_code *code,
                                          uint64_t offset, bool is_exact);
