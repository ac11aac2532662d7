// Generated code: when it came and went, and what is known about it.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "event/machine.h"
#include "event/tier.h"

enum code_change { CODE_LOAD, CODE_MOVE, CODE_UNLOAD };

struct code_event {
    uint64_t time_ns;
    uint64_t address; // for a move, the new one
    union {
        uint64_t key;         // load: what the source needs to describe the code later
        uint64_t old_address; // move
    };
    uint32_t size; // an unload of size 0 ends the code at `address`
    enum code_change change : 2;
    // The change came up to this much after `time_ns`. Set for a perf map read while it grew.
    uint32_t uncertain_ms : 30;
};

enum { UNCERTAIN_FOR_EVER = (1 << 30) - 1 };

// A function as the programmer knows it. Two are the same function if all fields are equal.
struct function_name {
    const char *name;      // without the runtime's decoration
    const char *signature; // class and signature, where they tell namesakes apart; else NULL
    const char *file;      // or NULL
    uint32_t line, column; // where it starts, from 1; 0 if unknown
};

// The source position of the instructions from `offset` up to the next position's.
struct code_position {
    uint32_t offset;
    uint32_t line, column; // line 0: none
    uint32_t inlined;      // index of the innermost inlined call, or NO_ID
    const char *file;
};

// Compilers stop far short of this, and each sample in such code costs a frame for each level.
enum { MAX_INLINE_DEPTH = 1024 };

struct inlined_call {
    struct function_name function;
    const char *call_file;           // where it was called
    uint32_t call_line, call_column; // the column is only for source maps, and is not stored
    uint32_t caller; // index of an earlier call, or NO_ID for the compiled function itself
};

// What a jitdump's unwinding record holds.
struct code_unwind_data {
    const uint8_t *bytes; // .eh_frame and .eh_frame_hdr, in either order
    uint32_t size, header_size;
};

// A script as its runtime has it, where the file may differ. The bytes are the code source's.
struct script_text {
    const char *file;
    const uint8_t *bytes;
    size_t size;
    uint64_t hash; // of the bytes
};

// Everything lives in the arena that was passed to `describe`.
struct code_details {
    const char *raw_name; // as the runtime wrote it; never NULL
    uint32_t size;
    enum architecture architecture;

    // A source fills what its format states. Unless it sets `is_final`, the runtime's grammar then
    // derives the rest from `raw_name` and corrects the positions.
    bool is_final;
    bool awaits_source_map; // it is final but for that
    struct function_name function;
    enum tier tier;
    const char *tier_word; // the runtime's own, such as "TurboFan"; or NULL

    const uint8_t *bytes;            // `size` of them, or NULL
    struct code_position *positions; // by offset
    struct inlined_call *inlines;
    uint32_t position_count, inline_count;
    struct code_unwind_data unwind;
    struct script_text *texts; // of those of its files that have a source map inside
    uint32_t text_count;
};

// The position of the instruction at `offset` in the code, or NULL.
const struct code_position *code_position_at(const struct code_details *details, uint64_t offset);
// Moves a position in an inlined function to where that was called, and returns the call. NULL if
// it is in the compiled function itself.
const struct inlined_call *code_leave_inlined(const struct code_details *details,
                                              struct code_position *position);

// The parts of `code_details` that cost more than the name.
enum code_parts {
    CODE_NAME = 0,
    CODE_POSITIONS = 1,
    CODE_BYTES = 2,
    CODE_UNWIND = 4,
    CODE_ALL = 7
};

// How far a source's times can be trusted, best first. Stored in recordings.
enum code_timing {
    TIMING_EXACT,   // the runtime stamped each event, as in a jitdump
    TIMING_STAMPED, // a perf map read while it grew: each line came between two readings
    TIMING_NONE,    // only the order is known
    TIMING_COUNT,
};

struct code_source;

struct code_source_ops {
    // Appends to `events` what the file has gained. `now_ns` stamps entries that have no time. With
    // `is_last`, an unfinished tail is warned of instead of awaited. NULL if nothing can be gained.
    void (*read_more)(struct code_source *source, uint64_t now_ns, bool is_last);
    // False if the code can no longer be read. One thread at a time.
    bool (*describe)(struct code_source *source, const struct code_event *load,
                     enum code_parts parts, struct arena *arena, struct code_details *ret);
    void (*destroy)(struct code_source *source);
    // Lets go of the file for good, after which `describe` may fail. NULL if none is held.
    void (*close_file)(struct code_source *source);
    // Only for a reader (space/reader.h). Appends to `events` the load of the code that held the
    // address at that time, unless it has before. Returns the address to store: a made-up one where
    // that code is its runtime's but cannot be read, so that no other code lends it a name.
    uint64_t (*look_up)(struct code_source *source, uint64_t address, uint64_t time_ns);
};

// The code of one process from one file. A format embeds this as its first member.
struct code_source {
    const struct code_source_ops *ops;
    const char *path;
    uint32_t pid; // as the samples know it, which is not what a container's file says
    // A time at which the process lived, for sources without times. UINT64_MAX: the last of its
    // pid.
    uint64_t process_time_ns;
    enum code_timing timing;
    VEC(struct code_event) events; // read and not yet consumed, in the file's order
    // Code may have come after this time without the source knowing: its writer buffers.
    // UINT64_MAX if the source is known to be whole.
    uint64_t complete_until_ns;
};

void code_source_destroy(struct code_source *source); // Accepts NULL.
