// A library that is loaded with RTLD_DEEPBIND calls libc directly. This binds it to us after all.
#include "preload/preload.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#if __SIZEOF_POINTER__ == 8
typedef ElfW(Rela) relocation;
#define SYMBOL_INDEX ELF64_R_SYM
#define DT_RELOCATIONS DT_RELA
#define DT_RELOCATIONS_SIZE DT_RELASZ
#else
typedef ElfW(Rel) relocation;
#define SYMBOL_INDEX ELF32_R_SYM
#define DT_RELOCATIONS DT_REL
#define DT_RELOCATIONS_SIZE DT_RELSZ
#endif

struct library {
    ElfW(Addr) base, read_only_start, read_only_end;
    ElfW(Addr) tables[DT_NUM]; // by their tags in the dynamic section; glibc has relocated them
};

static bool is_file_function(const char *name)
{
    static const char *const names[] = {"open",   "open64", "fopen", "fopen64", "fdopen", "write",
                                        "writev", "fsync",  "mmap",  "mmap64",  "close"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

static void rebind_table(const struct library *library, int tag, int size_tag)
{
    const relocation *table = (const relocation *)library->tables[tag];
    const ElfW(Sym) *symbols = (const ElfW(Sym) *)library->tables[DT_SYMTAB];
    const char *names = (const char *)library->tables[DT_STRTAB];
    for (size_t i = 0; table && symbols && i < library->tables[size_tag] / sizeof *table; i++) {
        const ElfW(Sym) *symbol = &symbols[SYMBOL_INDEX(table[i].r_info)];
        if (symbol->st_shndx == SHN_UNDEF && is_file_function(names + symbol->st_name))
            *(void **)(library->base + table[i].r_offset) =
                dlsym(RTLD_DEFAULT, names + symbol->st_name);
    }
}

static bool protect(const struct library *library, int protection)
{
    return mprotect((void *)library->read_only_start,
                    library->read_only_end - library->read_only_start, protection) == 0;
}

static int rebind_object(struct dl_phdr_info *object, size_t size, void *name)
{
    (void)size;
    if (strcmp(base_name(object->dlpi_name), name) != 0)
        return 0;
    struct library library = {.base = object->dlpi_addr};
    ElfW(Addr) page_mask = ~(ElfW(Addr))(getpagesize() - 1);
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        ElfW(Addr) start = library.base + segment->p_vaddr;
        if (segment->p_type == PT_GNU_RELRO) {
            library.read_only_start = start & page_mask;
            library.read_only_end = (start + segment->p_memsz) & page_mask;
        }
        for (const ElfW(Dyn) *entry = (const ElfW(Dyn) *)start;
             segment->p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag > 0 && entry->d_tag < DT_NUM)
                library.tables[entry->d_tag] = entry->d_un.d_ptr;
    }
    if (protect(&library, PROT_READ | PROT_WRITE)) {
        rebind_table(&library, DT_JMPREL, DT_PLTRELSZ);
        rebind_table(&library, DT_RELOCATIONS, DT_RELOCATIONS_SIZE);
        protect(&library, PROT_READ);
    }
    return 1;
}

void rebind_file_functions(const char *library_name)
{
    dl_iterate_phdr(rebind_object, (void *)library_name);
}
