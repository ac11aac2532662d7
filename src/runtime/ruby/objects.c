// Strings, arrays, and the names of symbols and classes. See Ruby's include/ruby/internal/core,
// symbol.c and variable.c.
#include "runtime/ruby/ruby.h"

#include "base/text.h"

enum {
    OBJECT_CLASS = 8,
    USER_FLAG_1 = 1 << 13,
    MAX_STRING_BYTES = 4096,
    MAX_CLASS_VARIABLES = 256,
};

// embedded = flags class item*, with the count in the flags
// else     = flags class count capacity address
uint64_t ruby_array_item(const struct ruby *ruby, uint64_t array, uint64_t index)
{
    uint64_t flags = ruby_flags(ruby, array);
    bool is_embedded = flags & USER_FLAG_1;
    if ((flags & TYPE_MASK) != TYPE_ARRAY ||
        index >= (is_embedded ? flags >> 15 & 0x7f : ruby_word(ruby, array + 16)))
        return 0;
    return ruby_word(ruby, (is_embedded ? array + 16 : ruby_word(ruby, array + 32)) + 8 * index);
}

// string = flags class length (address | text); in 3.1 an embedded one's length is in its flags
bool ruby_append_string(const struct ruby *ruby, uint64_t string, struct buffer *ret)
{
    uint64_t flags = ruby_flags(ruby, string);
    if ((flags & TYPE_MASK) != TYPE_STRING)
        return false;
    bool is_embedded = !(flags & USER_FLAG_1);
    uint64_t length = is_embedded && ruby->layout->has_length_in_flags
                          ? flags >> 14 & 0x1f
                          : ruby_word(ruby, string + 16);
    uint64_t text = is_embedded ? string + ruby->layout->string_text : ruby_word(ruby, string + 24);
    length = MIN(length, MAX_STRING_BYTES);
    vec_reserve(ret, length);
    if (!remote_memory_read(ruby->memory, text, ret->items + ret->count, length))
        return false;
    ret->count += length;
    return true;
}

static bool string_equals(const struct ruby *ruby, uint64_t string, const char *wanted)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    return ruby_append_string(ruby, string, &text) && text_equal(buffer_text(&text), wanted);
}

// The names are an array of arrays, each with the strings and symbols of 512 serial numbers. An
// operator's id is its serial number; all others have four bits of scope below that.
static uint64_t string_in_names(const struct ruby *ruby, uint64_t names, uint64_t id)
{
    uint64_t serial = id < 1024 ? id : id >> 4;
    return ruby_array_item(ruby, ruby_array_item(ruby, names, serial / 512), serial % 512 * 2);
}

// ruby_global_symbols is not exported, but it lies in the little initialised data that Ruby has.
static uint64_t string_of_id(struct ruby *ruby, uint64_t id)
{
    enum { SEARCHED_BYTES = 2048 };
    for (uint64_t i = 0; !ruby->symbol_names && i < SEARCHED_BYTES; i += 8) {
        uint64_t at = ruby->some_data - SEARCHED_BYTES / 2 + i;
        if (string_equals(ruby, string_in_names(ruby, ruby_word(ruby, at), '+'), "+"))
            ruby->symbol_names = at;
    }
    return string_in_names(ruby, ruby_word(ruby, ruby->symbol_names), id);
}

bool ruby_append_id(struct ruby *ruby, uint64_t id, struct buffer *ret)
{
    return ruby_append_string(ruby, string_of_id(ruby, id), ret);
}

// class = flags class super extension; extension = ... table@8; table = ... count@40 entries@48
// entry = hash id value
static uint64_t variable_in_table(struct ruby *ruby, uint64_t class, const char *name)
{
    uint64_t table = ruby_word(ruby, ruby_word(ruby, class + 24) + 8);
    uint64_t count = MIN(ruby_word(ruby, table + 40), MAX_CLASS_VARIABLES);
    for (uint64_t entry = ruby_word(ruby, table + 48); count--; entry += 24)
        if (string_equals(ruby, string_of_id(ruby, ruby_word(ruby, entry + 8)), name))
            return ruby_word(ruby, entry + 16);
    return 0;
}

// class = flags:u32 shape:u32 class super methods values; each shape adds one variable to its
// parent shape = edges id count:u32 capacity:u32 type:u32 parent:u32
static uint64_t variable_in_shape(struct ruby *ruby, uint64_t class, const char *name)
{
    uint64_t shapes = ruby_word(ruby, ruby->vm + ruby->layout->vm_shapes);
    uint64_t number = remote_u32(ruby->memory, class + 4);
    for (size_t i = 0; number && i < MAX_CLASS_VARIABLES; i++) {
        uint64_t shape = shapes + 32 * number, count = remote_u32(ruby->memory, shape + 16);
        if (count && string_equals(ruby, string_of_id(ruby, ruby_word(ruby, shape + 8)), name))
            return ruby_word(ruby, ruby_word(ruby, class + 32) + 8 * (count - 1));
        number = remote_u32(ruby->memory, shape + 28);
    }
    return 0;
}

static uint64_t class_field(struct ruby *ruby, uint64_t class, const char *name, uint16_t offset)
{
    uint64_t type = ruby_flags(ruby, class) & TYPE_MASK;
    if (type != TYPE_CLASS && type != TYPE_MODULE)
        return 0;
    switch (ruby->layout->class_names) {
    case CLASS_NAMES_IN_TABLE:
        return variable_in_table(ruby, class, name);
    case CLASS_NAMES_IN_SHAPE:
        return variable_in_shape(ruby, class, name);
    default:
        return ruby_word(ruby, class + offset);
    }
}

bool ruby_append_owner(struct ruby *ruby, uint64_t owner, struct buffer *ret)
{
    const struct ruby_layout *layout = ruby->layout;
    uint64_t flags = ruby_flags(ruby, owner), named = owner;
    bool is_singleton = (flags & TYPE_MASK) == TYPE_CLASS && flags & layout->singleton_flag;
    if (is_singleton) {
        named = class_field(ruby, owner, "__attached__", layout->class_attached);
        if (ruby_word(ruby, named + OBJECT_CLASS) != owner)
            return false;
    }
    size_t start = ret->count;
    ruby_append_string(ruby, class_field(ruby, named, "__classpath__", layout->class_path), ret);
    // Inside an anonymous class the path starts with an address: "#<Class:0x7f...>::Inner".
    if (ret->count == start || ret->items[start] == '#') {
        ret->count = start;
        return false;
    }
    buffer_append(ret, is_singleton ? "." : "#");
    return true;
}
