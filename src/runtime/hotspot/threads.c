// Java's threads, and their names, of which the kernel keeps only 15 bytes.
#include "runtime/hotspot/jvm.h"

#include "os/proc.h"

enum { MAX_THREADS = 1 << 16, MAX_NAME_UNITS = 256, MAX_SEARCH_DOUBLINGS = 10 };

#define FIRST_SEARCH_PAUSE_NS (20 * NS_PER_MS)

uint32_t java_thread_tid(struct hotspot *jvm, uint64_t thread)
{
    uint64_t os_thread = remote_u64(jvm->memory, thread + jvm->layout.thread.os_thread);
    return remote_u32(jvm->memory, os_thread + jvm->layout.thread.tid);
}

static struct java_thread *entry_of(struct hotspot *jvm, uint32_t tid)
{
    uint32_t id = id_map_number(&jvm->thread_ids, tid);
    if (id == jvm->threads.count)
        vec_push(&jvm->threads, (struct java_thread){0});
    return &jvm->threads.items[id];
}

// From the newest on. Those that it passes are noted, so that many threads take one search.
static void search_threads(struct hotspot *jvm, uint32_t wanted_tid)
{
    const struct hotspot_layout *layout = &jvm->layout;
    struct remote_memory *memory = jvm->memory;
    bool is_linked = layout->thread.first != ABSENT;
    uint64_t list = remote_u64(memory, layout->thread.list);
    uint64_t items = remote_u64(memory, list + layout->thread.list_items);
    uint64_t left = is_linked
                        ? MAX_THREADS
                        : MIN(remote_u32(memory, list + layout->thread.list_length), MAX_THREADS);
    for (uint64_t link = layout->thread.first; left--;) {
        uint64_t thread = remote_u64(memory, is_linked ? link : items + left * WORD);
        if (!thread)
            return;
        uint32_t tid = java_thread_tid(jvm, thread);
        entry_of(jvm, tid)->address = thread;
        if (tid == wanted_tid)
            return;
        link = thread + layout->thread.next;
    }
}

uint64_t java_thread_of(struct hotspot *jvm, uint32_t outer_tid)
{
    struct proc_status status = {.inner_pid = outer_tid};
    if (jvm->has_own_tids && !proc_read_status(outer_tid, &status))
        return 0;
    uint32_t tid = status.inner_pid;
    struct java_thread *entry = entry_of(jvm, tid);
    if (entry->address && java_thread_tid(jvm, entry->address) != tid)
        *entry = (struct java_thread){0};
    // The collector's threads are in no list, and a new thread is not yet.
    if (entry->address || jvm->time_ns < entry->next_search_ns)
        return entry->address;
    entry->next_search_ns = jvm->time_ns + (FIRST_SEARCH_PAUSE_NS << entry->searches);
    entry->searches = MIN(entry->searches + 1, MAX_SEARCH_DOUBLINGS);
    search_threads(jvm, tid);
    return entry_of(jvm, tid)->address;
}

// An array's header is the mark word and, unless that holds it too, the class.
static void read_object_layout(struct hotspot *jvm)
{
    const struct hotspot_layout *layout = &jvm->layout;
    struct remote_memory *memory = jvm->memory;
    uint64_t string = remote_u64(memory, layout->klass.string);
    uint32_t length_at = hotspot_flag(memory, layout, "UseCompactObjectHeaders", false)     ? 8
                         : hotspot_flag(memory, layout, "UseCompressedClassPointers", true) ? 12
                                                                                            : 16;
    jvm->objects = (struct object_layout){
        .has_narrow_references = hotspot_flag(memory, layout, "UseCompressedOops", false),
        .has_colored_references =
            hotspot_flag(memory, layout, "UseZGC", false) &&
            hotspot_flag(memory, layout, "ZGenerational", layout->version > 21),
        .thread_name = field_offset(jvm, remote_u64(memory, layout->klass.thread), "name"),
        .string_value = field_offset(jvm, string, "value"),
        .string_coder = field_offset(jvm, string, "coder"),
        .array_length = length_at,
        .array_items = length_at == 16 && layout->version < 23 ? 24 : length_at + 4,
    };
}

