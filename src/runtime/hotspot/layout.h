// Where one JVM keeps what, from the tables that it exports for debuggers.
#pragma once

#include "agent/versions.h"
#include "base/error.h"
#include "os/remote_memory.h"

enum hotspot_export {
    EXPORT_FIELDS,
    EXPORT_FIELD_STRIDE,
    EXPORT_FIELD_TYPE_NAME,
    EXPORT_FIELD_NAME,
    EXPORT_FIELD_IS_STATIC,
    EXPORT_FIELD_OFFSET,
    EXPORT_FIELD_ADDRESS,
    EXPORT_TYPES,
    EXPORT_TYPE_STRIDE,
    EXPORT_TYPE_NAME,
    EXPORT_TYPE_SIZE,
    EXPORT_COUNT,
};

extern const char *const hotspot_export_names[EXPORT_COUNT];

// libjvm.so, as it lies in the process.
struct hotspot_library {
    uint64_t exports[EXPORT_COUNT];
    uint64_t bss_start, bss_end;
};

#define ABSENT UINT64_MAX

// Each is a field's offset, a static field's address or a type's size; or ABSENT.
struct hotspot_layout {
    uint64_t major_version, interpreter, call_stub_return, flags, flag_count;
    struct {
        uint64_t name, value, size;
    } flag;
    struct {
        uint64_t length, items;
    } growable_array;
    struct {
        uint64_t only, all, memory, segment_map, segment_shift;
        uint64_t low, high, limit, block_size, block_is_used;
    } heap;
    struct {
        uint64_t name, size, frame_words, frame_complete;
        uint64_t code_begin, code_offset, data_offset, relocation_size, mutable_data, mutable_size;
    } blob;
    struct {
        uint64_t method, compile_id, level, entry_bci, osr_entry, orig_pc_offset;
        uint64_t stub_offset, exception_offset;
        uint64_t deopt_begin[2], deopt_offset[2]; // the second is for calls of method handles
        uint64_t metadata_offset, scopes_begin, scopes_offset, pcs_offset, dependencies_offset;
        uint64_t immutable_data, immutable_size;
    } nmethod;
    struct {
        uint64_t pc_offset, scope_offset, size;
    } pc_desc;
    struct {
        uint64_t buffer, end, codelet_size, codelet_name;
    } queue;
    struct {
        uint64_t const_method, constants, words, flags, code_size, name, signature, header_size;
    } method;
    struct {
        uint64_t holder, cache, length, source_file, header_size;
    } pool;
    struct {
        uint64_t name, constants, source_file, fields, field_stream, thread, string;
    } klass;
    struct {
        uint64_t length, body;
    } symbol;
    struct {
        uint64_t first, next, list, list_length, list_items, os_thread, tid, object, anchor;
    } thread;
    struct {
        uint64_t sp, pc, fp, in_call_wrapper;
    } anchor;
    struct {
        uint64_t base, shift, heap, collections, counters, counters_end;
    } memory;

    unsigned version; // of Java
};

// Fails with ERR_ABSENT while the JVM is starting, and ERR_UNSUPPORTED if it cannot be read.
bool hotspot_read_layout(struct remote_memory *memory, const struct hotspot_library *library,
                         struct hotspot_layout *ret, struct error *err);
// The value of a boolean -XX flag; `fallback` if this JVM has no such flag.
bool hotspot_flag(struct remote_memory *memory, const struct hotspot_layout *layout,
                  const char *name, bool fallback);
