#include "runtime/dotnet/assembly.h"

#include "base/map.h"
#include "base/search.h"
#include "base/text.h"
#include "binary/windows/pe_file.h"

#include <zlib.h>

enum { MODULE_ID = 2, ASSEMBLY_NAME = 7, METHOD_NAME = 3 };
enum { TYPE_NAME = 1, TYPE_NAMESPACE = 2, TYPE_METHODS = 5, NESTING_INNER = 0, NESTING_OUTER = 1 };

struct assembly {
    struct buffer metadata_bytes, pdb_bytes;
    struct metadata metadata, pdb;
    struct id_map types;     // the key of a name, to its row
    struct id_map documents; // a row, to an index into `paths`
    VEC(const char *) paths;
    struct arena arena;
    sequence_points points; // scratch
};

struct pdb_reference {
    uint8_t id[PDB_ID_BYTES];
    const char *path; // where the compiler wrote it; NULL if it wrote none
    struct cursor embedded;
};

// entry    = u32 stamp:u32 u16 minor_version:u16 type:u32 size:u32 rva:u32 file_offset:u32
// codeview = "RSDS" guid age:u32 path:str
static struct pdb_reference find_pdb(const struct pe_file *pe)
{
    enum { CODEVIEW = 2, EMBEDDED = 17, PORTABLE_VERSION = 0x504d };
    struct pdb_reference found = {0};
    for (struct cursor all = pe_directory_bytes(pe, pe->debug); cursor_left(&all);) {
        cursor_u32(&all);
        const uint8_t *stamp = cursor_take(&all, 4);
        uint32_t minor_version = cursor_u32(&all) >> 16, type = cursor_u32(&all);
        uint32_t size = cursor_u32(&all);
        cursor_u32(&all);
        struct cursor file = pe->bytes;
        cursor_take(&file, cursor_u32(&all));
        struct cursor data = cursor_slice(&file, size);
        if (type == EMBEDDED)
            found.embedded = data;
        if (type != CODEVIEW || minor_version != PORTABLE_VERSION)
            continue;
        cursor_u32(&data);
        const uint8_t *guid = cursor_take(&data, METADATA_GUID_BYTES);
        cursor_u32(&data);
        const char *path = cursor_string(&data);
        if (data.failed || all.failed)
            continue;
        memcpy(mempcpy(found.id, guid, METADATA_GUID_BYTES), stamp,
               PDB_ID_BYTES - METADATA_GUID_BYTES);
        found.path = path;
    }
    return found;
}

// embedded = "MPDB" size:u32 deflated
static void inflate_pdb(struct cursor c, struct buffer *ret)
{
    enum { MAX_BYTES = 256 << 20, BEST_RATIO = 1032 };
    cursor_u32(&c);
    uint32_t size = cursor_u32(&c);
    z_stream stream = {.next_in = (uint8_t *)c.data + c.pos, .avail_in = (uInt)cursor_left(&c)};
    if (size > MAX_BYTES || size / BEST_RATIO > stream.avail_in ||
        inflateInit2(&stream, -MAX_WBITS) != Z_OK)
        return;
    vec_reserve(ret, size);
    stream.next_out = ret->items;
    stream.avail_out = size;
    ret->count = inflate(&stream, Z_FINISH) == Z_STREAM_END ? stream.total_out : 0;
    inflateEnd(&stream);
}

static struct cursor over_buffer(const struct buffer *bytes)
{
    return cursor_over(bytes->items, bytes->count, HOST_IS_BIG_ENDIAN);
}

static bool read_pdb(struct assembly *assembly, const struct pe_file *pe,
                     read_beside_function *read_beside, void *context, struct error *err)
{
    struct pdb_reference reference = find_pdb(pe);
    if (!reference.path)
        return fail(err, ERR_ABSENT, "it was built without a portable PDB");
    const char *name = path_basename(reference.path);
    name = strrchr(name, '\\') ? strrchr(name, '\\') + 1 : name;
    if (reference.embedded.data)
        inflate_pdb(reference.embedded, &assembly->pdb_bytes);
    else if (!read_beside(context, name, &assembly->pdb_bytes))
        return fail(err, ERR_ABSENT, "%s is not beside it", name);
    return pdb_read(over_buffer(&assembly->pdb_bytes), reference.id, &assembly->pdb) ||
           fail(err, ERR_MALFORMED, "%s is damaged, or from another build", name);
}

