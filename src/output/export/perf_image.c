#include "output/export/perf_image.h"

#include <dwarf.h>
#include <gelf.h>

enum { TEXT_START = 0x1000, CODE_ALIGNMENT = 16, DWARF_VERSION = 3 };
enum { SECTION_TEXT = 1, SECTION_NAMES };
enum { ABBREVIATION_UNIT = 1 };

static const struct {
    uint16_t machine;
    uint8_t address_bytes;
} machines[ARCH_COUNT] = {
    [ARCH_UNKNOWN] = {EM_NONE, 8},    [ARCH_X86_64] = {EM_X86_64, 8}, [ARCH_X86] = {EM_386, 4},
    [ARCH_AARCH64] = {EM_AARCH64, 8}, [ARCH_ARM] = {EM_ARM, 4},
};

static void put_address(const struct code_image *image, struct buffer *out, uint64_t address)
{
    if (machines[image->architecture].address_bytes == 8)
        buffer_u64(out, address);
    else
        buffer_u32(out, (uint32_t)address);
}

static void put_signed(struct buffer *out, int64_t value)
{
    for (; value < -64 || value > 63; value >>= 7)
        buffer_u8(out, (uint8_t)(value | 0x80));
    buffer_u8(out, value & 0x7f);
}

static size_t begin_length(struct buffer *out)
{
    buffer_u32(out, 0);
    return out->count;
}

static void end_length(struct buffer *out, size_t start)
{
    uint32_t length = (uint32_t)(out->count - start);
    memcpy(out->items + start - sizeof length, &length, sizeof length);
}

static const char *file_of(const struct code_details *details, const struct code_position *position)
{
    const char *file = position->file ? position->file : details->function.file;
    return file && *file ? file : "?"; // an empty name would end the list
}

// header = length version header_length parameters opcode_lengths directories files
static void put_line_header(struct buffer *out, const struct string_pool *files)
{
    // instruction size, is_stmt, line_base, line_range, opcode_base; then each opcode's operands
    static const uint8_t parameters[] = {1, 1, 0, 1, 10, 0, 1, 1, 1, 1, 0, 0, 0, 1};
    buffer_u16(out, DWARF_VERSION);
    size_t header = begin_length(out);
    buffer_bytes(out, parameters, sizeof parameters);
    buffer_u8(out, 0);
    vec_each (file, &files->strings) {
        buffer_string(out, *file);
        buffer_zeros(out, 3); // directory, time, size
    }
    buffer_u8(out, 0);
    end_length(out, header);
}

static void put_line_program(struct code_image *image, const struct image_symbol *symbol,
                             const struct code_details *details)
{
    struct buffer *out = &image->debug_line;
    CLEANUP(pool_free) struct string_pool files = {0};
    for (uint32_t i = 0; i < details->position_count; i++)
        pool_text(&files, file_of(details, &details->positions[i]));
    size_t unit = begin_length(out);
    put_line_header(out, &files);
    uint8_t set_address[] = {0, 1 + machines[image->architecture].address_bytes,
                             DW_LNE_set_address};
    buffer_bytes(out, set_address, sizeof set_address);
    put_address(image, out, symbol->address);
    struct code_position last = {.line = 1};
    for (uint32_t i = 0; i < details->position_count; i++) {
        const struct code_position *position = &details->positions[i];
        if (position->offset < last.offset || position->offset >= symbol->size)
            break;
        const char *file = file_of(details, position);
        buffer_u8(out, DW_LNS_set_file);
        buffer_varint(out, pool_id(&files, file, strlen(file)) + 1);
        buffer_u8(out, DW_LNS_advance_pc);
        buffer_varint(out, position->offset - last.offset);
        buffer_u8(out, DW_LNS_advance_line);
        put_signed(out, (int64_t)position->line - last.line);
        buffer_u8(out, DW_LNS_copy);
        last = *position;
    }
    buffer_u8(out, DW_LNS_advance_pc);
    buffer_varint(out, symbol->size - last.offset);
    static const uint8_t end_sequence[] = {0, 1, DW_LNE_end_sequence};
    buffer_bytes(out, end_sequence, sizeof end_sequence);
    end_length(out, unit);
}

// Each piece of code is a unit of its own, of this one shape.
static const uint8_t abbreviations[] = {
    ABBREVIATION_UNIT, DW_TAG_compile_unit, DW_CHILDREN_no,
    // Its attributes, each with its form. Two zeros end them, and one more the table.
    DW_AT_stmt_list, DW_FORM_data4, DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc, DW_FORM_addr, 0, 0,
    0};

static void put_unit(struct code_image *image, const struct image_symbol *symbol)
{
    struct buffer *out = &image->debug_info;
    size_t unit = begin_length(out);
    buffer_u16(out, DWARF_VERSION);
    buffer_u32(out, 0); // where the abbreviations are
    buffer_u8(out, machines[image->architecture].address_bytes);
    buffer_u8(out, ABBREVIATION_UNIT);
    buffer_u32(out, (uint32_t)image->debug_line.count);
    put_address(image, out, symbol->address);
    put_address(image, out, symbol->address + symbol->size);
    end_length(out, unit);
}

static uint32_t add_name(struct code_image *image, const char *name)
{
    if (!image->names.count)
        buffer_u8(&image->names, 0);
    uint32_t offset = (uint32_t)image->names.count;
    buffer_string(&image->names, name);
    return offset;
}

