// docs/file-format.md describes the encoding. Every item that is kept takes at least a byte of
// input, and is kept only once all of it has been checked.
#include "binary/stored/symbols.h"

#include "base/arena_array.h"
#include "binary/module_private.h"

struct loader {
    struct module *module;
    struct symbol_store *store;
    VEC(const char *) strings;
    size_t first_symbol, first_frame; // of this blob, within the store
};

// Fails the cursor, and gives 0, if the number is larger.
static uint64_t read_at_most(struct cursor *c, uint64_t limit)
{
    uint64_t value = cursor_varint(c);
    c->failed |= value > limit;
    return c->failed ? 0 : value;
}

// Gives the item's index, or NO_ID for none.
static uint32_t read_reference(struct cursor *c, size_t first, size_t end)
{
    uint64_t reference = read_at_most(c, end - first);
    return reference ? (uint32_t)(first + reference - 1) : NO_ID;
}

static const char *read_string(const struct loader *loader, struct cursor *c, bool is_required)
{
    uint32_t index = read_reference(c, 0, loader->strings.count);
    c->failed |= is_required && index == NO_ID;
    return index == NO_ID ? NULL : loader->strings.items[index];
}

static uint32_t read_symbol(const struct loader *loader, struct cursor *c)
{
    uint32_t index = read_reference(c, loader->first_symbol, loader->store->symbols.count);
    c->failed |= index == NO_ID;
    return index;
}

static uint32_t read_frame(const struct loader *loader, struct cursor *c)
{
    return read_reference(c, loader->first_frame, loader->store->frames.count);
}

static struct build_id read_build_id(struct cursor *c)
{
    uint64_t size = cursor_varint(c);
    const uint8_t *bytes = cursor_take(c, size);
    return build_id_from(bytes, bytes ? size : 0);
}

static void load_string(struct loader *loader, struct cursor *c)
{
    vec_push(&loader->strings, cursor_string(c));
}

static void read_layout(struct cursor *c, struct arena *arena, struct module_layout *ret)
{
    uint64_t architecture = cursor_varint(c);
    ret->architecture = architecture < ARCH_COUNT ? architecture : ARCH_UNKNOWN;
    ret->segment_count = read_at_most(c, cursor_left(c));
    struct module_segment *segments = arena_array(arena, ret->segment_count, sizeof *segments);
    for (size_t i = 0; i < ret->segment_count && !c->failed; i++) {
        segments[i].file_offset = cursor_varint(c);
        segments[i].svma = cursor_varint(c);
        segments[i].size = cursor_varint(c);
        segments[i].is_executable = cursor_varint(c) & SEGMENT_IS_EXECUTABLE;
    }
    ret->section_count = read_at_most(c, cursor_left(c));
    struct module_section *sections = arena_array(arena, ret->section_count, sizeof *sections);
    for (size_t i = 0; i < ret->section_count && !c->failed; i++) {
        sections[i].name = cursor_string(c);
        sections[i].svma = cursor_varint(c);
        sections[i].size = cursor_varint(c);
    }
    ret->segments = segments;
    ret->sections = sections;
}

static void load_file(struct loader *loader, struct cursor *c)
{
    uint64_t flags = cursor_varint(c);
    struct file_summary file = {.has_every_symbol = flags & FILE_HAS_EVERY_SYMBOL};
    file.proof.has_fingerprint = flags & FILE_HAS_FINGERPRINT;
    file.proof.build_id = read_build_id(c);
    file.proof.fingerprint.low = cursor_varint(c);
    file.proof.fingerprint.high = cursor_varint(c);
    read_layout(c, &loader->store->arena, &file.layout);
    cursor_take(c, cursor_left(c)); // fields of later versions
    if (!c->failed && !loader->store->has_file) {
        loader->store->file = file;
        loader->store->has_file = true;
    }
}

static void load_symbol(struct loader *loader, struct cursor *c)
{
    struct symbol symbol = {.name = read_string(loader, c, true)};
    symbol.svma = cursor_varint(c);
    symbol.size = read_at_most(c, UINT32_MAX);
    symbol.is_thumb = cursor_varint(c) & SYMBOL_IS_THUMB;
    if (c->failed)
        return;
    *id_map_slot(&loader->store->symbol_at, symbol.svma) = (uint32_t)loader->store->symbols.count;
    vec_push(&loader->store->symbols, symbol);
}

static void load_frame(struct loader *loader, struct cursor *c)
{
    struct stored_frame stored = {.caller = read_frame(loader, c), .depth = 1};
    stored.frame.symbol = read_string(loader, c, true);
    stored.frame.file = read_string(loader, c, false);
    stored.frame.line = (uint32_t)read_at_most(c, UINT32_MAX);
    stored.frame.declared_file = read_string(loader, c, false);
    stored.frame.declared_line = (uint32_t)read_at_most(c, UINT32_MAX);
    if (stored.caller != NO_ID)
        stored.depth += loader->store->frames.items[stored.caller].depth;
    c->failed |= stored.depth > MAX_SOURCE_FRAMES;
    if (!c->failed)
        vec_push(&loader->store->frames, stored);
}

