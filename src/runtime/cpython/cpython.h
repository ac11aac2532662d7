// What the files of the CPython reader share. reader.c tells how CPython lays out its frames.
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "runtime/cpython/layout.h"
#include "runtime/cpython/lines.h"
#include "runtime/heap_reader.h"

enum code_kind {
    CODE_ORDINARY,
    CODE_SHIM,         // CPython's own, which its tracebacks leave out too
    CODE_THREAD_START, // its first argument is the threading.Thread
};

// A code object, as it was when last seen at its address.
struct cpython_code {
    uint64_t fingerprint;
    uint64_t checked_in; // the number of that read
    uint32_t function, size;
    enum code_kind kind;
};

// Where one thread's state in one interpreter was last seen.
struct known_thread {
    uint64_t state;
    uint64_t next_search_ns;
};

struct cpython {
    struct heap_reader reader;
    enum architecture architecture;
    struct remote_memory *memory;
    struct heap_functions *functions;
    struct remote_symbol loop, cold_loop;
    uint64_t runtime, version_address;
    uint32_t version;             // as PY_VERSION_HEX; 0 until it has been read
    struct cpython_layout layout; // all zeros until then

    uint64_t read_count;
    uint64_t thread_start_frame; // in the last read, or 0

    uint64_t code_type, text_type, bytes_type; // each 0 until one such object has been seen
    VEC(struct cpython_code) codes;
    struct id_map code_of_address;
    VEC(struct known_thread) threads;
    struct id_map thread_of_key;

    struct buffer name, file, bytes;
    struct cpython_lines lines;
};

heap_reader_open cpython_open_reader;
bool cpython_find_layout(struct cpython *python); // False until CPython's data is in place.

static inline uint64_t cpython_word(const struct cpython *python, uint64_t address)
{
    return remote_u64(python->memory, address);
}

// From 3.14 on, the lowest bits of a frame's references are flags.
static inline uint64_t cpython_reference(const struct cpython *python, uint64_t address)
{
    return cpython_word(python, address) & ~UINT64_C(3);
}

// objects.c. Each fails unless the object has the right type. Buffers are overwritten.

bool cpython_is_code(struct cpython *python, uint64_t object);
bool cpython_bytes_size(struct cpython *python, uint64_t object, uint32_t *ret);
bool cpython_read_bytes(struct cpython *python, uint64_t object, struct buffer *ret);
// As UTF-8, valid until `buffer` changes; or NULL.
const char *cpython_read_text(struct cpython *python, uint64_t object, struct buffer *buffer);

// attributes.c: the value of an instance's own attribute, or 0.
uint64_t cpython_attribute(struct cpython *python, uint64_t object, const char *name);

// code.c: valid until the next call. NULL if there is no sound code object at the address.
const struct cpython_code *cpython_code_at(struct cpython *python, uint64_t address);

// threads.c: the thread's state in this interpreter, if it has one with a frame; else 0.
uint64_t cpython_find_thread(struct cpython *python, uint64_t interpreter, uint32_t tid,
                             uint64_t time_ns);
bool cpython_is_state_of(const struct cpython *python, uint64_t state, uint32_t tid);
uint64_t cpython_innermost_frame(const struct cpython *python, uint64_t state);
