// The profile, which is all that a view reads. A sample has a stack, a stack is a list of
// locations, and a location is one instruction with the frames of the functions inlined there.
// The numbers and the order of all of them follow from the input, whatever the number of threads.
#pragma once

#include "event/activity.h"
#include "event/place.h"
#include "profile/filter/filter.h"
#include "profile/replay.h"

#define UNKNOWN_NAME "[unknown]"
#define TRUNCATED_NAME "[truncated]"
#define JIT_LIBRARY "[jit]"

// Strings are in the profile's pool, so equal ones are equal pointers.
struct function {
    const char *name;      // as the programmer wrote it, or UNKNOWN_NAME
    const char *signature; // what the name leaves out: class and signature, or parameters; or NULL
    const char *file;      // or NULL
    uint32_t line, column; // where it starts, or 0
    const char *library;
    const char *symbol;    // of native code, as in the binary; else NULL
    struct module *module; // NULL for JIT code
    bool is_ambiguous;     // one of several that had the address, so it may be wrong
    bool shares_line;      // with a namesake, so only the column tells them apart
    bool is_program;       // as its locations are
};

struct frame {
    uint32_t function;
    uint32_t line; // being run in this function, or 0
    const char *file;
};

// Whether a location has its name, and if not, why.
enum naming {
    NAMING_SURE,
    NAMING_AMBIGUOUS,
    NAMING_NO_MAPPING,
    NAMING_NO_CODE, // generated code that nobody announced
    NAMING_NO_FILE,
    NAMING_WRONG_FILE,
    NAMING_NO_SYMBOL,
    NAMING_KERNEL_HIDDEN,
    NAMING_COUNT,
};

enum location_kind {
    LOCATION_BINARY,
    LOCATION_MEMORY, // executable memory that no binary backs
    LOCATION_UNMAPPED,
    LOCATION_NAMED,     // only text tells of it; its address is as the text has it, or 0
    LOCATION_TRUNCATED, // stands at the root of a stack that was cut
};

struct location {
    // Where it was looked up: for a return address that is one byte back, inside the call.
    uint64_t address;              // in the first process that was seen there
    uint64_t offset;               // in the module; without one, the address
    struct module *module;         // or NULL
    const struct process *process; // the first that was seen there
    uint32_t code;                 // its jit_code, or NO_ID
    enum location_kind kind : 8;
    bool is_return, is_ambiguous;
    bool is_guessed; // its module is the file of that name, though no mapping says so

    // Set for the locations that the filtered samples use.
    enum naming naming : 8;
    enum tier tier : 8;
    bool is_in_code; // named by its jit_code, not by its module
    bool is_bytecode_handler;
    // Its frames are the program's: JavaScript, Java, Python and so on, with their libraries, and
    // generated code without a name. In a process without a runtime, all that is not the kernel's.
    bool is_program : 1;
    // What its own code does. A sample's activity also depends on its callers and its thread.
    enum activity activity : 7;
    uint32_t first_frame, frame_count; // innermost first; at least one
    uint32_t named_frame;              // in the log, counting from 1; 0 unless it came from text
    const char *tier_word;             // or NULL
    uint64_t svma;                     // as its module states it
};

// Stacks with the same callers share them, and are neighbours.
struct stack {
    uint32_t leaf;  // a location
    uint32_t first; // of its callers in `stack_locations`, innermost first
    uint32_t count; // with the leaf
    enum walk_end end : 7;
    bool is_blocked : 1;
    uint32_t branch_count : 24; // only with `needs_branches`; see `stack_branch`
};

static inline bool have_same_callers(const struct stack *a, const struct stack *b)
{
    return a->first == b->first && a->count == b->count;
}

// A branch that was taken shortly before a sample.
struct taken_branch {
    uint32_t from, to; // locations
    uint32_t is_mispredicted;
};

enum { BRANCH_IDS = sizeof(struct taken_branch) / sizeof(uint32_t) };

