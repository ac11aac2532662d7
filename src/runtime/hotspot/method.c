// A Method's name, source file and lines.
#include "runtime/hotspot/jvm.h"

#include "agent/java_names.h"
#include "base/search.h"
#include "base/text.h"
#include "runtime/hotspot/unsigned5.h"

enum { HAS_LINE_TABLE = 1, MAX_LINE_TABLE_BYTES = 1 << 18 };

// Redefining a class frees methods too, but is not counted as unloading.
#define METHOD_PATIENCE_NS (2 * NS_PER_SECOND)

static const char *read_symbol(struct hotspot *jvm, uint64_t symbol, struct buffer *ret)
{
    size_t length = remote_u16(jvm->memory, symbol + jvm->layout.symbol.length);
    ret->count = 0;
    buffer_zeros(ret, length);
    // The JVM's modified UTF-8 has no zero bytes.
    bool ok =
        length &&
        remote_memory_read(jvm->memory, symbol + jvm->layout.symbol.body, ret->items, length) &&
        !memchr(ret->items, '\0', length);
    return ok ? buffer_text(ret) : NULL;
}

const char *read_pool_symbol(struct hotspot *jvm, uint64_t pool, uint32_t index, struct buffer *ret)
{
    const struct hotspot_layout *layout = &jvm->layout;
    if (!index || index >= remote_u32(jvm->memory, pool + layout->pool.length))
        return NULL;
    uint64_t slot = pool + layout->pool.header_size + (uint64_t)index * WORD;
    // Older versions mark some entries in the lowest bit.
    return read_symbol(jvm, remote_u64(jvm->memory, slot) & ~UINT64_C(1), ret);
}

// The class as JVMTI spells it, "Lpkg/Name;". A hidden class has a dot there before its address,
// and a plus sign here. The caller frees it.
static char *read_class_type(struct hotspot *jvm, uint64_t klass)
{
    enum { ADDRESS_DIGITS = 16 };
    CLEANUP(buffer_free) struct buffer text = {0};
    const char *name =
        read_symbol(jvm, remote_u64(jvm->memory, klass + jvm->layout.klass.name), &text);
    if (!name)
        return NULL;
    char *type = xasprintf("L%s;", name), *plus = strrchr(type, '+');
    if (plus && starts_with(plus, "+0x") && strlen(plus) == strlen("+0x;") + ADDRESS_DIGITS)
        *plus = '.';
    return type;
}

static bool read_names(struct hotspot *jvm, uint64_t const_method, struct method *ret)
{
    const struct hotspot_layout *layout = &jvm->layout;
    struct remote_memory *memory = jvm->memory;
    uint64_t pool = remote_u64(memory, const_method + layout->method.constants);
    uint64_t klass = remote_u64(memory, pool + layout->pool.holder);
    // A redefined class has a new pool, while its old methods run on with theirs.
    uint64_t newest_pool = remote_u64(memory, klass + layout->klass.constants);
    if (!klass || remote_u64(memory, newest_pool + layout->pool.holder) != klass)
        return false;
    CLEANUP(buffer_free) struct buffer first = {0}, second = {0};
    const char *name =
        read_pool_symbol(jvm, pool, remote_u16(memory, const_method + layout->method.name), &first);
    const char *descriptor = read_pool_symbol(
        jvm, pool, remote_u16(memory, const_method + layout->method.signature), &second);
    AUTO_FREE char *type = read_class_type(jvm, klass);
    if (!name || !descriptor || *descriptor != '(' || !type)
        return false;
    AUTO_FREE char *whole_name = java_method_name(type, name, descriptor);
    uint64_t file_index_at = layout->pool.source_file != ABSENT
                                 ? newest_pool + layout->pool.source_file
                                 : klass + layout->klass.source_file;
    const char *file =
        read_pool_symbol(jvm, newest_pool, remote_u16(memory, file_index_at), &first);
    AUTO_FREE char *path = file ? java_source_path(type, file) : NULL;
    ret->name = pool_text(&jvm->strings, whole_name);
    ret->file = pool_text(&jvm->strings, path);
    ret->pool_cache = remote_u64(memory, pool + layout->pool.cache);
    return ret->name;
}

static int compare_lines(const void *first, const void *second)
{
    const struct method_line *a = first, *b = second;
    return a->bci != b->bci ? COMPARE(a->bci, b->bci) : COMPARE(b->line, a->line);
}

