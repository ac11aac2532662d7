// The extent of functions that have no symbol, from the index of the unwind tables.
#pragma once

#include "binary/elf/file.h"

struct function_extent {
    uint64_t svma;
    uint32_t size; // 0 if the tables do not tell
};

struct function_extent elf_function_around(const struct elf_file *elf, uint64_t svma);
