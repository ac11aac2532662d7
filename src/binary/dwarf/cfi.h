// Call frame information: .eh_frame and .debug_frame. Any thread may ask a table.
#pragma once

#include "binary/dwarf/cfi_rule.h"
#include "binary/elf/file.h"
#include "event/code.h"

struct cfi_table;
struct module;

// An architecture's DWARF numbers.
struct cfi_registers {
    uint8_t tracked[TRACKED_COUNT];
    uint8_t pc; // REGISTER_UNKNOWN if it has none
    uint8_t sp;
};

// NULL where there are no tables. Copies the data. Addresses are offsets into the code.
struct cfi_table *cfi_from_jitdump(struct code_unwind_data data, uint32_t code_size,
                                   uint16_t elf_machine);
void cfi_destroy(struct cfi_table *table); // Accepts NULL.

// False if no entry covers the address, or its rule is too intricate. Accepts a NULL table.
bool cfi_find(struct cfi_table *table, uint64_t svma, const struct cfi_registers *registers,
              struct unwind_rule *ret);
// The same in a module's file, and failing that in its debug file.
bool cfi_find_in_module(struct module *module, uint64_t svma, const struct cfi_registers *registers,
                        struct unwind_rule *ret);
