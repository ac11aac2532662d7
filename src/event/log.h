// Everything that a source says apart from its samples. It is small, so it is read first and kept.
#pragma once

#include "base/string_pool.h"
#include "event/clock.h"
#include "event/code.h"
#include "event/event_type.h"
#include "event/hooked.h"
#include "event/marker.h"
#include "event/named_frame.h"

#define KERNEL_PID UINT32_MAX

struct mapping_event {
    uint64_t start, size, file_offset;
    const char *path; // as recorded: "//anon", "[vdso]", "[kernel.kallsyms]_text", ...
    uint64_t inode, inode_generation; // 0 if unknown
    struct build_id build_id;
    bool is_executable;
};

enum space_change {
    SPACE_MAPPING, // of KERNEL_PID for the kernel and its modules
    SPACE_FORK,    // a new thread if `parent.pid` is `pid`, else a new process
    SPACE_NAME,
    SPACE_EXEC, // names the thread too
    SPACE_EXIT,
};

// A change to the processes, their threads or their memory. Time 0 is "from the start".
struct space_event {
    enum space_change change;
    uint32_t pid, tid;
    uint64_t time_ns;
    union {
        struct mapping_event mapping;
        struct {
            uint32_t pid, tid;
        } parent;
        const char *name;
    };
};

// The build id of a binary whose mappings do not carry it.
struct listed_build_id {
    const char *path;
    struct build_id build_id;
    bool is_kernel;
};

struct listed_symbol {
    uint64_t address, size;
    const char *name;
};

// Symbols that another tool stored in its recording, as simpleperf does.
struct symbol_listing {
    const char *path;
    uint64_t first_address, first_file_offset; // of the same byte; the offset may be unknown
    bool knows_file_offset;
    const struct listed_symbol *symbols;
    size_t symbol_count;
};

// What a recording holds of one binary, in the encoding of binary/stored/symbols.h.
struct stored_symbols {
    const uint8_t *bytes;
    size_t size;
};

// The script that an interpreter's command line names.
struct process_script {
    uint32_t pid;
    uint64_t time_ns; // at which the process lived
    const char *path;
};

// All zeros is an empty log. It owns all that its members point to.
struct event_log {
    enum architecture architecture;
    const char *host, *kernel_release, *command; // each may be NULL
    uint64_t wall_minus_clock_ns;                // added to a time, gives Unix time; 0 if unknown
    uint64_t began_ns; // when the recorder started, the same for all its files; 0 if unknown
    struct clocks clocks;
    bool has_times;
    bool may_lack_roots; // its writer may leave out the functions that begin a thread
    // Our own recording, which holds its JIT code and markers: no dump or map is looked for.
    bool is_self_contained;
    uint64_t lost_samples, throttles;

    VEC(struct event_type) types;
    VEC(struct space_event) changes; // in the source's order
    VEC(struct code_source *) code;
    VEC(struct marker_event) markers;
    VEC(struct listed_build_id) build_ids;
    VEC(struct symbol_listing) symbol_listings;
    VEC(struct stored_symbols) stored_symbols;
    VEC(struct named_frame) named_frames;
    VEC(struct object_type) object_types;
    VEC(struct process_script) scripts; // by pid
    VEC(const char *) notes;            // what the recorder wants every later reader to know

    struct string_pool strings;
    struct arena arena;
};

// Orders `changes` by time. Those of equal time keep their order.
void event_log_sort(struct event_log *log);
void event_log_free(struct event_log *log);
