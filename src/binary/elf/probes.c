#include "binary/elf/probes.h"

#include "base/text.h"
#include "binary/elf/frame_index.h"

// DTrace's convention, which runtimes follow.
#define GC_PROBES "gc__"

enum { NOTE_STAPSDT = 3, MAX_NOTES_BYTES = 1 << 20, MAX_PROBES = 32 };

// A probe is a nop. It is seldom enabled, so the compiler may have moved it out to the function's
// cold part, from where it jumps back. 0 if no jump follows.
static uint64_t jump_after_probe(const struct elf_file *elf, uint64_t probe)
{
    uint8_t code[8];
    if (!elf_read_at_svma(elf, probe, sizeof code, code))
        return 0;
    if (elf->machine == EM_X86_64 && code[1] == 0xe9) // jmp rel32
        return probe + 6 + (int32_t)load_u32(code + 2, false);
    uint32_t word = load_u32(code + 4, false);
    if (elf->machine == EM_AARCH64 && word >> 26 == 5) // b imm26
        return probe + 4 + (int64_t)((int32_t)(word << 6) / 16);
    return 0;
}

// A function's start is the target of a tail call, and no part of the caller.
static void name_function_around(const struct elf_file *elf, uint64_t svma,
                                 struct raw_symbol symbol, struct symbol_table *table)
{
    struct function_extent extent = elf_function_around(elf, svma);
    if (!extent.size || extent.svma == svma ||
        vec_find(known, &table->symbols, known->svma == extent.svma && !known->is_probe))
        return;
    symbol.svma = extent.svma;
    symbol.size = extent.size;
    vec_push(&table->symbols, symbol);
}

// note = name_size:u32 size:u32 type:u32 "stapsdt" probe, each padded to 4 bytes
// probe = address base semaphore provider:string name:string arguments:string
void elf_symbols_add_gc_probes(const struct elf_file *elf, struct symbol_table *table)
{
    const struct elf_section *section = elf_section_named(elf, ".note.stapsdt");
    if (!section || section->size > MAX_NOTES_BYTES)
        return;
    AUTO_FREE uint8_t *bytes = elf_section_copy(elf, section);
    struct raw_symbol symbol = {
        .strings = symbol_table_add_strings(
            table, (struct symbol_strings){elf->bytes, section->offset, section->size}),
        .binding = BINDING_LOCAL,
        .has_size = true,
        .is_probe = true};
    struct cursor c = cursor_over(bytes, bytes ? section->size : 0, elf->swap);
    for (size_t count = 0; cursor_left(&c) && count < MAX_PROBES;) {
        uint64_t name_size = cursor_u32(&c), size = cursor_u32(&c), type = cursor_u32(&c);
        cursor_take(&c, name_size + -name_size % 4);
        const uint8_t *content = cursor_take(&c, size);
        cursor_take(&c, -size % 4);
        struct cursor probe = cursor_over(content, content ? size : 0, elf->swap);
        uint64_t address = cursor_elf_word(&probe, elf);
        cursor_take(&probe, elf->is_64_bit ? 16 : 8);
        cursor_string(&probe);
        const char *name = cursor_string(&probe);
        if (probe.failed || type != NOTE_STAPSDT || !starts_with(name, GC_PROBES))
            continue;
        count++;
        symbol.name_offset = (uint32_t)((const uint8_t *)name - bytes);
        name_function_around(elf, address, symbol, table);
        name_function_around(elf, jump_after_probe(elf, address), symbol, table);
    }
}
