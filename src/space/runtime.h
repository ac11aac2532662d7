// The descriptor of a runtime: all that is known of it. The folders of src/runtime fill them in.
#pragma once

#include "base/string_pool.h"
#include "event/code.h"
#include "event/hooked.h"

// Part of a string. `text` is NULL where there is none.
struct slice {
    const char *text;
    size_t length;
};

// What a name says. Slices point into the name, into literals or into the arena.
struct parsed_name {
    struct arena *arena; // given; all else starts as zeros
    struct slice name, signature, file;
    uint32_t line, column;
    enum tier tier;
    const char *tier_word;
    bool has_false_lines; // what its debug record calls lines are something else
};

// An address or a counter that differs from run to run. It is taken out of a name, so that a
// function is the same in the next run: CONTEXT OPENING NUMBER CLOSING becomes CONTEXT.
struct run_number {
    const char *context, *opening, *closing; // each may be NULL, but not both of the first two
    const char *digits;                      // that the number is made of
    size_t min_digits;
    // The number is all that tells two of the program's functions apart, so it stays in the name,
    // and is overlooked only where that leaves one function of each run.
    bool is_identity;
};

// What is known of the frames of some generated code, where the code itself cannot tell.
struct frame_shape {
    const char *pattern;  // for the raw name
    uint32_t size;        // or 0 for any
    const uint8_t *bytes; // all such code is a copy of these; or NULL
    // It has no frame, but runs in that of this function, which the runtime's binary exports; or
    // NULL. That holds only of a build in which the function has at least `host_min_bytes`.
    const char *host;
    uint32_t host_min_bytes;
    // It has no frame pointer, and keeps so much below its return address; or 0.
    uint8_t frame_bytes;
    uint16_t stub_bytes; // how much more its stubs may push
    bool is_outermost;
    bool pushes_returns; // it jumps to its callees, so no call precedes where they return
};

// What a runtime's own native function is.
struct native_role {
    enum tier tier;        // TIER_NATIVE for ordinary code
    const char *tier_word; // or NULL
    bool is_bytecode_handler;
};

// How a command line names its script. Each is extended globs, separated by '|'; or NULL.
struct script_syntax {
    const char *programs, *scripts;
    const char *skipped;    // words before the script that are no options
    const char *with_value; // options whose value is the next word
    const char *with_code;  // options after which no script comes
};

struct explanation {
    const char *key, *text;
};

struct need {
    const char *lack, *command; // the command mends it, or is NULL
};

// What `doctor` asks an installed runtime, and what it makes of the answer.
struct install_check {
    const char *id;             // also what users call its program; NULL if there is no check
    const char *question[4];    // a command that writes no file
    const char *before_version; // in the answer
    const char *least_version, *library; // the library is one of ours
    struct need too_old, no_library;
};

struct activity_rules;
struct heap_reader;
struct heap_target;
struct loop_reader;
struct reader;
struct reader_options;

struct attach_request {
    uint32_t pid;
    struct warnings *warnings;
    // The path of one of our libraries, or NULL. It sets `err` only if none can be had.
    const char *(*find_library)(void *context, const char *name, struct error *err);
    void *context;
    // With `-e alloc` or `-e lock`, as `hook_sampler_invite`. Else NULL.
    struct hook_inviter {
        char *(*invite)(void *context, const char *ours, const char *theirs, struct error *err);
        void *context;
    } hooks;
};

// What was done to a running process to get its names.
struct attachment {
    const char *folder; // of the files that this causes, as the process sees it; or NULL
    void (*leave)(struct attachment *attachment, struct warnings *warnings); // Undoes and frees it.
};

// All but the name and the activities may be zero. Lists end with zeros, and patterns are the
// shell's.
struct runtime {
    const char *name;
    const char *binaries[10]; // patterns for the base names of the files that reveal it
    const struct activity_rules *activities; // see runtime/activities.h
    // While recording, for each process that maps one of those. NULL if it cannot read that one.
    struct reader *(*open_reader)(const struct reader_options *options);
    // The same for frames on the heap, if that binary, or the program, exports the symbol.
    const char *heap_symbol;
    struct heap_reader *(*open_heap_reader)(const struct heap_target *target);
    // The same for its event loops, which lie in one of these binaries. See runtime/loop_reader.h.
    const char *loop_binaries[5];
    struct loop_reader *(*open_loop_reader)(const struct heap_target *target);

