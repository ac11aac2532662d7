#include "binary/file_search.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/debuginfod.h"

#include <inttypes.h>
#include <link.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <zlib.h>

#define SYSTEM_DEBUG_ROOT "/usr/lib/debug"

// A search for one file. The first candidate that passes is kept, and later ones are not opened.
struct lookup {
    struct file_search *search;
    struct file_proof proof;
    const struct module_identity *inode_of; // checked as a last resort; or NULL
    bool wants_debug_info, has_crc;
    uint32_t crc;

    struct elf_file *found;
    char rejected_path[PATH_MAX]; // the first that was another build; or empty
    struct build_id rejected_id;
};

static bool hash_block(void *context, const uint8_t *block, size_t size)
{
    struct hash128 *hash = context;
    struct hash128 chain[] = {*hash, hash_bytes_wide(block, size, 0)};
    *hash = hash_bytes_wide(chain, sizeof chain, 0);
    return true;
}

struct file_proof file_proof_of(const struct elf_file *elf)
{
    struct file_proof proof = {.is_required = true, .build_id = elf->build_id};
    if (!elf->build_id.size)
        proof.has_fingerprint = held_file_stream(elf->bytes, 0, held_file_size(elf->bytes),
                                                 hash_block, &proof.fingerprint);
    return proof;
}

static bool crc_block(void *context, const uint8_t *block, size_t size)
{
    uint32_t *crc = context;
    *crc = (uint32_t)crc32(*crc, block, (uInt)size);
    return true;
}

static bool has_inode(int fd, const struct module_identity *identity)
{
    // Overlay file systems put a layer's number in the high bits, which mapping events may lack.
    struct stat status;
    if (fstat(fd, &status) != 0 || (uint32_t)status.st_ino != (uint32_t)identity->inode)
        return false;
    union {
        long declared;
        uint32_t written;
    } generation = {0};
    return !identity->inode_generation || ioctl(fd, FS_IOC_GETVERSION, &generation) != 0 ||
           generation.written == (uint32_t)identity->inode_generation;
}

static bool is_wanted_build(const struct lookup *lookup, const struct elf_file *elf,
                            bool inode_fits)
{
    if (lookup->proof.build_id.size && (elf->build_id.size || !lookup->has_crc))
        return build_id_equal(&elf->build_id, &lookup->proof.build_id);
    if (lookup->has_crc) {
        uint32_t crc = 0;
        return held_file_stream(elf->bytes, 0, held_file_size(elf->bytes), crc_block, &crc) &&
               crc == lookup->crc;
    }
    if (lookup->proof.has_fingerprint) {
        struct file_proof own = file_proof_of(elf);
        return own.has_fingerprint && own.fingerprint.low == lookup->proof.fingerprint.low &&
               own.fingerprint.high == lookup->proof.fingerprint.high;
    }
    return inode_fits;
}

static bool has_dwarf(const struct elf_file *elf)
{
    return elf_section_named(elf, ".debug_info") || elf_section_named(elf, ".zdebug_info");
}

static void consider(struct lookup *lookup, struct elf_file *elf, bool inode_fits)
{
    if (!elf)
        return;
    bool is_useful = !lookup->wants_debug_info || has_dwarf(elf) ||
                     elf_section_named(elf, ".debug_str") || elf_section_of_type(elf, SHT_SYMTAB);
    if (is_useful && is_wanted_build(lookup, elf, inode_fits)) {
        lookup->found = elf;
        return;
    }
    if (is_useful && !*lookup->rejected_path) {
        snprintf(lookup->rejected_path, PATH_MAX, "%s", held_file_path(elf->bytes));
        lookup->rejected_id = elf->build_id;
    }
    elf_file_close(elf);
}

// `name` is the path to remember it by.
static void try_file(struct lookup *lookup, const char *path, const char *name)
{
    int fd = lookup->found || !path ? -1 : open_regular(path, NULL);
    if (fd < 0)
        return;
    bool inode_fits =
        !lookup->inode_of || !lookup->inode_of->inode || has_inode(fd, lookup->inode_of);
    consider(lookup, elf_file_open(held_file_adopt(fd, name, &lookup->search->budget)), inode_fits);
}

// Takes over `path`, which may be NULL.
static void try_path(struct lookup *lookup, char *path)
{
    try_file(lookup, path, path);
    free(path);
}

static void try_debuginfod(struct lookup *lookup, enum debuginfod_part part, const char *path)
{
    // A recording must not wait for the network.
    if (!lookup->found && !lookup->search->options.is_live)
        try_path(lookup,
                 debuginfod_fetch(&lookup->proof.build_id, part, path, lookup->search->warnings));
}

static char *build_id_path(const char *root, const char *folder, const struct build_id *id,
                           const char *ending)
{
    char text[BUILD_ID_TEXT_BYTES];
    if (!root || !id->size)
        return NULL;
    build_id_text(id, text);
    return xasprintf("%s%s/.build-id/%.2s/%s%s", root, folder, text, text + 2, ending);
}

