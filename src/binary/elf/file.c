#include "binary/elf/file.h"

#include "base/text.h"

enum { MAX_NOTE_BYTES = 1 << 16, MAX_SECTIONS = 1 << 20 };

// 32-bit: type offset vaddr paddr filesz memsz flags align. 64-bit has the flags after the type.
static struct elf_segment parse_segment(const struct elf_file *elf, struct cursor *c)
{
    struct elf_segment segment = {.type = cursor_u32(c)};
    if (elf->is_64_bit)
        segment.flags = cursor_u32(c);
    segment.offset = cursor_elf_word(c, elf);
    segment.svma = cursor_elf_word(c, elf);
    cursor_elf_word(c, elf);
    segment.file_size = cursor_elf_word(c, elf);
    cursor_elf_word(c, elf);
    if (!elf->is_64_bit)
        segment.flags = cursor_u32(c);
    segment.alignment = cursor_elf_word(c, elf);
    return segment;
}

static void read_segments(struct elf_file *elf, uint64_t offset, size_t count)
{
    size_t size = count * (elf->is_64_bit ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr));
    AUTO_FREE void *table = held_file_copy(elf->bytes, offset, size);
    for (struct cursor c = cursor_over(table, size, elf->swap); table && cursor_left(&c);)
        vec_push(&elf->segments, parse_segment(elf, &c));
}

// name type flags addr offset size link info addralign entsize
static struct elf_section parse_section(const struct elf_file *elf, struct cursor *c)
{
    struct elf_section section = {.name = "", .name_offset = cursor_u32(c)};
    section.type = cursor_u32(c);
    section.flags = cursor_elf_word(c, elf);
    section.svma = cursor_elf_word(c, elf);
    section.offset = cursor_elf_word(c, elf);
    section.size = cursor_elf_word(c, elf);
    section.link = cursor_u32(c);
    cursor_u32(c);
    cursor_elf_word(c, elf);
    section.entry_size = cursor_elf_word(c, elf);
    return section;
}

static void read_section_table(struct elf_file *elf, uint64_t offset, size_t count)
{
    size_t size = count * (elf->is_64_bit ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr));
    AUTO_FREE void *table = held_file_copy(elf->bytes, offset, size);
    elf->sections.count = 0;
    for (struct cursor c = cursor_over(table, size, elf->swap); table && cursor_left(&c);)
        vec_push(&elf->sections, parse_section(elf, &c));
}

static void read_sections(struct elf_file *elf, uint64_t offset, size_t count, size_t names_index)
{
    read_section_table(elf, offset, MAX(count, 1));
    if (!elf->sections.count)
        return;
    // Numbers that do not fit the file header are in the first section's.
    struct elf_section first = elf->sections.items[0];
    if (!count)
        read_section_table(elf, offset, MIN(first.size, MAX_SECTIONS));
    const struct elf_section *names =
        elf_section_at(elf, names_index == SHN_XINDEX ? first.link : names_index);
    elf->section_names = elf_section_copy(elf, names);
    vec_each (section, &elf->sections)
        if (elf->section_names && section->name_offset < names->size)
            section->name = elf->section_names + section->name_offset;
}

// note = name_size:u32 content_size:u32 type:u32 name content, the last two each padded
struct build_id build_id_in_notes(struct cursor notes, size_t alignment, size_t *ret_offset)
{
    while (cursor_left(&notes)) {
        uint32_t name_size = cursor_u32(&notes), size = cursor_u32(&notes);
        uint32_t type = cursor_u32(&notes);
        const uint8_t *name = cursor_take(&notes, name_size);
        cursor_take(&notes, -notes.pos % alignment);
        *ret_offset = notes.pos;
        const uint8_t *content = cursor_take(&notes, size);
        if (name && content && type == NT_GNU_BUILD_ID && name_size == sizeof ELF_NOTE_GNU &&
            memcmp(name, ELF_NOTE_GNU, name_size) == 0)
            return build_id_from(content, size);
        cursor_take(&notes, -notes.pos % alignment);
    }
    return (struct build_id){0};
}

