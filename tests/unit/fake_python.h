// The memory of a small CPython, laid out as any of the releases that the reader knows. Its one
// thread is in `inner`, which `middle` has called through C, and `outer` has called that.
#pragma once

#include "base/text.h"
#include "runtime/cpython/cpython.h"

enum {
    PYTHON_START = 0x10000,
    PYTHON_BYTES = 0x8000,
    PYTHON_RUNTIME = PYTHON_START,
    PYTHON_VERSION = PYTHON_START + 0x400,
    PYTHON_INTERPRETER = PYTHON_START + 0x410,
    PYTHON_OBJECTS = PYTHON_START + 0x2400,
    PYTHON_TID = 77,
    PYTHON_CODE_UNITS = 16,
};

struct fake_python {
    struct heap_target target;
    uint8_t bytes[PYTHON_BYTES];
    struct saved_pages pages;
    struct cpython_layout layout;
    uint64_t next, code_type, text_type, bytes_type;
    uint64_t thread, gil, frames[3], codes[3]; // innermost first
    uint64_t group_addresses[2];
    struct heap_reader *reader;
    struct heap_stack stack;
};

static inline void python_put(struct fake_python *fake, uint64_t address, const void *data,
                              size_t size)
{
    memcpy(fake->bytes + (address - PYTHON_START), data, size);
}

static inline void python_set(struct fake_python *fake, uint64_t address, uint64_t value)
{
    python_put(fake, address, &value, sizeof value);
}

static inline uint64_t python_take(struct fake_python *fake, size_t size)
{
    return (fake->next += size) - size;
}

static inline uint64_t python_type(struct fake_python *fake, const char *name)
{
    uint64_t type = python_take(fake, 256);
    python_put(fake, type + 240, name, strlen(name));
    python_set(fake, type + fake->layout.type_name, type + 240);
    return type;
}

static inline uint64_t python_text(struct fake_python *fake, const char *ascii)
{
    enum { COMPACT_ASCII = 1 | 8 | 16 };
    const struct cpython_layout *layout = &fake->layout;
    uint64_t text = python_take(fake, 96);
    python_set(fake, text + layout->object_type, fake->text_type);
    python_set(fake, text + layout->text_length, strlen(ascii));
    python_set(fake, text + layout->text_state, (uint64_t)COMPACT_ASCII << layout->text_kind_shift);
    python_put(fake, text + layout->text_ascii_data, ascii, strlen(ascii));
    return text;
}

static inline uint64_t python_bytes(struct fake_python *fake, size_t size)
{
    uint64_t bytes = python_take(fake, 96);
    python_set(fake, bytes + fake->layout.object_type, fake->bytes_type);
    python_set(fake, bytes + fake->layout.object_size, size);
    return bytes;
}

// From its third code unit on, it is on the line after its first.
static inline uint64_t python_code(struct fake_python *fake, const char *name, uint32_t line)
{
    const struct cpython_layout *layout = &fake->layout;
    uint64_t code = python_take(fake, 288);
    python_set(fake, code + layout->object_type, fake->code_type);
    python_set(fake, code + layout->code_name, python_text(fake, name));
    python_set(fake, code + layout->code_file, python_text(fake, "/a.py"));
    python_put(fake, code + layout->code_first_line, &line, sizeof line);
    if (layout->code_serial)
        python_put(fake, code + layout->code_serial, &line, sizeof line);
    uint64_t lines = python_bytes(fake, layout->version == CPYTHON(9) ? 2 : 4);
    python_put(fake, lines + layout->bytes_data,
               layout->version == CPYTHON(9)    ? "\4\1\0\0"
               : layout->version == CPYTHON(10) ? "\4\0\34\1"
                                                : "\xe9\0\xef\2",
               4);
    python_set(fake, code + layout->code_lines, lines);
    if (layout->version >= CPYTHON(11))
        python_set(fake, code + layout->object_size, PYTHON_CODE_UNITS);
    else
        python_set(fake, code + layout->code_bytecode,
                   python_bytes(fake, 2 * (size_t)PYTHON_CODE_UNITS));
    return code;
}

static inline void python_move(struct fake_python *fake, size_t index, uint64_t position)
{
    const struct cpython_layout *layout = &fake->layout;
    python_set(fake, fake->frames[index] + layout->frame_instruction,
               layout->version >= CPYTHON(11)
                   ? fake->codes[index] + layout->code_bytecode + 2 * position
               : layout->version == CPYTHON(10) ? position
                                                : 2 * position);
}

