// From an address to its blob.
#include "runtime/hotspot/jvm.h"

#include "base/text.h"

enum {
    FREE_SEGMENT = 0xff,
    MAX_SEGMENT_HOPS = 4096,
    MAX_BLOB_BYTES = 16 << 20,
    MAX_FRAME_WORDS = 1 << 20,
    LAST_VERSION_WITH_SWEEPER = 19,
    SMALL_CACHE_BYTES = 32 << 20,
};

// Up to Java 19 a sweeper frees nmethods too, and nothing counts that. It takes longer than this,
// unless the code cache is small or nearly full.
#define BLOB_PATIENCE_NS (250 * NS_PER_MS)
// Samples, and the storing of their code, are never this far behind.
#define DEAD_DETAILS_NS (10 * NS_PER_SECOND)

static const struct {
    const char *prefix;
    enum blob_kind kind;
} blob_kinds[] = {
    {.prefix = "nmethod", .kind = BLOB_NMETHOD},
    {.prefix = "native nmethod", .kind = BLOB_NMETHOD},
    {.prefix = "Interpreter", .kind = BLOB_INTERPRETER},
    {.prefix = "I2C/C2I adapters", .kind = BLOB_ADAPTERS},
    {.prefix = "SafepointBlob", .kind = BLOB_SAFEPOINT},
    {.prefix = "DeoptimizationBlob", .kind = BLOB_DEOPTIMIZER},
    {.prefix = "UncommonTrapBlob", .kind = BLOB_DEOPTIMIZER},
    {.prefix = "StubRoutines", .kind = BLOB_ROUTINES},
    {.prefix = "MethodHandles adapters", .kind = BLOB_ADAPTERS},
};

static bool add_heap(struct hotspot *jvm, uint64_t address)
{
    const struct hotspot_layout *layout = &jvm->layout;
    struct remote_memory *memory = jvm->memory;
    struct code_heap heap = {
        .start = remote_u64(memory, address + layout->heap.memory + layout->heap.low),
        .limit = remote_u64(memory, address + layout->heap.memory + layout->heap.limit),
        .used_end_at = address + layout->heap.memory + layout->heap.high,
        .segment_map = remote_u64(memory, address + layout->heap.segment_map + layout->heap.low),
        .segment_shift = remote_u32(memory, address + layout->heap.segment_shift),
    };
    if (jvm->heap_count == MAX_CODE_HEAPS || !heap.start || heap.start >= heap.limit ||
        heap.limit > MADE_UP_ADDRESSES || heap.segment_shift < 3 || heap.segment_shift > 16)
        return false;
    jvm->heaps[jvm->heap_count++] = heap;
    return true;
}

bool code_cache_open(struct hotspot *jvm)
{
    const struct hotspot_layout *layout = &jvm->layout;
    jvm->heap_count = 0;
    if (layout->heap.only != ABSENT)
        return add_heap(jvm, remote_u64(jvm->memory, layout->heap.only));
    uint64_t array = remote_u64(jvm->memory, layout->heap.all);
    uint64_t items = remote_u64(jvm->memory, array + layout->growable_array.items);
    uint64_t count = remote_u32(jvm->memory, array + layout->growable_array.length);
    for (uint64_t i = 0; i < count; i++)
        if (!add_heap(jvm, remote_u64(jvm->memory, items + i * WORD)))
            return false;
    return count > 0;
}

static const struct code_heap *heap_of(const struct hotspot *jvm, uint64_t address)
{
    for (const struct code_heap *heap = jvm->heaps; heap < jvm->heaps + jvm->heap_count; heap++)
        if (address >= heap->start && address < heap->limit)
            return heap;
    return NULL;
}

bool code_cache_holds(const struct hotspot *jvm, uint64_t address)
{
    return heap_of(jvm, address);
}

// The header of the blob around the address, or 0. Each byte of a heap's map says how many segments
// to step back.
static uint64_t find_header(struct hotspot *jvm, const struct code_heap *heap, uint64_t address)
{
    uint64_t segment = (address - heap->start) >> heap->segment_shift;
    for (size_t hop = 0; hop < MAX_SEGMENT_HOPS; hop++) {
        uint8_t back = remote_u8(jvm->memory, heap->segment_map + segment);
        if (back == FREE_SEGMENT || back > segment)
            break;
        if (back) {
            segment -= back;
            continue;
        }
        return heap->start + (segment << heap->segment_shift) + jvm->layout.heap.block_size;
    }
    return 0;
}