char *perf_cache_path(const struct build_id *id, const char *entry)
{
    AUTO_FREE char *ending = xasprintf("/%s", entry);
    const char *chosen = getenv("PERF_BUILDID_DIR");
    return chosen ? build_id_path(chosen, "", id, ending)
                  : build_id_path(getenv("HOME"), "/.debug", id, ending);
}

bool is_recorded_release(const struct module_search *options)
{
    struct utsname own;
    return options->is_live || (options->kernel_release && uname(&own) == 0 &&
                                text_equal(own.release, options->kernel_release));
}

static struct elf_file *open_own_vdso(void)
{
    const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return NULL;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    return elf_file_open(held_file_of_bytes(copy_of_bytes(header, size), size, "[vdso]"));
}

static bool has_own_word_size(const struct module_identity *identity)
{
    return identity->is_32_bit == (sizeof(void *) == 4);
}

static void seek_vdso(struct lookup *lookup, const struct module_identity *identity)
{
    if (lookup->proof.build_id.size ||
        (is_recorded_release(&lookup->search->options) && has_own_word_size(identity)))
        consider(lookup, open_own_vdso(), true);
    try_path(lookup, perf_cache_path(&lookup->proof.build_id, "vdso"));
}

static void seek_file(struct lookup *lookup, const struct module_identity *identity)
{
    const char *symfs = lookup->search->options.symfs;
    if (symfs) {
        try_path(lookup, xasprintf("%s/%s", symfs, identity->path + (identity->path[0] == '/')));
        try_path(lookup, xasprintf("%s/%s", symfs, path_basename(identity->path)));
    }
    lookup->inode_of = identity;
    if (identity->path[0] == '/')
        try_file(lookup, identity->path, identity->path);
    try_path(lookup, perf_cache_path(&lookup->proof.build_id, "elf"));
    try_debuginfod(lookup, DEBUGINFOD_EXECUTABLE, identity->path);
}

static void warn_of_other_build(const struct lookup *lookup)
{
    static const char remedy[] = "put the recorded file in a folder and pass that as --symfs";
    char found[BUILD_ID_TEXT_BYTES], wanted[BUILD_ID_TEXT_BYTES];
    if (lookup->proof.build_id.size)
        warn_of(lookup->search->warnings,
                "%s: its build id is %s, but %s was recorded, so it is not used; %s",
                lookup->rejected_path,
                lookup->rejected_id.size ? build_id_text(&lookup->rejected_id, found) : "missing",
                build_id_text(&lookup->proof.build_id, wanted), remedy);
    else
        warn_of(lookup->search->warnings,
                "%s: is not the file that was recorded, so it is not used; %s",
                lookup->rejected_path, remedy);
}

struct elf_file *find_binary(struct file_search *search, const struct module_identity *identity,
                             const struct file_proof *proof, enum module_gap *ret_gap)
{
    struct lookup lookup = {.search = search, .proof = *proof};
    if (identity->build_id.size)
        lookup.proof.build_id = identity->build_id;
    *ret_gap = GAP_NO_FILE;
    if (proof->is_required && !lookup.proof.build_id.size && !proof->has_fingerprint)
        return NULL;
    if (identity->kind == MODULE_VDSO)
        seek_vdso(&lookup, identity);
    if (identity->kind != MODULE_FILE)
        return lookup.found;
    seek_file(&lookup, identity);
    if (!lookup.found && *lookup.rejected_path) {
        *ret_gap = GAP_WRONG_FILE;
        // A recording that saw the true file loses nothing by its replacement.
        if (!proof->build_id.size && !proof->has_fingerprint)
            warn_of_other_build(&lookup);
    }
    return lookup.found;
}

static struct elf_file *read_process_vdso(uint32_t pid, uint64_t start, uint64_t end)
{
    enum { MAX_VDSO_BYTES = 1 << 20 };
    AUTO_FREE char *path = xasprintf("/proc/%" PRIu32 "/mem", pid);
    AUTO_CLOSE int fd = end - start <= MAX_VDSO_BYTES ? open_regular(path, NULL) : -1;
    if (fd < 0)
        return NULL;
    void *image = xmalloc(end - start);
    size_t size = read_at(fd, image, end - start, start);
    return elf_file_open(held_file_of_bytes(image, size, "[vdso]"));
}

