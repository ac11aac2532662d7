// Where a function may call or jump to, found without disassembling it.
#pragma once

#include "base/vec.h"
#include "binary/module.h"

// Appends the target of everything in `code` that looks like a direct branch out of the function.
// Some of it is not, so a target counts only if a symbol starts there.
void scan_branch_targets(enum architecture architecture, const struct symbol *function,
                         const uint8_t *code, u64_vec *ret);
