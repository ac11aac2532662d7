#include "binary/elf/extract.h"

#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <sys/mman.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

enum {
    MAX_BYTES_IN_MEMORY = 12 << 20,
    MAX_PACKING_RATIO = 1100, // deflate's best; more than that is a lie about the size
    SECTION_ALIGNMENT = 16,
    STEP_BYTES = 1 << 20,
};

enum packing { PACKING_NONE, PACKING_ZLIB = ELFCOMPRESS_ZLIB, PACKING_ZSTD = 2 };

struct part {
    const char *name;
    const struct elf_section *section;
    enum packing packing;
    uint64_t stored_offset, stored_size; // in the file
    uint64_t offset, size;               // in the image
};

// SHF_COMPRESSED: type:u32 [reserved:u32] size:word alignment:word. ".zdebug": "ZLIB" size:u64be.
static bool read_packing(const struct elf_file *file, struct part *part)
{
    uint8_t header[sizeof(Elf64_Chdr)] = {0};
    size_t size = MIN(sizeof header, part->stored_size);
    if (!held_file_read(file->bytes, part->stored_offset, size, header))
        return false;
    struct cursor c = cursor_over(header, size, file->swap);
    if (part->section->flags & SHF_COMPRESSED) {
        part->packing = cursor_u32(&c);
        cursor_take(&c, file->is_64_bit ? 4 : 0);
        part->size = cursor_elf_word(&c, file);
        cursor_elf_word(&c, file);
    } else if (starts_with(part->section->name, ".zdebug")) {
        part->packing = PACKING_ZLIB;
        c.swap = !HOST_IS_BIG_ENDIAN;
        cursor_u32(&c);
        part->size = cursor_u64(&c);
    }
    part->stored_offset += c.pos;
    part->stored_size -= c.pos;
    return !c.failed && part->packing <= PACKING_ZSTD &&
           part->size / MAX_PACKING_RATIO <= part->stored_size;
}

static bool find_part(const struct elf_file *file, const char *name, struct elf_extract *extract,
                      struct part *ret)
{
    AUTO_FREE char *packed_name = xasprintf(".z%s", name + 1);
    const struct elf_section *section = elf_section_named(file, name);
    section = section ? section : elf_section_named(file, packed_name);
    if (!section)
        return false;
    *ret = (struct part){.name = name,
                         .section = section,
                         .stored_offset = section->offset,
                         .stored_size = section->size,
                         .size = section->size};
    if (section->size <= held_file_size(file->bytes) && read_packing(file, ret))
        return true;
    extract->damaged = name;
    return false;
}

struct unpacker {
    struct elf_extract *extract;
    enum packing packing;
    ZSTD_outBuffer out; // for every packing
    size_t trimmed;
    z_stream zlib;
    ZSTD_DCtx *zstd;
};

static bool unpack_step(struct unpacker *u, ZSTD_inBuffer *in)
{
    uint8_t *to = (uint8_t *)u->out.dst + u->out.pos;
    const uint8_t *from = (const uint8_t *)in->src + in->pos;
    size_t room = MIN(u->out.size - u->out.pos, STEP_BYTES), left = in->size - in->pos;
    if (u->packing == PACKING_ZSTD)
        return !ZSTD_isError(ZSTD_decompressStream(u->zstd, &u->out, in));
    if (u->packing == PACKING_NONE) {
        memcpy(to, from, left);
        in->pos += left;
        u->out.pos += left;
        return true;
    }
    u->zlib.next_in = from;
    u->zlib.avail_in = (uInt)left;
    u->zlib.next_out = to;
    u->zlib.avail_out = (uInt)room;
    int status = inflate(&u->zlib, Z_NO_FLUSH);
    in->pos += left - u->zlib.avail_in;
    u->out.pos += room - u->zlib.avail_out;
    return status == Z_OK || (status == Z_STREAM_END && u->out.pos == u->out.size);
}

static bool unpack_block(void *context, const uint8_t *block, size_t size)
{
    struct unpacker *u = context;
    for (ZSTD_inBuffer in = {block, size, 0}; in.pos < size && u->out.pos < u->out.size;)
        if (!unpack_step(u, &in))
            return false;
    if (u->out.pos - u->trimmed > STEP_BYTES) {
        elf_extract_trim(u->extract);
        u->trimmed = u->out.pos;
    }
    return true;
}

