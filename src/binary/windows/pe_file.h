// Windows programs and libraries: what identifies one, and where its parts lie.
#pragma once

#include "base/cursor.h"
#include "binary/symbol_table.h"

struct pe_directory {
    uint32_t rva, size;
};

// It points into the file's bytes. An RVA is an offset from the base of the loaded image.
struct pe_file {
    struct cursor bytes, sections;
    enum architecture architecture;
    uint32_t stamp, checksum, image_size;
    struct pe_directory exports, exceptions, debug, managed;
    struct build_id pdb_id; // GUID and age
    const char *pdb_path;   // or NULL
};

// False if the bytes are no PE file.
bool pe_file_read(const uint8_t *bytes, size_t size, struct pe_file *ret);
struct cursor pe_directory_bytes(const struct pe_file *pe, struct pe_directory directory);
// The rest of the section that holds the RVA. Empty if there is none with all of `flags`.
struct cursor pe_bytes_from(const struct pe_file *pe, uint32_t rva, uint32_t flags);

static inline uint32_t u32_at(struct cursor c, uint64_t offset)
{
    cursor_take(&c, offset);
    return cursor_u32(&c);
}
