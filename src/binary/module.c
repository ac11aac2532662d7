// Answering for a module: from stored symbols, else from its file, the kernel's list or a listing.
// The static functions expect `names.lock` to be held.
#include "base/sort.h"
#include "base/text.h"
#include "binary/elf/probes.h"
#include "binary/elf/symbols.h"
#include "binary/module_private.h"

#include <inttypes.h>

enum { MAX_FUNCTION_BYTES = 4 << 20 };

static bool is_windows(const struct module *module)
{
    return path_is_windows(module->identity.path);
}

// Linux's, that is: Windows' kernel and drivers are images like any other.
static bool is_kernel(const struct module *module)
{
    return module->identity.kind == MODULE_KERNEL ||
           (module->identity.kind == MODULE_KERNEL_EXTENSION && !is_windows(module));
}

static void load_symbols(struct module *module, const struct elf_file *elf)
{
    struct symbol_table *table = &module->names.symbols;
    const struct elf_file *debug = module_debug_elf(module);
    const struct elf_file *full = debug && elf_section_of_type(debug, SHT_SYMTAB) ? debug : elf;
    const struct elf_section *symtab = elf_section_of_type(full, SHT_SYMTAB);
    if (symtab) {
        elf_symbols_add(full, symtab, false, table);
    } else {
        // MiniDebugInfo holds just the symbols that are not exported.
        struct elf_file *mini = module->names.mini_debug_info = elf_open_mini_debug_info(elf);
        if (mini)
            elf_symbols_add(mini, elf_section_of_type(mini, SHT_SYMTAB), false, table);
        else if (elf_section_named(elf, ".gnu_debugdata"))
            warn_of(module->set->files.warnings,
                    "%s: section .gnu_debugdata: is damaged or unpacks to more than the limit, so "
                    "only exported functions are named",
                    held_file_path(elf->bytes));
        elf_symbols_add(elf, elf_section_of_type(elf, SHT_DYNSYM), !mini, table);
        if (module->identity.kind == MODULE_VDSO)
            elf_symbols_add_vdso_bodies(elf, table);
        else
            elf_symbols_add_gc_probes(elf, table);
    }
    module->names.has_every_symbol = symtab && table->symbols.count;
    elf_symbols_add_plt(elf, table);
    symbol_table_finish(table);
}

// NULL without the file.
static struct symbol_table *file_symbols(struct module *module)
{
    if (!module->names.has_symbols) {
        const struct elf_file *elf = module_elf(module);
        if (!elf)
            return NULL;
        load_symbols(module, elf);
        module->names.has_symbols = true;
    }
    return &module->names.symbols;
}

static struct debug_info *file_debug_info(struct module *module)
{
    if (!module->names.has_debug_info) {
        const struct elf_file *files[] = {module_debug_elf(module), module_elf(module)};
        for (size_t i = 0; i < COUNT_OF(files) && !module->names.debug_info; i++)
            if (files[i])
                module->names.debug_info = debug_info_open(&module->set->files, files[i]);
        module->names.has_debug_info = true;
    }
    return module->names.debug_info;
}

static struct kallsyms *kernel_symbols(struct module *module)
{
    if (!module->names.has_kallsyms)
        module->names.kallsyms = kallsyms_open(&module->set->files.options, &module->identity);
    module->names.has_kallsyms = true;
    return module->names.kallsyms;
}

static uint32_t file_frames(struct module *module, const struct symbol *symbol, uint64_t svma,
                            struct arena *arena, const struct source_frame **ret)
{
    struct source_frame frames[MAX_SOURCE_FRAMES];
    struct debug_info *info = file_debug_info(module);
    uint32_t count = info ? debug_info_frames(info, svma, frames) : 0;
    if (count)
        frames[count - 1].symbol = symbol->name;
    *ret = count ? arena_copy(arena, frames, count * sizeof *frames) : NULL;
    return count;
}

