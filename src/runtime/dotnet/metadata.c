#include "runtime/dotnet/metadata.h"

#include "base/text.h"

// A table's place depends on the size of each before it, so all up to the last that we read are
// described, by the standard's names.
// clang-format off
enum {
    MODULE, TYPE_REF, TYPE_DEF, FIELD_PTR, FIELD, METHOD_PTR, METHOD_DEF, PARAM_PTR, PARAM,
    INTERFACE_IMPL, MEMBER_REF, CONSTANT, CUSTOM_ATTRIBUTE, FIELD_MARSHAL, DECL_SECURITY,
    CLASS_LAYOUT, FIELD_LAYOUT, STAND_ALONE_SIG, EVENT_MAP, EVENT_PTR, EVENT, PROPERTY_MAP,
    PROPERTY_PTR, PROPERTY, METHOD_SEMANTICS, METHOD_IMPL, MODULE_REF, TYPE_SPEC, IMPL_MAP,
    FIELD_RVA, ENC_LOG, ENC_MAP, ASSEMBLY, ASSEMBLY_PROCESSOR, ASSEMBLY_OS, ASSEMBLY_REF,
    ASSEMBLY_REF_PROCESSOR, ASSEMBLY_REF_OS, FILE_REF, EXPORTED_TYPE, MANIFEST_RESOURCE,
    NESTED_CLASS, GENERIC_PARAM, METHOD_SPEC, GENERIC_PARAM_CONSTRAINT,
};

// A column is one of these, or the row of one of a set of tables, with bits that say which.
enum { U16 = 1, U32, STRING, GUID, BLOB };
enum { SET_SHIFT = 8, TAG_SHIFT = 4 };
#define ROW(table) (UINT64_C(1) << (SET_SHIFT + (table)))
#define TAG_BITS(count) ((count) << TAG_SHIFT)
#define SCOPE (TAG_BITS(2) | ROW(MODULE) | ROW(MODULE_REF) | ROW(ASSEMBLY_REF) | ROW(TYPE_REF))
#define ANY_TYPE (TAG_BITS(2) | ROW(TYPE_DEF) | ROW(TYPE_REF) | ROW(TYPE_SPEC))
#define ANY_METHOD (TAG_BITS(1) | ROW(METHOD_DEF) | ROW(MEMBER_REF))
#define ANY_FILE (TAG_BITS(2) | ROW(FILE_REF) | ROW(ASSEMBLY_REF) | ROW(EXPORTED_TYPE))
#define MEMBER_PARENT (TAG_BITS(3) | ROW(TYPE_DEF) | ROW(TYPE_REF) | ROW(MODULE_REF) |             \
                       ROW(METHOD_DEF) | ROW(TYPE_SPEC))
#define ATTRIBUTE_PARENT (TAG_BITS(5) | ROW(METHOD_DEF) | ROW(FIELD) | ROW(TYPE_REF) |             \
    ROW(TYPE_DEF) | ROW(PARAM) | ROW(INTERFACE_IMPL) | ROW(MEMBER_REF) | ROW(MODULE) |             \
    ROW(DECL_SECURITY) | ROW(PROPERTY) | ROW(EVENT) | ROW(STAND_ALONE_SIG) | ROW(MODULE_REF) |     \
    ROW(TYPE_SPEC) | ROW(ASSEMBLY) | ROW(ASSEMBLY_REF) | ROW(FILE_REF) | ROW(EXPORTED_TYPE) |      \
    ROW(MANIFEST_RESOURCE) | ROW(GENERIC_PARAM) | ROW(GENERIC_PARAM_CONSTRAINT) | ROW(METHOD_SPEC))