static inline void python_link_frames(struct fake_python *fake)
{
    static const char *const names[] = {"inner", "middle", "outer"};
    const struct cpython_layout *layout = &fake->layout;
    uint64_t previous = 0, cframe = python_take(fake, 32);
    for (size_t i = COUNT_OF(names); i--;) {
        bool is_entry = i != 1;
        if (is_entry && layout->frame_owner) {
            uint64_t entry = fake->group_addresses[i / 2] = python_take(fake, 96);
            python_set(fake, entry + layout->frame_previous, previous);
            python_put(fake, entry + layout->frame_owner, "\3", 1);
            previous = entry;
        }
        uint64_t frame = fake->frames[i] = python_take(fake, 384);
        fake->codes[i] = python_code(fake, names[i], 10 * (uint32_t)(i + 1));
        python_set(fake, frame + layout->frame_code, fake->codes[i]);
        python_set(fake, frame + layout->frame_previous, previous);
        python_move(fake, i, i + 1);
        if (is_entry && layout->frame_is_entry) {
            python_put(fake, frame + layout->frame_is_entry, "\1", 1);
            fake->group_addresses[i / 2] = python_take(fake, 32);
            python_set(fake, fake->group_addresses[i / 2] + layout->cframe_previous, cframe);
            cframe = fake->group_addresses[i / 2];
        }
        python_set(fake, cframe + layout->cframe_frame, previous = frame);
    }
    bool has_cframe = layout->version == CPYTHON(11) || layout->version == CPYTHON(12);
    python_set(fake, fake->thread + layout->thread_frame, has_cframe ? cframe : previous);
}

static inline struct remote_symbol python_find_symbol(const struct heap_target *target,
                                                      const char *name)
{
    uint32_t version = ((const struct fake_python *)target)->layout.version;
    bool is_there = text_equal(name, "Py_Version")    ? version >= CPYTHON(11)
                    : text_equal(name, "PyIter_Send") ? version >= CPYTHON(10)
                                                      : true;
    uint64_t address = text_equal(name, "_PyRuntime") ? PYTHON_RUNTIME : PYTHON_VERSION;
    return (struct remote_symbol){.address = is_there ? address : 0};
}

static inline struct fake_python *fake_python_create(const struct cpython_release *release)
{
    enum { FINAL = 0xf0, GLIBC_TID_AT = 720 };
    struct fake_python *fake = xcalloc(1, sizeof *fake);
    const struct cpython_layout *layout = &release->layout;
    fake->layout = *layout;
    fake->next = PYTHON_OBJECTS;
    fake->code_type = python_type(fake, "code");
    fake->text_type = python_type(fake, "str");
    fake->bytes_type = python_type(fake, "bytes");
    python_set(fake, PYTHON_VERSION, layout->version | FINAL);
    python_put(fake, PYTHON_RUNTIME, "xdebugpy", 8);
    python_set(fake, PYTHON_RUNTIME + 8, layout->version | FINAL);
    python_set(fake, PYTHON_RUNTIME + 16, layout->is_free_threaded);
    for (const struct published_field *row = release->published; row->source; row++)
        python_put(fake, PYTHON_RUNTIME + row->source, (const char *)layout + row->field, 4);

    fake->thread = python_take(fake, 1024);
    python_set(fake, PYTHON_RUNTIME + layout->runtime_interpreters, PYTHON_INTERPRETER);
    python_set(fake, PYTHON_INTERPRETER + layout->interpreter_threads, fake->thread);
    fake->gil = layout->runtime_gil ? PYTHON_RUNTIME + layout->runtime_gil : python_take(fake, 256);
    if (layout->interpreter_gil)
        python_set(fake, PYTHON_INTERPRETER + layout->interpreter_gil, fake->gil);
    python_set(fake, fake->thread + layout->thread_interpreter, PYTHON_INTERPRETER);
    if (layout->thread_pthread)
        python_set(fake, fake->thread + layout->thread_pthread, fake->thread);
    python_set(fake, fake->thread + (layout->thread_pthread ? GLIBC_TID_AT : layout->thread_tid),
               PYTHON_TID);
    python_link_frames(fake);

    fake->pages = (struct saved_pages){PYTHON_START, fake->bytes, PYTHON_BYTES};
    fake->target = (struct heap_target){.architecture = ARCH_X86_64,
                                        .memory = remote_memory_of_saved(&fake->pages, 1),
                                        .functions = heap_functions_create(),
                                        .find_symbol = python_find_symbol};
    fake->reader = cpython_open_reader(&fake->target);
    return fake;
}

static inline void fake_python_destroy(struct fake_python *fake)
{
    fake->reader->ops->destroy(fake->reader);
    remote_memory_close(fake->target.memory);
    heap_functions_destroy(fake->target.functions);
    free(fake);
}

// Into `fake->stack`. The thread is blocked if it has a futex.
static inline bool fake_python_read(struct fake_python *fake, uint32_t tid, uint64_t futex)
{
    fake->stack.count = 0;
    fake->stack.is_cut = false;
    fake->stack.wait = NO_ID;
    return fake->reader->ops->read(fake->reader,
                                   &(struct heap_thread){.tid = tid,
                                                         .is_blocked = futex,
                                                         .first_argument = futex,
                                                         .sample = &(struct sample_event){0}},
                                   &fake->stack);
}

static inline const struct heap_function *python_function(const struct fake_python *fake,
                                                          size_t index)
{
    return heap_functions_at(fake->target.functions, fake->stack.frames[index].function);
}