// table = (step | 0xff bci_step:signed5 line_step:signed5)* 0
// A step has the bytecode index's in its upper five bits, and the line's in the lower three.
static void read_lines(struct hotspot *jvm, uint64_t const_method, struct method *method)
{
    const struct hotspot_layout *layout = &jvm->layout;
    uint64_t start = method->bytecodes + method->code_size;
    uint64_t words = remote_u32(jvm->memory, const_method + layout->method.words);
    size_t size =
        MIN(subtract_saturating(const_method + words * WORD, start), MAX_LINE_TABLE_BYTES);
    if (!size || !(remote_u8(jvm->memory, const_method + layout->method.flags) & HAS_LINE_TABLE))
        return;
    AUTO_FREE uint8_t *bytes = xmalloc(size);
    remote_memory_read(jvm->memory, start, bytes, size);
    struct cursor c = cursor_over(bytes, size, false);
    VEC(struct method_line) lines = {0};
    struct method_line entry = {0};
    for (uint8_t step; (step = cursor_u8(&c));) {
        entry.bci += step == 0xff ? cursor_signed5(&c, layout->version) : step >> 3u;
        entry.line += step == 0xff ? cursor_signed5(&c, layout->version) : step & 7u;
        c.failed |= entry.bci > method->code_size || entry.line > UINT16_MAX;
        vec_push(&lines, entry);
    }
    if (!c.failed && lines.count) {
        vec_sort(&lines, compare_lines);
        method->lines = arena_copy(&jvm->arena, lines.items, lines.count * sizeof entry);
        method->line_count = (uint32_t)lines.count;
    }
    vec_free(&lines);
}

static bool is_same_method(const struct method *a, const struct method *b)
{
    return a->name == b->name && a->file == b->file && a->bytecodes == b->bytecodes &&
           a->code_size == b->code_size && a->pool_cache == b->pool_cache;
}

static struct method *known_method(const struct hotspot *jvm, uint64_t address)
{
    uint32_t id = id_map_get(&jvm->method_ids, address);
    return id == NO_ID ? NULL : jvm->methods.items[id];
}

static struct method *read_method(struct hotspot *jvm, uint64_t address, struct method *known)
{
    const struct hotspot_layout *layout = &jvm->layout;
    uint64_t const_method = remote_u64(jvm->memory, address + layout->method.const_method);
    struct method method = {
        .address = address,
        .bytecodes = const_method + layout->method.header_size,
        .code_size = remote_u16(jvm->memory, const_method + layout->method.code_size),
    };
    if (!read_names(jvm, const_method, &method))
        return NULL;
    if (known && is_same_method(known, &method)) {
        lifetime_extend(jvm, &known->lifetime);
        return known;
    }
    read_lines(jvm, const_method, &method);
    method.lifetime = lifetime_begin(jvm, UNLOADING_CLASSES);
    *id_map_slot(&jvm->method_ids, address) = (uint32_t)jvm->methods.count;
    vec_push(&jvm->methods, arena_copy(&jvm->arena, &method, sizeof method));
    return vec_last(&jvm->methods);
}

struct method *method_at(struct hotspot *jvm, uint64_t address, bool must_check)
{
    const struct hotspot_layout *layout = &jvm->layout;
    struct method *known = known_method(jvm, address);
    if (known && lifetime_is_fresh(jvm, known->lifetime, must_check ? 0 : METHOD_PATIENCE_NS))
        return known;
    if (!address || address % WORD)
        return NULL;
    // While no class is unloaded, one look tells that it has not been replaced.
    if (known && !must_check && lifetime_is_fresh(jvm, known->lifetime, UINT64_MAX) &&
        known->bytecodes == remote_u64(jvm->memory, address + layout->method.const_method) +
                                layout->method.header_size) {
        lifetime_extend(jvm, &known->lifetime);
        return known;
    }
    return read_method(jvm, address, known);
}

// Code may be newer than the sample that led to it, and its method may be in an old one's place.
struct method *method_of_code(struct hotspot *jvm, uint64_t address)
{
    struct method *known = known_method(jvm, address);
    if (known && known->lifetime.alive_ns < jvm->unloadings[UNLOADING_CLASSES].quiet_since_ns)
        return read_method(jvm, address, known);
    return method_at(jvm, address, false);
}

uint32_t method_line(const struct method *method, uint32_t bci)
{
    size_t count = count_before(i, method->line_count, method->lines[i].bci <= bci);
    return count ? method->lines[count - 1].line : 0;
}
