// The format is in dotnet/runtime, docs/design/specs/PortablePdb-Metadata.md.
#include "runtime/dotnet/portable_pdb.h"

#include <limits.h>

enum { DOCUMENT_NAME = 0, METHOD_DOCUMENT = 0, METHOD_POINTS = 1 };
enum { MAX_POINTS = 1 << 20, MAX_NUMBER = 1 << 29 };

bool pdb_read(struct cursor bytes, const uint8_t id[PDB_ID_BYTES], struct metadata *ret)
{
    const uint8_t *own = metadata_read(bytes, ret) ? cursor_take(&ret->pdb, PDB_ID_BYTES) : NULL;
    return own && memcmp(own, id, PDB_ID_BYTES) == 0;
}

// extent = lines columns [line column]. With no lines and no columns, the point is hidden. Line and
// column are distances from `last`, the visible point before, unless there is none.
static bool take_extent(struct cursor *c, struct sequence_point *last)
{
    uint32_t lines = take_compressed(c);
    if (!take_compressed(c) && !lines)
        return false;
    bool is_first = !last->line;
    last->line += is_first ? take_compressed(c) : (uint32_t)take_compressed_signed(c);
    last->column += is_first ? take_compressed(c) : (uint32_t)take_compressed_signed(c);
    c->failed |= last->line - 1 >= MAX_NUMBER || last->column >= MAX_NUMBER;
    return true;
}

// points = locals [document] offset extent (0 document | distance extent)*
void pdb_sequence_points(const struct metadata *pdb, uint32_t method, sequence_points *ret)
{
    struct cursor c =
        metadata_blob(pdb, metadata_cell(pdb, TABLE_METHOD_DEBUG, method, METHOD_POINTS));
    struct sequence_point last = {
        .document = metadata_cell(pdb, TABLE_METHOD_DEBUG, method, METHOD_DOCUMENT)};
    take_compressed(&c);
    if (!last.document)
        last.document = take_compressed(&c);
    for (ret->count = 0; cursor_left(&c);) {
        uint32_t distance = take_compressed(&c);
        if (!distance && ret->count) {
            last.document = take_compressed(&c);
            continue;
        }
        last.offset += distance;
        vec_push(ret, take_extent(&c, &last) ? last : (struct sequence_point){last.offset});
        c.failed |= last.offset >= MAX_NUMBER || ret->count > MAX_POINTS;
    }
    if (c.failed)
        ret->count = 0;
}

// path = separator:u8 blob*
const char *pdb_document_path(const struct metadata *pdb, uint32_t document, struct buffer *ret)
{
    struct cursor c =
        metadata_blob(pdb, metadata_cell(pdb, TABLE_DOCUMENT, document, DOCUMENT_NAME));
    uint8_t separator = cursor_u8(&c);
    ret->count = 0;
    if (cursor_left(&c) > PATH_MAX)
        return NULL;
    while (cursor_left(&c)) {
        struct cursor part = metadata_blob(pdb, take_compressed(&c));
        if (part.failed || part.end + ret->count >= PATH_MAX)
            return NULL;
        buffer_bytes(ret, part.data, part.end);
        if (separator && cursor_left(&c))
            buffer_u8(ret, separator);
    }
    return c.failed || !ret->count || memchr(ret->items, 0, ret->count) ? NULL : buffer_text(ret);
}