// header = size:u32 version:u32 metadata_rva:u32 metadata_size:u32 ...
static bool read_metadata(struct assembly *assembly, const struct pe_file *pe, struct error *err)
{
    struct cursor header = pe_directory_bytes(pe, pe->managed);
    cursor_u64(&header);
    struct pe_directory place = {.rva = cursor_u32(&header)};
    place.size = cursor_u32(&header);
    struct cursor bytes = pe_directory_bytes(pe, place);
    buffer_bytes(&assembly->metadata_bytes, bytes.data, cursor_left(&bytes));
    return (metadata_read(over_buffer(&assembly->metadata_bytes), &assembly->metadata) &&
            assembly_build_id(assembly, &(int64_t){0})) ||
           fail(err, ERR_MALFORMED, "its metadata is damaged, or of an unknown kind");
}

static const char *text_at(const struct assembly *assembly, enum table table, uint32_t row,
                           unsigned column)
{
    return metadata_string(&assembly->metadata,
                           metadata_cell(&assembly->metadata, table, row, column));
}

// The table is sorted by the inner type. 0 if it is not nested.
static uint32_t outer_type(const struct metadata *metadata, uint32_t type)
{
    size_t count = metadata->tables[TABLE_NESTING].count;
    uint32_t row = 1 + (uint32_t)count_before(i, count,
                                              metadata_cell(metadata, TABLE_NESTING,
                                                            (uint32_t)i + 1, NESTING_INNER) < type);
    return metadata_cell(metadata, TABLE_NESTING, row, NESTING_INNER) == type
               ? metadata_cell(metadata, TABLE_NESTING, row, NESTING_OUTER)
               : 0;
}

static void append_type_name(const struct assembly *assembly, uint32_t type, unsigned depth,
                             struct buffer *ret)
{
    enum { MAX_DEPTH = 16 };
    uint32_t outer = depth < MAX_DEPTH ? outer_type(&assembly->metadata, type) : 0;
    const char *space = text_at(assembly, TABLE_TYPE, type, TYPE_NAMESPACE);
    if (outer)
        append_type_name(assembly, outer, depth + 1, ret);
    buffer_format(ret, "%s%s%s%s", outer ? "+" : "", space, *space ? "." : "",
                  text_at(assembly, TABLE_TYPE, type, TYPE_NAME));
}

// The runtime puts a backslash before some characters of a type's name.
static uint64_t type_key(struct slice name)
{
    uint64_t key = 0;
    for (size_t i = 0; i < name.length; i++)
        key = name.text[i] == '\\' ? key : hash_pair(key, (uint8_t)name.text[i]);
    return key;
}

static void index_types(struct assembly *assembly)
{
    CLEANUP(buffer_free) struct buffer name = {0};
    for (uint32_t row = assembly->metadata.tables[TABLE_TYPE].count; row; row--) {
        name.count = 0;
        append_type_name(assembly, row, 0, &name);
        *id_map_slot(&assembly->types, type_key((struct slice){(char *)name.items, name.count})) =
            row;
    }
}

struct assembly *assembly_read(struct cursor file, read_beside_function *read_beside, void *context,
                               struct error *err)
{
    struct pe_file pe;
    if (!pe_file_read(file.data, file.end, &pe)) {
        error_set(err, ERR_ABSENT, "it is no assembly");
        return NULL;
    }
    struct assembly *assembly = xcalloc(1, sizeof *assembly);
    if (!read_pdb(assembly, &pe, read_beside, context, err) || !read_metadata(assembly, &pe, err)) {
        assembly_destroy(assembly);
        return NULL;
    }
    index_types(assembly);
    return assembly;
}