static void read_build_id(struct elf_file *elf, uint64_t offset, uint64_t size, size_t alignment)
{
    if (elf->build_id.size || size > MAX_NOTE_BYTES)
        return;
    AUTO_FREE void *notes = held_file_copy(elf->bytes, offset, size);
    size_t id_offset = 0;
    if (notes)
        elf->build_id =
            build_id_in_notes(cursor_over(notes, size, elf->swap), alignment, &id_offset);
    if (elf->build_id.size)
        held_file_set_fingerprint(elf->bytes, offset + id_offset, elf->build_id.size);
}

// ident[16] type machine version entry phoff shoff flags ehsize phentsize phnum shentsize shnum
// shstrndx
static bool read_headers(struct elf_file *elf)
{
    uint8_t header[sizeof(Elf64_Ehdr)];
    if (!held_file_read(elf->bytes, 0, sizeof header, header) ||
        memcmp(header, ELFMAG, SELFMAG) != 0)
        return false;
    elf->is_64_bit = header[EI_CLASS] == ELFCLASS64;
    elf->swap = (header[EI_DATA] == ELFDATA2MSB) != HOST_IS_BIG_ENDIAN;
    struct cursor c = cursor_over(header, sizeof header, elf->swap);
    cursor_take(&c, EI_NIDENT + 2);
    elf->machine = cursor_u16(&c);
    cursor_u32(&c);
    cursor_elf_word(&c, elf);
    uint64_t segments_offset = cursor_elf_word(&c, elf), sections_offset = cursor_elf_word(&c, elf);
    cursor_take(&c, 4 + 2 + 2);
    read_segments(elf, segments_offset, cursor_u16(&c));
    cursor_u16(&c);
    uint16_t section_count = cursor_u16(&c), names_index = cursor_u16(&c);
    if (sections_offset)
        read_sections(elf, sections_offset, section_count, names_index);
    return true;
}

struct elf_file *elf_file_open(struct held_file *bytes)
{
    if (!bytes)
        return NULL;
    struct elf_file *elf = xcalloc(1, sizeof *elf);
    elf->bytes = bytes;
    if (!read_headers(elf)) {
        elf_file_close(elf);
        return NULL;
    }
    // Sections come first, since a debug file keeps segments whose offsets no longer hold.
    vec_each (section, &elf->sections)
        if (section->type == SHT_NOTE)
            read_build_id(elf, section->offset, section->size, 4);
    vec_each (segment, &elf->segments)
        if (segment->type == PT_NOTE)
            read_build_id(elf, segment->offset, segment->file_size,
                          segment->alignment == 8 ? 8 : 4);
    return elf;
}

void elf_file_close(struct elf_file *elf)
{
    if (!elf)
        return;
    held_file_close(elf->bytes);
    vec_free(&elf->segments);
    vec_free(&elf->sections);
    free(elf->section_names);
    free(elf);
}

const struct elf_section *elf_section_named(const struct elf_file *elf, const char *name)
{
    return vec_find(section, &elf->sections,
                    section->type != SHT_NOBITS && section->size &&
                        text_equal(section->name, name));
}

const struct elf_section *elf_section_of_type(const struct elf_file *elf, uint32_t type)
{
    return vec_find(section, &elf->sections, section->type == type && section->size);
}

const struct elf_section *elf_section_at(const struct elf_file *elf, uint64_t index)
{
    return index && index < elf->sections.count ? &elf->sections.items[index] : NULL;
}

void *elf_section_copy(const struct elf_file *elf, const struct elf_section *section)
{
    if (!section || section->type == SHT_NOBITS)
        return NULL;
    return held_file_copy(elf->bytes, section->offset, section->size);
}

const struct elf_segment *elf_segment_at(const struct elf_file *elf, uint64_t svma)
{
    return vec_find(segment, &elf->segments,
                    segment->type == PT_LOAD && svma - segment->svma < segment->file_size);
}

bool elf_read_at_svma(const struct elf_file *elf, uint64_t svma, size_t size, void *ret)
{
    const struct elf_segment *segment = elf_segment_at(elf, svma);
    return segment && size <= segment->file_size - (svma - segment->svma) &&
           held_file_read(elf->bytes, segment->offset + (svma - segment->svma), size, ret);
}
