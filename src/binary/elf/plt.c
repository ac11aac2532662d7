// PLT stubs have no symbols, and each linker orders and sizes them in its own way. So each stub is
// decoded for the GOT slot that it jumps through, and that slot's relocation names it.
#include "base/text.h"
#include "binary/elf/symbols.h"

struct relocation {
    uint64_t slot, addend;
    uint32_t symbol;
    bool has_addend;
};

struct plt_reader {
    const struct elf_file *elf;
    struct symbol_table *table;
    VEC(struct relocation) relocations; // of the PLT first, in their order
    size_t plt_relocation_count;
    struct id_map by_slot;
    VEC(struct raw_symbol) ifuncs;
    const struct elf_section *dynsym; // or NULL
    uint8_t dynstr;
    bool has_addends, is_of_plt; // of the relocations being read
};

// A section of stubs.
struct plt {
    const struct elf_section *section;
    const uint8_t *code;
};

// Outside the PLT's own relocations, only these types can belong to a stub.
static bool is_function_slot(const struct elf_file *elf, uint32_t type)
{
    static const struct {
        uint32_t global, indirect;
    } types[ARCH_COUNT] = {
        [ARCH_X86_64] = {.global = R_X86_64_GLOB_DAT, .indirect = R_X86_64_IRELATIVE},
        [ARCH_X86] = {.global = R_386_GLOB_DAT, .indirect = R_386_IRELATIVE},
        [ARCH_AARCH64] = {.global = R_AARCH64_GLOB_DAT, .indirect = R_AARCH64_IRELATIVE},
        [ARCH_ARM] = {.global = R_ARM_GLOB_DAT, .indirect = R_ARM_IRELATIVE},
    };
    enum architecture architecture = architecture_from_elf(elf->machine);
    return type == types[architecture].global || type == types[architecture].indirect;
}

// relocation = slot:word info:word [addend:word]; info holds the symbol above the type
static bool add_relocations(void *context, const uint8_t *block, size_t size)
{
    struct plt_reader *reader = context;
    const struct elf_file *elf = reader->elf;
    for (struct cursor c = cursor_over(block, size, elf->swap); cursor_left(&c);) {
        struct relocation relocation = {cursor_elf_word(&c, elf),
                                        .has_addend = reader->has_addends};
        uint64_t info = cursor_elf_word(&c, elf);
        uint32_t type = elf->is_64_bit ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info);
        relocation.symbol = elf->is_64_bit ? ELF64_R_SYM(info) : ELF32_R_SYM(info);
        if (relocation.has_addend)
            relocation.addend = cursor_elf_word(&c, elf);
        if (c.failed || !(reader->is_of_plt || is_function_slot(elf, type)))
            continue;
        *id_map_slot(&reader->by_slot, relocation.slot) = (uint32_t)reader->relocations.count;
        vec_push(&reader->relocations, relocation);
    }
    return true;
}

static void read_relocations(struct plt_reader *reader, const char *name)
{
    const struct elf_section *section = elf_section_named(reader->elf, name);
    if (!section)
        return;
    reader->has_addends = section->type == SHT_RELA;
    reader->is_of_plt = ends_with(name, ".plt");
    held_file_stream(reader->elf->bytes, section->offset, section->size, add_relocations, reader);
}

static void add_stub(struct plt_reader *reader, uint64_t svma, uint64_t size, uint32_t index)
{
    if (index == NO_ID)
        return;
    const struct elf_file *elf = reader->elf;
    const struct relocation *relocation = &reader->relocations.items[index];
    struct raw_symbol stub = {
        .svma = svma, .size = (uint32_t)size, .has_size = true, .is_plt = true};
    uint8_t word[8] = {0};
    if (relocation->symbol) {
        size_t entry_size = elf->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
        uint64_t entry = (uint64_t)relocation->symbol * entry_size;
        if (!reader->dynsym || entry >= reader->dynsym->size ||
            !held_file_read(elf->bytes, reader->dynsym->offset + entry, sizeof(uint32_t), word))
            return;
        stub.name_offset = load_u32(word, elf->swap);
        stub.strings = reader->dynstr;
        vec_push(&reader->table->symbols, stub);
        return;
    }
    // Without a symbol it gives an ifunc's resolver, in the addend or else in the slot itself.
    uint64_t resolver = relocation->addend;
    if (!relocation->has_addend && elf_read_at_svma(elf, relocation->slot, sizeof(uint32_t), word))
        resolver = load_u32(word, elf->swap);
    vec_each (ifunc, &reader->ifuncs)
        if (ifunc->svma + ifunc->is_thumb == resolver) {
            stub.name_offset = ifunc->name_offset;
            stub.strings = ifunc->strings;
            stub.binding = ifunc->binding;
            vec_push(&reader->table->symbols, stub);
        }
}

