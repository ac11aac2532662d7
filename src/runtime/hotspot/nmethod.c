// A compiled method's tables: which method, at which line and inlined where, each instruction is
// from.
#include "runtime/hotspot/jvm.h"

#include "base/search.h"
#include "runtime/hotspot/unsigned5.h"

enum { MAX_TABLE_BYTES = 8 << 20, NORMAL_ENTRY_BCI = -1 };

struct extent {
    uint64_t start, end;
};

struct tables {
    struct extent pcs, scopes, metadata;
};

struct scope_reader {
    struct hotspot *jvm;
    struct blob *blob;
    struct buffer scopes, metadata;
    struct id_map by_offset, by_content; // to indexes into the blob's scopes
};

// Up to Java 22 all three follow the code. Then two moved out of the code cache, and in 25 the
// third.
static struct tables find_tables(struct hotspot *jvm, const struct blob *blob)
{
    const struct hotspot_layout *layout = &jvm->layout;
    struct remote_memory *memory = jvm->memory;
    uint64_t header = blob->header;
    uint32_t pcs_offset = remote_u32(memory, header + layout->nmethod.pcs_offset);
    if (layout->nmethod.immutable_data == ABSENT) {
        uint64_t scopes = layout->nmethod.scopes_begin != ABSENT
                              ? remote_u64(memory, header + layout->nmethod.scopes_begin)
                              : header + remote_u32(memory, header + layout->nmethod.scopes_offset);
        return (struct tables){
            .metadata = {header + remote_u32(memory, header + layout->nmethod.metadata_offset),
                         scopes},
            .scopes = {scopes, header + pcs_offset},
            .pcs = {header + pcs_offset,
                    header + remote_u32(memory, header + layout->nmethod.dependencies_offset)},
        };
    }
    uint64_t data = remote_u64(memory, header + layout->nmethod.immutable_data);
    uint64_t scopes = data + remote_u32(memory, header + layout->nmethod.scopes_offset);
    struct tables tables = {
        .pcs = {data + pcs_offset, scopes},
        .scopes = {scopes, data + remote_u32(memory, header + layout->nmethod.immutable_size)},
    };
    if (layout->nmethod.metadata_offset != ABSENT) {
        tables.metadata = (struct extent){
            blob->end + remote_u16(memory, header + layout->nmethod.metadata_offset),
            header + remote_u32(memory, header + layout->blob.size)};
        return tables;
    }
    data = remote_u64(memory, header + layout->blob.mutable_data);
    tables.metadata =
        (struct extent){data + remote_u32(memory, header + layout->blob.relocation_size),
                        data + remote_u32(memory, header + layout->blob.mutable_size)};
    return tables;
}

static bool read_table(struct hotspot *jvm, struct extent extent, struct buffer *ret)
{
    uint64_t size = extent.end - extent.start;
    if (size > MAX_TABLE_BYTES)
        return false;
    vec_reserve(ret, size);
    ret->count = size;
    return !size || remote_memory_read(jvm->memory, extent.start, ret->items, size);
}

// Scopes that differ only in what is of no use here become one.
static uint32_t add_scope(struct scope_reader *reader, struct scope scope)
{
    uint64_t key =
        hash_pair((uintptr_t)scope.method + scope.is_entry, key_of_pair(scope.line, scope.caller));
    uint32_t index = id_map_number(&reader->by_content, key);
    if (index == reader->blob->scopes.count)
        vec_push(&reader->blob->scopes, scope);
    return index;
}

