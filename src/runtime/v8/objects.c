// Types, arrays and strings on V8's heap.
#include "runtime/v8/engine.h"

#include "base/text.h"

enum { MAP_TYPE = 12, FIRST_PROGRAM_TYPE = 0x400, MAX_KNOWN_MAPS = 4096, MAX_MOVES = 3 };
enum { MAX_ARRAY_LENGTH = 16 << 20 };

// The bits of a string's type.
enum { FIRST_NONSTRING = 0x80, SHAPE = 7, ONE_BYTE = 8, UNCACHED = 0x10 };
enum { SEQUENTIAL = 0, CONS = 1, EXTERNAL = 2, SLICED = 3, THIN = 5 };
enum { STRING_LENGTH = 12, STRING_FIRST = 16, STRING_SECOND = 24 };
enum { MAX_STRING_PIECES = 1024, RESOURCE_WORDS = 6, CHUNK_UNITS = 64 << 10 };

int32_t v8_type_of_map(struct v8 *v8, uint64_t map)
{
    uint32_t known = id_map_get(&v8->map_types, map);
    if (known != NO_ID)
        return (int32_t)known;
    uint64_t meta_map = v8_field(v8, map, 0);
    if (!is_object(meta_map) ||
        remote_u16(v8->memory, meta_map - 1 + MAP_TYPE) != v8->layout.map_type)
        return NO_TYPE;
    uint16_t type = remote_u16(v8->memory, map - 1 + MAP_TYPE);
    // The maps of V8's own objects are in its read-only space, which has the map of all maps.
    if (type < FIRST_PROGRAM_TYPE && map / PAGE_BYTES == meta_map / PAGE_BYTES &&
        v8->map_types.entries.count < MAX_KNOWN_MAPS)
        *id_map_slot(&v8->map_types, map) = type;
    return type;
}

int32_t v8_type(struct v8 *v8, uint64_t object)
{
    uint64_t map = v8_field(v8, object, 0);
    return is_object(map) ? v8_type_of_map(v8, map) : NO_TYPE;
}

// The old place has the new address, without a tag, where the map was.
uint64_t v8_follow(struct v8 *v8, uint64_t object)
{
    for (int i = 0; i < MAX_MOVES; i++) {
        uint64_t map = v8_field(v8, object, 0);
        if (is_small_integer(map) || map % WORD)
            break;
        object = map + 1;
    }
    return object;
}

// A page starts with its flags, or in older releases with its size and then those.
bool v8_is_young(struct v8 *v8, uint64_t object)
{
    enum { IS_SEMISPACE = 3 << 3 };
    uint64_t page = object & -(uint64_t)PAGE_BYTES, first = remote_u64(v8->memory, page);
    return (first == PAGE_BYTES ? remote_u64(v8->memory, page + WORD) : first) & IS_SEMISPACE;
}

uint64_t v8_field_of_type(struct v8 *v8, uint64_t object, uint32_t fields, int32_t type)
{
    for (uint32_t i = 1; i <= fields; i++) {
        uint64_t field = v8_field(v8, object, (int64_t)i * WORD);
        if (v8_type(v8, field) == type)
            return field;
    }
    return 0;
}

uint32_t v8_length(struct v8 *v8, uint64_t array)
{
    uint64_t length = v8_field(v8, array, ARRAY_LENGTH);
    return is_small_integer(length) && length >> 32 <= MAX_ARRAY_LENGTH &&
                   v8_type(v8, array) >= FIRST_NONSTRING
               ? (uint32_t)small_integer(length)
               : 0;
}

bool v8_read_bytes(struct v8 *v8, uint64_t array, struct buffer *ret)
{
    uint32_t length = v8_length(v8, array);
    ret->count = 0;
    vec_reserve(ret, length);
    if (!remote_memory_read(v8->memory, array - 1 + ARRAY_ITEMS, ret->items, length))
        return false;
    ret->count = length;
    return length;
}

uint32_t v8_string_length(struct v8 *v8, uint64_t string)
{
    int32_t type = v8_type(v8, string);
    return type != NO_TYPE && type < FIRST_NONSTRING
               ? remote_u32(v8->memory, string - 1 + STRING_LENGTH)
               : 0;
}

bool v8_is_text(struct v8 *v8, uint64_t word)
{
    int32_t type = v8_type(v8, word);
    return !word || (type != NO_TYPE && type < FIRST_NONSTRING) || type == v8->layout.oddball_type;
}

