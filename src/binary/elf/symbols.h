// Reading an ELF file's symbols into a table. The file must outlive the table.
#pragma once

#include "binary/elf/file.h"
#include "binary/symbol_table.h"

// Adds the code symbols of a symtab or dynsym section, which may be NULL. With `only_exports`, any
// amount of nameless code may follow a symbol, so one without a size covers just its first byte.
void elf_symbols_add(const struct elf_file *elf, const struct elf_section *section,
                     bool only_exports, struct symbol_table *table);

// Adds "NAME@plt" for each PLT stub. It looks for ifuncs among the symbols added so far.
void elf_symbols_add_plt(const struct elf_file *elf, struct symbol_table *table);

// The vdso has only exports, and in many kernels each is just a jump to the function that does the
// work. Gives those functions their exports' names.
void elf_symbols_add_vdso_bodies(const struct elf_file *vdso, struct symbol_table *table);

struct elf_export {
    uint64_t svma, size;
};

// A function or variable that the file defines in its dynamic symbols. `elf` may be NULL.
bool elf_find_export(const struct elf_file *elf, const char *name, struct elf_export *ret);
// The same, or else one that is only in its full table.
bool elf_find_symbol(const struct elf_file *elf, const char *name, struct elf_export *ret);
// For a search for many: shows every symbol that the file defines.
void elf_visit_symbols(const struct elf_file *elf,
                       void (*visit)(void *context, const char *name, struct elf_export symbol),
                       void *context);

// The ELF file that a stripped one may carry in .gnu_debugdata, or NULL. The caller closes it.
struct elf_file *elf_open_mini_debug_info(const struct elf_file *elf);