// One thread under one of its names: a thread that is renamed has several.
struct thread {
    uint32_t pid, tid;
    const struct process *process;
    const char *name, *process_name; // never NULL
    bool has_runtime;                // one was sampled in its process
};

// The thread as it was named then. A process goes by the last name of its first thread.
struct thread thread_at(const struct space *space, uint32_t pid, uint32_t tid, uint64_t time_ns);
// The thread that a marker belongs to, or the first of its process. A span has the name of its
// middle, since a job may be marked just before its thread is named after it.
struct thread thread_of_marker(const struct profile *profile, const struct marker_event *marker);

// The same for all the names of one thread.
static inline uint64_t task_key(const struct thread *thread)
{
    return hash_pair(key_of_pair(thread->pid, thread->tid), (uintptr_t)thread->process);
}

static inline uint64_t thread_key(const struct thread *thread)
{
    return hash_pair(task_key(thread), (uintptr_t)thread->name);
}

enum { SAMPLE_TYPE_BITS = 14 };

struct sample {
    uint64_t time_ns; // if times were not asked for, that of the first of `count`
    uint64_t weight;  // of all `count` together
    uint32_t stack, thread;
    uint32_t count;
    uint32_t type : SAMPLE_TYPE_BITS;        // index into the log's event types
    uint32_t object_type : SAMPLE_TYPE_BITS; // see `object_type_name`
    enum activity activity : 4;
};

typedef VEC(struct sample) sample_vec;

// What replaying the samples gives.
struct sample_tables {
    // With times, in the input's order, which is not quite that of time. Else by their callers.
    sample_vec samples;
    VEC(struct stack) stacks;
    u32_vec stack_locations;
    VEC(struct location) locations;
    VEC(struct thread) threads;
    uint64_t start_ns, end_ns; // of all samples, before any filter
};

void sample_tables_free(struct sample_tables *tables);

// For each stack, the first of the neighbours that share its callers. The caller frees them.
uint32_t *first_stacks_by_callers(const struct sample_tables *tables);

struct profile {
    struct replay replay;
    const struct event_log *log;
    struct sample_tables tables;
    VEC(struct frame) frames;
    VEC(struct function) functions;
    struct string_pool strings;

    uint32_t shown_type;     // the event that the samples are of, or NO_ID for all
    u64_vec samples_of_type; // before any filter
    uint64_t sample_count, total_weight;
    bool is_filtered;        // by more than the event
    const char *sole_marker; // that of the filter, if it has nothing else; or NULL
    bool has_runtime;        // some process has, so that not all of user space is the program's
    // With the filter `hides_native`, this profile as it was before that. Else NULL.
    struct profile *with_native;
};

struct profile_options {
    struct replay_options input;
    struct filter filter;
    bool keeps_times; // else samples that differ only in time are folded into one
    bool hides_inlines;
    bool needs_lines;    // they come anyway with inlines
    bool needs_branches; // stacks then differ by their branches too
    // If set, the view shows only libraries whose paths hold this. The kernel's symbols are slow to
    // read, so the others among its modules are left unnamed.
    const char *shown_library;
};

// Borrows the options' strings and `warnings`.
struct profile *profile_load(const struct profile_options *options, struct warnings *warnings,
                             struct error *err);
void profile_destroy(struct profile *profile); // Accepts NULL.

// What tells the function from its namesakes: its class and signature, its file and first line, or
// its parameters. Written to `text`, replacing what that held. NULL if nothing is known.
const char *function_source(const struct function *function, struct buffer *text);

// Of what a sample allocated or waited for. NULL if it is not known.
static inline const char *object_type_name(const struct profile *profile, uint32_t object_type)
{
    return object_type ? profile->log->object_types.items[object_type - 1].name : NULL;
}

static inline uint32_t stack_location_id(const struct profile *profile, const struct stack *stack,
                                         uint32_t from_leaf)
{
    return from_leaf ? profile->tables.stack_locations.items[stack->first + from_leaf - 1]
                     : stack->leaf;
}

