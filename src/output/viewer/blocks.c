#include "output/viewer/blocks.h"

#include <libdeflate.h>

enum { COMPRESSION_LEVEL = 6 };

static void write_base64(FILE *out, const uint8_t *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < size; at += 3) {
        size_t count = MIN(size - at, 3);
        uint32_t group = 0;
        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)bytes[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            putc_unlocked(i <= count ? digits[group >> (18 - 6 * i) & 63] : '=', out);
    }
}

static void write_block(FILE *out, const char *name, size_t count, const void *data, size_t size)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(COMPRESSION_LEVEL);
    if (!compressor)
        out_of_memory();
    size_t room = libdeflate_zlib_compress_bound(compressor, size);
    AUTO_FREE uint8_t *packed = xmalloc(room);
    size_t packed_size = libdeflate_zlib_compress(compressor, size ? data : "", size, packed, room);
    libdeflate_free_compressor(compressor);
    fprintf(out, "<script type=\"application/octet-stream\" data-block=\"%s\" data-count=\"%zu\">",
            name, count);
    write_base64(out, packed, packed_size);
    fputs("</script>\n", out);
}

void column_add(struct column *column, uint64_t value)
{
    buffer_varint(&column->bytes, value);
    column->count++;
}

void write_columns(FILE *out, const char *table, const char *const *names, struct column *columns)
{
    for (struct column *column = columns; *names; names++, column++) {
        AUTO_FREE char *name = xasprintf("%s.%s", table, *names);
        write_block(out, name, column->count, column->bytes.items, column->bytes.count);
        buffer_free(&column->bytes);
    }
}

void json_block_begin(struct json_block *block)
{
    *block = (struct json_block){0};
    block->json.out = open_memstream(&block->text, &block->size);
    if (!block->json.out)
        out_of_memory();
    json_begin_object(&block->json, NULL);
}

void json_block_write(struct json_block *block, FILE *out, const char *name)
{
    json_end_object(&block->json);
    if (fclose(block->json.out) != 0)
        out_of_memory();
    write_block(out, name, 1, block->text, block->size);
    free(block->text);
}
