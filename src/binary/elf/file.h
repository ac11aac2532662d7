// The headers of an ELF file of any class and byte order. libelf can only read through a descriptor
// or a mapping, and a held file may offer neither. Immutable once opened.
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "base/vec.h"
#include "binary/held_file.h"
#include "event/machine.h"

#include <elf.h>

struct elf_segment {
    uint32_t type, flags;
    uint64_t offset, svma, file_size, alignment;
};

struct elf_section {
    const char *name;
    uint32_t name_offset, type, link;
    uint64_t flags, svma, offset, size, entry_size;
};

struct elf_file {
    struct held_file *bytes;
    bool is_64_bit, swap;
    uint16_t machine;
    struct build_id build_id;
    VEC(struct elf_segment) segments;
    VEC(struct elf_section) sections;
    char *section_names;
};

// Takes over `bytes`, which may be NULL. NULL if they are not ELF.
struct elf_file *elf_file_open(struct held_file *bytes);
void elf_file_close(struct elf_file *elf); // Accepts NULL.

// NULL unless the section is there and has bytes in the file.
const struct elf_section *elf_section_named(const struct elf_file *elf, const char *name);
const struct elf_section *elf_section_of_type(const struct elf_file *elf, uint32_t type);
const struct elf_section *elf_section_at(const struct elf_file *elf, uint64_t index); // Or NULL.
// The section's bytes as stored, followed by a NUL. The caller frees them. Accepts NULL.
void *elf_section_copy(const struct elf_file *elf, const struct elf_section *section);

// The loaded segment that holds the byte, or NULL.
const struct elf_segment *elf_segment_at(const struct elf_file *elf, uint64_t svma);
bool elf_read_at_svma(const struct elf_file *elf, uint64_t svma, size_t size, void *ret);

// The GNU build id among the notes, and where it lies in them.
struct build_id build_id_in_notes(struct cursor notes, size_t alignment, size_t *ret_offset);

// An address or a size, which is as wide as the file's class.
static inline uint64_t cursor_elf_word(struct cursor *c, const struct elf_file *elf)
{
    return elf->is_64_bit ? cursor_u64(c) : cursor_u32(c);
}