static uint32_t instruction_at(const struct plt *plt, uint64_t at)
{
    return at + 4 <= plt->section->size ? load_u32(plt->code + at, HOST_IS_BIG_ENDIAN) : 0;
}

static bool skip_opcode(struct cursor *c, const char *opcode)
{
    size_t size = strlen(opcode);
    return cursor_left(c) >= size && memcmp(c->data + c->pos, opcode, size) == 0 &&
           cursor_take(c, size);
}

static uint32_t x86_relocation(const struct plt_reader *reader, struct cursor *c, uint64_t svma)
{
    bool is_i386 = reader->elf->machine == EM_386;
    if (!skip_opcode(c, "\xf3\x0f\x1e\xfa")) // endbr64
        skip_opcode(c, "\xf3\x0f\x1e\xfb");  // endbr32
    if (skip_opcode(c, "\x68")) {            // push $relocation, in a stub that binds lazily
        uint32_t index = cursor_u32(c) / (is_i386 ? sizeof(Elf32_Rel) : 1);
        return index < reader->plt_relocation_count ? index : NO_ID;
    }
    if (skip_opcode(c, "\x41\xbb")) // mov $relocation, %r11d
        cursor_u32(c);
    skip_opcode(c, "\xf2");           // bnd
    if (skip_opcode(c, "\xff\x25")) { // jmp *slot(%rip), or on i386 jmp *slot
        int32_t operand = (int32_t)cursor_u32(c);
        return id_map_get(&reader->by_slot, is_i386 ? (uint32_t)operand : svma + c->pos + operand);
    }
    const struct elf_section *got = elf_section_named(reader->elf, ".got.plt");
    got = got ? got : elf_section_named(reader->elf, ".got");
    if (got && skip_opcode(c, "\xff\xa3")) // jmp *offset(%ebx)
        return id_map_get(&reader->by_slot, (uint32_t)(got->svma + cursor_u32(c)));
    return NO_ID;
}

static void read_x86_stubs(struct plt_reader *reader, const struct plt *plt)
{
    // Stubs that are only a jump and a two-byte nop take 8 bytes.
    size_t size = instruction_at(plt, 4) >> 16 == 0x9066 && plt->code[0] == 0xff ? 8 : 16;
    for (uint64_t at = 0; at + size <= plt->section->size; at += size) {
        struct cursor c = cursor_over(plt->code + at, size, HOST_IS_BIG_ENDIAN);
        uint64_t svma = plt->section->svma + at;
        add_stub(reader, svma, size, x86_relocation(reader, &c, svma));
    }
}

// [bti c]; adrp x16, page; ldr x17, [x16, #offset]; add x16, x16, #offset; [autia1716]; br x17
static void read_aarch64_stubs(struct plt_reader *reader, const struct plt *plt)
{
    const uint32_t bti_c = 0xd503245f, br_x17 = 0xd61f0220;
    for (uint64_t at = 0; at < plt->section->size; at += 4) {
        uint32_t adrp = instruction_at(plt, at), ldr = instruction_at(plt, at + 4);
        if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
            continue;
        int64_t pages = (int32_t)((adrp >> 5 & 0x7ffff) << 13 | (adrp >> 29 & 3) << 11) / (1 << 11);
        uint64_t slot =
            ((plt->section->svma + at) & ~UINT64_C(0xfff)) + pages * 4096 + (ldr >> 10 & 0xfff) * 8;
        uint64_t start = at && instruction_at(plt, at - 4) == bti_c ? at - 4 : at;
        uint64_t end = at + (instruction_at(plt, at + 12) == br_x17 ? 16 : 20);
        add_stub(reader, plt->section->svma + start, end - start,
                 id_map_get(&reader->by_slot, slot));
    }
}

