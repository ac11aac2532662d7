#include "output/export/bolt_names.h"

#include "base/map.h"
#include "base/search.h"
#include "base/sort.h"
#include "binary/module_elf.h"

#include <inttypes.h>

struct bolt_function {
    uint64_t svma, size;
    const char *name;
    bool is_local, is_code;
};

// 32-bit: name value size info other section. 64-bit: name info other section value size.
static void read_symbol(struct bolt_names *names, const struct elf_file *elf, struct cursor *c,
                        const char *strings, uint64_t strings_size)
{
    struct bolt_function function = {0};
    uint32_t name = cursor_u32(c);
    struct cursor words = elf->is_64_bit ? (struct cursor){0} : cursor_slice(c, 8);
    uint8_t info = cursor_u8(c);
    cursor_u8(c);
    const struct elf_section *section = elf_section_at(elf, cursor_u16(c));
    if (elf->is_64_bit)
        words = cursor_slice(c, 16);
    function.svma = cursor_elf_word(&words, elf);
    function.size = cursor_elf_word(&words, elf);
    if (c->failed || !section || !(section->flags & SHF_ALLOC) || !name || name >= strings_size)
        return;
    function.name = pool_text(&names->strings, strings + name);
    function.is_local = ELF64_ST_BIND(info) == STB_LOCAL;
    function.is_code = ELF64_ST_TYPE(info) == STT_FUNC || ELF64_ST_TYPE(info) == STT_GNU_IFUNC;
    if (!function.size)
        function.size = subtract_saturating(section->svma + section->size, function.svma);
    vec_push(&names->functions, function);
}

// Local data takes a number too, and is then dropped.
static void number_locals(struct bolt_names *names)
{
    CLEANUP(id_map_free) struct id_map uses = {0};
    vec_each (function, &names->functions)
        if (function->is_local) {
            uint32_t *count = id_map_slot(&uses, (uintptr_t)function->name);
            *count = *count == NO_ID ? 1 : *count + 1;
            function->name = pool_format(&names->strings, "%s/%" PRIu32, function->name, *count);
        }
    vec_keep_if(function, &names->functions, function->is_code);
}

bool bolt_names_init(struct bolt_names *names, struct module *module)
{
    *names = (struct bolt_names){0};
    const struct elf_file *elf = module_elf(module);
    const struct elf_section *table = elf ? elf_section_of_type(elf, SHT_SYMTAB) : NULL;
    const struct elf_section *text = table ? elf_section_at(elf, table->link) : NULL;
    if (!text)
        return false;
    AUTO_FREE uint8_t *symbols = elf_section_copy(elf, table);
    AUTO_FREE char *strings = elf_section_copy(elf, text);
    if (!symbols || !strings)
        return false;
    for (struct cursor c = cursor_over(symbols, table->size, elf->swap); cursor_left(&c);)
        read_symbol(names, elf, &c, strings, text->size);
    vec_sort_by(&names->functions, svma);
    number_locals(names);
    return true;
}

void bolt_names_free(struct bolt_names *names)
{
    vec_free(&names->functions);
    pool_free(&names->strings);
}

const char *bolt_name_at(const struct bolt_names *names, uint64_t svma, uint64_t *ret_offset)
{
    size_t before = count_before(i, names->functions.count, names->functions.items[i].svma <= svma);
    if (!before)
        return NULL;
    const struct bolt_function *function = &names->functions.items[before - 1];
    *ret_offset = svma - function->svma;
    return *ret_offset < function->size ? function->name : NULL;
}