uint64_t code_image_add(struct code_image *image, const char *symbol, uint32_t size,
                        const struct code_details *details)
{
    struct image_symbol added = {TEXT_START + image->text_size, size, add_name(image, symbol)};
    vec_push(&image->symbols, added);
    // At least one byte stays free, so that a return address at the end names no other code.
    image->text_size += ((uint64_t)size / CODE_ALIGNMENT + 1) * CODE_ALIGNMENT;
    if (image->has_bytes) {
        buffer_bytes(&image->text, details->bytes, MIN(size, details->size));
        buffer_zeros(&image->text, image->text_size - image->text.count);
    }
    if (details->position_count) {
        put_unit(image, &added);
        put_line_program(image, &added, details);
    }
    return added.address;
}

struct section {
    const char *name;
    GElf_Shdr header;
    const void *bytes;
    size_t size;
};

// NULL on failure.
static Elf_Data *add_section(Elf *elf, struct section *section)
{
    Elf_Scn *added = elf_newscn(elf);
    Elf_Data *data = added ? elf_newdata(added) : NULL;
    if (!data || !gelf_update_shdr(added, &section->header))
        return NULL;
    data->d_buf = (void *)section->bytes;
    data->d_size = section->size;
    data->d_align = MAX(section->header.sh_addralign, 1);
    data->d_type = section->header.sh_type == SHT_SYMTAB ? ELF_T_SYM : ELF_T_BYTE;
    return data;
}

static bool fill_symbols(const struct code_image *image, Elf_Data *table)
{
    int index = 1;
    vec_each (symbol, &image->symbols) {
        GElf_Sym entry = {.st_name = symbol->name,
                          .st_info = GELF_ST_INFO(STB_GLOBAL, STT_FUNC),
                          .st_shndx = SECTION_TEXT,
                          .st_value = symbol->address,
                          .st_size = symbol->size};
        if (!gelf_update_sym(table, index++, &entry))
            return false;
    }
    return true;
}

static bool write_sections(struct code_image *image, Elf *elf)
{
    size_t symbol_bytes = gelf_fsize(elf, ELF_T_SYM, 1, EV_CURRENT);
    AUTO_FREE void *symbols = xcalloc(image->symbols.count + 1, symbol_bytes);
    struct section sections[] = {
        {".text",
         {.sh_type = image->has_bytes ? SHT_PROGBITS : SHT_NOBITS,
          .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
          .sh_addr = TEXT_START,
          .sh_addralign = TEXT_START},
         image->text.items,
         image->text_size},
        {".strtab", {.sh_type = SHT_STRTAB}},
        {".symtab",
         {.sh_type = SHT_SYMTAB,
          .sh_link = SECTION_NAMES,
          .sh_info = 1,
          .sh_addralign = 8,
          .sh_entsize = symbol_bytes},
         symbols,
         (image->symbols.count + 1) * symbol_bytes},
        {".debug_abbrev", {.sh_type = SHT_PROGBITS}, abbreviations, sizeof abbreviations},
        {".debug_info",
         {.sh_type = SHT_PROGBITS},
         image->debug_info.items,
         image->debug_info.count},
        {".debug_line",
         {.sh_type = SHT_PROGBITS},
         image->debug_line.items,
         image->debug_line.count},
    };
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        sections[i].header.sh_name = add_name(image, sections[i].name);
    sections[SECTION_NAMES - 1].bytes = image->names.items;
    sections[SECTION_NAMES - 1].size = image->names.count;
    for (size_t i = 0; i < COUNT_OF(sections) && sections[i].size; i++) {
        Elf_Data *data = add_section(elf, &sections[i]);
        if (!data || (sections[i].bytes == symbols && !fill_symbols(image, data)))
            return false;
    }
    return elf_update(elf, ELF_C_WRITE) >= 0;
}

static bool write_headers(const struct code_image *image, Elf *elf)
{
    bool is_wide = machines[image->architecture].address_bytes == 8;
    GElf_Ehdr header;
    if (!gelf_newehdr(elf, is_wide ? ELFCLASS64 : ELFCLASS32) || !gelf_getehdr(elf, &header))
        return false;
    header.e_type = ET_DYN;
    header.e_machine = machines[image->architecture].machine;
    header.e_version = EV_CURRENT;
    header.e_shstrndx = SECTION_NAMES;
    GElf_Phdr segment = {.p_type = PT_LOAD,
                         .p_flags = PF_R | PF_X,
                         .p_offset = TEXT_START,
                         .p_vaddr = TEXT_START,
                         .p_filesz = image->text.count,
                         .p_memsz = image->text_size,
                         .p_align = TEXT_START};
    return gelf_update_ehdr(elf, &header) && gelf_newphdr(elf, 1) &&
           gelf_update_phdr(elf, 0, &segment);
}

bool code_image_write(struct code_image *image, int fd, const char *path, struct error *err)
{
    // Else objdump would name a call that leaves the file after the last function.
    vec_push(&image->symbols, (struct image_symbol){TEXT_START + image->text_size - 1, 1,
                                                    add_name(image, "[elsewhere]")});
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_WRITE, NULL);
    bool ok = elf && write_headers(image, elf) && write_sections(image, elf);
    if (!ok)
        error_set(err, ERR_OS, "%s: cannot write: %s", path, elf_errmsg(-1));
    elf_end(elf);
    return ok;
}

void code_image_free(struct code_image *image)
{
    vec_free(&image->symbols);
    buffer_free(&image->text);
    buffer_free(&image->names);
    buffer_free(&image->debug_info);
    buffer_free(&image->debug_line);
}
