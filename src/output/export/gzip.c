#include "output/export/gzip.h"

#include "base/memory.h"

#include <limits.h>
#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>

enum { LEVEL = 2, WITH_GZIP_HEADER = 16, MEMORY_LEVEL = 8, CHUNK_BYTES = 64 * 1024 };

struct gzip {
    FILE *out;
    z_stream stream;
    Bytef chunk[CHUNK_BYTES];
};

static void compress_input(struct gzip *gzip, int flush)
{
    do {
        gzip->stream.next_out = gzip->chunk;
        gzip->stream.avail_out = CHUNK_BYTES;
        deflate(&gzip->stream, flush);
        fwrite(gzip->chunk, 1, CHUNK_BYTES - gzip->stream.avail_out, gzip->out);
    } while (!gzip->stream.avail_out);
}

static ssize_t take(void *cookie, const char *bytes, size_t size)
{
    struct gzip *gzip = cookie;
    for (size_t done = 0; done < size; done += INT_MAX) {
        gzip->stream.next_in = (const Bytef *)bytes + done;
        gzip->stream.avail_in = (uInt)MIN(size - done, INT_MAX);
        compress_input(gzip, Z_NO_FLUSH);
    }
    return (ssize_t)size;
}

static int finish(void *cookie)
{
    struct gzip *gzip = cookie;
    compress_input(gzip, Z_FINISH);
    deflateEnd(&gzip->stream);
    free(gzip);
    return 0;
}

FILE *gzip_stream(FILE *out)
{
    struct gzip *gzip = xcalloc(1, sizeof *gzip);
    gzip->out = out;
    FILE *stream = fopencookie(gzip, "w", (cookie_io_functions_t){.write = take, .close = finish});
    if (!stream || deflateInit2(&gzip->stream, LEVEL, Z_DEFLATED, MAX_WBITS + WITH_GZIP_HEADER,
                                MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        out_of_memory();
    return stream;
}
