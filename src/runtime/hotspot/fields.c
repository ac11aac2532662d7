// Where an object of a class has a field.
#include "runtime/hotspot/jvm.h"

#include "base/text.h"
#include "runtime/hotspot/unsigned5.h"

enum { ARRAY_ITEMS_AT = 4, MAX_TABLE_BYTES = 1 << 14 };

// The bits of a field's flags that each add a number to the stream.
enum { IS_INITIALIZED = 1, IS_INJECTED = 2, IS_GENERIC = 4, IS_CONTENDED = 16 };

struct field_search {
    struct hotspot *jvm;
    uint64_t pool;
    const char *name;
    struct cursor table;
};

static bool has_name(const struct field_search *search, uint32_t index)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    const char *name = read_pool_symbol(search->jvm, search->pool, index, &text);
    return name && text_equal(name, search->name);
}

// field = access:u16 name:u16 signature:u16 initial_value:u16 tagged_offset:u32
static uint32_t search_array(struct field_search *search)
{
    enum { TAG_BITS = 2 };
    for (struct cursor *c = &search->table; cursor_left(c);) {
        cursor_u16(c);
        uint32_t name = cursor_u16(c);
        cursor_u32(c);
        uint32_t offset = cursor_u32(c) >> TAG_BITS;
        if (has_name(search, name))
            return offset;
    }
    return 0;
}

// stream = java_field_count injected_field_count (name signature offset access flags optional*)*
static uint32_t search_stream(struct field_search *search)
{
    struct cursor *c = &search->table;
    unsigned version = search->jvm->layout.version;
    uint32_t count = cursor_unsigned5(c, version);
    cursor_unsigned5(c, version);
    while (count-- && !c->failed) {
        uint32_t name = cursor_unsigned5(c, version);
        cursor_unsigned5(c, version);
        uint32_t offset = cursor_unsigned5(c, version);
        cursor_unsigned5(c, version);
        uint32_t flags = cursor_unsigned5(c, version);
        for (int i = __builtin_popcount(flags & (IS_INITIALIZED | IS_GENERIC | IS_CONTENDED)); i--;)
            cursor_unsigned5(c, version);
        if (!(flags & IS_INJECTED) && has_name(search, name))
            return offset;
    }
    return 0;
}

uint32_t field_offset(struct hotspot *jvm, uint64_t klass, const char *name)
{
    const struct hotspot_layout *layout = &jvm->layout;
    bool is_stream = layout->klass.field_stream != ABSENT;
    uint64_t array = remote_u64(
        jvm->memory, klass + (is_stream ? layout->klass.field_stream : layout->klass.fields));
    size_t size =
        MIN((uint64_t)remote_u32(jvm->memory, array) * (is_stream ? 1 : 2), MAX_TABLE_BYTES);
    AUTO_FREE uint8_t *bytes = xmalloc(size + 1);
    remote_memory_read(jvm->memory, array + ARRAY_ITEMS_AT, bytes, size);
    struct field_search search = {.jvm = jvm,
                                  .pool = remote_u64(jvm->memory, klass + layout->klass.constants),
                                  .name = name,
                                  .table = cursor_over(bytes, size, false)};
    return is_stream ? search_stream(&search) : search_array(&search);
}
