#include "binary/branch_scan.h"
#include "binary/elf/frame_index.h"
#include "binary/elf/symbols.h"

enum { MAX_JUMP_BYTES = 16 }; // with a landing pad before it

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
            struct function_extent extent = elf_function_around(vdso, *target);
            body.size = extent.svma == *target ? extent.size : 0;
            if (body.size && !has_symbol_at(table, export_count, *target))
                vec_push(&table->symbols, body);
        }
    }
}
