// The names of routines that share a blob, such as jbyte_disjoint_arraycopy. The JVM keeps them in
// a list that it neither describes nor exports. It is known by its content: it leads to the call
// stub.
#include "runtime/hotspot/jvm.h"

#include "base/text.h"

enum { MAX_ROUTINES = 2048, MAX_BSS_BYTES = 16 << 20, MAX_ROUTINE_BYTES = 1 << 20 };

struct routine {
    uint64_t next, name, start, end;
};

// StubCodeDesc = next group name [index, in Java 8] begin end
static bool read_routine(struct hotspot *jvm, uint64_t address, struct routine *ret)
{
    uint64_t words[6];
    size_t begin = jvm->layout.version == 8 ? 4 : 3;
    if (!remote_memory_read(jvm->memory, address, words, (begin + 2) * WORD))
        return false;
    *ret = (struct routine){
        .next = words[0], .name = words[2], .start = words[begin], .end = words[begin + 1]};
    return code_cache_holds(jvm, ret->start);
}

static bool leads_to_call_stub(struct hotspot *jvm, uint64_t address)
{
    struct routine routine = {.next = address};
    for (size_t i = 0; i < MAX_ROUTINES && read_routine(jvm, routine.next, &routine); i++) {
        char name[16];
        if (routine.start < jvm->call_stub_return && jvm->call_stub_return < routine.end)
            return remote_memory_read_text(jvm->memory, routine.name, name, sizeof name) &&
                   text_equal(name, "call_stub");
    }
    return false;
}

static uint64_t find_list(struct hotspot *jvm)
{
    uint64_t start = (jvm->library.bss_start + WORD - 1) / WORD * WORD;
    size_t count = MIN(subtract_saturating(jvm->library.bss_end, start), MAX_BSS_BYTES) / WORD;
    AUTO_FREE uint64_t *words = xcalloc(count + 1, WORD);
    remote_memory_read(jvm->memory, start, words, count * WORD);
    for (size_t i = 0; i < count; i++) {
        // It points to what malloc gave.
        bool may_be_list = words[i] >= 1 << 16 && words[i] < MADE_UP_ADDRESSES &&
                           words[i] % 16 == 0 && !code_cache_holds(jvm, words[i]);
        if (may_be_list && leads_to_call_stub(jvm, words[i]))
            return start + i * WORD;
    }
    return 0;
}

static void add_routine(struct hotspot *jvm, const struct routine *routine)
{
    char name[128];
    struct range other;
    if (routine->end <= routine->start || routine->end - routine->start > MAX_ROUTINE_BYTES ||
        range_set_first(&jvm->stubs.ranges, routine->start, routine->end, &other) ||
        !remote_memory_read_text(jvm->memory, routine->name, name, sizeof name))
        return;
    const struct blob *blob = blob_add(jvm, (struct blob){.kind = BLOB_STUB,
                                                          .name = pool_text(&jvm->strings, name),
                                                          .start = routine->start,
                                                          .end = routine->end});
    range_set_add(&jvm->stubs.ranges, (struct range){blob->start, blob->end, blob->id});
}

// The newest comes first, and has no end while it is being generated.
static void read_new_routines(struct hotspot *jvm)
{
    if (!jvm->stubs.was_sought && jvm->call_stub_return) {
        jvm->stubs.list = find_list(jvm);
        jvm->stubs.was_sought = true;
    }
    struct routine routine = {.next = remote_u64(jvm->memory, jvm->stubs.list)};
    uint64_t newest = 0;
    for (size_t i = 0; i < MAX_ROUTINES && routine.next != jvm->stubs.newest; i++) {
        uint64_t address = routine.next;
        if (!read_routine(jvm, address, &routine))
            break;
        newest = !newest && routine.end ? address : newest;
        add_routine(jvm, &routine);
    }
    jvm->stubs.newest = newest ? newest : jvm->stubs.newest;
}

// What lies between the named routines goes by the blob's name, in pieces that overlap none of
// them.
static struct blob *add_gap(struct hotspot *jvm, const struct blob *routines, uint64_t address)
{
    struct blob gap = {
        .kind = BLOB_STUB, .name = routines->name, .start = routines->start, .end = routines->end};
    struct range other;
    while (gap.start < address && range_set_first(&jvm->stubs.ranges, gap.start, address, &other))
        gap.start = other.end;
    if (range_set_first(&jvm->stubs.ranges, address, gap.end, &other))
        gap.end = other.start;
    struct blob *blob = blob_add(jvm, gap);
    range_set_add(&jvm->stubs.ranges, (struct range){blob->start, blob->end, blob->id});
    return blob;
}

struct blob *routine_at(struct hotspot *jvm, struct blob *routines, uint64_t address)
{
    struct range range;
    if (!range_set_first(&jvm->stubs.ranges, address, address + 1, &range))
        read_new_routines(jvm);
    struct blob *blob = range_set_first(&jvm->stubs.ranges, address, address + 1, &range)
                            ? jvm->blobs.items[range.id]
                            : add_gap(jvm, routines, address);
    if (!blob->bytes) {
        blob->bytes = xmalloc(blob->end - blob->start);
        remote_memory_read(jvm->memory, blob->start, blob->bytes, blob->end - blob->start);
    }
    return blob;
}
