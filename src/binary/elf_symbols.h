// Reading an ELF file's symbols into a table. The file must outlive the table.
#pragma once

#include "binary/elf_file.h"
#include "binary/symbol_table.h"

// Adds the code symbols of a symtab or dynsym section, which may be NULL. With `only_exports`, any
// amount of nameless code may follow a symbol, so one without a size covers just its first byte.
void elf_symbols_add(const struct elf_file *elf, const struct elf_section *section,
                     bool only_exports, struct symbol_table *table);