void assembly_destroy(struct assembly *assembly)
{
    if (!assembly)
        return;
    buffer_free(&assembly->metadata_bytes);
    buffer_free(&assembly->pdb_bytes);
    id_map_free(&assembly->types);
    id_map_free(&assembly->documents);
    vec_free(&assembly->paths);
    vec_free(&assembly->points);
    arena_free(&assembly->arena);
    free(assembly);
}

const uint8_t *assembly_build_id(const struct assembly *assembly, int64_t *ret_distance)
{
    const struct metadata *metadata = &assembly->metadata;
    const uint8_t *id =
        metadata_guid(metadata, metadata_cell(metadata, TABLE_MODULE, 1, MODULE_ID));
    const char *name = text_at(assembly, TABLE_ASSEMBLY, 1, ASSEMBLY_NAME);
    if (!id || !*name)
        return NULL;
    *ret_distance = id - (const uint8_t *)name;
    return id;
}

struct rows {
    uint32_t first, end;
};

// A type's methods run up to the next type's first.
static struct rows methods_of(const struct assembly *assembly, struct slice type_name)
{
    const struct metadata *metadata = &assembly->metadata;
    uint32_t type = id_map_get(&assembly->types, type_key(type_name));
    if (type == NO_ID)
        return (struct rows){0};
    uint32_t next = metadata_cell(metadata, TABLE_TYPE, type + 1, TYPE_METHODS);
    uint32_t end = metadata->tables[TABLE_METHOD].count + 1;
    return (struct rows){metadata_cell(metadata, TABLE_TYPE, type, TYPE_METHODS),
                         next ? MIN(next, end) : end};
}

static bool is_named(const struct assembly *assembly, uint32_t row, struct slice name)
{
    const char *own = text_at(assembly, TABLE_METHOD, row, METHOD_NAME);
    return strncmp(own, name.text, name.length) == 0 && !own[name.length];
}

bool assembly_method_is(const struct assembly *assembly, uint32_t row,
                        const struct method_name *name)
{
    struct rows rows = methods_of(assembly, name->type);
    return rows.first <= row && row < rows.end && is_named(assembly, row, name->method);
}

static const char *document_path(struct assembly *assembly, uint32_t document)
{
    uint32_t index = id_map_number(&assembly->documents, document);
    if (index == assembly->paths.count) {
        CLEANUP(buffer_free) struct buffer text = {0};
        const char *path = pdb_document_path(&assembly->pdb, document, &text);
        vec_push(&assembly->paths, path ? arena_text(&assembly->arena, path, text.count) : NULL);
    }
    return assembly->paths.items[index];
}

const char *assembly_method_file(struct assembly *assembly, const struct method_name *name)
{
    uint32_t document = 0;
    for (struct rows rows = methods_of(assembly, name->type); rows.first < rows.end; rows.first++) {
        if (!is_named(assembly, rows.first, name->method))
            continue;
        pdb_sequence_points(&assembly->pdb, rows.first, &assembly->points);
        const struct sequence_point *first = vec_find(point, &assembly->points, point->line);
        if (first && document && first->document != document)
            return NULL;
        document = first ? first->document : document;
    }
    return document ? document_path(assembly, document) : NULL;
}

void assembly_positions(struct assembly *assembly, uint32_t row, const il_bounds *bounds,
                        struct code_position *ret)
{
    pdb_sequence_points(&assembly->pdb, row, &assembly->points);
    const struct sequence_point *points = assembly->points.items;
    vec_each (bound, bounds) {
        size_t count = bound->il_offset == NO_IL ? 0 : assembly->points.count;
        size_t after = count_before(i, count, points[i].offset <= bound->il_offset);
        struct sequence_point point = after ? points[after - 1] : (struct sequence_point){0};
        const char *file = point.line ? document_path(assembly, point.document) : NULL;
        *ret++ = (struct code_position){.offset = bound->offset,
                                        .line = file ? point.line : 0,
                                        .column = file ? point.column : 0,
                                        .inlined = NO_ID,
                                        .file = file};
    }
}
