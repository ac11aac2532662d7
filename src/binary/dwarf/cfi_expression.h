#pragma once

#include "binary/dwarf/cfi_rule.h"

#include <elfutils/libdw.h>

// Reduces a DWARF expression for one instruction, whose address `pc_register` holds. The expression
// gives where a register is saved if `is_location`, else a value. Unknown if no formula says it.
struct formula cfi_reduce(const Dwarf_Op *ops, size_t count, bool is_location, unsigned pc_register,
                          uint64_t pc);