static uint32_t arm_immediate(uint32_t instruction)
{
    uint32_t value = instruction & 0xff, rotation = (instruction >> 8 & 0xf) * 2;
    return value >> rotation | value << (-rotation & 31);
}

// add ip, pc, #a; add ip, ip, #b (once or twice); ldr pc, [ip, #c]!
// or, where that cannot reach: ldr ip, [pc, #4]; add ip, ip, pc; ldr pc, [ip]; .word distance
static void read_arm_stubs(struct plt_reader *reader, const struct plt *plt)
{
    const uint32_t add_ip_pc = 0xe28fc, add_ip_ip = 0xe28cc, ldr_pc_ip = 0xe5bcf;
    const uint32_t ldr_ip_distance = 0xe59fc004;
    for (uint64_t at = 0; at < plt->section->size; at += 4) {
        uint64_t svma = plt->section->svma + at, last = at + 4;
        uint32_t first = instruction_at(plt, at), slot = (uint32_t)svma + 8 + arm_immediate(first);
        if (first == ldr_ip_distance) {
            slot = (uint32_t)svma + 12 + instruction_at(plt, at + 12);
            add_stub(reader, svma, 16, id_map_get(&reader->by_slot, slot));
        } else if (first >> 12 == add_ip_pc) {
            for (; instruction_at(plt, last) >> 12 == add_ip_ip; last += 4)
                slot += arm_immediate(instruction_at(plt, last));
            slot += instruction_at(plt, last) & 0xfff;
            if (instruction_at(plt, last) >> 12 == ldr_pc_ip)
                add_stub(reader, svma, last + 4 - at, id_map_get(&reader->by_slot, slot));
        }
    }
}

static void read_stubs(struct plt_reader *reader, const char *section_name)
{
    static void (*const readers[ARCH_COUNT])(struct plt_reader *, const struct plt *) = {
        [ARCH_X86_64] = read_x86_stubs,
        [ARCH_X86] = read_x86_stubs,
        [ARCH_AARCH64] = read_aarch64_stubs,
        [ARCH_ARM] = read_arm_stubs,
    };
    enum architecture architecture = architecture_from_elf(reader->elf->machine);
    const struct elf_section *section = elf_section_named(reader->elf, section_name);
    AUTO_FREE uint8_t *code = elf_section_copy(reader->elf, section);
    if (code && readers[architecture])
        readers[architecture](reader, &(struct plt){section, code});
}

void elf_symbols_add_plt(const struct elf_file *elf, struct symbol_table *table)
{
    struct plt_reader reader = {.elf = elf, .table = table};
    const struct elf_section *dynsym = elf_section_of_type(elf, SHT_DYNSYM);
    const struct elf_section *dynstr = dynsym ? elf_section_at(elf, dynsym->link) : NULL;
    if (dynstr) {
        reader.dynsym = dynsym;
        reader.dynstr = symbol_table_add_strings(
            table, (struct symbol_strings){elf->bytes, dynstr->offset, dynstr->size});
    }
    vec_each (symbol, &table->symbols)
        if (symbol->kind == SYMBOL_IFUNC)
            vec_push(&reader.ifuncs, *symbol);

    read_relocations(&reader, ".rela.plt");
    read_relocations(&reader, ".rel.plt");
    reader.plt_relocation_count = reader.relocations.count;
    if (elf_section_named(elf, ".plt.got") || reader.ifuncs.count) {
        read_relocations(&reader, ".rela.dyn");
        read_relocations(&reader, ".rel.dyn");
    }
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        read_stubs(&reader, sections[i]);
    vec_free(&reader.relocations);
    vec_free(&reader.ifuncs);
    id_map_free(&reader.by_slot);
}
