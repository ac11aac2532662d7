// Windows programs and libraries: what identifies one, and the functions that it exports.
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
// Fills an empty table, by RVA, and finishes it. An export covers its own function only: most
// functions have no export, and must not take the name of the one before.
void pe_file_exports(const struct pe_file *pe, struct symbol_table *table);
