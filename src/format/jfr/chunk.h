// One chunk of a JFR file. It describes itself: its metadata lists the classes with their fields,
// and its constant pools hold what events refer to by key.
//   chunk      = header event*
//   event      = size class_id field*
//   metadata   = size 0 time duration id count string* element
//   element    = name count (key value)* count element*, all indexes of those strings
//   checkpoint = size 1 time duration delta flags:u8 count (class_id count (key field*)*)*
#pragma once

#include "format/importer.h"

enum { JFR_METADATA, JFR_CHECKPOINT };

// The fields that are of use, whatever class has them.
enum jfr_field {
    FIELD_OTHER,
    FIELD_START_TIME,
    FIELD_DURATION,
    FIELD_THREAD,
    FIELD_STACK_TRACE,
    FIELD_STATE,
    FIELD_SAMPLES,
    FIELD_SIZE,
    FIELD_TLAB_SIZE,
    FIELD_ID,
    FIELD_NAME,
    FIELD_VALUE,
    FIELD_OS_NAME,
    FIELD_TYPE,
    FIELD_DESCRIPTOR,
    FIELD_MODIFIERS,
    FIELD_TRUNCATED,
    FIELD_FRAMES,
    FIELD_METHOD,
    FIELD_LINE,
    FIELD_OBJECT_CLASS,
    FIELD_COUNT,
};

enum jfr_encoding { JFR_FIELDS, JFR_BYTE, JFR_VARINT, JFR_FLOAT, JFR_DOUBLE, JFR_STRING };

struct jfr_field_layout {
    enum jfr_field role;
    uint32_t type; // index of its class, or NO_ID
    bool is_key, is_array;
};

struct jfr_class {
    const char *name;
    enum jfr_encoding encoding;
    uint32_t first_field, field_count;
    struct id_map constants; // by key: index into the chunk's
    uint32_t use;            // for the reader of events
};

struct jfr_constant {
    size_t at;
    uint32_t made; // what the reader made of it, or NO_ID
};

struct jfr_chunk {
    struct cursor bytes; // positions are the file's
    uint64_t start_ns, start_ticks, ticks_per_second;
    VEC(struct jfr_class) classes;
    struct id_map class_indexes; // by id
    VEC(struct jfr_field_layout) fields;
    VEC(struct jfr_constant) constants;
    struct arena arena;
    // Constants may be read many times over, so this is what keeps the work in step with the size.
    uint64_t bytes_to_read;
    const char *fault; // the first
    size_t fault_at;
};

// A field's value. All zeros is an absent one.
struct jfr_value {
    const struct jfr_field_layout *layout;
    uint64_t number; // itself, a key, or the length of an array
    size_t at;       // of its bytes, or of an array's first item
};

struct jfr_object {
    struct jfr_value fields[FIELD_COUNT];
};

struct jfr_event {
    struct jfr_class *class; // NULL for metadata, a checkpoint, or an id that is not listed
    uint64_t class_id;
    struct cursor body;
};

bool jfr_has_magic(const struct mapped_file *file);
// Reads the header and the metadata of the chunk at this offset. These all set `fault` on failure.
bool jfr_chunk_open(struct jfr_chunk *chunk, const struct mapped_file *file, size_t at);
bool jfr_read_metadata(struct jfr_chunk *chunk, struct cursor body);
bool jfr_read_checkpoint(struct jfr_chunk *chunk, struct cursor body);
// False at the end too.
bool jfr_next_event(struct jfr_chunk *chunk, struct cursor *events, struct jfr_event *ret);
bool jfr_read_object(struct jfr_chunk *chunk, const struct jfr_class *class, struct cursor *c,
                     struct jfr_object *ret);
bool jfr_fail(struct jfr_chunk *chunk, size_t at, const char *fault); // Returns false.
void jfr_chunk_free(struct jfr_chunk *chunk);

uint64_t jfr_varint(struct cursor *c);
// Appends a string as UTF-8, unless `ret` is NULL. True if it is only a key, which is then next.
bool jfr_read_string(struct cursor *c, struct buffer *ret);

struct jfr_class *jfr_class_named(const struct jfr_chunk *chunk, const char *name); // Or NULL.
// NULL unless the value is a key that its pool has.
struct jfr_constant *jfr_constant_of(const struct jfr_chunk *chunk, struct jfr_value value);
// Reads what the value is or refers to. If that is nothing, all fields are absent.
void jfr_follow(struct jfr_chunk *chunk, struct jfr_value value, struct jfr_object *ret);
// The text of a string, or of what only wraps one, as a symbol does. "" if there is none. It
// replaces what `ret` held.
const char *jfr_text(struct jfr_chunk *chunk, struct jfr_value value, struct buffer *ret);