static const char *read_blob_name(struct hotspot *jvm, uint64_t address)
{
    uint32_t id = id_map_get(&jvm->blob_name_ids, address);
    char name[256];
    if (id == NO_ID) {
        if (!remote_memory_read_text(jvm->memory, address, name, sizeof name) || !*name)
            return NULL;
        id = pool_id(&jvm->strings, name, strlen(name));
        *id_map_slot(&jvm->blob_name_ids, address) = id;
    }
    return jvm->strings.strings.items[id];
}

static enum blob_kind kind_of(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(blob_kinds); i++)
        if (starts_with(name, blob_kinds[i].prefix))
            return blob_kinds[i].kind;
    return BLOB_STUB;
}

static bool read_header(struct hotspot *jvm, uint64_t header, struct blob *ret)
{
    const struct hotspot_layout *layout = &jvm->layout;
    struct remote_memory *memory = jvm->memory;
    uint32_t size = remote_u32(memory, header + layout->blob.size);
    // A stub without a fixed frame may have -1 for both.
    int32_t frame_words = (int32_t)remote_u32(memory, header + layout->blob.frame_words);
    int16_t frame_complete = (int16_t)remote_u16(memory, header + layout->blob.frame_complete);
    *ret = (struct blob){
        .name = read_blob_name(jvm, remote_u64(memory, header + layout->blob.name)),
        .header = header,
        .start = layout->blob.code_begin != ABSENT
                     ? remote_u64(memory, header + layout->blob.code_begin)
                     : header + remote_u32(memory, header + layout->blob.code_offset),
        .end = header + remote_u32(memory, header + layout->blob.data_offset),
        .frame_bytes = (uint32_t)MAX(frame_words, 0) * WORD,
    };
    if (!remote_u8(memory, header - layout->heap.block_size + layout->heap.block_is_used) ||
        !ret->name || size > MAX_BLOB_BYTES || frame_words > MAX_FRAME_WORDS ||
        ret->start <= header || ret->start >= ret->end || ret->end > header + size)
        return false;
    ret->kind = kind_of(ret->name);
    ret->frame_complete = frame_complete < 0 ? 0 : ret->start + (uint64_t)frame_complete;
    ret->identity = hash_pair(hash_pair(header, size), (uintptr_t)ret->name);
    // Wrappers of native methods may have no id of their own.
    if (ret->kind == BLOB_NMETHOD)
        ret->identity =
            hash_pair(ret->identity ^ remote_u64(memory, header + layout->nmethod.method),
                      remote_u32(memory, header + layout->nmethod.compile_id));
    return true;
}

void blob_drop_details(struct blob *blob)
{
    free(blob->bytes);
    blob->bytes = NULL;
    vec_free(&blob->pcs);
    vec_free(&blob->scopes);
}

struct blob *blob_add(struct hotspot *jvm, struct blob blob)
{
    blob.id = (uint32_t)jvm->blobs.count;
    vec_push(&jvm->blobs, arena_copy(&jvm->arena, &blob, sizeof blob));
    return vec_last(&jvm->blobs);
}

// Ends the blobs that were in the new one's place. If one was there just now, the sample may be
// its.
static void replace_blobs(struct hotspot *jvm, struct blob *blob)
{
    for (struct range old; range_set_take(&jvm->living_blobs, blob->header, blob->end, &old);) {
        struct blob *dead = jvm->blobs.items[old.id];
        if (lifetime_is_fresh(jvm, dead->lifetime, BLOB_PATIENCE_NS))
            blob->lifetime.from_ns = jvm->read_ns;
        dead->lifetime.checked_ns = jvm->read_ns;
        vec_push(&jvm->dead_blobs, dead);
    }
    range_set_add(&jvm->living_blobs, (struct range){blob->header, blob->end, blob->id});
    size_t count = 0;
    while (count < jvm->dead_blobs.count &&
           jvm->dead_blobs.items[count]->lifetime.checked_ns + DEAD_DETAILS_NS < jvm->time_ns)
        blob_drop_details(jvm->dead_blobs.items[count++]);
    if (count) {
        jvm->dead_blobs.count -= count;
        memmove(jvm->dead_blobs.items, jvm->dead_blobs.items + count,
                jvm->dead_blobs.count * sizeof(struct blob *));
    }
}