static void load_places(struct loader *loader, struct cursor *c)
{
    struct symbol_store *store = loader->store;
    for (uint64_t offset = 0; cursor_left(c);) {
        offset += cursor_varint(c);
        uint64_t gap = cursor_varint(c);
        struct stored_place place = {cursor_varint(c),
                                     gap <= GAP_KERNEL_HIDDEN ? gap : GAP_NO_SYMBOL, NO_ID, NO_ID};
        if (gap == GAP_NONE) {
            place.symbol = read_symbol(loader, c);
            place.frame = read_frame(loader, c);
            c->failed = c->failed || place.svma >= store->symbols.items[place.symbol].size;
        }
        if (c->failed)
            return;
        if (gap == GAP_NONE)
            place.svma += store->symbols.items[place.symbol].svma;
        // Merged recordings may each tell of one place, and a name is worth more than a gap.
        uint32_t *slot = id_map_slot(&store->place_at, offset);
        if (*slot == NO_ID || store->places.items[*slot].gap != GAP_NONE) {
            *slot = (uint32_t)store->places.count;
            vec_push(&store->places, place);
        }
    }
}

static void load_function(struct loader *loader, struct cursor *c)
{
    struct symbol_store *store = loader->store;
    uint32_t index = read_symbol(loader, c);
    if (c->failed)
        return;
    const struct symbol *symbol = &store->symbols.items[index];
    struct stored_function function = {cursor_take(c, symbol->size), symbol->size,
                                       store->ranges.count};
    function.range_count = read_at_most(c, symbol->size);
    uint64_t offset = 0;
    for (size_t i = 0; i < function.range_count && !c->failed; i++) {
        offset += read_at_most(c, symbol->size - 1 - offset);
        vec_push(&store->ranges, (struct stored_range){(uint32_t)offset, read_frame(loader, c)});
    }
    if (c->failed)
        return;
    *id_map_slot(&store->function_at, symbol->svma) = (uint32_t)store->functions.count;
    vec_push(&store->functions, function);
}

static void load_pdb(struct loader *loader, struct cursor *c)
{
    const char *path = cursor_string(c);
    if (!c->failed)
        module_set_add_pdb(loader->module->set, &loader->module->identity.build_id, path);
}

// False if it is malformed. A part of an unknown kind is skipped.
static bool load_part(struct loader *loader, uint64_t kind, struct cursor content)
{
    static void (*const load_some[])(struct loader *, struct cursor *) = {
        [PART_STRINGS] = load_string, [PART_FILE] = load_file,     [PART_SYMBOLS] = load_symbol,
        [PART_FRAMES] = load_frame,   [PART_PLACES] = load_places, [PART_FUNCTIONS] = load_function,
        [PART_PDB] = load_pdb,
    };
    if (kind == PART_VOIDED && !content.failed)
        module_void(loader->module);
    if (kind < COUNT_OF(load_some) && load_some[kind])
        while (cursor_left(&content))
            load_some[kind](loader, &content);
    return !content.failed;
}

static bool load_parts(struct module *module, struct cursor *c, struct error *err)
{
    LOCK_SCOPE(&module->names.lock);
    struct symbol_store *store = &module->names.stored_symbols;
    struct loader loader = {.module = module,
                            .store = store,
                            .first_symbol = store->symbols.count,
                            .first_frame = store->frames.count};
    bool is_sound = true;
    while (is_sound && cursor_left(c)) {
        size_t start = c->pos;
        uint64_t kind = cursor_varint(c);
        is_sound = load_part(&loader, kind, cursor_slice(c, cursor_varint(c)));
        if (!is_sound)
            error_set(err, c->failed ? ERR_TRUNCATED : ERR_MALFORMED,
                      "the stored symbols of %s are %s at their byte %zu", module->identity.path,
                      c->failed ? "cut short" : "malformed", start);
    }
    vec_free(&loader.strings);
    store->file.proof.is_required = true;
    pthread_mutex_lock(&module->file.lock);
    module->file.proof = store->file.proof;
    pthread_mutex_unlock(&module->file.lock);
    return is_sound;
}

bool stored_symbols_load(struct module_set *set, struct stored_symbols stored_symbols,
                         struct error *err)
{
    struct cursor c = cursor_over(stored_symbols.bytes, stored_symbols.size, false);
    uint64_t version = cursor_varint(&c);
    if (!c.failed && version != SYMBOLS_VERSION)
        return fail(err, ERR_UNSUPPORTED,
                    "symbols are stored in version %llu, and this jitsight reads version %d; use a "
                    "newer one",
                    (unsigned long long)version, SYMBOLS_VERSION);
    struct module_identity identity = {.kind = read_at_most(&c, MODULE_KERNEL_EXTENSION)};
    identity.is_32_bit = cursor_varint(&c) & IDENTITY_IS_32_BIT;
    identity.path = cursor_string(&c);
    identity.build_id = read_build_id(&c);
    identity.inode = cursor_varint(&c);
    identity.inode_generation = cursor_varint(&c);
    const char *anchor = cursor_string(&c);
    identity.anchor_symbol = *anchor ? anchor : NULL;
    identity.anchor_address = cursor_varint(&c);
    if (c.failed)
        return fail(err, ERR_MALFORMED, "stored symbols do not say which binary they belong to");
    return load_parts(module_set_get(set, &identity), &c, err);
}
