#include "binary/elf/symbols.h"

#include "base/buffer.h"
#include "base/text.h"

#include <lzma.h>

enum { MAX_MINI_DEBUG_INFO_BYTES = 256 << 20 };

struct elf_symbol {
    uint32_t name_offset;
    uint8_t info;
    uint16_t section;
    uint64_t value, size;
};

struct symbol_reader {
    const struct elf_file *elf;
    struct symbol_table *table;
    uint8_t strings;
    bool only_exports;
    const char *names; // only on architectures with mapping symbols
    uint64_t names_size;
};

// 32-bit: name value size info other section. 64-bit: name info other section value size.
// Inlined, since a call for each symbol slows the reading of a table by a quarter.
__attribute__((always_inline)) static inline struct elf_symbol
parse_symbol(const struct elf_file *elf, struct cursor *c)
{
    struct elf_symbol symbol = {.name_offset = cursor_u32(c)};
    if (!elf->is_64_bit) {
        symbol.value = cursor_u32(c);
        symbol.size = cursor_u32(c);
    }
    symbol.info = cursor_u8(c);
    cursor_u8(c);
    symbol.section = cursor_u16(c);
    if (elf->is_64_bit) {
        symbol.value = cursor_u64(c);
        symbol.size = cursor_u64(c);
    }
    return symbol;
}

// "$a", "$t", "$x" and "$d", perhaps followed by ".N", tell instruction sets from data.
static bool is_mapping_symbol(const struct symbol_reader *reader, const struct elf_symbol *symbol)
{
    return reader->names && symbol->name_offset < reader->names_size &&
           reader->names[symbol->name_offset] == '$';
}

// The lowest bit of an ARM function's value tells its instruction set.
static bool is_thumb_function(const struct elf_file *elf, const struct elf_symbol *symbol)
{
    unsigned type = ELF64_ST_TYPE(symbol->info);
    return elf->machine == EM_ARM && (type == STT_FUNC || type == STT_GNU_IFUNC) &&
           symbol->value & 1;
}

static void add_symbol(struct symbol_reader *reader, const struct elf_symbol *symbol)
{
    unsigned type = ELF64_ST_TYPE(symbol->info), binding = ELF64_ST_BIND(symbol->info);
    bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
    const struct elf_section *section = elf_section_at(reader->elf, symbol->section);
    if (!section || !symbol->name_offset)
        return;
    if (!is_function &&
        (!(section->flags & SHF_EXECINSTR) || (type != STT_NOTYPE && type != STT_OBJECT) ||
         is_mapping_symbol(reader, symbol)))
        return;
    bool is_thumb = is_thumb_function(reader->elf, symbol);
    uint64_t svma = symbol->value - is_thumb;
    uint64_t room =
        svma < section->svma ? 0 : subtract_saturating(section->size, svma - section->svma);
    uint64_t size = symbol->size ? symbol->size : reader->only_exports ? MIN(room, 1) : room;
    vec_push(&reader->table->symbols, (struct raw_symbol){
                                          .svma = svma,
                                          .size = (uint32_t)MIN(size, UINT32_MAX),
                                          .name_offset = symbol->name_offset,
                                          .strings = reader->strings,
                                          .kind = type == STT_FUNC ? SYMBOL_FUNCTION
                                                  : is_function    ? SYMBOL_IFUNC
                                                                   : SYMBOL_LABEL,
                                          .binding = binding == STB_LOCAL  ? BINDING_LOCAL
                                                     : binding == STB_WEAK ? BINDING_WEAK
                                                                           : BINDING_GLOBAL,
                                          .has_size = symbol->size != 0,
                                          .is_thumb = is_thumb,
                                      });
}

static bool add_block(void *context, const uint8_t *block, size_t size)
{
    struct symbol_reader *reader = context;
    for (struct cursor c = cursor_over(block, size, reader->elf->swap); cursor_left(&c);) {
        struct elf_symbol symbol = parse_symbol(reader->elf, &c);
        if (!c.failed)
            add_symbol(reader, &symbol);
    }
    return true;
}

void elf_symbols_add(const struct elf_file *elf, const struct elf_section *section,
                     bool only_exports, struct symbol_table *table)
{
    const struct elf_section *strings = section ? elf_section_at(elf, section->link) : NULL;
    if (!strings)
        return;
    bool has_mapping_symbols =
        elf->machine == EM_ARM || elf->machine == EM_AARCH64 || elf->machine == EM_RISCV;
    AUTO_FREE char *names = has_mapping_symbols ? elf_section_copy(elf, strings) : NULL;
    struct symbol_reader reader = {
        .elf = elf,
        .table = table,
        .strings = symbol_table_add_strings(
            table, (struct symbol_strings){elf->bytes, strings->offset, strings->size}),
        .only_exports = only_exports,
        .names = names,
        .names_size = strings->size,
    };
    size_t count_before = table->symbols.count;
    // Half a table would let symbols without a size run over those that are missing.
    if (!held_file_stream(elf->bytes, section->offset, section->size, add_block, &reader))
        table->symbols.count = count_before;
}

typedef void symbol_visitor(void *context, const char *name, struct elf_export symbol);

static void visit_table(const struct elf_file *elf, uint32_t type, symbol_visitor *visit,
                        void *context)
{
    const struct elf_section *table = elf ? elf_section_of_type(elf, type) : NULL;
    const struct elf_section *strings = table ? elf_section_at(elf, table->link) : NULL;
    if (!strings)
        return;
    AUTO_FREE void *symbols = elf_section_copy(elf, table);
    AUTO_FREE char *names = elf_section_copy(elf, strings);
    struct cursor c = cursor_over(symbols, symbols ? table->size : 0, elf->swap);
    while (names && cursor_left(&c)) {
        struct elf_symbol symbol = parse_symbol(elf, &c);
        if (!c.failed && symbol.section != SHN_UNDEF && symbol.name_offset < strings->size)
            visit(context, names + symbol.name_offset,
                  (struct elf_export){.svma = symbol.value - is_thumb_function(elf, &symbol),
                                      .size = symbol.size});
    }
}