static const uint64_t columns[TABLE_COUNT][MOST_COLUMNS] = {
    [MODULE] = {U16, STRING, GUID, GUID, GUID},
    [TYPE_REF] = {SCOPE, STRING, STRING},
    [TYPE_DEF] = {U32, STRING, STRING, ANY_TYPE, ROW(FIELD), ROW(METHOD_DEF)},
    [FIELD] = {U16, STRING, BLOB},
    [METHOD_DEF] = {U32, U16, U16, STRING, BLOB, ROW(PARAM)},
    [PARAM] = {U16, U16, STRING},
    [INTERFACE_IMPL] = {ROW(TYPE_DEF), ANY_TYPE},
    [MEMBER_REF] = {MEMBER_PARENT, STRING, BLOB},
    [CONSTANT] = {U16, TAG_BITS(2) | ROW(FIELD) | ROW(PARAM) | ROW(PROPERTY), BLOB},
    [CUSTOM_ATTRIBUTE] = {ATTRIBUTE_PARENT, TAG_BITS(3) | ROW(METHOD_DEF) | ROW(MEMBER_REF), BLOB},
    [FIELD_MARSHAL] = {TAG_BITS(1) | ROW(FIELD) | ROW(PARAM), BLOB},
    [DECL_SECURITY] = {U16, TAG_BITS(2) | ROW(TYPE_DEF) | ROW(METHOD_DEF) | ROW(ASSEMBLY), BLOB},
    [CLASS_LAYOUT] = {U16, U32, ROW(TYPE_DEF)},
    [FIELD_LAYOUT] = {U32, ROW(FIELD)},
    [STAND_ALONE_SIG] = {BLOB},
    [EVENT_MAP] = {ROW(TYPE_DEF), ROW(EVENT)},
    [EVENT] = {U16, STRING, ANY_TYPE},
    [PROPERTY_MAP] = {ROW(TYPE_DEF), ROW(PROPERTY)},
    [PROPERTY] = {U16, STRING, BLOB},
    [METHOD_SEMANTICS] = {U16, ROW(METHOD_DEF), TAG_BITS(1) | ROW(EVENT) | ROW(PROPERTY)},
    [METHOD_IMPL] = {ROW(TYPE_DEF), ANY_METHOD, ANY_METHOD},
    [MODULE_REF] = {STRING},
    [TYPE_SPEC] = {BLOB},
    [IMPL_MAP] = {U16, TAG_BITS(1) | ROW(FIELD) | ROW(METHOD_DEF), STRING, ROW(MODULE_REF)},
    [FIELD_RVA] = {U32, ROW(FIELD)},
    [ASSEMBLY] = {U32, U16, U16, U16, U16, U32, BLOB, STRING, STRING},
    [ASSEMBLY_REF] = {U16, U16, U16, U16, U32, BLOB, STRING, STRING, BLOB},
    [FILE_REF] = {U32, STRING, BLOB},
    [EXPORTED_TYPE] = {U32, U32, STRING, STRING, ANY_FILE},
    [MANIFEST_RESOURCE] = {U32, U32, STRING, ANY_FILE},
    [NESTED_CLASS] = {ROW(TYPE_DEF), ROW(TYPE_DEF)},
    [GENERIC_PARAM] = {U16, U16, TAG_BITS(1) | ROW(TYPE_DEF) | ROW(METHOD_DEF), STRING},
    [METHOD_SPEC] = {ANY_METHOD, BLOB},
    [GENERIC_PARAM_CONSTRAINT] = {ROW(GENERIC_PARAM), ANY_TYPE},
    [TABLE_DOCUMENT] = {BLOB, GUID, BLOB, GUID},
    [TABLE_METHOD_DEBUG] = {ROW(TABLE_DOCUMENT), BLOB},
};
// clang-format on

static unsigned column_bytes(const struct metadata *metadata, uint8_t wide_heaps, uint64_t column)
{
    if (column <= BLOB)
        return column == U32 || (column >= STRING && wide_heaps >> (column - STRING) & 1) ? 4 : 2;
    unsigned tag_bits = (uint8_t)column >> TAG_SHIFT;
    for (unsigned table = 0; table < TABLE_COUNT; table++)
        if (column & ROW(table) && metadata->tables[table].count >> (16 - tag_bits))
            return 4;
    return 2;
}

// tables = u32 u16 wide_heaps:u8 u8 present:u64 sorted:u64 row_count:u32* rows*
static bool read_tables(struct cursor c, struct metadata *ret)
{
    cursor_take(&c, 6);
    uint8_t wide_heaps = cursor_u8(&c);
    cursor_u8(&c);
    uint64_t present = cursor_u64(&c);
    cursor_u64(&c);
    for (unsigned table = 0; table < 64; table++) {
        uint32_t count = present >> table & 1 ? cursor_u32(&c) : 0;
        if (table < TABLE_COUNT)
            ret->tables[table].count = count;
    }
    for (unsigned id = 0; id < TABLE_COUNT; id++) {
        struct metadata_table *table = &ret->tables[id];
        for (unsigned i = 0; i < MOST_COLUMNS && columns[id][i]; i++) {
            table->row_bytes += column_bytes(ret, wide_heaps, columns[id][i]);
            table->column_offsets[i + 1] = table->row_bytes;
        }
        // No compiler writes the tables that are not described.
        if (table->count && !table->row_bytes)
            return false;
        table->rows = cursor_take_array(&c, table->count, table->row_bytes);
    }
    return !c.failed && wide_heaps < 8;
}