// Where the string does not hold the address of its text, Node's resource has it before the length.
static uint64_t external_text(struct v8 *v8, uint64_t string, int32_t type)
{
    if (!(type & UNCACHED))
        return v8_field(v8, string, STRING_SECOND);
    uint64_t words[RESOURCE_WORDS];
    remote_memory_read(v8->memory, v8_field(v8, string, STRING_FIRST), words, sizeof words);
    for (size_t i = 2; i < COUNT_OF(words); i++)
        if (words[i] == v8_string_length(v8, string))
            return words[i - 1];
    return 0;
}

static bool read_flat(struct v8 *v8, uint64_t text, int32_t type, uint32_t from, uint32_t count,
                      uint16_t *ret)
{
    if (!(type & ONE_BYTE))
        return remote_memory_read(v8->memory, text + 2 * (uint64_t)from, ret, 2 * (size_t)count);
    uint8_t *bytes = (uint8_t *)ret + count;
    if (!remote_memory_read(v8->memory, text + from, bytes, count))
        return false;
    for (uint32_t i = 0; i < count; i++)
        ret[i] = bytes[i];
    return true;
}

// Reads as much as lies in one flat piece, and returns how much that was.
static uint32_t read_piece(struct v8 *v8, uint64_t string, uint32_t from, uint32_t count,
                           uint16_t *ret, unsigned *steps)
{
    while (++*steps < MAX_STRING_PIECES) {
        string = v8_follow(v8, string);
        uint32_t length = v8_string_length(v8, string);
        if (from >= length)
            break;
        count = MIN(count, length - from);
        int32_t type = v8_type(v8, string), shape = type & SHAPE;
        if (shape == SEQUENTIAL || shape == EXTERNAL) {
            uint64_t text =
                shape == EXTERNAL ? external_text(v8, string, type) : string - 1 + STRING_FIRST;
            return text && read_flat(v8, text, type, from, count, ret) ? count : 0;
        }
        uint64_t first = v8_follow(v8, v8_field(v8, string, STRING_FIRST));
        uint64_t second = v8_field(v8, string, STRING_SECOND);
        uint32_t first_length = v8_string_length(v8, first);
        bool is_in_second = shape == CONS && from >= first_length;
        from += shape == SLICED ? (uint32_t)small_integer(second)
                : is_in_second  ? -first_length
                                : 0;
        string = is_in_second ? second : first;
    }
    return 0;
}

bool v8_read_units(struct v8 *v8, uint64_t string, uint32_t from, uint32_t count, uint16_t *ret)
{
    unsigned steps = 0;
    for (uint32_t done = 0, piece; done < count; done += piece)
        if (!(piece = read_piece(v8, string, from + done, count - done, ret + done, &steps)))
            return false;
    return true;
}

static void append_point(struct buffer *ret, uint32_t point)
{
    enum { REPLACEMENT = 0xfffd };
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    point = !point || (point & ~0x7ffu) == 0xd800 ? REPLACEMENT : point;
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    vec_push(ret, (uint8_t)(leads[more] | point >> 6 * more));
    while (more--)
        vec_push(ret, (uint8_t)(0x80 | (point >> 6 * more & 0x3f)));
}

bool v8_read_text(struct v8 *v8, uint64_t string, uint32_t max_units, struct buffer *ret)
{
    string = v8_follow(v8, string);
    if (!v8_is_text(v8, string))
        return false;
    uint32_t length = MIN(v8_string_length(v8, string), max_units);
    AUTO_FREE uint16_t *units = xmalloc(sizeof *units * (MIN(length, CHUNK_UNITS) + 1));
    for (uint32_t done = 0; done < length;) {
        uint32_t count = MIN(length - done, CHUNK_UNITS);
        if (!v8_read_units(v8, string, done, count, units))
            return false;
        count -= count > 1 && done + count < length && units[count - 1] >> 10 == 0xd800 >> 10;
        for (uint32_t i = 0; i < count; i++) {
            uint32_t point = units[i];
            if (point >> 10 == 0xd800 >> 10 && i + 1 < count && units[i + 1] >> 10 == 0xdc00 >> 10)
                point = 0x10000 + ((point & 0x3ff) << 10 | (units[++i] & 0x3ff));
            append_point(ret, point);
        }
        done += count;
    }
    return true;
}
