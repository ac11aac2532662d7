#include "binary/dwarf/cfi.h"

#include "binary/dwarf/cfi_expression.h"
#include "binary/module_private.h"

#include <dwarf.h>

// One rule for more code than this is an assembler's blanket over many functions, such as a
// runtime's embedded builtins, and describes none of them.
enum { MAX_RULE_BYTES = 256 << 10 };

struct cfi_table {
    pthread_mutex_t lock; // libdw fills caches as it is asked
    struct elf_extract extract;
    Dwarf *dwarf;
    Dwarf_CFI *eh_frame, *debug_frame; // either may be NULL
};

static struct cfi_table *read_sections(const struct elf_file *elf)
{
    // libdw uses the header's search table only if that section comes first.
    static const char *const names[] = {".eh_frame_hdr", ".eh_frame", ".debug_frame"};
    struct elf_extract extract;
    if (!elf_extract_open(elf, names, COUNT_OF(names), &extract))
        return NULL;
    struct cfi_table *table = xcalloc(1, sizeof *table);
    pthread_mutex_init(&table->lock, NULL);
    table->extract = extract;
    table->eh_frame = dwarf_getcfi_elf(extract.elf);
    table->dwarf = dwarf_begin_elf(extract.elf, DWARF_C_READ, NULL);
    table->debug_frame = table->dwarf ? dwarf_getcfi(table->dwarf) : NULL;
    return table;
}

void cfi_destroy(struct cfi_table *table)
{
    if (!table)
        return;
    dwarf_cfi_end(table->eh_frame);
    dwarf_end(table->dwarf);
    elf_extract_close(&table->extract);
    pthread_mutex_destroy(&table->lock);
    free(table);
}

// Reads a file as if it had these sections.
static struct cfi_table *read_as(struct elf_file elf, struct elf_section *sections, size_t count)
{
    elf.sections.items = sections;
    elf.sections.count = count;
    return read_sections(&elf);
}

// header = version:u8 encodings:u8[3] eh_frame_pointer ...
static struct cfi_table *read_by_segment(const struct elf_file *elf,
                                         const struct elf_segment *header)
{
    uint8_t bytes[8];
    if (!elf_read_at_svma(elf, header->svma, sizeof bytes, bytes) ||
        bytes[1] != (DW_EH_PE_pcrel | DW_EH_PE_sdata4))
        return NULL;
    uint64_t svma = header->svma + 4 + (uint64_t)(int32_t)load_u32(bytes + 4, elf->swap);
    const struct elf_segment *holder = elf_segment_at(elf, svma);
    if (!holder)
        return NULL;
    uint64_t into = svma - holder->svma;
    struct elf_section sections[] = {
        {".eh_frame", .svma = svma, .offset = holder->offset + into,
         .size = holder->file_size - into},
        {".eh_frame_hdr", .svma = header->svma, .offset = header->offset,
         .size = header->file_size},
    };
    return read_as(*elf, sections, COUNT_OF(sections));
}

static struct cfi_table *cfi_from_elf(const struct elf_file *elf)
{
    struct cfi_table *table = read_sections(elf);
    // Section headers may have been stripped.
    for (size_t i = 0; !table && i < elf->segments.count; i++)
        if (elf->segments.items[i].type == PT_GNU_EH_FRAME)
            return read_by_segment(elf, &elf->segments.items[i]);
    return table;
}

// The data is taken to lie after the code, aligned to 8. Its header is not needed for one function,
// and comes first or last. An .eh_frame starts with a length, and a header with its version, 1.
struct cfi_table *cfi_from_jitdump(struct code_unwind_data data, uint32_t code_size,
                                   uint16_t elf_machine)
{
    if (!data.bytes || data.size <= data.header_size)
        return NULL;
    uint64_t start = data.bytes[0] == 1 ? data.header_size : 0;
    uint64_t svma = ((uint64_t)code_size + 7) / 8 * 8 + start;
    struct elf_section section = {".eh_frame", .svma = svma, .offset = start,
                                  .size = data.size - data.header_size};
    struct elf_file elf = {
        .bytes =
            held_file_of_bytes(copy_of_bytes(data.bytes, data.size), data.size, "unwinding record"),
        .is_64_bit = elf_machine == EM_X86_64 || elf_machine == EM_AARCH64,
        .machine = elf_machine,
    };
    struct cfi_table *table = read_as(elf, &section, 1);
    held_file_close(elf.bytes);
    return table;
}