static inline const struct location *stack_location(const struct profile *profile,
                                                    const struct stack *stack, uint32_t from_leaf)
{
    return &profile->tables.locations.items[stack_location_id(profile, stack, from_leaf)];
}

// Newest first. They follow the callers.
static inline struct taken_branch stack_branch(const struct profile *profile,
                                               const struct stack *stack, uint32_t index)
{
    const uint32_t *ids = profile->tables.stack_locations.items + stack->first + stack->count - 1 +
                          (size_t)index * BRANCH_IDS;
    return (struct taken_branch){ids[0], ids[1], ids[2]};
}

// Whether it is named as JIT code, by a record of that code or by text.
static inline bool location_is_generated(const struct location *location)
{
    return location->is_in_code ||
           (location->kind == LOCATION_MEMORY && location->naming == NAMING_SURE);
}

// A function of the program in generated code, not one of its runtime's stubs or handlers. Unlike
// `is_program`, this holds of no native code, and of none without a name.
bool is_program_code(const struct profile *profile, const struct location *location);

// The function that was compiled, as against those inlined into it.
static inline uint32_t outermost_function(const struct profile *profile,
                                          const struct location *location)
{
    return profile->frames.items[location->first_frame + location->frame_count - 1].function;
}

static inline const struct location *sample_leaf(const struct profile *profile,
                                                 const struct sample *sample)
{
    return stack_location(profile, &profile->tables.stacks.items[sample->stack], 0);
}

// A location lies across two cache lines.
static inline void prefetch_location(const struct location *location)
{
    __builtin_prefetch(&location->address);
    __builtin_prefetch(&location->tier_word);
    __asm__ volatile(""); // Else GCC drops the calls of a function that only prefetches.
}

// For a loop over all samples.
static inline void prefetch_later_leaf(const struct profile *profile, const struct sample *sample)
{
    enum { AHEAD = 16 };
    if (&vec_last(&profile->tables.samples) - sample >= AHEAD)
        prefetch_location(sample_leaf(profile, sample + AHEAD));
}

static inline const struct function *frame_function(const struct profile *profile, uint32_t frame)
{
    return &profile->functions.items[profile->frames.items[frame].function];
}

// Steps through a stack's frames, inlined ones included:
//
//     for (struct frame_walk walk = frames_from_leaf(profile, id); next_frame(profile, &walk);)
//         use(walk.location, walk.frame);
struct frame_walk {
    const struct location *location;
    uint32_t frame;       // index into `frames`
    uint32_t leaf, first; // of the stack
    uint32_t from_leaf, locations_left;
    uint32_t frames_left : 30;
    int32_t step : 2;
};

static inline struct frame_walk frames_from_leaf(const struct profile *profile, uint32_t stack_id)
{
    const struct stack *stack = &profile->tables.stacks.items[stack_id];
    return (struct frame_walk){
        .leaf = stack->leaf, .first = stack->first, .locations_left = stack->count, .step = 1};
}

static inline struct frame_walk frames_from_root(const struct profile *profile, uint32_t stack_id)
{
    struct frame_walk walk = frames_from_leaf(profile, stack_id);
    walk.from_leaf = walk.locations_left - 1;
    walk.step = -1;
    return walk;
}

// Where the next location's number is.
static inline const uint32_t *next_location_id(const struct profile *profile,
                                               const struct frame_walk *walk)
{
    return walk->from_leaf
               ? &profile->tables.stack_locations.items[walk->first + walk->from_leaf - 1]
               : &walk->leaf;
}

static inline bool next_frame(const struct profile *profile, struct frame_walk *walk)
{
    if (walk->frames_left) {
        walk->frames_left--;
        walk->frame += (uint32_t)walk->step;
        return true;
    }
    if (!walk->locations_left)
        return false;
    walk->location = &profile->tables.locations.items[*next_location_id(profile, walk)];
    walk->from_leaf += (uint32_t)walk->step;
    walk->locations_left--;
    walk->frames_left = walk->location->frame_count - 1;
    walk->frame = walk->location->first_frame + (walk->step < 0 ? walk->frames_left : 0);
    return true;
}