struct elf_file *find_mapped_binary(struct file_search *search,
                                    const struct module_identity *identity, uint32_t pid,
                                    uint64_t start, uint64_t end)
{
    struct lookup lookup = {
        .search = search, .proof.build_id = identity->build_id, .inode_of = identity};
    if (identity->kind == MODULE_VDSO && !has_own_word_size(identity))
        consider(&lookup, read_process_vdso(pid, start, end), true);
    if (identity->kind != MODULE_FILE)
        return lookup.found;

    // The process may have moved on by now, so what it has there counts only if it can be checked.
    bool can_check = identity->build_id.size || identity->inode;
    AUTO_FREE char *rooted = xasprintf("/proc/%" PRIu32 "/root%s", pid, identity->path);
    AUTO_FREE char *mapped =
        xasprintf("/proc/%" PRIu32 "/map_files/%" PRIx64 "-%" PRIx64, pid, start, end);
    AUTO_FREE char *program = xasprintf("/proc/%" PRIu32 "/exe", pid);
    const char *const paths[] = {can_check ? mapped : NULL, rooted, can_check ? program : NULL,
                                 identity->path};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        try_file(&lookup, paths[i], identity->path);
    return lookup.found;
}

static void seek_debug_by_build_id(struct lookup *lookup)
{
    const char *symfs = lookup->search->options.symfs;
    const struct build_id *id = &lookup->proof.build_id;
    try_path(lookup, build_id_path(symfs, SYSTEM_DEBUG_ROOT, id, ".debug"));
    try_path(lookup, build_id_path(symfs, "", id, ".debug"));
    try_path(lookup, build_id_path("", SYSTEM_DEBUG_ROOT, id, ".debug"));
    try_path(lookup, perf_cache_path(id, "debug"));
}

static void seek_debug_by_name(struct lookup *lookup, const char *binary_path, const char *name)
{
    const char *symfs = lookup->search->options.symfs;
    AUTO_FREE char *folder = path_directory(binary_path);
    try_path(lookup, xasprintf("%s/%s", folder, name));
    try_path(lookup, xasprintf("%s/.debug/%s", folder, name));
    try_path(lookup, xasprintf(SYSTEM_DEBUG_ROOT "%s/%s", folder, name));
    if (symfs) {
        try_path(lookup, xasprintf("%s" SYSTEM_DEBUG_ROOT "%s/%s", symfs, folder, name));
        try_path(lookup, xasprintf("%s/%s", symfs, name));
    }
}

// .gnu_debuglink = name:string, padding to 4, crc:u32
static void seek_debug_by_link(struct lookup *lookup, const struct elf_file *binary,
                               const char *recorded_path)
{
    const struct elf_section *section = elf_section_named(binary, ".gnu_debuglink");
    AUTO_FREE char *link = elf_section_copy(binary, section);
    struct cursor c = cursor_over(link, link ? section->size : 0, binary->swap);
    const char *name = cursor_string(&c);
    cursor_take(&c, -c.pos % 4);
    lookup->crc = cursor_u32(&c);
    lookup->has_crc = !c.failed;
    if (!lookup->has_crc)
        return;
    seek_debug_by_name(lookup, held_file_path(binary->bytes), name);
    if (!text_equal(recorded_path, held_file_path(binary->bytes)))
        seek_debug_by_name(lookup, recorded_path, name);
    lookup->has_crc = false;
}

struct elf_file *find_debug_file(struct file_search *search, const struct elf_file *binary,
                                 const char *recorded_path)
{
    if (has_dwarf(binary) && elf_section_of_type(binary, SHT_SYMTAB))
        return NULL;
    struct lookup lookup = {
        .search = search, .proof.build_id = binary->build_id, .wants_debug_info = true};
    seek_debug_by_build_id(&lookup);
    seek_debug_by_link(&lookup, binary, recorded_path);
    try_debuginfod(&lookup, DEBUGINFOD_DEBUG_INFO, recorded_path);
    if (!lookup.found && *lookup.rejected_path)
        warn_of_other_build(&lookup);
    return lookup.found;
}

// .gnu_debugaltlink = path:string build_id
struct elf_file *find_shared_debug_file(struct file_search *search,
                                        const struct elf_file *debug_file)
{
    const struct elf_section *section = elf_section_named(debug_file, ".gnu_debugaltlink");
    AUTO_FREE char *link = elf_section_copy(debug_file, section);
    struct cursor c = cursor_over(link, link ? section->size : 0, false);
    const char *path = cursor_string(&c);
    if (!cursor_left(&c))
        return NULL;
    struct lookup lookup = {.search = search,
                            .proof.build_id = build_id_from(c.data + c.pos, cursor_left(&c))};
    // A relative path starts where the file really is, and build-id folders hold links.
    AUTO_FREE char *real_path = realpath(held_file_path(debug_file->bytes), NULL);
    AUTO_FREE char *folder = path_directory(real_path ? real_path : "/");
    const char *symfs = search->options.symfs;
    if (symfs) {
        try_path(&lookup, xasprintf("%s/%s", symfs, path));
        try_path(&lookup, xasprintf("%s/%s", symfs, path_basename(path)));
    }
    try_path(&lookup, path[0] == '/' ? xstrdup(path) : xasprintf("%s/%s", folder, path));
    seek_debug_by_build_id(&lookup);
    try_debuginfod(&lookup, DEBUGINFOD_DEBUG_INFO, path);
    return lookup.found;
}
