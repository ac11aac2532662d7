#include "format/gunzip.h"

#include <fcntl.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

enum { WITH_GZIP_HEADER = 16, BLOCK_BYTES = 4 << 20, MAX_GIGABYTES = 16 };

struct gunzip {
    const struct source *source;
    z_stream stream;
    size_t fed; // of the source's file
    int status; // zlib's
};

bool is_gzip(const struct mapped_file *file)
{
    return file->size >= 2 && memcmp(file->data, "\x1f\x8b", 2) == 0;
}

static size_t position(const struct gunzip *gunzip)
{
    return gunzip->fed - gunzip->stream.avail_in;
}

// Returns how much of the block it filled.
static size_t unpack_block(struct gunzip *gunzip, uint8_t *block)
{
    const struct mapped_file *file = &gunzip->source->file;
    z_stream *stream = &gunzip->stream;
    stream->next_out = block;
    stream->avail_out = BLOCK_BYTES;
    while (stream->avail_out && gunzip->status == Z_OK) {
        if (!stream->avail_in) {
            mapped_file_release(file, subtract_saturating(gunzip->fed, BLOCK_BYTES), gunzip->fed);
            stream->next_in = file->data + gunzip->fed;
            gunzip->fed += stream->avail_in = (uInt)MIN(file->size - gunzip->fed, BLOCK_BYTES);
        }
        gunzip->status = inflate(stream, Z_NO_FLUSH);
        // Files that were joined after they were packed.
        size_t at = position(gunzip);
        if (gunzip->status == Z_STREAM_END &&
            is_gzip(&(struct mapped_file){file->data + at, file->size - at}))
            gunzip->status = inflateReset(stream);
    }
    return BLOCK_BYTES - stream->avail_out;
}

static bool unpack(struct gunzip *gunzip, int fd, bool (*is_wanted)(const struct mapped_file *),
                   struct error *err)
{
    const char *name = gunzip->source->name;
    AUTO_FREE uint8_t *block = xmalloc(BLOCK_BYTES);
    for (uint64_t total = 0; gunzip->status == Z_OK; total += BLOCK_BYTES) {
        if (total >> 30 >= MAX_GIGABYTES)
            return fail(err, ERR_UNSUPPORTED,
                        "%s: unpacks to more than %d GB; if that is right, use gunzip first", name,
                        MAX_GIGABYTES);
        size_t size = unpack_block(gunzip, block);
        if (!write_all(fd, block, size))
            return fail_os(err, "%s: cannot unpack it in %s (set TMPDIR)", name,
                           temporary_directory());
        if (!total && gunzip->status == Z_OK && !is_wanted(&(struct mapped_file){block, size}))
            return true;
    }
    if (gunzip->status == Z_BUF_ERROR)
        warn_of_damage(gunzip->source, "%s: its compressed data is cut short", name);
    else if (gunzip->status != Z_STREAM_END)
        return fail_at(err, ERR_MALFORMED, name, position(gunzip), "damaged gzip data (%s)",
                       gunzip->stream.msg ? gunzip->stream.msg : zError(gunzip->status));
    return true;
}

bool gunzip_source(struct source *source, bool (*is_wanted)(const struct mapped_file *start),
                   struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/jitsight-unpacked-XXXXXX", temporary_directory());
    AUTO_CLOSE int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return fail_os(err, "%s: cannot unpack it in %s (set TMPDIR)", source->name,
                       temporary_directory());
    unlink(path);
    struct gunzip gunzip = {.source = source};
    if (inflateInit2(&gunzip.stream, MAX_WBITS + WITH_GZIP_HEADER) != Z_OK)
        out_of_memory();
    bool ok = unpack(&gunzip, fd, is_wanted, err);
    inflateEnd(&gunzip.stream);
    mapped_file_close(&source->file);
    return ok && map_descriptor(fd, source->name, &source->file, err);
}
