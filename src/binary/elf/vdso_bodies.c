#include "binary/branch_scan.h"
#include "binary/elf/symbols.h"

enum { MAX_JUMP_BYTES = 16 }; // with a landing pad before it

// The size of the function that the unwind tables have at that address, or 0.
// .eh_frame_hdr = version:u8 encodings:u8[3] eh_frame:i32 count:u32 (function:i32 fde:i32)[count],
// relative to its start; fde = length:u32 cie:u32 function:i32 size:u32 ...
static uint32_t function_size(const struct elf_file *elf, uint64_t svma)
{
    static const uint8_t usual_encodings[] = {1, 0x1b, 0x03, 0x3b};
    const struct elf_section *section = elf_section_named(elf, ".eh_frame_hdr");
    AUTO_FREE uint8_t *bytes = elf_section_copy(elf, section);
    struct cursor c = cursor_over(bytes, bytes ? section->size : 0, elf->swap);
    const uint8_t *header = cursor_take(&c, 12);
    if (!bytes || !header || memcmp(header, usual_encodings, sizeof usual_encodings) != 0)
        return 0;
    while (cursor_left(&c)) {
        uint64_t function = section->svma + (int32_t)cursor_u32(&c);
        uint64_t fde = section->svma + (int32_t)cursor_u32(&c);
        uint8_t size[4];
        if (function == svma && elf_read_at_svma(elf, fde + 12, sizeof size, size))
            return load_u32(size, elf->swap);
    }
    return 0;
}

static bool has_symbol_at(const struct symbol_table *table, size_t count, uint64_t svma)
{
    for (size_t i = 0; i < count; i++)
        if (table->symbols.items[i].svma == svma)
            return true;
    return false;
}

void elf_symbols_add_vdso_bodies(const struct elf_file *vdso, struct symbol_table *table)
{
    size_t export_count = table->symbols.count;
    for (size_t i = 0; i < export_count; i++) {
        struct raw_symbol body = table->symbols.items[i];
        struct symbol jump = {.svma = body.svma, .size = body.size, .is_thumb = body.is_thumb};
        uint8_t code[MAX_JUMP_BYTES];
        AUTO_VEC u64_vec targets = {0};
        if (jump.size <= sizeof code && elf_read_at_svma(vdso, jump.svma, jump.size, code))
            scan_branch_targets(architecture_from_elf(vdso->machine), &jump, code, &targets);
        vec_each (target, &targets) {
            body.svma = *target;
            body.size = function_size(vdso, *target);
            if (body.size && !has_symbol_at(table, export_count, *target))
                vec_push(&table->symbols, body);
        }
    }
}
