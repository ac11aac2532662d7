// An instance keeps its attributes in a dictionary or, until that is asked for, in an array of
// values whose keys its class holds.
#include "runtime/cpython/cpython.h"

#include "base/text.h"

enum { MAX_ATTRIBUTES = 256, WORD = 8, KEYS_GENERAL = 0, FLAG_INLINE_VALUES = 1 << 2 };

// keys = header index* entry*
// entry = hash:u64 key:u64 value:u64, without the hash from 3.11 on if all keys are strings
static uint64_t look_up(struct cpython *python, uint64_t keys, uint64_t values, const char *name)
{
    const struct cpython_layout *layout = &python->layout;
    uint64_t index_bytes;
    bool has_hashes = true;
    if (layout->version >= CPYTHON(11)) {
        index_bytes = UINT64_C(1) << (remote_u8(python->memory, keys + layout->keys_size) & 63);
        has_hashes = remote_u8(python->memory, keys + layout->keys_kind) == KEYS_GENERAL;
    } else {
        uint64_t slots = cpython_word(python, keys + layout->keys_size);
        index_bytes = slots <= UINT8_MAX ? slots : 2 * slots;
    }
    uint64_t count = cpython_word(python, keys + layout->keys_count);
    uint64_t key = keys + layout->keys_indices + index_bytes + (has_hashes ? WORD : 0);
    for (uint64_t i = 0; i < count && i < MAX_ATTRIBUTES; i++) {
        const char *text = cpython_read_text(python, cpython_word(python, key), &python->bytes);
        if (text && text_equal(text, name))
            return cpython_word(python,
                                values ? values + layout->values_items + i * WORD : key + WORD);
        key += has_hashes ? 3 * WORD : 2 * WORD;
    }
    return 0;
}

// 0 if they are in its dictionary.
static uint64_t values_of(const struct cpython *python, uint64_t object, uint64_t type)
{
    const struct cpython_layout *layout = &python->layout;
    if (layout->version < CPYTHON(11))
        return 0;
    if (layout->version < CPYTHON(12))
        return cpython_word(python, object - layout->managed_values);
    if (layout->version < CPYTHON(13)) {
        uint64_t tagged = cpython_word(python, object - layout->managed_dict);
        return tagged & 1 ? tagged + 1 : 0;
    }
    uint64_t values = object + cpython_word(python, type + layout->type_basic_size);
    return cpython_word(python, type + layout->type_flags) & FLAG_INLINE_VALUES &&
                   remote_u8(python->memory, values + layout->values_are_valid)
               ? values
               : 0;
}

uint64_t cpython_attribute(struct cpython *python, uint64_t object, const char *name)
{
    const struct cpython_layout *layout = &python->layout;
    uint64_t type = cpython_word(python, object + layout->object_type);
    uint64_t values = values_of(python, object, type);
    if (values)
        return look_up(python, cpython_word(python, type + layout->type_shared_keys), values, name);
    uint64_t dict =
        cpython_word(python, layout->managed_dict
                                 ? object - layout->managed_dict
                                 : object + cpython_word(python, type + layout->type_dict_offset));
    return look_up(python, cpython_word(python, dict + layout->dict_keys),
                   cpython_word(python, dict + layout->dict_values), name);
}
