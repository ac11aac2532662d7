// Code objects to functions. A freed code object's address is soon another's, often with the same
// addresses for its strings, so each read checks every code object that it meets.
#include "runtime/cpython/cpython.h"

#include "base/text.h"

enum { CODE_UNIT_BYTES = 2, MAX_CODE_UNITS = 1 << 24, MAX_KNOWN_CODES = 1 << 16 };

struct code_fields {
    uint64_t name, file, lines;
    uint64_t first_line, size, serial;
};

static bool read_fields(struct cpython *python, uint64_t code, struct code_fields *ret)
{
    const struct cpython_layout *layout = &python->layout;
    if (!cpython_is_code(python, code))
        return false;
    *ret = (struct code_fields){
        .name = cpython_word(python, code + layout->code_name),
        .file = cpython_word(python, code + layout->code_file),
        .lines = cpython_word(python, code + layout->code_lines),
        .first_line = remote_u32(python->memory, code + layout->code_first_line),
        .serial = layout->code_serial ? remote_u32(python->memory, code + layout->code_serial) : 0,
    };
    uint32_t bytes;
    if (layout->version >= CPYTHON(11))
        ret->size = cpython_word(python, code + layout->object_size);
    else if (cpython_bytes_size(python, cpython_word(python, code + layout->code_bytecode), &bytes))
        ret->size = bytes / CODE_UNIT_BYTES;
    return ret->size > 0 && ret->size <= MAX_CODE_UNITS && ret->first_line <= INT32_MAX;
}

static bool read_names(struct cpython *python, const struct code_fields *fields)
{
    return cpython_read_text(python, fields->name, &python->name) &&
           cpython_read_text(python, fields->file, &python->file);
}

// From 3.12 on, each code object has a serial number. Before, only its names tell.
static bool take_fingerprint(struct cpython *python, const struct code_fields *fields,
                             uint64_t *ret)
{
    *ret = hash_bytes(fields, sizeof *fields, 0);
    if (fields->serial)
        return true;
    if (!read_names(python, fields))
        return false;
    *ret = hash_bytes(python->name.items, python->name.count,
                      hash_bytes(python->file.items, python->file.count, *ret));
    return true;
}

static enum code_kind kind_of(const char *name, const char *file)
{
    if (text_equal(name, "__init__") && text_equal(file, name)) // _Py_InitCleanup
        return CODE_SHIM;
    if ((text_equal(name, "Thread._bootstrap") || text_equal(name, "_bootstrap")) &&
        text_equal(path_basename(file), "threading.py"))
        return CODE_THREAD_START;
    return CODE_ORDINARY;
}

static bool describe(struct cpython *python, const struct code_fields *fields,
                     struct cpython_code *ret)
{
    if (!read_names(python, fields) || !cpython_read_bytes(python, fields->lines, &python->bytes) ||
        !cpython_decode_lines(python->layout.version,
                              cursor_over(python->bytes.items, python->bytes.count, false),
                              (uint32_t)fields->first_line, &python->lines))
        return false;
    const char *name = buffer_text(&python->name), *file = buffer_text(&python->file);
    // One line may hold several of these.
    bool needs_column = ends_with(name, ">") && !text_equal(name, "<module>");
    vec_keep_if(entry, &python->lines.entries, entry->position < fields->size);
    struct heap_function function = {
        .name = {.name = name,
                 .file = *file ? file : NULL,
                 .line = (uint32_t)fields->first_line,
                 .column = needs_column ? python->lines.first_column : 0},
        .tier = TIER_INTERPRETER,
        .tier_word = "CPython",
        .size = (uint32_t)fields->size,
        .lines = python->lines.entries.items,
        .line_count = (uint32_t)python->lines.entries.count,
    };
    ret->function = heap_functions_add(python->functions, &function);
    ret->size = function.size;
    ret->kind = kind_of(name, file);
    return true;
}

const struct cpython_code *cpython_code_at(struct cpython *python, uint64_t address)
{
    if (python->codes.count == MAX_KNOWN_CODES) {
        python->codes.count = 0;
        id_map_free(&python->code_of_address);
    }
    uint32_t index = id_map_number(&python->code_of_address, address);
    if (index == python->codes.count)
        vec_push(&python->codes, (struct cpython_code){0});
    struct cpython_code *code = &python->codes.items[index];
    if (code->checked_in == python->read_count)
        return code;
    struct code_fields fields;
    uint64_t fingerprint;
    if (!read_fields(python, address, &fields) || !take_fingerprint(python, &fields, &fingerprint))
        return NULL;
    if ((!code->checked_in || code->fingerprint != fingerprint) && !describe(python, &fields, code))
        return NULL;
    code->fingerprint = fingerprint;
    code->checked_in = python->read_count;
    return code;
}
