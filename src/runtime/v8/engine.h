// What the files of this folder share: the V8 of one process, and what has been read of it.
// An `object` is a tagged pointer, as V8 has them: its address plus 1. A failed read gives 0.
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "event/clock.h"
#include "os/remote_memory.h"
#include "runtime/v8/v8.h"
#include "unwind/runtime_step.h"

enum { WORD = 8, PAGE_BYTES = 256 << 10, ARRAY_LENGTH = 8, ARRAY_ITEMS = 16, NO_TYPE = -1 };

// From the frame pointer.
enum {
    FRAME_CONTEXT = -8, // or a small integer, in a frame that is no function's
    FRAME_CLOSURE = -16,
    FRAME_BYTECODE = -32,
    FRAME_BYTECODE_OFFSET = -40,
    FRAME_FEEDBACK = -48, // in V8 11, compiled code keeps it in the slot before
};

// By their DWARF numbers.
struct v8_registers {
    uint8_t closure;                                   // on entry to a function
    uint8_t bytecode, bytecode_offset, dispatch_table; // in a bytecode handler
    uint32_t reload; // the instruction that a handler returns to, which loads the bytecode again
};

struct v8_frame {
    const struct runtime_walk *walk; // NULL if the sample has no copy of the stack
    uint64_t pointer;                // or 0
    uint64_t closure;                // in its slot, or 0
    uint64_t entered_closure;        // in its register, if the frame may not be built yet; or 0
};

// When something was last found where it is thought to be, and the closure that ran it then.
struct last_check {
    uint64_t time_ns, closure;
};

struct v8_script {
    const char *file; // or NULL
    uint32_t serial, length;
    int32_t line_offset, column_offset;
    u32_vec line_starts;
    struct buffer text; // as UTF-8, if it ends in an inline source map
    uint64_t text_hash;
    bool is_marked; // as alive, within forget.c
};

struct v8_function {
    const char *name;
    struct v8_script *script;
    uint32_t start; // of its parameters, in the script
    bool is_marked;
    struct v8_code *interpreted; // NULL until its bytecode is read
    struct v8_code *compiled;    // the newest that was sampled, or NULL
};

// A function that is inlined.
struct v8_scope {
    struct v8_function *function;
    uint32_t caller; // an earlier scope, or NO_ID for the compiled function
    uint32_t call;   // in the caller's script, or NO_ID
};

// Of the instructions or bytecodes from `offset` up to the next position's.
struct v8_position {
    uint32_t offset;
    uint32_t scope;  // or NO_ID
    uint32_t source; // in the script, or NO_ID
};

typedef VEC(struct v8_position) position_vec;

// When V8 throws optimized code away, its frames get a return address that leads to an exit.
struct lazy_exit {
    uint32_t exit, return_offset;
};

struct v8_code {
    uint32_t id;
    enum tier tier;
    uint64_t start; // made up for bytecode, and 0 until that is loaded
    uint32_t size;
    struct v8_function *function; // or NULL, and then it has a name
    const char *name;
    uint64_t serial;    // tells it from other code of its function in the same place
    uint64_t wasm_code; // the address of V8's record of it, or 0
    struct last_check check;
    bool is_marked;

    bool was_sampled; // only then does it have the rest
    uint8_t *bytes;   // or NULL
    position_vec positions;
    VEC(struct v8_scope) scopes;
    VEC(struct lazy_exit) lazy_exits;
    uint32_t prologue_bytes; // of Sparkplug's, where a builtin builds the frame
};

// An interpreted function has two positions after those of its bytecode.
enum { ENTRY_POSITION = 2, NO_LINE_POSITION = 1 }; // from its end

// What a Code object says.
struct code_header {
    uint64_t object, start;
    uint32_t size, kind;
    uint64_t data; // deoptimization data, or Sparkplug's bytecode
    uint64_t position_table;
};

struct known_bytecode {
    struct v8_function *function;
    uint64_t object, shared, shared_key;
    struct last_check check;
};

struct code_page {
    uint64_t start;
    bool has_code;
    uint8_t failures;
    uint64_t next_search_ns; // while it has none
    u64_vec seen;            // by the survey: each header's word in the page, paired with its hash
};

// The search of the code pages for what no sample shows.
struct survey {
    u64_vec pages; // that have had code
    uint64_t newest_page, turns;
    uint64_t next_ns, last_news_ns;
    uint64_t *words;           // of one page
    size_t skipped_bytes;      // at the start of each
    VEC(struct v8_code) found; // after the sample
};

struct v8 {
    struct reader reader;
    struct runtime_step step;
    struct remote_memory *memory; // NULL once closed
    struct v8_layout layout;
    const struct elf_file *binary; // only to be compared
    uint64_t bias;
    enum architecture architecture;
    const struct v8_registers *registers;

