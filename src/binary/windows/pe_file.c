#include "binary/windows/pe_file.h"

enum { SECTION_BYTES = 40, MAX_SECTIONS = 96 };
enum { DEBUG_ENTRY_BYTES = 28, DEBUG_CODEVIEW = 2 };

static struct cursor from_offset(struct cursor c, uint64_t offset)
{
    cursor_take(&c, offset);
    return cursor_slice(&c, cursor_left(&c));
}

struct cursor pe_bytes_from(const struct pe_file *pe, uint32_t rva, uint32_t flags)
{
    enum { RVA_AT = 12, FILE_SIZE_AT = 16, FILE_OFFSET_AT = 20, FLAGS_AT = 36 };
    for (struct cursor all = pe->sections; cursor_left(&all);) {
        struct cursor section = cursor_slice(&all, SECTION_BYTES);
        uint32_t offset = rva - u32_at(section, RVA_AT), file_size = u32_at(section, FILE_SIZE_AT);
        if (offset < file_size && (u32_at(section, FLAGS_AT) & flags) == flags) {
            struct cursor rest =
                from_offset(pe->bytes, (uint64_t)u32_at(section, FILE_OFFSET_AT) + offset);
            rest.end = MIN(rest.end, file_size - offset);
            return rest;
        }
    }
    return cursor_over(NULL, 0, pe->bytes.swap);
}

struct cursor pe_directory_bytes(const struct pe_file *pe, struct pe_directory directory)
{
    struct cursor c = pe_bytes_from(pe, directory.rva, 0);
    c.end = MIN(c.end, directory.size);
    return c;
}

static bool take_magic(struct cursor *c, const char *magic, size_t size)
{
    const uint8_t *bytes = cursor_take(c, size);
    return bytes && memcmp(bytes, magic, size) == 0;
}

// codeview = "RSDS" guid age:u32 path:str
static void read_pdb_identity(struct pe_file *pe)
{
    enum { TYPE_AT = 12, FILE_OFFSET_AT = 24 };
    for (struct cursor all = pe_directory_bytes(pe, pe->debug); cursor_left(&all);) {
        struct cursor entry = cursor_slice(&all, DEBUG_ENTRY_BYTES);
        struct cursor c = from_offset(pe->bytes, u32_at(entry, FILE_OFFSET_AT));
        if (u32_at(entry, TYPE_AT) != DEBUG_CODEVIEW || !take_magic(&c, "RSDS", 4))
            continue;
        const uint8_t *id = cursor_take(&c, BUILD_ID_MAX_BYTES);
        const char *path = cursor_string(&c);
        if (!c.failed) {
            pe->pdb_id = build_id_from(id, BUILD_ID_MAX_BYTES);
            pe->pdb_path = path;
        }
        return;
    }
}

static enum architecture architecture_of(uint16_t machine)
{
    return machine == 0x8664   ? ARCH_X86_64
           : machine == 0x14c  ? ARCH_X86
           : machine == 0xaa64 ? ARCH_AARCH64
                               : ARCH_UNKNOWN;
}

// directories = count:u32 (rva:u32 size:u32)*
static struct pe_directory directory_at(struct cursor directories, uint32_t index)
{
    if (index >= cursor_u32(&directories))
        return (struct pe_directory){0};
    return (struct pe_directory){u32_at(directories, 8 * index),
                                 u32_at(directories, 8 * index + 4)};
}

// The file starts with "MZ", and points to its header.
// header = "PE\0\0" machine:u16 sections:u16 stamp:u32 u32[2] optional_size:u16 u16 optional
bool pe_file_read(const uint8_t *bytes, size_t size, struct pe_file *ret)
{
    enum { HEADER_OFFSET_AT = 0x3c, MAGIC_64_BIT = 0x20b };
    enum { IMAGE_SIZE_AT = 56, CHECKSUM_AT = 64, DIRECTORIES_32_AT = 92, DIRECTORIES_64_AT = 108 };
    *ret = (struct pe_file){.bytes = cursor_over(bytes, size, HOST_IS_BIG_ENDIAN)};
    struct cursor start = ret->bytes,
                  c = from_offset(ret->bytes, u32_at(ret->bytes, HEADER_OFFSET_AT));
    if (!take_magic(&start, "MZ", 2) || !take_magic(&c, "PE\0\0", 4))
        return false;
    ret->architecture = architecture_of(cursor_u16(&c));
    size_t section_count = cursor_u16(&c);
    ret->stamp = cursor_u32(&c);
    cursor_take(&c, 8);
    uint16_t optional_size = cursor_u16(&c);
    cursor_u16(&c);
    struct cursor optional = cursor_slice(&c, optional_size);
    ret->sections = cursor_slice(&c, MIN(section_count, MAX_SECTIONS) * SECTION_BYTES);
    ret->image_size = u32_at(optional, IMAGE_SIZE_AT);
    ret->checksum = u32_at(optional, CHECKSUM_AT);
    bool is_64_bit = (uint16_t)u32_at(optional, 0) == MAGIC_64_BIT;
    struct cursor directories =
        from_offset(optional, is_64_bit ? DIRECTORIES_64_AT : DIRECTORIES_32_AT);
    ret->exports = directory_at(directories, 0);
    ret->exceptions = directory_at(directories, 3);
    ret->debug = directory_at(directories, 6);
    ret->managed = directory_at(directories, 14);
    read_pdb_identity(ret);
    return !c.failed;
}