    bool (*grammar)(const char *raw, struct parsed_name *ret); // false for a name of another's
    bool is_unmistakable; // no other JIT would write such names, so they count in any process
    const struct run_number *run_numbers;
    uint32_t debug_address_bias;
    bool writes_zeros_for_code;
    bool lists_patches; // a line of its perf map may be a patch within older code, which stays in
                        // use
    struct frame_shape x86_64_shapes[3]; // the first match counts

    // These count in any process, so they must leave others' names alone.
    const char *(*respell)(const char *name, struct arena *arena); // as in all its versions
    struct native_role (*native_role)(const char *symbol);
    const char *(*bytecode)(const char *handler, struct string_pool *strings); // or NULL
    const char *interpreters[3];      // patterns for generated code that runs all functions
    const char *two_entry_tiers[3];   // whose code starts with a check that most calls skip
    const char *megamorphic_stubs[2]; // patterns for what an inline cache calls once it gives up
    const char *builtin_files;        // how the names of scripts inside its binary start
    // Extended regular expressions for a file or a signature, whose first group is its package.
    const char *packages[4];
    // Patterns for native functions of its binary under which interpreted ones run unseen.
    const char *interpreter_loops[5];
    const char *loops_caller; // one of those, which counts only where its callee has no symbol

    // Switches are in backquotes, and as docs/runtimes.md has them.
    const char *naming_remedy; // NULL if all its own code has names without one
    const char *hidden_remedy; // for what its interpreter hides; NULL if that is the naming remedy
    const char *frame_remedy;  // for named code that cannot be unwound; or NULL
    const char *stack_limit;   // why its stacks are cut whatever is set; or NULL
    const char *large_frames[2]; // patterns for native functions whose frame no copy can hold
    // Where it holds a second JIT: patterns for the mappings that have its own code, and what to do
    // about code in others.
    const char *own_memory[4];
    const char *other_jit_remedy;

    const char *report_note;     // for any report with code whose tier has the runtime's name
    struct explanation notes[4]; // for those that its switch leaves
    // Gets every process that is attached to. When it returns, all existing code has been listed.
    struct attachment *(*attach)(const struct attach_request *request);
    // For `record -e`: those of ALLOC_EVENT and LOCK_EVENT for which it has hooks of its own, and
    // whether `attach` can set those.
    const char *hooked_events[3];
    bool attaches_hooks;
    const char *lock_functions[8]; // patterns for the signatures of its locks' own code
    struct script_syntax command;
    struct install_check check;
};

typedef const struct runtime *const *runtime_list; // It ends with NULL.

// Whether one of the patterns matches all of `text`.
bool matches_any(const char *const *patterns, const char *text);

// The runtime that a process has inside if it maps this binary, or NULL.
const struct runtime *runtime_of_binary(runtime_list known, const char *path);

// Whether generated code in a mapping of this name may be the runtime's own. It may be NULL.
bool runtime_may_own(const struct runtime *runtime, const char *path);

// Below, `runtime` is that of the code, or NULL. New strings go in the arena.

// Derives `function`, `tier` and `tier_word` from `raw_name`, where the source left them unset, and
// corrects `positions` for the runtime's habits.
void runtime_interpret(runtime_list known, const struct runtime *runtime,
                       struct code_details *details, struct arena *arena);
// Spells functions and files as they are in every run and every version of the runtime: without
// its addresses and counters, and with paths for file: URLs. It comes last, also for final details,
// since earlier releases stored theirs without it.
void runtime_normalize(runtime_list known, const struct runtime *runtime,
                       struct code_details *details, struct arena *arena);
// A name, which may be NULL, without those numbers that are a runtime's wherever they stand.
const char *without_run_numbers(runtime_list known, const char *name, bool with_identities,
                                struct arena *arena);
// All zeros where nothing is known.
struct frame_shape runtime_frame_shape(const struct runtime *runtime, uint16_t elf_machine,
                                       const struct code_details *code);