// root = "BSJB" u64 version_size:u32 version u16 count:u16 (offset:u32 size:u32 name:str pad)*
bool metadata_read(struct cursor bytes, struct metadata *ret)
{
    enum { MAGIC = 0x424a5342 };
    struct cursor c = bytes, tables = cursor_over(NULL, 0, bytes.swap);
    *ret = (struct metadata){.strings = tables, .guids = tables, .blobs = tables, .pdb = tables};
    if (cursor_u32(&c) != MAGIC)
        return false;
    cursor_u64(&c);
    cursor_take(&c, cursor_u32(&c));
    cursor_u16(&c);
    for (unsigned count = cursor_u16(&c); count && !c.failed; count--) {
        struct cursor rest = bytes;
        cursor_take(&rest, cursor_u32(&c));
        struct cursor stream = cursor_slice(&rest, cursor_u32(&c));
        const char *name = cursor_string(&c);
        cursor_take(&c, 3 - strlen(name) % 4);
        if (text_equal(name, "#~"))
            tables = stream;
        else if (text_equal(name, "#Strings"))
            ret->strings = stream;
        else if (text_equal(name, "#GUID"))
            ret->guids = stream;
        else if (text_equal(name, "#Blob"))
            ret->blobs = stream;
        else if (text_equal(name, "#Pdb"))
            ret->pdb = stream;
    }
    return !c.failed && read_tables(tables, ret);
}

uint32_t metadata_cell(const struct metadata *metadata, enum table table, uint32_t row,
                       unsigned column)
{
    const struct metadata_table *rows = &metadata->tables[table];
    if (row - 1 >= rows->count)
        return 0;
    const uint8_t *offsets = rows->column_offsets + column;
    const uint8_t *cell = rows->rows + (size_t)(row - 1) * rows->row_bytes + offsets[0];
    return offsets[1] - offsets[0] == 4 ? load_u32(cell, HOST_IS_BIG_ENDIAN)
                                        : load_u16(cell, HOST_IS_BIG_ENDIAN);
}

const char *metadata_string(const struct metadata *metadata, uint32_t index)
{
    enum { MAX_NAME_BYTES = 4096 };
    struct cursor c = metadata->strings;
    cursor_take(&c, index);
    c = cursor_slice(&c, MIN(cursor_left(&c), (size_t)MAX_NAME_BYTES));
    return cursor_string(&c);
}

const uint8_t *metadata_guid(const struct metadata *metadata, uint32_t index)
{
    struct cursor c = metadata->guids;
    cursor_take_array(&c, index - 1, METADATA_GUID_BYTES);
    return cursor_take(&c, METADATA_GUID_BYTES);
}

struct cursor metadata_blob(const struct metadata *metadata, uint32_t index)
{
    struct cursor c = metadata->blobs;
    cursor_take(&c, index);
    return cursor_slice(&c, take_compressed(&c));
}

// The highest byte comes first, and starts with 0, 10 or 110.
static uint32_t take_bits(struct cursor *c, unsigned *ret_bits)
{
    uint32_t value = cursor_u8(c);
    unsigned extra = value < 0x80 ? 0 : value < 0xc0 ? 1 : 3;
    c->failed |= value >= 0xe0;
    *ret_bits = extra == 0 ? 7 : extra == 1 ? 14 : 29;
    while (extra--)
        value = value << 8 | cursor_u8(c);
    return c->failed ? 0 : value & ((1u << *ret_bits) - 1);
}

uint32_t take_compressed(struct cursor *c)
{
    return take_bits(c, &(unsigned){0});
}

// It is rotated, so that the sign is the lowest bit.
int32_t take_compressed_signed(struct cursor *c)
{
    unsigned bits;
    uint32_t value = take_bits(c, &bits);
    return (int32_t)(value >> 1) - (int32_t)((value & 1) << (bits - 1));
}
