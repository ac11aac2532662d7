#include "unwind/code_rules.h"

#include "binary/module_elf.h"

enum {
    WINDOW_BYTES = 1024,
    WINDOW_LEAD_BYTES = 64,
    ENTRY_CODE_BYTES = 128,
    ENTRY_FIELD_OFFSET = 24,
};

// Reads a file by svma, a window at a time.
struct file_reader {
    struct code_reader reader;
    const struct elf_file *elf;
    uint64_t start;
    size_t size;
    uint8_t window[WINDOW_BYTES];
};

static size_t copy_part(const uint8_t *bytes, size_t available, uint64_t offset, size_t size,
                        uint8_t *ret)
{
    if (offset >= available)
        return 0;
    size = MIN(size, available - offset);
    memcpy(ret, bytes + offset, size);
    return size;
}

static size_t read_from_file(struct code_reader *reader, uint64_t svma, size_t size, uint8_t *ret)
{
    struct file_reader *file = (struct file_reader *)reader;
    if (copy_part(file->window, file->size, svma - file->start, size, ret) == size)
        return size;
    const struct elf_segment *segment = elf_segment_at(file->elf, svma);
    if (!segment)
        return 0;
    file->start = MAX(segment->svma, subtract_saturating(svma, WINDOW_LEAD_BYTES));
    file->size = MIN(WINDOW_BYTES, segment->file_size - (file->start - segment->svma));
    if (!elf_read_at_svma(file->elf, file->start, file->size, file->window))
        file->size = 0;
    return copy_part(file->window, file->size, svma - file->start, size, ret);
}

// The dynamic loader's entry has no tables, and nor has musl's.
static bool is_near_entry(const struct elf_file *elf, uint64_t svma)
{
    uint8_t field[8];
    if (!held_file_read(elf->bytes, ENTRY_FIELD_OFFSET, sizeof field, field))
        return false;
    struct cursor c = cursor_over(field, sizeof field, elf->swap);
    uint64_t entry = cursor_elf_word(&c, elf) & ~UINT64_C(1);
    return entry != 0 && svma - entry < ENTRY_CODE_BYTES;
}

static struct unwind_rule inspect(const struct arch *arch, struct code_reader *code,
                                  uint64_t address, bool is_exact)
{
    return arch->inspect ? arch->inspect(code, address, is_exact) : (struct unwind_rule){0};
}

struct frame_info rules_in_module(const struct arch *arch, struct module *module, uint64_t offset,
                                  bool is_exact)
{
    struct frame_info info = {.is_code = true};
    const struct elf_file *elf = module_elf(module);
    uint64_t svma;
    if (!elf || elf->machine != arch->elf_machine ||
        !module_offset_to_svma(module, offset - !is_exact, &svma))
        return info;
    uint64_t address = svma + !is_exact;
    struct file_reader file = {.reader = {read_from_file}, .elf = elf};
    info.follows_call = !is_exact && arch->follows_call(&file.reader, address);

    bool has_table = cfi_find_in_module(module, svma, &arch->registers, &info.rule);
    // A handler returns to the first byte of its trampoline, where that one's table may only begin.
    if (!has_table && !is_exact)
        has_table = cfi_find_in_module(module, address, &arch->registers, &info.rule) &&
                    info.rule.kind == RULE_SIGNAL;
    // Where calls use a link register, tables describe a signal frame without that register.
    if (has_table && (info.rule.kind != RULE_SIGNAL || arch->link == REGISTER_UNKNOWN))
        return info;
    struct unwind_rule inspected = inspect(arch, &file.reader, address, is_exact);
    if (!has_table || inspected.kind == RULE_SIGNAL)
        info.rule = inspected;
    info.is_near_entry = is_near_entry(elf, svma);
    return info;
}

struct formula frame_pointer_in_module(const struct arch *arch, struct module *module,
                                       uint64_t offset)
{
    struct file_reader file = {.reader = {read_from_file}, .elf = module_elf(module)};
    uint64_t svma;
    return arch->derive_frame_pointer && module_offset_to_svma(module, offset, &svma)
               ? arch->derive_frame_pointer(&file.reader, svma)
               : formula_unknown();
}

struct memory_reader {
    struct code_reader reader;
    const struct generated_code *code;
};

static size_t read_from_memory(struct code_reader *reader, uint64_t offset, size_t size,
                               uint8_t *ret)
{
    const struct generated_code *code = ((struct memory_reader *)reader)->code;
    return copy_part(code->bytes, code->bytes ? code->size : 0, offset, size, ret);
}

struct frame_info rules_in_generated_code(const struct arch *arch, struct generated_code *code,
                                          uint64_t offset, bool is_exact)
{
    struct memory_reader memory = {{read_from_memory}, code};
    struct frame_info info = {
        .is_code = true,
        .follows_call =
            !is_exact && (code->pushes_returns || arch->follows_call(&memory.reader, offset)),
        .rule = code->fixed_rule,
    };
    if (info.rule.kind != RULE_NONE)
        return info;
    if (!is_exact && arch->builds_frame && arch->builds_frame(&memory.reader, 0)) {
        info.rule = arch->frame_rules[0];
        return info;
    }
    if (!code->table)
        code->table = cfi_from_jitdump(code->unwind, code->size, arch->elf_machine);
    // Generated code is never a thread's first function, whatever a damaged table says.
    if (!cfi_find(code->table, offset - !is_exact, &arch->registers, &info.rule) ||
        info.rule.kind == RULE_OUTERMOST)
        info.rule = inspect(arch, &memory.reader, offset, is_exact);
    // Baseline code may call a builtin to build its frame, which reading on cannot see.
    if (is_exact && info.rule.kind != RULE_EXACT && code->bytes && arch->is_before_frame &&
        arch->is_before_frame(&memory.reader, 0, offset))
        info.rule = arch->entry_guess;
    return info;
}