static enum module_gap find_in_file(struct module *module, uint64_t offset,
                                    struct native_place *ret)
{
    struct symbol_table *symbols = file_symbols(module);
    if (!symbols)
        return module->file.gap;
    if (module_offset_to_svma(module, offset, &ret->svma) &&
        symbol_table_find(symbols, ret->svma, &ret->symbol))
        return GAP_NONE;
    return held_file_was_rewritten(module_elf(module)->bytes) ? GAP_WRONG_FILE : GAP_NO_SYMBOL;
}

static enum module_gap find_in_windows_image(struct module *module, uint64_t offset,
                                             struct symbol *ret)
{
    const struct file_search *files = &module->set->files;
    if (!files->options.load_windows_symbols)
        return GAP_NO_FILE;
    if (!module->names.has_windows_symbols)
        module->names.windows_gap = files->options.load_windows_symbols(
            files, &module->identity, module_pdb_path(module), &module->names.windows_symbols);
    module->names.has_windows_symbols = true;
    if (module->names.windows_gap)
        return module->names.windows_gap;
    return symbol_table_find(&module->names.windows_symbols, offset, ret) ? GAP_NONE
                                                                          : GAP_NO_SYMBOL;
}

static enum module_gap find_in_own_kallsyms(struct module *holder, const struct module *owner,
                                            uint64_t address, struct symbol *ret)
{
    struct kallsyms *kallsyms = kernel_symbols(holder);
    return kallsyms ? kallsyms_find(kallsyms, &owner->identity, address, ret) : GAP_KERNEL_HIDDEN;
}

// Extensions share the kernel's list.
static enum module_gap find_in_kernel(struct module *module, uint64_t address, struct symbol *ret)
{
    struct module *kernel =
        module->identity.kind == MODULE_KERNEL_EXTENSION ? module_set_kernel(module->set) : NULL;
    if (!kernel)
        return find_in_own_kallsyms(module, module, address, ret);
    LOCK_SCOPE(&kernel->names.lock);
    return find_in_own_kallsyms(kernel, module, address, ret);
}

static void find_in_listing(struct module *module, uint64_t offset, struct native_place *ret)
{
    const struct symbol_listing *listing = module_set_listing(module->set, module->identity.path);
    if (!listing)
        return;
    uint64_t svma = offset;
    if (!is_kernel(module) && listing->knows_file_offset)
        svma = offset - listing->first_file_offset + listing->first_address;
    else if (!is_kernel(module) && listing->first_address)
        return;
    if (!module->names.has_listed)
        symbol_table_of_listing(listing, &module->names.listed);
    module->names.has_listed = true;
    if (symbol_table_find(&module->names.listed, svma, &ret->symbol)) {
        ret->svma = svma;
        ret->gap = GAP_NONE;
    }
}

static struct native_place resolve_afresh(struct module *module, uint64_t offset, bool with_source,
                                          struct arena *arena)
{
    struct native_place place = {.svma = offset};
    if (is_windows(module)) {
        place.gap = find_in_windows_image(module, offset, &place.symbol);
        return place;
    }
    layout_offset_to_svma(&module->names.stored_symbols.file.layout, offset, &place.svma);
    place.gap = is_kernel(module) ? find_in_kernel(module, offset, &place.symbol)
                                  : find_in_file(module, offset, &place);
    if (place.gap != GAP_NONE)
        find_in_listing(module, offset, &place);
    else if (with_source && !is_kernel(module))
        place.frame_count = file_frames(module, &place.symbol, place.svma, arena, &place.frames);
    return place;
}

static bool is_final(const struct module *module, const struct native_place *stored)
{
    return stored->gap == GAP_NONE ||
           (stored->gap == GAP_NO_SYMBOL &&
            (is_kernel(module) || module->names.stored_symbols.file.has_every_symbol));
}

void module_resolve(struct module *module, uint64_t offset, bool with_source, struct arena *arena,
                    struct native_place *ret)
{
    if (module->is_voided) {
        *ret = (struct native_place){.gap = GAP_WRONG_FILE, .svma = offset};
        return;
    }
    LOCK_SCOPE(&module->names.lock);
    bool is_stored =
        symbol_store_place(&module->names.stored_symbols, offset, with_source, arena, ret);
    if (is_stored && is_final(module, ret))
        return;
    struct native_place place = resolve_afresh(module, offset, with_source, arena);
    if (!is_stored || place.gap == GAP_NONE)
        *ret = place;
}