    uint64_t time_ns; // of the sample
    uint64_t read_ns; // memory is read as of this time, or later
    uint64_t wary_until_ns;
    uint64_t named_leaf; // of the last sample that had frames

    struct id_map map_types; // by the map's address, for those that never move
    uint64_t stream_map;     // the last one found

    uint32_t next_script_serial;
    size_t kept_items; // by the last compaction
    VEC(struct v8_script *) scripts;
    struct id_map script_ids; // by what they hold, and by object and id
    VEC(struct v8_function *) functions;
    struct id_map function_ids; // by script and the number of the literal
    VEC(struct known_bytecode) bytecodes;
    struct id_map bytecode_ids; // by object

    VEC(struct v8_code *) codes;
    struct range_set living_code;
    VEC(struct v8_code *) dead_code; // whose details are still kept, oldest first
    VEC(struct code_page) pages;
    struct id_map page_ids, compilation_ids;
    struct survey survey;
    struct v8_code *unread; // NULL until it is needed

    struct {
        VEC(struct range) ranges; // where each unsorted record's code was, when it was last read
        struct id_map ids;
        uint64_t next_reread_ns;
        struct wasm_names *names; // of the last module
    } wasm;

    uint64_t dispatch_return; // the svma to which bytecode handlers return, once seen
    struct id_map workers;    // by tid

    struct string_pool strings;
};

static inline bool is_object(uint64_t word)
{
    return (word & (WORD - 1)) == 1;
}

static inline bool is_small_integer(uint64_t word)
{
    return !(uint32_t)word;
}

static inline int32_t small_integer(uint64_t word)
{
    return (int32_t)(word >> 32);
}

static inline uint64_t v8_field(struct v8 *v8, uint64_t object, int64_t offset)
{
    return is_object(object) ? remote_u64(v8->memory, object - 1 + (uint64_t)offset) : 0;
}

static inline uint64_t v8_item(struct v8 *v8, uint64_t array, uint32_t index)
{
    return v8_field(v8, array, ARRAY_ITEMS + (int64_t)index * WORD);
}

static inline uint64_t frame_slot(const struct v8_frame *frame, int offset)
{
    uint64_t word;
    return frame->pointer &&
                   runtime_walk_read(frame->walk, frame->pointer + (uint64_t)offset, &word)
               ? word
               : 0;
}

// reader.c. Makes ready to read for the sample.
void v8_refresh(struct v8 *v8);
void v8_read_anew(struct v8 *v8); // Forgets the bytes that were read so far.
// Whether the same closure ran it so recently that it needs no new look, or the look is this new.
bool check_is_fresh(const struct v8 *v8, struct last_check check, uint64_t closure);
// Whether to believe in what is no longer there: it went after the sample.
bool check_outlasts(const struct v8 *v8, struct last_check check, uint64_t closure);
void v8_note_reuse(struct v8 *v8, struct last_check check); // Other code has taken its place.
bool v8_read_is_prompt(const struct v8 *v8); // Whether code that is there now was there then.

// objects.c
int32_t v8_type_of_map(struct v8 *v8, uint64_t map);
int32_t v8_type(struct v8 *v8, uint64_t object);
uint64_t v8_follow(struct v8 *v8, uint64_t object); // To where the collector has moved it.
bool v8_is_young(struct v8 *v8, uint64_t object);
// The first of the object's first fields that holds an object of the type, or 0.
uint64_t v8_field_of_type(struct v8 *v8, uint64_t object, uint32_t fields, int32_t type);
uint32_t v8_length(struct v8 *v8, uint64_t array); // 0 for what is no array.
bool v8_read_bytes(struct v8 *v8, uint64_t array, struct buffer *ret);
uint32_t v8_string_length(struct v8 *v8, uint64_t string); // 0 for what is no string.
bool v8_read_units(struct v8 *v8, uint64_t string, uint32_t from, uint32_t count, uint16_t *ret);
bool v8_is_text(struct v8 *v8, uint64_t word); // A string, or what stands for none.
// Appends the start of such a text as UTF-8.
bool v8_read_text(struct v8 *v8, uint64_t string, uint32_t max_units, struct buffer *ret);

// script.c
struct v8_script *v8_script(struct v8 *v8, uint64_t object); // Or NULL.
void v8_drop_source(struct v8_script *script);
uint64_t v8_script_source(struct v8 *v8, uint64_t object);
int32_t v8_script_id(struct v8 *v8, uint64_t object);
// Leaves the line 0 for an offset that is none of the script's.
struct code_position v8_place(const struct v8_script *script, uint32_t source);

// written_name.c. For the function in that range of a script's source, if V8 has no name; or NULL.
const char *v8_written_name(struct v8 *v8, uint64_t source, uint32_t start, uint32_t end);

