// Where a 64-bit CPython keeps what the reader needs. Each field is a byte offset, unless it says
// otherwise, and 0 where that version has no such thing. x86-64 and AArch64 agree on all of them.
#pragma once

#include "base/error.h"
#include "os/remote_memory.h"

// As in PY_VERSION_HEX.
#define CPYTHON(minor) (0x03000000u | (minor) << 16)

struct cpython_layout {
    uint32_t version; // as CPYTHON gives it
    bool is_free_threaded;

    uint32_t runtime_interpreters, runtime_gil;
    uint32_t interpreter_next, interpreter_threads, interpreter_gil;
    uint32_t gil_bytes; // on x86-64; elsewhere too its futexes lie within that many
    uint32_t thread_next, thread_interpreter, thread_pthread, thread_tid;
    uint32_t thread_frame; // in 3.11 and 3.12 it leads to a _PyCFrame
    uint32_t cframe_frame, cframe_previous;
    uint32_t frame_previous, frame_code, frame_instruction, frame_locals;
    uint32_t frame_is_entry, frame_owner, frame_copy_index;
    uint32_t code_name, code_file, code_first_line, code_lines, code_serial;
    uint32_t code_bytecode; // before 3.11 it leads to a bytes object
    uint32_t code_copies;   // of the bytecode, one for each thread

    uint32_t object_type, object_size;
    uint32_t type_name, type_flags, type_basic_size, type_dict_offset, type_shared_keys;
    uint32_t bytes_data;
    uint32_t text_length, text_state, text_ascii_data, text_compact_data;
    uint32_t text_kind_shift; // in bits
    uint32_t dict_keys, dict_values;
    uint32_t keys_size, keys_kind, keys_count, keys_indices;
    uint32_t values_items, values_are_valid;
    uint32_t managed_dict, managed_values; // how far before the object
};

// A field that the process itself tells, in the _Py_DebugOffsets that its _PyRuntime starts with.
struct published_field {
    uint16_t field;  // in `struct cpython_layout`
    uint16_t source; // in _Py_DebugOffsets; 0 ends a list
};

enum { MAX_PUBLISHED_FIELDS = 32 };

struct cpython_release {
    struct cpython_layout layout;
    struct published_field published[MAX_PUBLISHED_FIELDS];
};

// Oldest first. Written by scripts/cpython_layouts.py.
extern const struct cpython_release cpython_releases[];
extern const size_t cpython_release_count;

// `version` is a PY_VERSION_HEX, and `runtime` the address of _PyRuntime. ERR_UNSUPPORTED if this
// CPython is unknown, and ERR_ABSENT if its data is not there yet.
bool cpython_read_layout(struct remote_memory *memory, uint32_t version, uint64_t runtime,
                         struct cpython_layout *ret, struct error *err);
