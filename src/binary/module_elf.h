// A module's ELF file, for the unwinder. Nothing here waits for symbols or DWARF that another
// thread is loading. Any thread may call any function.
#pragma once

#include "binary/elf/extract.h"
#include "binary/module.h"

// The file, or its separate debug file, opened on first use and proven to be the recorded one; else
// NULL. It lives as long as the set. Read it with binary/elf/file.h (segments, sections, bytes at
// an svma), or make a private handle for libdw with binary/elf/extract.h.
const struct elf_file *module_elf(struct module *module);
const struct elf_file *module_debug_elf(struct module *module);

// By the file's own segments. False without the file, or outside them.
bool module_offset_to_svma(struct module *module, uint64_t offset, uint64_t *ret);
