// A private ELF image of a few of a file's sections, unpacked, for libdw to read. libdw would
// otherwise map the file, which may change under it, and unpack every debug section, wanted or not.
#pragma once

#include "binary/elf/file.h"

#include <libelf.h>

struct elf_extract {
    Elf *elf; // sections keep their names and addresses; there are no segments
    uint8_t *image;
    size_t size;
    bool is_spooled;     // too large for memory: it lives in a nameless temporary file
    const char *damaged; // the name of a section that was left out for that, or NULL
};

// Sections that are absent or damaged are left out. False if none is left.
bool elf_extract_open(const struct elf_file *file, const char *const *names, size_t count,
                      struct elf_extract *ret);
// Gives back the memory that can be read again.
void elf_extract_trim(const struct elf_extract *extract);
void elf_extract_close(struct elf_extract *extract); // Accepts all zeros.