// Generational ZGC keeps a color below the address. On x86-64 its highest bit tells its width.
static uint64_t read_wide_reference(struct hotspot *jvm, uint64_t address)
{
    enum { FIRST_REMAP_BIT = 12, COLOR_BITS = 16 };
    uint64_t word = remote_u64(jvm->memory, address);
    if (!jvm->objects.has_colored_references)
        return word;
    unsigned remap = (unsigned)(word >> FIRST_REMAP_BIT) | 1u << 3;
    return word >> (jvm->architecture == ARCH_X86_64 ? FIRST_REMAP_BIT + 1 + __builtin_ctz(remap)
                                                     : COLOR_BITS);
}

static uint64_t read_reference(struct hotspot *jvm, uint64_t address)
{
    if (!jvm->objects.has_narrow_references)
        return read_wide_reference(jvm, address);
    uint64_t narrow = remote_u32(jvm->memory, address);
    return narrow ? remote_u64(jvm->memory, jvm->layout.memory.base) +
                        (narrow << remote_u32(jvm->memory, jvm->layout.memory.shift) % 32)
                  : 0;
}

static void append_utf8(struct buffer *out, uint32_t point)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int extra = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    buffer_u8(out, (uint8_t)(leads[extra] | point >> 6 * extra));
    while (extra--)
        buffer_u8(out, (uint8_t)(0x80 | (point >> 6 * extra & 0x3f)));
}

// A string holds Latin-1 or UTF-16, in an array of bytes; in Java 8, UTF-16 in one of characters.
static bool read_string(struct hotspot *jvm, uint64_t string, struct buffer *ret)
{
    const struct object_layout *objects = &jvm->objects;
    uint64_t array = read_reference(jvm, string + objects->string_value);
    unsigned is_wide =
        objects->string_coder ? remote_u8(jvm->memory, string + objects->string_coder) : 1;
    size_t count = remote_u32(jvm->memory, array + objects->array_length);
    count >>= objects->string_coder && is_wide;
    uint8_t bytes[2 * MAX_NAME_UNITS];
    if (is_wide > 1 || !count || count > MAX_NAME_UNITS ||
        !remote_memory_read(jvm->memory, array + objects->array_items, bytes, count << is_wide))
        return false;
    for (struct cursor c = cursor_over(bytes, count << is_wide, false); cursor_left(&c);) {
        uint32_t point = is_wide ? cursor_u16(&c) : cursor_u8(&c);
        if (point >> 10 == 0xd800 >> 10)
            point = 0x10000 + ((point & 0x3ff) << 10 | (cursor_u16(&c) & 0x3ffu));
        if (!point || point >> 11 == 0xd800 >> 11)
            return false;
        append_utf8(ret, point);
    }
    return true;
}

static bool read_name(struct hotspot *jvm, uint64_t thread, struct buffer *ret)
{
    enum { FIRST_VERSION_WITH_HANDLE = 16 };
    uint64_t place = thread + jvm->layout.thread.object;
    if (jvm->layout.version >= FIRST_VERSION_WITH_HANDLE)
        place = remote_u64(jvm->memory, place);
    uint64_t object = read_wide_reference(jvm, place);
    return object && read_string(jvm, read_reference(jvm, object + jvm->objects.thread_name), ret);
}

const char *java_thread_name(struct reader *reader, uint32_t tid, uint64_t time_ns)
{
    struct hotspot *jvm = (struct hotspot *)reader;
    uint64_t thread = hotspot_advance(jvm, time_ns) ? java_thread_of(jvm, tid) : 0;
    if (thread && !jvm->objects.thread_name)
        read_object_layout(jvm);
    CLEANUP(buffer_free) struct buffer name = {0};
    if (!thread || !jvm->objects.thread_name || !read_name(jvm, thread, &name))
        return NULL;
    return pool_text(&jvm->strings, buffer_text(&name));
}