// The full table has all that the dynamic one has.
void elf_visit_symbols(const struct elf_file *elf, symbol_visitor *visit, void *context)
{
    visit_table(elf, elf_section_of_type(elf, SHT_SYMTAB) ? SHT_SYMTAB : SHT_DYNSYM, visit,
                context);
}

struct symbol_search {
    const char *name; // NULL once it is found
    struct elf_export *found;
};

static void compare_symbol(void *context, const char *name, struct elf_export symbol)
{
    struct symbol_search *search = context;
    if (search->name && text_equal(name, search->name)) {
        *search->found = symbol;
        search->name = NULL;
    }
}

static bool find_in_table(const struct elf_file *elf, uint32_t type, const char *name,
                          struct elf_export *ret)
{
    struct symbol_search search = {name, ret};
    visit_table(elf, type, compare_symbol, &search);
    return !search.name;
}

static bool read_in_section(const struct elf_file *elf, const struct elf_section *section,
                            uint64_t offset, size_t size, void *ret)
{
    return offset <= section->size && size <= section->size - offset &&
           held_file_read(elf->bytes, section->offset + offset, size, ret);
}

static bool export_at(const struct elf_file *elf, const struct elf_section *table, uint64_t index,
                      const char *name, struct elf_export *ret)
{
    uint8_t bytes[sizeof(Elf64_Sym)];
    size_t size = elf->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
    const struct elf_section *strings = elf_section_at(elf, table->link);
    if (!strings || !read_in_section(elf, table, index * size, size, bytes))
        return false;
    struct cursor c = cursor_over(bytes, size, elf->swap);
    struct elf_symbol symbol = parse_symbol(elf, &c);
    size_t name_bytes = strlen(name) + 1;
    AUTO_FREE char *own = xmalloc(name_bytes);
    if (symbol.section == SHN_UNDEF ||
        !read_in_section(elf, strings, symbol.name_offset, name_bytes, own) ||
        memcmp(own, name, name_bytes) != 0)
        return false;
    *ret = (struct elf_export){.svma = symbol.value - is_thumb_function(elf, &symbol),
                               .size = symbol.size};
    return true;
}

// .gnu.hash = bucket_count:u32 first_symbol:u32 filter_words:u32 shift:u32 filter buckets hashes
// A bucket has its first symbol's index. The lowest bit of a symbol's hash ends its bucket.
static bool find_by_hash(const struct elf_file *elf, const struct elf_section *hashes,
                         const struct elf_section *table, const char *name, struct elf_export *ret)
{
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    uint8_t header[16], word[4];
    if (!read_in_section(elf, hashes, 0, sizeof header, header))
        return false;
    struct cursor c = cursor_over(header, sizeof header, elf->swap);
    uint64_t bucket_count = cursor_u32(&c), first = cursor_u32(&c), filter_words = cursor_u32(&c);
    uint64_t buckets = sizeof header + filter_words * (elf->is_64_bit ? 8 : 4);
    if (!bucket_count ||
        !read_in_section(elf, hashes, buckets + hash % bucket_count * 4, sizeof word, word))
        return false;
    for (uint64_t index = load_u32(word, elf->swap);
         index && index >= first &&
         read_in_section(elf, hashes, buckets + (bucket_count + index - first) * 4, 4, word);
         index++) {
        uint32_t other = load_u32(word, elf->swap);
        if ((other | 1) == (hash | 1) && export_at(elf, table, index, name, ret))
            return true;
        if (other & 1)
            break;
    }
    return false;
}

// Reading all exports of a large binary takes milliseconds, in which a short process may end.
bool elf_find_export(const struct elf_file *elf, const char *name, struct elf_export *ret)
{
    const struct elf_section *table = elf ? elf_section_of_type(elf, SHT_DYNSYM) : NULL;
    const struct elf_section *hashes = table ? elf_section_of_type(elf, SHT_GNU_HASH) : NULL;
    return hashes ? find_by_hash(elf, hashes, table, name, ret)
                  : find_in_table(elf, SHT_DYNSYM, name, ret);
}

bool elf_find_symbol(const struct elf_file *elf, const char *name, struct elf_export *ret)
{
    return elf_find_export(elf, name, ret) || find_in_table(elf, SHT_SYMTAB, name, ret);
}

struct elf_file *elf_open_mini_debug_info(const struct elf_file *elf)
{
    const struct elf_section *section = elf_section_named(elf, ".gnu_debugdata");
    AUTO_FREE uint8_t *packed = elf_section_copy(elf, section);
    lzma_stream stream = LZMA_STREAM_INIT;
    if (!packed || lzma_stream_decoder(&stream, MAX_MINI_DEBUG_INFO_BYTES, 0) != LZMA_OK)
        return NULL;
    stream.next_in = packed;
    stream.avail_in = section->size;
    struct buffer image = {0};
    lzma_ret status = LZMA_OK;
    while (status == LZMA_OK && image.count < MAX_MINI_DEBUG_INFO_BYTES) {
        vec_reserve(&image, HELD_BLOCK_BYTES);
        stream.next_out = image.items + image.count;
        stream.avail_out = HELD_BLOCK_BYTES;
        status = lzma_code(&stream, LZMA_FINISH);
        image.count = stream.total_out;
    }
    lzma_end(&stream);
    if (status == LZMA_STREAM_END)
        return elf_file_open(held_file_of_bytes(image.items, image.count, section->name));
    buffer_free(&image);
    return NULL;
}
