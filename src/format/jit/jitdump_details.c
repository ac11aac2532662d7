#include "format/jit/jitdump_details.h"

#include "base/arena_array.h"
#include "base/text.h"
#include "format/jit/jitdump_record.h"

enum { ENTRY_FIXED_BYTES = 16, USUAL_NAME_BYTES = 512, MAX_NAME_BYTES = 1 << 20 };

enum { FREED_NAME_BYTES = 16 };

#define SAME_FILE "\xff" // as in the entry before

// Insertion, because entries are nearly always in order, and those at one offset must keep theirs.
static void insert_position(struct code_details *details, struct code_position position)
{
    enum { MAX_DISORDER = 4096 };
    uint32_t at = details->position_count++, limit = at > MAX_DISORDER ? at - MAX_DISORDER : 0;
    for (; at > limit && details->positions[at - 1].offset > position.offset; at--)
        details->positions[at] = details->positions[at - 1];
    details->positions[at] = position;
}

// V8 writes the name of a script that was loaded with require() after freeing it, so it starts with
// two words of malloc's, of which the first is a pointer. The rest is intact.
static bool is_freed_name(const struct cursor *c)
{
    const uint8_t *name = c->data + c->pos;
    return cursor_left(c) >= 8 && name[6] == 0 && name[7] == 0 &&
           !text_equal((const char *)name, SAME_FILE); // which the record's padding may follow
}

// Whether a name of this length would be followed by the record's end, or by an address with the
// same upper half as this entry's. A NUL alone proves little, since malloc's words hold some.
static bool ends_entry(const struct cursor *c, size_t length)
{
    const uint8_t *name = c->data + c->pos;
    if (length >= cursor_left(c) || name[length] != 0)
        return false;
    const uint8_t *entry = name - ENTRY_FIXED_BYTES, *next = name + length + 1;
    return cursor_left(c) - length <= ENTRY_FIXED_BYTES || memcmp(entry + 4, next + 4, 4) == 0;
}

// Only the length and the end of a freed name are left. Of a short one, that is only the length.
static bool freed_name_fits(const struct cursor *c, const char *file, size_t length)
{
    const uint8_t *name = c->data + c->pos;
    if (!ends_entry(c, length))
        return false;
    if (length <= FREED_NAME_BYTES)
        return *file == '/';
    return memcmp(name + FREED_NAME_BYTES, file + FREED_NAME_BYTES, length - FREED_NAME_BYTES) == 0;
}

// The load's name ends in " FILE:LINE:COLUMN", and both the function and FILE may hold blanks.
// NULL if the entry names another file than that.
static const char *read_freed_name(struct cursor *c, const char *load_name, struct buffer *mended)
{
    const char *end = load_name + strlen(load_name);
    for (int numbers = 0; numbers < 2; numbers++) { // Node 18 writes no column.
        const char *colon = memrchr(load_name, ':', (size_t)(end - load_name));
        if (colon && colon + 1 + strspn(colon + 1, "0123456789") == end)
            end = colon;
    }
    for (const char *file = load_name; file < end;) {
        if (*file++ != ' ' || !freed_name_fits(c, file, (size_t)(end - file)))
            continue;
        cursor_take(c, (size_t)(end - file) + 1);
        mended->count = 0;
        buffer_bytes(mended, file, (size_t)(end - file));
        return buffer_text(mended);
    }
    cursor_take(c, FREED_NAME_BYTES);
    cursor_string(c);
    return NULL;
}

static void read_positions(struct cursor c, const struct code_event *load, bool mends_names,
                           struct arena *arena, struct code_details *ret)
{
    CLEANUP(buffer_free) struct buffer mended = {0};
    cursor_u64(&c);
    uint64_t count = cursor_u64(&c);
    ret->position_count = 0;
    if (count > cursor_left(&c) / (ENTRY_FIXED_BYTES + 1))
        return;
    ret->positions = arena_array(arena, count, sizeof *ret->positions);
    const char *file = NULL;
    size_t file_bytes = 0;     // with its NUL, if the entry before spelled it out
    bool is_file_lost = false; // Its lines would be taken for those of the function's own file.
    for (uint64_t i = 0; i < count; i++) {
        struct code_position position = {.inlined = NO_ID};
        uint64_t offset = jitdump_take_entry(&c, &position) - load->address;
        position.offset = (uint32_t)offset;
        bool is_in_code = offset <= (uint64_t)load->size + UINT16_MAX;
        if (file_bytes && is_in_code && cursor_left(&c) >= file_bytes &&
            memcmp(c.data + c.pos, file, file_bytes) == 0) {
            cursor_take(&c, file_bytes);
            position.file = file;
            insert_position(ret, position);
            continue;
        }
        const char *name = mends_names && is_freed_name(&c)
                               ? read_freed_name(&c, ret->raw_name, &mended)
                               : cursor_string(&c);
        is_file_lost = !name || (is_file_lost && text_equal(name, SAME_FILE));
        position.line = is_file_lost ? 0 : position.line;
        name = name ? name : "";
        // After garbage in a file name the entries are out of step, so the record is dropped.
        if (c.failed || !is_in_code || has_control_character(name)) {
            ret->position_count = 0;
            return;
        }
        if (!text_equal(name, SAME_FILE) && !(file && text_equal(name, file)))
            file = *name ? arena_text(arena, name, strlen(name)) : NULL;
        file_bytes = file && !mends_names ? strlen(file) + 1 : 0;
        position.file = file;
        insert_position(ret, position);
    }
}

