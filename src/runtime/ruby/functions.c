// From an iseq and a method entry to a function with its lines. See Ruby's vm_core.h and iseq.c.
#include "runtime/ruby/ruby.h"

#include "base/text.h"

enum {
    ENTRY_DEFINITION = 16,
    MAX_BYTECODE_WORDS = 1 << 22,
    MAX_KNOWN = 1 << 16,
    // Another method can have a C method's address only after a whole collection, and so not
    // between two samples that follow each other.
    C_METHOD_TRUSTED_NS = 2500000,
    // Other bytecode would need the same addresses for its iseq, its entry and its instructions.
    BYTECODE_TRUSTED_NS = 250000000,
    // A class gets its name when it is first assigned to a constant.
    NAMELESS_TRUSTED_NS = 10000000,
};

// What tells a function from an earlier one at the same addresses.
struct identity {
    uint64_t body, bytecode, size;
    uint64_t path, base_label, label, first_line;
    uint64_t definition, owner;
};

// body = type:u32 size:u32 bytecode ... location; location = path base_label label first_line
static bool identify(const struct ruby *ruby, uint64_t iseq, uint64_t entry, struct identity *ret)
{
    const struct ruby_layout *layout = ruby->layout;
    *ret = (struct identity){0};
    if (entry) {
        ret->definition = ruby_word(ruby, entry + ENTRY_DEFINITION);
        ret->owner = ruby_word(ruby, entry + layout->entry_owner);
    }
    if (!iseq)
        return entry;
    ret->body = ruby_word(ruby, iseq + layout->iseq_body);
    ret->size = remote_u32(ruby->memory, ret->body + 4);
    ret->bytecode = ruby_word(ruby, ret->body + 8);
    uint64_t location = ret->body + layout->body_location;
    ret->path = ruby_word(ruby, location);
    ret->base_label = ruby_word(ruby, location + 8);
    ret->label = ruby_word(ruby, location + 16);
    int32_t line = (int32_t)remote_u32(ruby->memory, location + 24);
    ret->first_line = (uint64_t)MAX(line, 0) >> layout->has_fixnum_line;
    return (ruby_flags(ruby, iseq) & KIND_MASK) == KIND_ISEQ && ret->size &&
           ret->size <= MAX_BYTECODE_WORDS;
}

// The index has a bit for each word of bytecode, which is set where the next entry begins.
// index = counts:u64[6] block*, with nine running counts of seven bits in each word
// block = count:u64 counts:u64 bits:u64[8]
static uint32_t entries_begun(const struct ruby *ruby, uint64_t index, uint64_t position,
                              uint32_t before)
{
    enum { COUNTED = 54, BLOCK_BITS = 512, BLOCK_BYTES = 80 };
    if (position < COUNTED)
        return ruby_word(ruby, index + position / 9 * 8) >> position % 9 * 7 & 0x7f;
    uint64_t bit = position - COUNTED, bits = index + 48 + bit / BLOCK_BITS * BLOCK_BYTES + 16;
    return before + (ruby_word(ruby, bits + bit % BLOCK_BITS / 64 * 8) >> bit % 64 & 1);
}

// lines = entries positions count:u32 index; an entry starts with its line
static bool read_lines(struct ruby *ruby, const struct identity *identity)
{
    uint64_t lines = identity->body + ruby->layout->body_lines;
    uint64_t entries = ruby_word(ruby, lines), index = ruby_word(ruby, lines + 24);
    uint32_t count = remote_u32(ruby->memory, lines + 16), begun = 0;
    ruby->lines.count = 0;
    for (uint32_t position = 0; position < identity->size && begun < count; position++) {
        uint32_t now = count == 1 ? 1 : entries_begun(ruby, index, position, begun);
        if (now == begun)
            continue;
        int32_t line;
        if (now != begun + 1 ||
            !remote_memory_read(ruby->memory, entries + (uint64_t)begun * ruby->layout->line_bytes,
                                &line, sizeof line))
            return false;
        begun = now;
        struct heap_line next = {.position = position, .line = (uint32_t)MAX(line, 0)};
        if (!ruby->lines.count || vec_last(&ruby->lines).line != next.line)
            vec_push(&ruby->lines, next);
    }
    vec_push(&ruby->lines, (struct heap_line){.position = (uint32_t)identity->size});
    return begun == count;
}

// As in Ruby's own backtraces, "block in each" becomes "block in Set#each". But a method that is
// defined outside any class is no method of Object to its author.
static const char *qualify(struct ruby *ruby, const char *label, const char *method, uint64_t owner)
{
    if (!ends_with(label, method))
        return label;
    size_t start = strlen(label) - strlen(method);
    ruby->name.count = 0;
    buffer_bytes(&ruby->name, label, start);
    if (!ruby_append_owner(ruby, owner, &ruby->name) ||
        text_equal(buffer_text(&ruby->name) + start, "Object#"))
        return label;
    buffer_append(&ruby->name, method);
    return buffer_text(&ruby->name);
}