// Three times as fast as zlib, but it needs all of both ends in memory.
static bool inflate_at_once(const struct elf_file *file, const struct part *part, uint8_t *ret)
{
    AUTO_FREE void *packed = held_file_copy(file->bytes, part->stored_offset, part->stored_size);
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool is_whole = packed && inflater &&
                    libdeflate_zlib_decompress(inflater, packed, part->stored_size, ret, part->size,
                                               NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return is_whole;
}

static bool unpack(const struct elf_file *file, const struct part *part,
                   struct elf_extract *extract)
{
    if (part->packing == PACKING_ZLIB && !extract->is_spooled)
        return inflate_at_once(file, part, extract->image + part->offset);
    struct unpacker u = {extract, part->packing, {extract->image + part->offset, part->size, 0}};
    if (part->packing == PACKING_ZLIB
            ? inflateInit(&u.zlib) != Z_OK
            : part->packing == PACKING_ZSTD && !(u.zstd = ZSTD_createDCtx()))
        out_of_memory();
    bool is_read =
        held_file_stream(file->bytes, part->stored_offset, part->stored_size, unpack_block, &u);
    inflateEnd(&u.zlib);
    ZSTD_freeDCtx(u.zstd);
    return is_read && u.out.pos == part->size;
}

static bool map_image(struct elf_extract *extract, size_t size)
{
    AUTO_CLOSE int spool = -1;
    if (size > MAX_BYTES_IN_MEMORY)
        spool = open(temporary_directory(), O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
    // With its blocks reserved, a full disk cannot fault the mapping.
    if (spool >= 0 && fallocate(spool, 0, 0, (off_t)size) != 0)
        close_descriptor(&spool);
    void *image = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       spool >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, spool, 0);
    if (image == MAP_FAILED)
        return false;
    extract->image = image;
    extract->size = size;
    extract->is_spooled = spool >= 0;
    return true;
}

struct header_writer {
    const struct elf_file *file;
    uint8_t *at;
};

static void put(struct header_writer *w, uint64_t value, size_t size)
{
    bool is_big_endian = w->file->swap != HOST_IS_BIG_ENDIAN;
    for (size_t i = 0; i < size; i++)
        *w->at++ = (uint8_t)(value >> 8 * (is_big_endian ? size - 1 - i : i));
}

static void put_word(struct header_writer *w, uint64_t value)
{
    put(w, value, w->file->is_64_bit ? 8 : 4);
}

// The section table follows it at once, and its last section holds the names.
static void put_file_header(struct header_writer *w, size_t section_count)
{
    bool is_64_bit = w->file->is_64_bit;
    size_t size = is_64_bit ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);
    memcpy(w->at, ELFMAG, SELFMAG);
    w->at[EI_CLASS] = is_64_bit ? ELFCLASS64 : ELFCLASS32;
    w->at[EI_DATA] = w->file->swap != HOST_IS_BIG_ENDIAN ? ELFDATA2MSB : ELFDATA2LSB;
    w->at[EI_VERSION] = EV_CURRENT;
    w->at += EI_NIDENT;
    put(w, ET_DYN, 2);
    put(w, w->file->machine, 2);
    put(w, EV_CURRENT, 4);
    put_word(w, 0); // entry
    put_word(w, 0); // segments
    put_word(w, size);
    put(w, 0, 4); // flags
    put(w, size, 2);
    put(w, 0, 4); // size and count of segments
    put(w, is_64_bit ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr), 2);
    put(w, section_count, 2);
    put(w, section_count - 1, 2);
}

static void put_section_header(struct header_writer *w, struct elf_section section)
{
    put(w, section.name_offset, 4);
    put(w, section.type, 4);
    put_word(w, 0); // flags
    put_word(w, section.svma);
    put_word(w, section.offset);
    put_word(w, section.size);
    put(w, 0, 8);   // link and info
    put_word(w, 1); // alignment
    put_word(w, 0); // entry size
}

static uint64_t aligned(uint64_t offset)
{
    return (offset + SECTION_ALIGNMENT) / SECTION_ALIGNMENT * SECTION_ALIGNMENT;
}

// image = file header, section headers, their names, their contents, each followed by a NUL
static bool build_image(const struct elf_file *file, struct part *parts, size_t count,
                        struct elf_extract *ret)
{
    struct elf_section names = {.type = SHT_STRTAB, .size = 1};
    names.offset = sizeof(Elf64_Ehdr) + (count + 2) * sizeof(Elf64_Shdr);
    uint64_t end = names.offset + names.size;
    for (size_t i = 0; i < count; i++)
        end += strlen(parts[i].name) + 1;
    for (size_t i = 0; i < count; i++) {
        parts[i].offset = aligned(end);
        end = parts[i].offset + parts[i].size;
    }
    if (end > SIZE_MAX / 2 || !map_image(ret, aligned(end)))
        return false;

    struct header_writer w = {file, ret->image};
    put_file_header(&w, count + 2);
    put_section_header(&w, (struct elf_section){0});
    for (const struct part *part = parts; part < parts + count; part++) {
        bool is_whole = unpack(file, part, ret);
        ret->damaged = is_whole ? ret->damaged : part->name;
        put_section_header(&w, (struct elf_section){
                                   .name_offset = (uint32_t)names.size,
                                   .type = is_whole ? SHT_PROGBITS : SHT_NOBITS,
                                   .svma = part->section->svma,
                                   .offset = part->offset,
                                   .size = part->size,
                               });
        memcpy(ret->image + names.offset + names.size, part->name, strlen(part->name) + 1);
        names.size += strlen(part->name) + 1;
    }
    put_section_header(&w, names);
    return true;
}

bool elf_extract_open(const struct elf_file *file, const char *const *names, size_t count,
                      struct elf_extract *ret)
{
    *ret = (struct elf_extract){0};
    AUTO_FREE struct part *parts = xcalloc(count, sizeof *parts);
    size_t found = 0;
    for (size_t i = 0; i < count; i++)
        found += find_part(file, names[i], ret, &parts[found]);
    if (!found || !build_image(file, parts, found, ret))
        return false;
    elf_version(EV_CURRENT);
    ret->elf = elf_memory((char *)ret->image, ret->size);
    if (!ret->elf)
        elf_extract_close(ret);
    return ret->elf != NULL;
}

void elf_extract_trim(const struct elf_extract *extract)
{
    if (extract->is_spooled)
        madvise(extract->image, extract->size, MADV_DONTNEED);
}

void elf_extract_close(struct elf_extract *extract)
{
    elf_end(extract->elf);
    if (extract->image)
        munmap(extract->image, extract->size);
    *extract = (struct elf_extract){0};
}
