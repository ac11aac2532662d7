#include "binary/module_functions.h"

#include "base/text.h"
#include "binary/demangle.h"
#include "binary/elf/symbols.h"
#include "binary/module_elf.h"

#include <ctype.h>

struct search {
    const struct elf_file *file; // that is mapped
    const char *name;
    const char *word; // of the name: a mangled symbol without it need not be decoded
    found_function_vec *found;
    void (*visit_namesake)(void *context, const char *name); // instead of finding
    void *context;
};

static char *last_identifier(const char *name)
{
    size_t end = strcspn(name, "(<"), start = end;
    while (start && (isalnum((unsigned char)name[start - 1]) || name[start - 1] == '_'))
        start--;
    return xstrndup(name + start, strstr(name, "operator") ? 0 : end - start);
}

static bool matches(const struct search *search, const char *symbol, struct demangled names)
{
    return text_equal(symbol, search->name) ||
           (!is_cold_part(symbol) && !strstr(symbol, ".part.") &&
            (text_equal(names.name, search->name) || text_equal(names.full_name, search->name)));
}

static void offer_namesake(const struct search *search, const char *name)
{
    for (const char *at = name; (at = strstr(at, search->word)); at++) {
        const char *rest = at + strlen(search->word);
        if ((at == name || at[-1] == ':') && (!*rest || (*rest == '<' && ends_with(rest, ">")))) {
            search->visit_namesake(search->context, name);
            return;
        }
    }
}

static void add(const struct search *search, const struct raw_symbol *symbol)
{
    const struct elf_segment *segment = elf_segment_at(search->file, symbol->svma);
    if (!segment)
        return;
    uint64_t offset = symbol->svma - segment->svma + segment->offset;
    if (!vec_find(known, search->found, known->offset == offset))
        vec_push(search->found, (struct found_function){offset, symbol->kind == SYMBOL_IFUNC});
}

static bool search_table(const struct search *search, const struct elf_file *elf, uint32_t type)
{
    const struct elf_section *section = elf ? elf_section_of_type(elf, type) : NULL;
    const struct elf_section *strings = section ? elf_section_at(elf, section->link) : NULL;
    AUTO_FREE char *names = strings ? elf_section_copy(elf, strings) : NULL;
    if (!names)
        return false;
    CLEANUP(symbol_table_free) struct symbol_table table = {0};
    elf_symbols_add(elf, section, false, &table);
    vec_each (symbol, &table.symbols) {
        if (symbol->name_offset >= strings->size ||
            !strstr(names + symbol->name_offset, search->word))
            continue;
        const char *text = names + symbol->name_offset;
        AUTO_FREE char *unversioned = xstrndup(text, strcspn(text, "@"));
        CLEANUP(arena_free) struct arena arena = {0};
        if (search->visit_namesake && *search->word)
            offer_namesake(search, demangle(unversioned, &arena).name);
        else if (search->found && matches(search, unversioned, demangle(unversioned, &arena)))
            add(search, symbol);
    }
    return true;
}

static void search_module(struct module *module, struct search search)
{
    AUTO_FREE char *word = last_identifier(search.name);
    search.word = word;
    search.file = module_elf(module);
    if (!search.file || search_table(&search, search.file, SHT_SYMTAB) ||
        search_table(&search, module_debug_elf(module), SHT_SYMTAB))
        return;
    search_table(&search, search.file, SHT_DYNSYM);
    struct elf_file *mini = elf_open_mini_debug_info(search.file);
    search_table(&search, mini, SHT_SYMTAB);
    elf_file_close(mini);
}

void module_find_functions(struct module *module, const char *name, found_function_vec *ret)
{
    search_module(module, (struct search){.name = name, .found = ret});
}

void module_visit_namesakes(struct module *module, const char *name,
                            void (*visit)(void *context, const char *name), void *context)
{
    search_module(module,
                  (struct search){.name = name, .visit_namesake = visit, .context = context});
}