// function.c. Each is NULL or 0 unless it passes its checks.
uint64_t v8_shared_of_closure(struct v8 *v8, uint64_t closure);
bool v8_frame_runs(struct v8 *v8, const struct v8_frame *frame, uint64_t shared);
uint64_t v8_script_of_shared(struct v8 *v8, uint64_t shared);
uint64_t v8_bytecode_of_shared(struct v8 *v8, uint64_t shared);
uint64_t v8_bytecode_in(struct v8 *v8, uint64_t data); // which a function or its code holds
// With `interpreted` set, if it still has bytecode.
struct v8_function *v8_function(struct v8 *v8, uint64_t shared);
struct v8_function *v8_function_of_bytecode(struct v8 *v8, uint64_t bytecode,
                                            const struct v8_frame *frame);
bool v8_bytecode_exists(struct v8 *v8, const struct known_bytecode *known);

// positions.c. `scope` is V8's own number for the inlining.
bool v8_decode_positions(const struct v8_release *release, const struct buffer *table,
                         position_vec *ret);
struct v8_position v8_unpack_position(uint64_t packed);
// Where a long jump leads that ends at that offset of the code; or NO_ID.
static inline uint32_t v8_jump_target(const struct v8 *v8, const struct v8_code *code, uint32_t end)
{
    // Four bytes that lead to a likely place are no accident, so nothing is decoded.
    enum { JUMP = 0xe9, TWO_BYTE_OPCODE = 0x0f, CONDITIONAL_JUMP = 0x80, JUMP_BYTES = 6 };
    if (v8->architecture != ARCH_X86_64 || !code->bytes || end < JUMP_BYTES || end > code->size)
        return NO_ID;
    const uint8_t *at = code->bytes + end - JUMP_BYTES;
    return at[1] == JUMP || (at[0] == TWO_BYTE_OPCODE && (at[1] & 0xf0) == CONDITIONAL_JUMP)
               ? end + load_u32(at + 2, false)
               : NO_ID;
}
void v8_place_slow_paths(const struct v8 *v8, struct v8_code *code, uint32_t end);
uint32_t v8_source_at(const struct v8_function *function, int64_t bytecode_offset);
void v8_read_baseline_positions(struct v8 *v8, const struct code_header *header,
                                struct v8_code *code);

// maglev.c
struct deopt_data;
void v8_read_maglev_positions(struct v8 *v8, const struct code_header *header,
                              const struct deopt_data *data, struct v8_code *code);

// code_pages.c. The first two tell what is there now.
bool v8_read_header(struct v8 *v8, uint64_t start, struct code_header *ret);
bool v8_find_header(struct v8 *v8, uint64_t address, struct code_header *ret);
bool v8_is_code_page(const struct v8 *v8, uint64_t address);
void v8_survey(struct v8 *v8);

// code.c
// The code that held the address at the sample's time, which is then among the events; or NULL.
struct v8_code *v8_code_at(struct v8 *v8, uint64_t address, const struct v8_frame *frame);
// The first that is known in this range, without a look at V8; or NULL.
struct v8_code *v8_living_code(const struct v8 *v8, uint64_t start, uint64_t end);
// Optimized code that is there now gets its load once the samples have come so far.
void v8_note_compilation(struct v8 *v8, const struct code_header *header);
void v8_load_compilations(struct v8 *v8);
struct v8_code *v8_add_code(struct v8 *v8, struct v8_code code);
void v8_drop_details(struct v8_code *code);

// wasm.c. Fills in the place, the name and the record. `known` may be NULL.
bool v8_find_wasm(struct v8 *v8, uint64_t address, const struct v8_code *known,
                  struct v8_code *ret);
void v8_free_wasm(struct v8 *v8);

// forget.c. The source's events must be the loads of all code that the space still has.
void v8_forget_freed(struct v8 *v8);
void v8_compact(struct reader *reader); // The same, if enough has come since.

// allocation.c
uint64_t v8_place_allocation(struct reader *reader, uint64_t address, uint64_t time_ns);

// frames.c
bool v8_keeps_record(const struct runtime_step *step, uint64_t address);
void v8_load_leaf(struct runtime_step *step, const struct runtime_walk *walk);
void v8_name_frames(struct runtime_step *step, const struct runtime_walk *walk, size_t first);
uint64_t v8_look_up(struct code_source *source, uint64_t address, uint64_t time_ns);

// source.c. The first two add the code's load to the events, once, and return its address.
uint64_t v8_load_interpreted(struct v8 *v8, struct v8_function *function);
uint64_t v8_load_unread(struct v8 *v8);
bool v8_describe(struct code_source *source, const struct code_event *load, enum code_parts parts,
                 struct arena *arena, struct code_details *ret);