static bool sweeps_eagerly(struct hotspot *jvm)
{
    if (jvm->layout.version > LAST_VERSION_WITH_SWEEPER)
        return false;
    uint64_t total = 0;
    for (const struct code_heap *heap = jvm->heaps; heap < jvm->heaps + jvm->heap_count; heap++) {
        uint64_t size = heap->limit - heap->start;
        if (heap->limit - remote_u64(jvm->memory, heap->used_end_at) < size / 8)
            return true;
        total += size;
    }
    return total < SMALL_CACHE_BYTES;
}

// Everything is copied now, since the code or the whole JVM may be gone when it is stored.
static struct blob *read_blob(struct hotspot *jvm, struct blob header)
{
    // A blob of routines is filled bit by bit, so each is copied by itself.
    const struct unloading *classes = &jvm->unloadings[UNLOADING_CLASSES];
    uint64_t quiet_since_ns = classes->quiet_since_ns;
    if (header.kind != BLOB_ROUTINES) {
        header.bytes = xmalloc(header.end - header.start);
        if (!remote_memory_read(jvm->memory, header.start, header.bytes,
                                header.end - header.start) ||
            (header.kind == BLOB_NMETHOD && !nmethod_read(jvm, &header))) {
            blob_drop_details(&header);
            return NULL;
        }
    }
    header.lifetime = lifetime_begin(jvm, UNLOADING_CODE);
    // Its methods were taken for those that were known before that unloading.
    if (header.kind == BLOB_NMETHOD && classes->quiet_since_ns != quiet_since_ns) {
        blob_drop_details(&header);
        return NULL;
    }
    jvm->sweeps_eagerly = sweeps_eagerly(jvm);
    if (jvm->sweeps_eagerly)
        header.lifetime.from_ns = jvm->read_ns;
    // Stubs are not unloaded. One that is in an nmethod's place fails the checks of the walk.
    if (header.kind != BLOB_NMETHOD && header.kind != BLOB_STUB)
        header.lifetime.from_ns = 0;
    struct blob *blob = blob_add(jvm, header);
    replace_blobs(jvm, blob);
    if (blob->kind == BLOB_INTERPRETER)
        interpreter_open(jvm, blob);
    return blob;
}

static bool is_trusted(const struct hotspot *jvm, const struct blob *blob, bool must_check)
{
    if (blob->kind == BLOB_INTERPRETER || blob->kind == BLOB_ROUTINES)
        return true;
    bool can_check = (must_check || jvm->sweeps_eagerly) && !remote_memory_is_gone(jvm->memory);
    return lifetime_is_fresh(jvm, blob->lifetime, can_check ? 0 : BLOB_PATIENCE_NS);
}

struct blob *blob_at(struct hotspot *jvm, uint64_t address, bool must_check)
{
    const struct code_heap *heap = heap_of(jvm, address);
    if (!heap)
        return NULL;
    struct range range;
    struct blob *blob = range_set_first(&jvm->living_blobs, address, address + 1, &range)
                            ? jvm->blobs.items[range.id]
                            : NULL;
    if (!blob || !is_trusted(jvm, blob, must_check)) {
        // A freed block is marked so, also where it has joined its neighbor.
        struct blob now;
        if (blob && read_header(jvm, blob->header, &now) && blob->identity == now.identity) {
            lifetime_extend(jvm, &blob->lifetime);
        } else {
            uint64_t header = find_header(jvm, heap, address);
            bool is_inside = header && read_header(jvm, header, &now) && address >= now.start &&
                             address < now.end;
            blob = is_inside ? read_blob(jvm, now) : NULL;
        }
    }
    if (!blob || address < blob->start || blob->lifetime.from_ns > jvm->time_ns)
        return NULL;
    return blob->kind == BLOB_ROUTINES ? routine_at(jvm, blob, address) : blob;
}