struct question {
    Dwarf_Frame *frame;
    uint64_t svma;
    const struct cfi_registers *registers;
};

// A register that is not saved keeps its value. `ret_undefined` tells if the tables deny that.
static struct formula register_formula(const struct question *q, int number, bool *ret_undefined)
{
    Dwarf_Op room[3], *ops;
    size_t count;
    *ret_undefined = false;
    if (number < 0 || number >= REGISTER_CFA ||
        dwarf_frame_register(q->frame, number, room, &ops, &count) != 0)
        return formula_unknown();
    *ret_undefined = count == 0 && ops;
    return count ? cfi_reduce(ops, count, true, q->registers->pc, q->svma)
                 : formula_sum((uint8_t)number, 0);
}

static struct formula without_cfa(struct formula formula, struct formula cfa)
{
    if (formula.base != REGISTER_CFA)
        return formula;
    formula.base = cfa.base;
    return __builtin_add_overflow(formula.offset, cfa.offset, &formula.offset) ? formula_unknown()
                                                                               : formula;
}

// A signal frame's table may call the saved context its CFA, and restore the stack pointer from it.
static void take_saved_sp(const struct question *q, struct unwind_rule *rule)
{
    bool is_undefined;
    struct formula sp = register_formula(q, q->registers->sp, &is_undefined), cfa = rule->cfa;
    if (!sp.is_loaded || cfa.is_loaded)
        return;
    rule->cfa = without_cfa(sp, cfa);
    rule->return_address = without_cfa(rule->return_address, cfa);
    for (size_t i = 0; i < TRACKED_COUNT; i++)
        rule->tracked[i] = without_cfa(rule->tracked[i], cfa);
}

static bool reduce_frame(const struct question *q, struct unwind_rule *ret)
{
    bool is_signal, is_undefined;
    Dwarf_Addr start, end;
    int return_register = dwarf_frame_info(q->frame, &start, &end, &is_signal);
    if (end - start > MAX_RULE_BYTES)
        return false;
    ret->return_address = register_formula(q, return_register, &is_undefined);
    ret->kind = is_undefined ? RULE_OUTERMOST : is_signal ? RULE_SIGNAL : RULE_EXACT;
    // libdw's defaults call some callee-saved registers undefined, so that is not believed.
    for (size_t i = 0; i < TRACKED_COUNT; i++)
        ret->tracked[i] = register_formula(q, q->registers->tracked[i], &is_undefined);
    Dwarf_Op *ops;
    size_t count;
    ret->cfa = dwarf_frame_cfa(q->frame, &ops, &count) == 0
                   ? cfi_reduce(ops, count, false, q->registers->pc, q->svma)
                   : formula_unknown();
    if (is_signal)
        take_saved_sp(q, ret);
    return ret->kind == RULE_OUTERMOST ||
           (ret->cfa.base < REGISTER_CFA && ret->return_address.base != REGISTER_UNKNOWN);
}

static bool find_in(Dwarf_CFI *cfi, uint64_t svma, const struct cfi_registers *registers,
                    struct unwind_rule *ret)
{
    AUTO_FREE Dwarf_Frame *frame = NULL;
    return cfi && dwarf_cfi_addrframe(cfi, svma, &frame) == 0 &&
           reduce_frame(&(struct question){frame, svma, registers}, ret);
}

bool cfi_find(struct cfi_table *table, uint64_t svma, const struct cfi_registers *registers,
              struct unwind_rule *ret)
{
    if (!table)
        return false;
    LOCK_SCOPE(&table->lock);
    return find_in(table->eh_frame, svma, registers, ret) ||
           find_in(table->debug_frame, svma, registers, ret);
}

static struct cfi_table *table_of(struct module *module, bool is_debug_file)
{
    struct module_cfi *cfi = is_debug_file ? &module->debug_cfi : &module->own_cfi;
    LOCK_SCOPE(&cfi->lock);
    if (!cfi->was_read) {
        const struct elf_file *elf = is_debug_file ? module_debug_elf(module) : module_elf(module);
        if (elf)
            cfi->table = is_debug_file ? read_sections(elf) : cfi_from_elf(elf);
        cfi->was_read = true;
    }
    return cfi->table;
}

bool cfi_find_in_module(struct module *module, uint64_t svma, const struct cfi_registers *registers,
                        struct unwind_rule *ret)
{
    return cfi_find(table_of(module, false), svma, registers, ret) ||
           cfi_find(table_of(module, true), svma, registers, ret);
}