const char *module_gap_name(const struct module *module, uint64_t offset, struct arena *arena)
{
    if (!is_windows(module))
        return NULL;
    AUTO_FREE char *name = xasprintf("%s+0x%" PRIx64, path_basename(module->identity.path), offset);
    return arena_text(arena, name, strlen(name));
}

void module_prepare(struct module *module)
{
    LOCK_SCOPE(&module->names.lock);
    if (module->identity.kind == MODULE_KERNEL)
        kernel_symbols(module);
    else if (file_symbols(module))
        file_debug_info(module);
}

const struct module_layout *module_layout(struct module *module)
{
    LOCK_SCOPE(&module->names.lock);
    if (module->names.stored_symbols.has_file)
        return &module->names.stored_symbols.file.layout;
    return module_elf(module) ? &module->file.layout : NULL;
}

bool module_file_summary(struct module *module, struct file_summary *ret)
{
    LOCK_SCOPE(&module->names.lock);
    if (module->names.stored_symbols.has_file)
        *ret = module->names.stored_symbols.file;
    else if (file_symbols(module))
        *ret = (struct file_summary){file_proof_of(module_elf(module)),
                                     module->names.has_every_symbol, module->file.layout};
    else
        return false;
    return true;
}

bool module_symbol_starting_at(struct module *module, uint64_t svma, struct symbol *ret)
{
    LOCK_SCOPE(&module->names.lock);
    if (symbol_store_symbol(&module->names.stored_symbols, svma, ret))
        return true;
    struct symbol_table *symbols = file_symbols(module);
    return symbols && symbol_table_has_start(symbols, svma) &&
           symbol_table_find(symbols, svma, ret);
}

static bool frames_equal(const struct source_range *a, const struct source_range *b)
{
    if (a->frame_count != b->frame_count)
        return false;
    // Their strings are from one pool.
    for (uint32_t i = 0; i < a->frame_count; i++) {
        const struct source_frame *x = &a->frames[i], *y = &b->frames[i];
        if (x->symbol != y->symbol || x->file != y->file || x->line != y->line ||
            x->declared_file != y->declared_file || x->declared_line != y->declared_line)
            return false;
    }
    return true;
}

static void read_source_ranges(struct module *module, const struct symbol *symbol,
                               struct arena *arena, struct function_code *code)
{
    struct debug_info *info = file_debug_info(module);
    AUTO_VEC u64_vec boundaries = {0};
    if (info)
        debug_info_boundaries(info, symbol->svma, symbol->svma + symbol->size, &boundaries);
    sort_items(boundaries.items, sizeof *boundaries.items, boundaries.count, 0);
    struct source_range *ranges = arena_alloc(arena, boundaries.count * sizeof *ranges);
    size_t count = 0;
    for (size_t i = 0; i < boundaries.count; i++) {
        if (i && boundaries.items[i] == boundaries.items[i - 1])
            continue;
        struct source_range range = {.svma = boundaries.items[i]};
        range.frame_count = file_frames(module, symbol, range.svma, arena, &range.frames);
        if (!count || !frames_equal(&ranges[count - 1], &range))
            ranges[count++] = range;
    }
    code->ranges = ranges;
    code->range_count = count;
}

bool module_function_code(struct module *module, const struct symbol *symbol, struct arena *arena,
                          struct function_code *ret)
{
    LOCK_SCOPE(&module->names.lock);
    if (symbol_store_code(&module->names.stored_symbols, symbol, arena, ret))
        return true;
    const struct elf_file *elf = symbol->size <= MAX_FUNCTION_BYTES ? module_elf(module) : NULL;
    if (!elf)
        return false;
    uint8_t *bytes = arena_alloc(arena, symbol->size);
    if (!elf_read_at_svma(elf, symbol->svma, symbol->size, bytes))
        return false;
    ret->bytes = bytes;
    read_source_ranges(module, symbol, arena, ret);
    return true;
}
