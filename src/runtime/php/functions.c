// From a zend_function to a function with its lines. Only some are known by their address: a
// closure or a file's code is soon freed, and without OPcache each request puts its functions where
// the last one's were.
#include "runtime/php/php.h"

enum {
    MAX_STRING_BYTES = 4096,
    MAX_LINES = 1 << 20,
    TRUSTED_NS = 250000000, // OPcache can be reset
};

// The name of an anonymous class goes on after a NUL, with what makes it unique.
static bool append_string(const struct php *php, uint64_t string, struct buffer *ret)
{
    size_t length = MIN(remote_u64(php->memory, string + STRING_LENGTH), MAX_STRING_BYTES);
    vec_reserve(ret, length);
    char *text = (char *)ret->items + ret->count;
    if ((remote_u8(php->memory, string + STRING_TYPE) & 0xf) != TYPE_STRING ||
        !remote_memory_read(php->memory, string + STRING_TEXT, text, length))
        return false;
    ret->count += strnlen(text, length);
    return true;
}

// Sets `php->name` to "Space\Class::method" or "Space\function".
static bool read_name(struct php *php, uint64_t name, uint64_t class)
{
    php->name.count = 0;
    if (!name) {
        buffer_append(&php->name, "{main}");
        return true;
    }
    if (class) {
        if (!append_string(php, remote_u64(php->memory, class + CLASS_NAME), &php->name))
            return false;
        buffer_append(&php->name, "::");
    }
    size_t start = php->name.count;
    if (!append_string(php, name, &php->name))
        return false;
    // A closure has its namespace in its name, or from 8.4 on its path and line.
    if (strstr(buffer_text(&php->name) + start, "{closure")) {
        php->name.count = start;
        buffer_append(&php->name, "{closure}");
    }
    return true;
}

static uint32_t add_function(struct php *php, const struct php_function *read)
{
    struct heap_function function = {
        .name.name = buffer_text(&php->name), .tier = TIER_NATIVE, .size = 1};
    if (!read->is_internal) {
        php->lines.count = 0;
        for (uint32_t i = 0; i < read->line_count; i++)
            vec_push(&php->lines, (struct heap_line){.position = i, .line = read->first_line + i});
        vec_push(&php->lines, (struct heap_line){.position = read->line_count});
        function.name.file = buffer_text(&php->file);
        function.name.line = read->first_line;
        function.tier = TIER_INTERPRETER;
        function.size = function.line_count = (uint32_t)php->lines.count;
        function.lines = php->lines.items;
    }
    return heap_functions_add(php->functions, &function);
}

static bool read_place(struct php *php, uint64_t address, struct php_function *ret)
{
    const struct php_layout *layout = php->layout;
    struct remote_memory *memory = php->memory;
    ret->instructions = remote_u64(memory, address + layout->function_instructions);
    ret->instruction_count = remote_u32(memory, address + layout->function_count);
    ret->first_line = remote_u32(memory, address + layout->function_first_line);
    uint32_t last_line = remote_u32(memory, address + layout->function_last_line);
    ret->line_count =
        (uint32_t)MIN(subtract_saturating(last_line + UINT64_C(1), ret->first_line), MAX_LINES);
    return append_string(php, remote_u64(memory, address + layout->function_file), &php->file);
}

static bool read_function(struct php *php, uint64_t address, uint64_t time_ns,
                          struct php_function *ret)
{
    uint8_t kind = remote_u8(php->memory, address);
    uint32_t flags = remote_u32(php->memory, address + FUNCTION_FLAGS);
    uint64_t name = remote_u64(php->memory, address + FUNCTION_NAME);
    *ret = (struct php_function){.id = NO_ID, .is_internal = kind == KIND_INTERNAL};
    php->file.count = 0;
    if (ret->is_internal && !name)
        return true;
    if (!ret->is_internal &&
        ((kind != KIND_USER && kind != KIND_EVAL) || !read_place(php, address, ret)))
        return false;
    if (!read_name(php, name, remote_u64(php->memory, address + FUNCTION_CLASS)))
        return false;
    uint64_t place = hash_bytes(buffer_text(&php->file), php->file.count,
                                key_of_pair(ret->first_line, ret->line_count));
    uint32_t *id =
        id_map_slot(&php->id_of_text, hash_bytes(buffer_text(&php->name), php->name.count, place));
    ret->id = *id = *id == NO_ID ? add_function(php, ret) : *id;
    ret->address = address;
    if (name && !(flags & (IS_CLOSURE | IS_TRAMPOLINE)) &&
        (php->has_one_request || flags & IS_IMMUTABLE))
        ret->trusted_until_ns = time_ns + TRUSTED_NS;
    return true;
}

struct php_function *php_function_at(struct php *php, uint64_t address, uint64_t time_ns)
{
    struct php_function *known = &php->known[hash_word(address) % PHP_KNOWN_COUNT];
    bool is_trusted = known->address == address && time_ns < known->trusted_until_ns;
    return is_trusted || read_function(php, address, time_ns, known) ? known : NULL;
}
