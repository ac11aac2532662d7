#include "preload/program.h"

#include "preload/protocol.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden"))); // from the linker

bool identify_file(const char *path, struct file_identity *ret)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    *ret = (struct file_identity){status.st_dev, status.st_ino};
    return true;
}

bool is_same_file(const char *path, struct file_identity identity)
{
    struct file_identity found;
    return identify_file(path, &found) && found.device == identity.device &&
           found.inode == identity.inode;
}

static int identify_loader(struct dl_phdr_info *object, size_t size, void *ret)
{
    (void)size;
    // A loader that was run as a command has no AT_BASE.
    bool is_loader = getauxval(AT_BASE) ? object->dlpi_addr == getauxval(AT_BASE)
                                        : strstr(object->dlpi_name, "/ld-") != NULL;
    return is_loader && identify_file(object->dlpi_name, ret);
}

struct file_identity own_loader(void)
{
    struct file_identity loader = {0};
    dl_iterate_phdr(identify_loader, &loader);
    return loader;
}

static bool is_regular(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

void find_program(const char *command, const char *search_path, char ret[PATH_MAX])
{
    size_t command_length = strnlen(command, PATH_MAX - 1);
    const char *next = search_path ? search_path : "/bin:/usr/bin";
    for (bool has_more = !strchr(command, '/'); has_more;) {
        size_t length = strcspn(next, ":");
        if (length + command_length + 2 <= PATH_MAX) {
            char *end = mempcpy(ret, next, length);
            if (length)
                *end++ = '/';
            memcpy(end, command, command_length + 1);
            if (access(ret, X_OK) == 0 && is_regular(ret))
                return;
        }
        has_more = next[length] == ':';
        next += length + 1;
    }
    *(char *)mempcpy(ret, command, command_length) = '\0';
}

static bool gains_privileges(const char *path)
{
    struct stat file;
    struct statvfs mount;
    if (stat(path, &file) != 0)
        return false;
    bool changes_ids =
        ((file.st_mode & S_ISUID) && file.st_uid != getuid()) ||
        ((file.st_mode & S_ISGID) && (file.st_mode & S_IXGRP) && file.st_gid != getgid());
    bool gains = (changes_ids && prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1) ||
                 (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
    return gains && statvfs(path, &mount) == 0 && !(mount.f_flag & ST_NOSUID);
}

static enum program_kind classify_elf(int fd, struct file_identity loader)
{
    ElfW(Ehdr) header;
    if (pread(fd, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return PROGRAM_UNKNOWN;
    if (header.e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS] ||
        header.e_machine != __ehdr_start.e_machine)
        return PROGRAM_FOREIGN;
    for (size_t i = 0; i < header.e_phnum; i++) {
        ElfW(Phdr) segment;
        if (pread(fd, &segment, sizeof segment, header.e_phoff + i * sizeof segment) !=
            sizeof segment)
            return PROGRAM_UNKNOWN;
        if (segment.p_type != PT_INTERP)
            continue;
        char interpreter[512] = "";
        bool is_ours = pread(fd, interpreter, sizeof interpreter - 1, segment.p_offset) > 0 &&
                       is_same_file(interpreter, loader);
        return is_ours ? PROGRAM_NATIVE : PROGRAM_FOREIGN;
    }
    return PROGRAM_STATIC;
}

static bool read_script_interpreter(int fd, char ret[PATH_MAX])
{
    char line[256] = "";
    if (pread(fd, line, sizeof line - 1, 0) < 3 || line[0] != '#' || line[1] != '!')
        return false;
    const char *name = line + 2 + strspn(line + 2, " \t");
    *(char *)mempcpy(ret, name, strcspn(name, " \t\n")) = '\0';
    return true;
}

enum program_kind classify_program(char path[PATH_MAX], struct file_identity loader)
{
    enum { MOST_NESTED_SCRIPTS = 5 }; // as in the kernel
    for (int depth = 0; depth <= MOST_NESTED_SCRIPTS && is_regular(path); depth++) {
        int fd = openat(AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (fd < 0)
            return gains_privileges(path) ? PROGRAM_SETUID : PROGRAM_UNKNOWN;
        bool is_script = read_script_interpreter(fd, path);
        enum program_kind kind = is_script ? PROGRAM_UNKNOWN : classify_elf(fd, loader);
        close(fd);
        if (!is_script)
            return kind == PROGRAM_NATIVE && gains_privileges(path) ? PROGRAM_SETUID : kind;
    }
    return PROGRAM_UNKNOWN;
}

static bool has_ending(const char *text, size_t length, const char *ending)
{
    size_t ending_length = strlen(ending);
    return length >= ending_length &&
           memcmp(text + length - ending_length, ending, ending_length) == 0;
}

const char *find_preload_entry(const char *list, size_t *ret_length)
{
    for (const char *entry = list; *entry; entry += strspn(entry, ": ")) {
        *ret_length = strcspn(entry, ": ");
        if (has_ending(entry, *ret_length, "/" PRELOAD_LIBRARY) ||
            has_ending(entry, *ret_length, "/" TIMER_LIBRARY) ||
            has_ending(entry, *ret_length, "/" HOOKS_LIBRARY))
            return entry;
        entry += *ret_length;
    }
    return NULL;
}

void remove_preload_entry(char *list)
{
    size_t length;
    for (const char *entry; (entry = find_preload_entry(list, &length));) {
        size_t from = entry - list, to = from + length;
        if (from)
            from--; // with the separator before it
        else if (list[to])
            to++;
        memmove(list + from, list + to, strlen(list + to) + 1);
    }
}