static bool read_load(struct file_window *window, uint64_t offset, size_t record_bytes,
                      enum code_parts parts, struct arena *arena, struct code_details *ret)
{
    size_t room = record_bytes - JITDUMP_LOAD_BYTES, size = MIN(room, USUAL_NAME_BYTES);
    const char *name = (const char *)file_window_at(window, offset + JITDUMP_LOAD_BYTES, size);
    if (name && strnlen(name, size) == size) {
        size = MIN(room, MAX_NAME_BYTES);
        name = (const char *)file_window_at(window, offset + JITDUMP_LOAD_BYTES, size);
    }
    if (!name)
        return false;
    size_t length = strnlen(name, size);
    ret->raw_name = arena_text(arena, name, length);
    if ((parts & CODE_BYTES) && length < size && ret->size <= room - length - 1) {
        // Right after the name, as specified; some writers pad the record's end.
        const uint8_t *bytes =
            file_window_at(window, offset + JITDUMP_LOAD_BYTES + length + 1, ret->size);
        ret->bytes = bytes ? arena_copy(arena, bytes, ret->size) : NULL;
    }
    return true;
}

struct extent {
    uint64_t offset;
    uint32_t size; // 0: there is no such record
};

struct code_records {
    struct extent debug, unwinding, load;
};

// The load's key is the offset of the first record that concerns it: debug, unwinding or the load.
static struct code_records find_records(struct file_window *window, bool swap,
                                        const struct code_event *load)
{
    struct code_records found = {0};
    for (struct extent at = {.offset = load->key}; !found.load.size; at.offset += at.size) {
        at.size = jitdump_record_at(window, at.offset, JITDUMP_RECORD_HEADER_BYTES, swap).size;
        if (at.size < JITDUMP_RECORD_HEADER_BYTES)
            break;
        struct jitdump_record record =
            jitdump_record_at(window, at.offset, MIN(at.size, JITDUMP_LOAD_BYTES), swap);
        if (record.type == JITDUMP_UNWINDING) {
            found.unwinding = at;
        } else if (record.type == JITDUMP_DEBUG && cursor_u64(&record.body) == load->address) {
            found.debug = at;
        } else if (record.type == JITDUMP_LOAD && at.size > JITDUMP_LOAD_BYTES) {
            if (jitdump_take_code(&record.body, JITDUMP_LOAD).address == load->address)
                found.load = at;
            else
                found.unwinding.size = 0;
        }
    }
    return found;
}

uint64_t jitdump_end_of_load(struct file_window *window, const struct jitdump_header *header,
                             const struct code_event *load)
{
    struct extent record = find_records(window, header->swap, load).load;
    return record.offset + record.size;
}

bool jitdump_read_details(struct file_window *window, const struct jitdump_header *header,
                          const struct code_event *load, enum code_parts parts, struct arena *arena,
                          struct code_details *ret)
{
    *ret = (struct code_details){.size = load->size, .architecture = header->architecture};
    struct code_records at = find_records(window, header->swap, load);
    if (!at.load.size || !read_load(window, at.load.offset, at.load.size, parts, arena, ret))
        return false;
    if (at.debug.size && (parts & CODE_POSITIONS)) {
        struct cursor body =
            jitdump_record_at(window, at.debug.offset, at.debug.size, header->swap).body;
        read_positions(body, load, false, arena, ret);
        if (ret->position_count == 0)
            read_positions(body, load, true, arena, ret);
    }
    if (at.unwinding.size && (parts & CODE_UNWIND)) {
        struct cursor body =
            jitdump_record_at(window, at.unwinding.offset, at.unwinding.size, header->swap).body;
        struct code_unwind_data data;
        if (jitdump_take_unwinding(&body, &data) && !body.failed) {
            ret->unwind = data;
            ret->unwind.bytes = arena_copy(arena, data.bytes, data.size);
        }
    }
    return true;
}
