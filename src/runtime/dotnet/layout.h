// Where a release of CoreCLR for x86-64 keeps what we read. From .NET 9 on, the JSON text behind
// its export DotNetRuntimeContractDescriptor has the offsets of threads, and those below.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct clr_layout {
    unsigned version;
    bool has_packed_bounds;
    uint8_t patchpoint_bytes, patchpoint_locals;     // PatchpointInfo: its size, and its count
    uint8_t thread_store;                            // index in g_dacTable
    uint16_t first_thread;                           // in the ThreadStore
    uint16_t thread_link, thread_tid, thread_handle; // in a Thread
};

extern const struct clr_layout clr_layouts[]; // It ends with zeros.

// These are the same in all.
enum {
    HEADER_DEBUG_INFO = 0, // RealCodeHeader, to which the word before the code points
    HEADER_METHOD = 24,
    METHOD_TOKEN = 0, // MethodDesc
    METHOD_CHUNK_INDEX = 2,
    CHUNK_TYPE = 0, // MethodDescChunk, which precedes its methods
    CHUNK_TOKEN_RANGE = 18,
    CHUNK_BYTES = 24,
    TOKEN_HALF_BITS = 12,
    TYPE_MODULE = 24,   // MethodTable
    THREAD_NAME = 24,   // System.Threading.Thread
    THREAD_NATIVE = 40, // which points back to the Thread
    STRING_LENGTH = 8,
    STRING_UNITS = 12,
};
