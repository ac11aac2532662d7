#include "binary/elf_symbols.h"
#include "binary/module_private.h"

void module_resolve(struct module *module, uint64_t offset, bool with_source, struct arena *arena,
                    struct native_place *ret)
{
    (void)with_source, (void)arena;
    LOCK_SCOPE(&module->names.lock);
    const struct elf_file *elf = module_elf(module);
    *ret = (struct native_place){.gap = elf ? GAP_NO_SYMBOL : module->file.gap, .svma = offset};
    if (!module_offset_to_svma(module, offset, &ret->svma))
        return;
    if (!module->names.has_symbols) {
        const struct elf_section *all = elf_section_of_type(elf, SHT_SYMTAB);
        elf_symbols_add(elf, all ? all : elf_section_of_type(elf, SHT_DYNSYM), !all,
                        &module->names.symbols);
        symbol_table_finish(&module->names.symbols);
        module->names.has_symbols = true;
    }
    if (symbol_table_find(&module->names.symbols, ret->svma, &ret->symbol))
        ret->gap = GAP_NONE;
}

void module_free_names(struct module *module)
{
    symbol_table_free(&module->names.symbols);
}
