// What the files of this folder share: one JVM, and what has been read of it.
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "event/clock.h"
#include "runtime/hotspot/layout.h"
#include "space/range_set.h"
#include "space/reader.h"
#include "unwind/runtime_step.h"

enum { WORD = 8, MAX_CODE_HEAPS = 8, MAX_UNLOADING_COUNTERS = 8 };

enum unloading_kind { UNLOADING_CLASSES, UNLOADING_CODE, UNLOADING_KIND_COUNT };

struct unloading_counter {
    uint64_t address;
    enum unloading_kind kind;
};

struct unloading {
    uint64_t count;          // the sum of its counters
    uint64_t quiet_since_ns; // when it was first seen to be that
};

// When something that the JVM may free was known to be there.
struct lifetime {
    enum unloading_kind kind; // that frees it
    uint64_t from_ns;         // it names no earlier sample
    uint64_t checked_ns;      // it was still there, though perhaps freed
    uint64_t alive_ns;        // the sample that led to that check saw it in use
};

struct method_line {
    uint32_t bci, line;
};

struct method {
    uint64_t address, bytecodes, pool_cache;
    uint32_t code_size;
    const char *name, *file;         // as the agent spells them; `file` may be NULL
    const struct method_line *lines; // by bytecode index
    uint32_t line_count;
    struct lifetime lifetime;
    uint64_t made_up_address; // 0 until it is seen in the interpreter
};

enum blob_kind {
    BLOB_NMETHOD,
    BLOB_INTERPRETER,
    BLOB_ADAPTERS,  // between the interpreter's calling convention and the compilers'
    BLOB_SAFEPOINT, // "returns" to the instruction that was interrupted
    BLOB_DEOPTIMIZER,
    BLOB_ROUTINES, // many stubs in one
    BLOB_STUB,
    BLOB_MADE_UP,
};

struct scope {
    const struct method *method;
    uint32_t line;
    uint32_t caller; // an earlier scope, or NO_ID
    bool is_entry;   // the method's very start, and no safepoint: no call is made there
};

// Describes the instructions that end at `offset`.
struct pc_desc {
    uint32_t offset;
    uint32_t scope; // or NO_ID
};

struct blob {
    uint32_t id;
    enum blob_kind kind;
    const char *name;
    uint64_t header, start, end; // [start, end) is its code
    uint32_t frame_bytes;
    uint64_t frame_complete; // the prologue's end, or 0
    uint64_t identity;       // differs for whatever takes its place
    struct lifetime lifetime;
    bool is_loaded; // it is among the code events
    uint8_t *bytes; // a copy of the code; or NULL

    // Only an nmethod has these. Addresses that it lacks are 0.
    const struct method *method;
    uint8_t level;
    bool has_trapped;
    uint64_t osr_entry, call_stubs, exception_handler, deopt_handlers[2];
    uint32_t orig_pc_offset;
    VEC(struct pc_desc) pcs;
    VEC(struct scope) scopes;
};

struct code_heap {
    uint64_t start, limit, segment_map;
    uint64_t used_end_at; // where the JVM keeps how far it has grown
    unsigned segment_shift;
};

// One of the interpreter's entries for methods.
struct method_entry {
    uint64_t start, end;
    uint64_t frame_set; // from here on the frame pointer is the method's own
};

struct java_thread {
    uint64_t address;        // of its JavaThread, or 0
    uint64_t next_search_ns; // while it has none
    uint32_t searches;
};

// The JVM's own log of deoptimizations. The first four are addresses.
struct trap_log {
    uint64_t pointer, clock_start, fields, records;
    uint64_t newest;   // the time in its last record, as bits
    uint64_t known_ns; // all up to this has been read
    bool was_settled;  // it had gained nothing at the last look
};

struct hotspot {
    struct reader reader;
    struct runtime_step step;
    struct remote_memory *memory; // NULL once closed
    struct hotspot_library library;
    enum architecture architecture;
    const struct cpu *cpu;
    struct hotspot_layout layout;
    struct error failure; // why it is not ready
    uint64_t next_start_ns, start_pause_ns;

    uint64_t time_ns; // of the sample
    uint64_t read_ns; // memory is read as of this time, or later

    struct unloading unloadings[UNLOADING_KIND_COUNT];
    struct unloading_counter counters[MAX_UNLOADING_COUNTERS];
    size_t counter_count;
    uint64_t counters_end; // of the JVM's list of counters, when that was last searched

    struct code_heap heaps[MAX_CODE_HEAPS];
    size_t heap_count;
    VEC(struct blob *) blobs;
    struct range_set living_blobs;
    VEC(struct blob *) dead_blobs; // whose details are still kept, oldest first
    struct id_map blob_name_ids;   // a name's address to its id in `strings`
    uint64_t call_stub_return;

