// Telling which runtime we are in, and which switches its version knows.
#include "preload/preload.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

void *symbol_near(const void *address, const char *name)
{
    Dl_info info;
    void *object = NULL, *symbol = NULL;
    if (address && dladdr(address, &info) && strstr(base_name(info.dli_fname), ".so"))
        object = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (object) {
        symbol = dlsym(object, name);
        dlclose(object);
    }
    if (!symbol)
        symbol = dlsym(RTLD_DEFAULT, name);
    dlerror();
    return symbol;
}

struct text_search {
    ElfW(Addr) address;
    const char *text;
    bool is_found;
};

static int search_object(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct text_search *search = context;
    const ElfW(Phdr) *first = object->dlpi_phdr, *end = first + object->dlpi_phnum;
    bool is_wanted = false;
    for (const ElfW(Phdr) *segment = first; segment < end; segment++)
        is_wanted |= segment->p_type == PT_LOAD &&
                     search->address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz;
    // Backwards, since constants follow the much larger code.
    for (const ElfW(Phdr) *segment = end; is_wanted && !search->is_found && segment-- > first;)
        if (segment->p_type == PT_LOAD && (segment->p_flags & (PF_R | PF_W)) == PF_R)
            search->is_found = memmem((const void *)(object->dlpi_addr + segment->p_vaddr),
                                      segment->p_filesz, search->text, strlen(search->text));
    return is_wanted;
}

bool object_holds_text(const void *address, const char *text)
{
    struct text_search search = {(ElfW(Addr))address, text};
    dl_iterate_phdr(search_object, &search);
    return search.is_found;
}

bool file_holds_text(const char *path, const char *text)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    int fd = openat(AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    char *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    if (bytes == MAP_FAILED)
        return false;
    bool is_found = memmem(bytes, status.st_size, text, strlen(text));
    munmap(bytes, status.st_size);
    return is_found;
}

bool any_argument_holds(const char *text)
{
    for (char *const *argument = process.arguments + 1; *argument; argument++)
        if (strstr(*argument, text))
            return true;
    return false;
}