// scope = caller_offset method_number bci+1 locals_offset expressions_offset monitors_offset
// Offset 0 is no scope, and a caller comes before its callees. Methods count from 1.
static uint32_t read_scope(struct scope_reader *reader, uint32_t offset, unsigned depth)
{
    uint32_t known = id_map_get(&reader->by_offset, offset);
    if (known != NO_ID || !offset || depth == MAX_INLINE_DEPTH)
        return known;
    unsigned version = reader->jvm->layout.version;
    struct cursor c = cursor_over(reader->scopes.items, reader->scopes.count, false);
    cursor_take(&c, offset);
    uint32_t caller_offset = cursor_unsigned5(&c, version);
    uint32_t number = cursor_unsigned5(&c, version);
    uint32_t state = cursor_unsigned5(&c, version), bci = MAX(state, 1u) - 1;
    for (int i = 0; i < 3 && !state; i++)
        state = cursor_unsigned5(&c, version);
    if (c.failed || caller_offset >= offset || !number || number > reader->metadata.count / WORD)
        return NO_ID;
    uint64_t address = load_u64(reader->metadata.items + (size_t)(number - 1) * WORD, false);
    struct scope scope = {.method = method_of_code(reader->jvm, address),
                          .caller = read_scope(reader, caller_offset, depth + 1),
                          .is_entry = !state};
    if (!scope.method || bci > scope.method->code_size ||
        (caller_offset ? scope.caller == NO_ID : scope.method != reader->blob->method))
        return NO_ID;
    scope.line = method_line(scope.method, bci);
    return *id_map_slot(&reader->by_offset, offset) = add_scope(reader, scope);
}

static bool read_pcs(struct hotspot *jvm, struct blob *blob)
{
    const struct hotspot_layout *layout = &jvm->layout;
    struct tables tables = find_tables(jvm, blob);
    struct scope_reader reader = {.jvm = jvm, .blob = blob};
    CLEANUP(buffer_free) struct buffer pcs = {0};
    bool ok = read_table(jvm, tables.pcs, &pcs) && read_table(jvm, tables.scopes, &reader.scopes) &&
              read_table(jvm, tables.metadata, &reader.metadata);
    uint32_t previous = 0;
    for (size_t at = 0; ok && pcs.count - at >= layout->pc_desc.size; at += layout->pc_desc.size) {
        uint32_t offset = load_u32(pcs.items + at + layout->pc_desc.pc_offset, false);
        uint32_t scope = load_u32(pcs.items + at + layout->pc_desc.scope_offset, false);
        // The first and the last entries lie outside the code.
        if (offset <= previous || offset > blob->end - blob->start)
            continue;
        vec_push(&blob->pcs, (struct pc_desc){offset, read_scope(&reader, scope, 0)});
        previous = offset;
    }
    buffer_free(&reader.scopes);
    buffer_free(&reader.metadata);
    id_map_free(&reader.by_offset);
    id_map_free(&reader.by_content);
    return ok;
}

static uint64_t within_code(const struct blob *blob, uint64_t address)
{
    return address >= blob->start && address < blob->end ? address : 0;
}

bool nmethod_read(struct hotspot *jvm, struct blob *blob)
{
    const struct hotspot_layout *layout = &jvm->layout;
    struct remote_memory *memory = jvm->memory;
    uint64_t header = blob->header;
    blob->method = method_of_code(jvm, remote_u64(memory, header + layout->nmethod.method));
    blob->level = remote_u8(memory, header + layout->nmethod.level);
    blob->orig_pc_offset = remote_u32(memory, header + layout->nmethod.orig_pc_offset);
    blob->call_stubs =
        within_code(blob, header + remote_u32(memory, header + layout->nmethod.stub_offset));
    blob->exception_handler =
        within_code(blob, header + remote_u32(memory, header + layout->nmethod.exception_offset));
    if ((int32_t)remote_u32(memory, header + layout->nmethod.entry_bci) != NORMAL_ENTRY_BCI)
        blob->osr_entry = within_code(blob, remote_u64(memory, header + layout->nmethod.osr_entry));
    for (size_t i = 0; i < COUNT_OF(blob->deopt_handlers); i++)
        blob->deopt_handlers[i] = within_code(
            blob, layout->nmethod.deopt_begin[i] != ABSENT
                      ? remote_u64(memory, header + layout->nmethod.deopt_begin[i])
                      : header + remote_u32(memory, header + layout->nmethod.deopt_offset[i]));
    if (!blob->method)
        return false;
    blob->name = blob->method->name;
    return read_pcs(jvm, blob);
}

const struct pc_desc *nmethod_pc_desc(const struct blob *blob, uint64_t address)
{
    uint64_t offset = address - blob->start;
    size_t index = count_before(i, blob->pcs.count, blob->pcs.items[i].offset < offset);
    bool is_found = index < blob->pcs.count && blob->pcs.items[index].offset == offset;
    return is_found ? &blob->pcs.items[index] : NULL;
}
