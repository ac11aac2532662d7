// WebAssembly's code is not on the heap. V8's code manager has a std::map from address ranges to
// modules, and each module has its code in another, and in a vector of what is not yet sorted.
// These move with each release and C library, so they are found by what they point to.
#include "runtime/v8/engine.h"

#include "base/text.h"

#define REREAD_PAUSE_NS (50 * NS_PER_MS)

enum { MANAGER_WORDS = 16, MODULE_WORDS = 80, MAX_TREE_DEPTH = 48, MAX_UNSORTED = 1 << 18 };
enum {
    MAX_CODE_BYTES = 64 << 20,
    MAX_NAMES_BYTES = 64 << 20,
    MAX_NAME_BYTES = 1024,
    MAX_SECTIONS = 1024
};
enum { CODE_MODULE = 0, CODE_START = 8, LIFTOFF = 1, TURBOFAN = 2 };

// As libstdc++ has it. The root's parent is the map's header, whose second word is the root.
struct tree_node {
    uint64_t color, parent, left, right;
    uint64_t key, values[2];
};

struct wasm_names {
    uint64_t bytes, size; // of the module
    struct buffer section;
    struct id_map offsets; // of each function's name in that
};

// The node with the greatest key up to `key`, if the word at `slot` is the root of a map.
static bool find_in_tree(struct v8 *v8, uint64_t slot, uint64_t key, struct tree_node *ret)
{
    bool is_found = false;
    uint64_t parent = slot - WORD, at = remote_u64(v8->memory, slot);
    struct tree_node node;
    for (int depth = 0;
         at >> 16 && at % WORD == 0 && depth < MAX_TREE_DEPTH &&
         remote_memory_read(v8->memory, at, &node, sizeof node) && node.parent == parent;
         depth++) {
        if (node.key <= key)
            *ret = node;
        is_found |= node.key <= key;
        parent = at;
        at = node.key <= key ? node.right : node.left;
    }
    return is_found;
}

static uint64_t module_at(struct v8 *v8, uint64_t address)
{
    uint64_t manager =
        v8->layout.wasm_state ? remote_u64(v8->memory, v8->bias + v8->layout.wasm_state) : 0;
    struct tree_node node;
    for (uint64_t i = 1; manager && i < MANAGER_WORDS; i++)
        if (find_in_tree(v8, manager + i * WORD, address, &node))
            return address < node.values[0] ? node.values[1] : 0;
    return 0;
}

static struct range range_of(struct v8 *v8, uint64_t record)
{
    uint64_t start = remote_u64(v8->memory, record + CODE_START);
    uint32_t size = remote_u32(v8->memory, record + v8->layout.release->wasm_code.size);
    return (struct range){start, start + (size <= MAX_CODE_BYTES ? size : 0)};
}

static bool holds(struct range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}

// There may be thousands, so each is read once, unless `rereads`.
static uint64_t find_unsorted(struct v8 *v8, const uint64_t *records, size_t count,
                              uint64_t address, bool rereads)
{
    while (count--) {
        uint32_t id = id_map_number(&v8->wasm.ids, records[count]);
        if (id == v8->wasm.ranges.count)
            vec_push(&v8->wasm.ranges, range_of(v8, records[count]));
        else if (rereads || holds(v8->wasm.ranges.items[id], address))
            v8->wasm.ranges.items[id] = range_of(v8, records[count]);
        if (holds(v8->wasm.ranges.items[id], address))
            return records[count];
    }
    return 0;
}

// vector = begin end capacity
static uint64_t find_in_vector(struct v8 *v8, const uint64_t *vector, uint64_t module,
                               uint64_t address)
{
    uint64_t size = vector[1] - vector[0];
    if (!size || size % WORD || size / WORD > MAX_UNSORTED ||
        (vector[2] - vector[1]) / WORD > MAX_UNSORTED ||
        remote_u64(v8->memory, remote_u64(v8->memory, vector[0]) + CODE_MODULE) != module)
        return 0;
    AUTO_FREE uint64_t *records = xmalloc(size);
    if (!remote_memory_read(v8->memory, vector[0], records, size))
        return 0;
    uint64_t record = find_unsorted(v8, records, size / WORD, address, false);
    if (record || v8->time_ns < v8->wasm.next_reread_ns)
        return record;
    v8->wasm.next_reread_ns = v8->time_ns + REREAD_PAUSE_NS;
    return find_unsorted(v8, records, size / WORD, address, true);
}

static uint64_t find_record(struct v8 *v8, uint64_t module, const uint64_t *words, uint64_t address)
{
    struct tree_node node;
    for (uint64_t i = 1; i < MODULE_WORDS; i++)
        if (find_in_tree(v8, module + i * WORD, address, &node) &&
            remote_u64(v8->memory, node.values[0] + CODE_MODULE) == module &&
            holds(range_of(v8, node.values[0]), address))
            return node.values[0];
    uint64_t record = 0;
    for (size_t i = 0; i + 3 <= MODULE_WORDS && !record; i++)
        record = find_in_vector(v8, words + i, module, address);
    return record;
}

// names = (kind:u8 size (count (index length text)...))...; the functions' are of kind 1.
static void index_names(struct wasm_names *names)
{
    struct cursor c = cursor_over(names->section.items, names->section.count, false);
    while (cursor_left(&c) && !c.failed) {
        uint8_t kind = cursor_u8(&c);
        struct cursor part = cursor_slice(&c, cursor_varint(&c));
        for (uint64_t left = kind == 1 ? cursor_varint(&part) : 0; left && !part.failed; left--) {
            uint64_t index = cursor_varint(&part);
            const uint8_t *name = cursor_take(&part, 0);
            if (cursor_take(&part, cursor_varint(&part)) && name)
                *id_map_slot(&names->offsets, index) = (uint32_t)(name - names->section.items);
        }
    }
}