static uint32_t add_c_method(struct ruby *ruby, const struct identity *identity)
{
    uint64_t id = ruby_word(ruby, identity->definition + ruby->layout->definition_id);
    if (!ruby_append_id(ruby, id, &ruby->label))
        return NO_ID;
    const char *name = buffer_text(&ruby->label);
    struct heap_function function = {
        .name.name = qualify(ruby, name, name, identity->owner),
        .tier = TIER_NATIVE,
        .size = 1,
    };
    return heap_functions_add(ruby->functions, &function);
}

// The path is a string, or the one that was given and the real one. The second still leads to the
// source when the profile is read in another folder.
static uint32_t add_bytecode(struct ruby *ruby, const struct identity *identity)
{
    if (!ruby_append_string(ruby, identity->label, &ruby->label) ||
        !ruby_append_string(ruby, identity->base_label, &ruby->base_label) ||
        !(ruby_append_string(ruby, identity->path, &ruby->file) ||
          ruby_append_string(ruby, ruby_array_item(ruby, identity->path, 1), &ruby->file) ||
          ruby_append_string(ruby, ruby_array_item(ruby, identity->path, 0), &ruby->file)) ||
        !read_lines(ruby, identity))
        return NO_ID;
    const char *label = buffer_text(&ruby->label);
    struct heap_function function = {
        .name = {.name = qualify(ruby, label, buffer_text(&ruby->base_label), identity->owner),
                 .file = buffer_text(&ruby->file),
                 .line = (uint32_t)identity->first_line},
        .tier = TIER_INTERPRETER,
        .size = (uint32_t)identity->size + 1,
        .lines = ruby->lines.items,
        .line_count = (uint32_t)ruby->lines.count,
    };
    return heap_functions_add(ruby->functions, &function);
}

// $~ and $_ take the entry's place, and hold it. Outside a method the place has the lexical scope.
static uint64_t entry_in(const struct ruby *ruby, uint64_t holder)
{
    if ((ruby_flags(ruby, holder) & KIND_MASK) == KIND_SPECIAL_VARIABLES)
        holder = ruby_word(ruby, holder + 8);
    return (ruby_flags(ruby, holder) & KIND_MASK) == KIND_METHOD_ENTRY ? holder : 0;
}

static bool is_nameless(struct ruby *ruby, uint64_t owner)
{
    ruby->name.count = 0;
    return owner && !ruby_append_owner(ruby, owner, &ruby->name);
}

static struct ruby_function *check_again(struct ruby *ruby, uint64_t iseq, uint64_t entry)
{
    struct identity identity;
    if (!identify(ruby, iseq, entry, &identity))
        return NULL;
    if (ruby->known.count == MAX_KNOWN) {
        vec_free(&ruby->known);
        id_map_free(&ruby->known_of_key);
    }
    uint32_t number = id_map_number(&ruby->known_of_key, hash_pair(iseq, entry));
    if (number == ruby->known.count)
        vec_push(&ruby->known, (struct ruby_function){0});
    struct ruby_function *known = &ruby->known.items[number];
    uint64_t fingerprint = hash_bytes(&identity, sizeof identity, 0);
    if (fingerprint == known->fingerprint &&
        (!known->has_nameless_owner || is_nameless(ruby, identity.owner)))
        return known;
    ruby->label.count = ruby->base_label.count = ruby->file.count = 0;
    uint32_t id = iseq ? add_bytecode(ruby, &identity) : add_c_method(ruby, &identity);
    if (iseq && id == NO_ID)
        return NULL;
    *known = (struct ruby_function){.id = id,
                                    .size = (uint32_t)identity.size,
                                    .bytecode = identity.bytecode,
                                    .fingerprint = fingerprint,
                                    .has_nameless_owner = is_nameless(ruby, identity.owner)};
    return known;
}

static struct ruby_function *trusted(struct ruby *ruby, uint64_t iseq, uint64_t entry, uint64_t pc,
                                     uint64_t time_ns)
{
    uint32_t number = id_map_get(&ruby->known_of_key, hash_pair(iseq, entry));
    struct ruby_function *known = number == NO_ID ? NULL : &ruby->known.items[number];
    return known && time_ns < known->trusted_until_ns &&
                   (!iseq || (pc - known->bytecode) / 8 <= known->size)
               ? known
               : NULL;
}

const struct ruby_function *ruby_function_of(struct ruby *ruby, uint64_t iseq, uint64_t holder,
                                             uint64_t pc, uint64_t time_ns)
{
    struct ruby_function *known = trusted(ruby, iseq, holder, pc, time_ns);
    uint64_t entry = known ? holder : entry_in(ruby, holder);
    known = known ? known : trusted(ruby, iseq, entry, pc, time_ns);
    if (known && iseq)
        return known;
    known = known ? known : check_again(ruby, iseq, entry);
    if (!known)
        return NULL;
    uint64_t bytecode_ns = known->has_nameless_owner ? NAMELESS_TRUSTED_NS : BYTECODE_TRUSTED_NS;
    known->trusted_until_ns = time_ns + (iseq ? bytecode_ns : C_METHOD_TRUSTED_NS);
    return known;
}
