// A stripped runtime may still have USDT probes in its collector, which so can be told.
#pragma once

#include "binary/elf/file.h"
#include "binary/symbol_table.h"

// Adds "NAME@probe" for each function that holds one, and has none of the symbols added so far.
void elf_symbols_add_gc_probes(const struct elf_file *elf, struct symbol_table *table);