// module = magic:u32 version:u32 (id:u8 size content)...; the names are in the custom section
// "name".
static void read_names(struct v8 *v8, struct wasm_names *names)
{
    static const char title[] = "\4name";
    uint64_t at = 2 * sizeof(uint32_t);
    for (int i = 0; i < MAX_SECTIONS && at < names->size; i++) {
        uint8_t head[16] = {0};
        remote_memory_read(v8->memory, names->bytes + at, head, MIN(sizeof head, names->size - at));
        struct cursor c = cursor_over(head, sizeof head, false);
        bool is_custom = cursor_u8(&c) == 0;
        uint32_t size = (uint32_t)cursor_varint(&c);
        at += sizeof head - cursor_left(&c);
        const uint8_t *text = cursor_take(&c, strlen(title));
        if (is_custom && text && memcmp(text, title, strlen(title)) == 0 && size > strlen(title) &&
            size <= MAX_NAMES_BYTES) {
            buffer_zeros(&names->section, size - strlen(title));
            remote_memory_read(v8->memory, names->bytes + at + strlen(title), names->section.items,
                               names->section.count);
            index_names(names);
            return;
        }
        at += size;
    }
}

static void free_names(struct v8 *v8)
{
    if (!v8->wasm.names)
        return;
    buffer_free(&v8->wasm.names->section);
    id_map_free(&v8->wasm.names->offsets);
    free(v8->wasm.names);
    v8->wasm.names = NULL;
}

// NULL while the module's bytes are not there.
static const struct wasm_names *names_of(struct v8 *v8, const uint64_t *words)
{
    for (size_t i = 0; i < MODULE_WORDS; i++) {
        uint64_t vector[2];
        if (!(words[i] >> 16) || !remote_memory_read(v8->memory, words[i], vector, sizeof vector) ||
            remote_u64(v8->memory, vector[0]) != load_u64("\0asm\1\0\0", false))
            continue;
        if (!v8->wasm.names || v8->wasm.names->bytes != vector[0] ||
            v8->wasm.names->size != vector[1]) {
            free_names(v8);
            v8->wasm.names = xmalloc(sizeof *v8->wasm.names);
            *v8->wasm.names = (struct wasm_names){.bytes = vector[0], .size = vector[1]};
            read_names(v8, v8->wasm.names);
        }
        return v8->wasm.names;
    }
    return NULL;
}

// As V8 spells it in a dump.
static const char *function_name(struct v8 *v8, const struct wasm_names *names, uint32_t index,
                                 enum tier tier)
{
    const char *compiler = tier == TIER_WASM_BASELINE ? "liftoff" : "turbofan";
    uint32_t offset = id_map_get(&names->offsets, index);
    if (offset == NO_ID)
        return pool_format(&v8->strings, "JS:wasm-function[%u]-%u-%s", index, index, compiler);
    struct cursor c =
        cursor_over(names->section.items + offset, names->section.count - offset, false);
    uint64_t length = cursor_varint(&c);
    return pool_format(&v8->strings, "JS:%.*s-%u-%s", (int)MIN(length, MAX_NAME_BYTES),
                       (const char *)cursor_take(&c, length), index, compiler);
}

bool v8_find_wasm(struct v8 *v8, uint64_t address, const struct v8_code *known, struct v8_code *ret)
{
    uint64_t module = v8_is_code_page(v8, address) ? 0 : module_at(v8, address);
    uint64_t words[MODULE_WORDS];
    if (!module || !remote_memory_read(v8->memory, module, words, sizeof words))
        return false;
    uint64_t record = known && known->wasm_code && holds(range_of(v8, known->wasm_code), address)
                          ? known->wasm_code
                          : find_record(v8, module, words, address);
    struct range range = range_of(v8, record);
    if (!record || remote_u64(v8->memory, record + CODE_MODULE) != module || !holds(range, address))
        return false;
    const struct v8_release *release = v8->layout.release;
    uint32_t index = remote_u32(v8->memory, record + release->wasm_code.index);
    unsigned tier =
        remote_u8(v8->memory, record + release->wasm_code.flags) >> release->wasm_code.tier_shift &
        3;
    *ret = (struct v8_code){.tier = tier == LIFTOFF    ? TIER_WASM_BASELINE
                                    : tier == TURBOFAN ? TIER_WASM_OPTIMIZED
                                                       : TIER_STUB,
                            .start = range.start,
                            .size = (uint32_t)(range.end - range.start),
                            .serial = hash_pair(module, index),
                            .wasm_code = record};
    if (known && known->wasm_code == record && known->serial == ret->serial &&
        known->tier == ret->tier) {
        ret->name = known->name;
    } else if (ret->tier == TIER_STUB || index == NO_ID) {
        ret->name = index == NO_ID && tier == 0 ? "wasm-jump-table" : "wasm-to-js";
        ret->tier = TIER_STUB;
    } else {
        const struct wasm_names *names = names_of(v8, words);
        ret->name = names ? function_name(v8, names, index, ret->tier) : NULL;
    }
    return ret->name;
}

void v8_free_wasm(struct v8 *v8)
{
    free_names(v8);
    vec_free(&v8->wasm.ranges);
    id_map_free(&v8->wasm.ids);
}