    VEC(struct method *) methods;
    struct id_map method_ids; // by address
    uint64_t unread_address, returning_address;

    struct blob *interpreter; // NULL until it is sampled
    VEC(struct method_entry) method_entries;

    struct {
        uint64_t list; // the address of StubCodeDesc::_list, or 0
        bool was_sought;
        uint64_t newest; // of those in `ranges`
        struct range_set ranges;
    } stubs;

    struct id_map thread_ids; // by the JVM's own tid
    VEC(struct java_thread) threads;
    struct object_layout {
        bool has_narrow_references, has_colored_references;
        uint32_t thread_name, string_value, string_coder, array_length, array_items;
    } objects;

    struct trap_log traps;

    bool is_ready;     // its code cache is known
    bool has_heap;     // of objects, when the counters were last searched
    bool has_own_tids; // it runs in another pid namespace
    bool sweeps_eagerly, uses_jvmci, has_all_positions;

    struct string_pool strings;
    struct arena arena;
};

static inline struct hotspot *hotspot_of_step(struct runtime_step *step)
{
    return (struct hotspot *)((char *)step - offsetof(struct hotspot, step));
}

// reader.c. Makes ready for a sample at that time. False if the JVM cannot be read.
bool hotspot_advance(struct hotspot *jvm, uint64_t time_ns);

// unloading.c
void unloading_open(struct hotspot *jvm);
void unloading_check(struct hotspot *jvm);
// For something that has just been read for the first time.
struct lifetime lifetime_begin(struct hotspot *jvm, enum unloading_kind kind);
void lifetime_extend(const struct hotspot *jvm, struct lifetime *lifetime); // It is still there.
// Whether it needs no new look for this sample, if the last one may be so old.
bool lifetime_is_fresh(const struct hotspot *jvm, struct lifetime lifetime, uint64_t patience_ns);

// method.c. The method that is there now, which may be newer than the sample; or NULL.
struct method *method_at(struct hotspot *jvm, uint64_t address, bool must_check);
struct method *method_of_code(struct hotspot *jvm, uint64_t address); // That code points to now.
uint32_t method_line(const struct method *method, uint32_t bci);      // 0 if unknown.
// The Symbol at that index of a ConstantPool, in `ret`; or NULL.
const char *read_pool_symbol(struct hotspot *jvm, uint64_t pool, uint32_t index,
                             struct buffer *ret);

// code_cache.c
bool code_cache_open(struct hotspot *jvm);
bool code_cache_holds(const struct hotspot *jvm, uint64_t address);
// The blob that held the address at the sample's time, or NULL. Without `must_check`, one that was
// there a moment before will do, and the caller has to check it in some other way.
struct blob *blob_at(struct hotspot *jvm, uint64_t address, bool must_check);
struct blob *blob_add(struct hotspot *jvm, struct blob blob);
void blob_drop_details(struct blob *blob);

// nmethod.c. Fills in what only an nmethod has. False if it is none.
bool nmethod_read(struct hotspot *jvm, struct blob *blob);
const struct pc_desc *nmethod_pc_desc(const struct blob *blob, uint64_t address); // Or NULL.

// interpreter.c
void interpreter_open(struct hotspot *jvm, struct blob *blob);
const struct method_entry *interpreter_entry_at(const struct hotspot *jvm, uint64_t address);

// stubs.c. The one of a blob's routines that holds the address, as a blob of its own.
struct blob *routine_at(struct hotspot *jvm, struct blob *routines, uint64_t address);

// source.c. Each adds the code's load to the events, once. The last three return made-up addresses.
void source_load_blob(struct hotspot *jvm, struct blob *blob);
uint64_t source_load_method(struct hotspot *jvm, struct method *method);
uint64_t source_load_unread(struct hotspot *jvm);
uint64_t source_load_returning(struct hotspot *jvm);
bool source_describe(struct code_source *source, const struct code_event *load,
                     enum code_parts parts, struct arena *arena, struct code_details *ret);

// threads.c. The address of its JavaThread, or 0.
uint64_t java_thread_of(struct hotspot *jvm, uint32_t tid);
uint32_t java_thread_tid(struct hotspot *jvm, uint64_t thread); // As the JVM knows it.
const char *java_thread_name(struct reader *reader, uint32_t tid, uint64_t time_ns);

// fields.c. The offset of a field that the class declares, or 0.
uint32_t field_offset(struct hotspot *jvm, uint64_t klass, const char *name);

// traps.c. Fills in the reader's `deopts`, unless the binary is stripped.
void watch_traps(struct hotspot *jvm, const struct elf_file *elf, uint64_t bias);
