// Tells of code as it is mapped, so that even a process that is gone a moment later has names.
// What goes past libc is found by the recorder, in /proc.
#include "timer/timer.h"

#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static void tell(enum entry_kind kind, struct timer_mapping mapping, const char *path)
{
    struct timer_entry *entry = claim_with_text(kind, path);
    if (!entry)
        return;
    uint64_t page_mask = getauxval(AT_PAGESZ) - 1, within = mapping.start & page_mask;
    mapping.start -= within;
    mapping.file_offset -= within;
    mapping.size = (mapping.size + within + page_mask) & ~page_mask;
    entry->mapping = mapping;
    mailbox_publish(capture.mailbox, entry);
}

static bool read_link(const char *link, char ret[PATH_MAX])
{
    ssize_t length = readlink(link, ret, PATH_MAX - 1);
    ret[length > 0 ? length : 0] = '\0';
    return length > 0;
}

// note = name_size:u32 content_size:u32 type:u32 name content, each padded
static void find_build_id(const char *notes, size_t size, size_t alignment,
                          struct timer_mapping *ret)
{
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= size;) {
        const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)(notes + at);
        size_t content = (at + sizeof *note + note->n_namesz + alignment - 1) & -alignment;
        if (note->n_namesz > size || content > size || note->n_descsz > size - content)
            return;
        if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof "GNU" &&
            memcmp(note + 1, "GNU", sizeof "GNU") == 0) {
            ret->build_id_bytes =
                note->n_descsz < TIMER_BUILD_ID_BYTES ? note->n_descsz : TIMER_BUILD_ID_BYTES;
            memcpy(ret->build_id, notes + content, ret->build_id_bytes);
        }
        at = (content + note->n_descsz + alignment - 1) & -alignment;
    }
}

static bool is_loaded(const struct dl_phdr_info *object, const ElfW(Phdr) * part)
{
    for (const ElfW(Phdr) *load = object->dlpi_phdr; load < object->dlpi_phdr + object->dlpi_phnum;
         load++)
        if (load->p_type == PT_LOAD && part->p_vaddr >= load->p_vaddr &&
            part->p_vaddr + part->p_filesz <= load->p_vaddr + load->p_filesz)
            return true;
    return false;
}

static bool is_vdso(const struct dl_phdr_info *object)
{
    return (uintptr_t)object->dlpi_phdr - getauxval(AT_SYSINFO_EHDR) < getauxval(AT_PAGESZ);
}

// As the kernel would name it. The program itself has no name in the loader's list.
static void find_path(const struct dl_phdr_info *object, char ret[PATH_MAX])
{
    const char *name = *object->dlpi_name ? object->dlpi_name : (const char *)getauxval(AT_EXECFN);
    bool is_run_by_kernel = !*object->dlpi_name && getauxval(AT_BASE);
    if (is_vdso(object))
        snprintf(ret, PATH_MAX, "[vdso]");
    else if (!(is_run_by_kernel && read_link("/proc/self/exe", ret)) && !realpath(name, ret))
        snprintf(ret, PATH_MAX, "%s", name);
}

static void tell_of_object(const struct dl_phdr_info *object)
{
    static char path[PATH_MAX]; // under the loader's lock, and too large for a small stack
    const ElfW(Phdr) *end = object->dlpi_phdr + object->dlpi_phnum;
    struct timer_mapping mapping = {0};
    struct stat file;
    find_path(object, path);
    if (!is_vdso(object) && stat(path, &file) == 0)
        mapping.inode = file.st_ino;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < end; part++)
        if (part->p_type == PT_NOTE && !is_vdso(object) && is_loaded(object, part))
            find_build_id((const char *)(object->dlpi_addr + part->p_vaddr), part->p_filesz,
                          part->p_align == 8 ? 8 : 4, &mapping);
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < end; part++) {
        mapping.start = object->dlpi_addr + part->p_vaddr;
        mapping.size = part->p_memsz;
        mapping.file_offset = part->p_offset;
        if (part->p_type == PT_LOAD && (part->p_flags & PF_X))
            tell(ENTRY_MAPPING, mapping, path);
    }
}

static int count_object(struct dl_phdr_info *object, size_t size, void *count)
{
    (void)object, (void)size;
    ++*(unsigned long long *)count;
    return 0;
}

static int tell_unless_skipped(struct dl_phdr_info *object, size_t size, void *left_to_skip)
{
    (void)size;
    unsigned long long *left = left_to_skip;
    if (*left)
        --*left;
    else
        tell_of_object(object);
    return 0;
}

// New objects are at the end of the list, which cannot change during this outer iteration.
static int tell_of_additions(struct dl_phdr_info *first, size_t size, void *unused)
{
    (void)size, (void)unused;
    static unsigned long long told;
    unsigned long long added = first->dlpi_adds - told, count = 0;
    told = first->dlpi_adds;
    if (added) {
        dl_iterate_phdr(count_object, &count);
        unsigned long long old = count > added ? count - added : 0;
        dl_iterate_phdr(tell_unless_skipped, &old);
    }
    return 1;
}

void tell_of_new_objects(void)
{
    dl_iterate_phdr(tell_of_additions, NULL);
}

// The start-up code of every library calls this hook of gprof's, before any constructor. Wrapping
// dlopen instead would come too late for those, and would change whose search path it uses.
EXPORT void __gmon_start__(void);
void __gmon_start__(void)
{
    int saved_errno = errno;
    if (is_sampling())
        tell_of_new_objects();
    errno = saved_errno;
}

// Not inlined, so that only the mapping of a file as code needs room for a path.
__attribute__((noinline)) static void tell_of_file(struct timer_mapping mapping, int fd)
{
    char link[sizeof "/proc/thread-self/fd/-2147483648"], path[PATH_MAX];
    struct stat file;
    snprintf(link, sizeof link, "/proc/thread-self/fd/%d", fd);
    if (fstat(fd, &file) != 0 || !read_link(link, path))
        return;
    mapping.inode = file.st_ino;
    tell(ENTRY_MAPPING, mapping, path);
}

void *timer_note_mapping(void *start, size_t size, int protection, int flags, int fd,
                         off64_t offset)
{
    if (start == MAP_FAILED || !(protection & PROT_EXEC) || !is_sampling())
        return start;
    int saved_errno = errno;
    if (flags & MAP_ANONYMOUS)
        tell(ENTRY_MAPPING, (struct timer_mapping){(uintptr_t)start, size}, "");
    else
        tell_of_file((struct timer_mapping){(uintptr_t)start, size, (uint64_t)offset}, fd);
    errno = saved_errno;
    return start;
}

EXPORT int mprotect(void *addr, size_t len, int prot)
{
    int result = is_next_found(NEXT_mprotect) ? NEXT(mprotect)(addr, len, prot)
                                              : (int)syscall(SYS_mprotect, addr, len, prot);
    if (result == 0 && (prot & PROT_EXEC) && is_sampling())
        tell(ENTRY_MADE_EXECUTABLE, (struct timer_mapping){(uintptr_t)addr, len}, "");
    return result;
}
