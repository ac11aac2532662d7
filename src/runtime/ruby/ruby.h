// What the parts of Ruby's reader share. Private to this folder.
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "runtime/activities.h"
#include "runtime/heap_reader.h"
#include "runtime/ruby/layout.h"

// The low bits of an object's first word: its type, and for one of the VM's own also its kind.
enum {
    TYPE_MASK = 0x1f,
    TYPE_CLASS = 0x02,
    TYPE_MODULE = 0x03,
    TYPE_STRING = 0x05,
    TYPE_ARRAY = 0x07,
    KIND_MASK = 0xf01f,
    KIND_SPECIAL_VARIABLES = 0x201a,
    KIND_METHOD_ENTRY = 0x601a,
    KIND_ISEQ = 0x701a,
};

// A piece of bytecode (an iseq) as part of one method, or a C method.
struct ruby_function {
    uint32_t id;       // NO_ID for a C method that has no name
    uint32_t size;     // in words; also the position that has no line
    uint64_t bytecode; // its address
    uint64_t fingerprint, trusted_until_ns;
    bool has_nameless_owner;
};

struct ruby_thread {
    uint64_t address; // of its rb_thread_t, or 0
    uint32_t misses;  // samples in a row in which it had none
};

// The execution context of a thread or fiber.
struct ruby_context {
    uint64_t thread, vm_stack, frame, frames_end, tag;
};

struct ruby_tag {
    uint64_t address, resume;
    bool holds_nil;
};

struct ruby {
    struct heap_reader reader;
    struct remote_memory *memory;
    struct heap_functions *functions;
    uint64_t version_address, zjit_address, some_data;
    struct remote_symbol loop;
    struct {
        struct remote_symbol during_gc; // zeros once it has been read, or if symbols suffice
        struct remote_symbol nogvl;
        uint64_t flags; // the address of a byte
        uint8_t mask;   // 0 if unknown
    } collector;

    const struct ruby_layout *layout; // NULL until the version has been read
    uint64_t vm;                      // 0 until a thread has been found
    uint64_t symbol_names;            // the address of the variable, or 0
    uint64_t loop_resume;             // see `anchor_groups`

    VEC(struct ruby_thread) threads;
    struct id_map thread_of_tid;
    VEC(struct ruby_function) known;
    struct id_map known_of_key;
    struct buffer label, base_label, file, name;
    VEC(struct heap_line) lines;
    VEC(struct ruby_tag) tags;
};

static inline uint64_t ruby_word(const struct ruby *ruby, uint64_t address)
{
    return remote_u64(ruby->memory, address);
}

// An object's first word; 0 for a value that is no object.
static inline uint64_t ruby_flags(const struct ruby *ruby, uint64_t value)
{
    return value && value % 8 == 0 ? ruby_word(ruby, value) : 0;
}

// objects.c. Each that takes a buffer appends to it, or is false and leaves it alone.
uint64_t ruby_array_item(const struct ruby *ruby, uint64_t array, uint64_t index); // 0 if none
bool ruby_append_string(const struct ruby *ruby, uint64_t string, struct buffer *ret);
bool ruby_append_id(struct ruby *ruby, uint64_t id, struct buffer *ret);
// What stands before the name of a method of `owner`: "Set#" or "File."
bool ruby_append_owner(struct ruby *ruby, uint64_t owner, struct buffer *ret);

// functions.c. `iseq` is 0 for a C method. `holder` is what an environment has in the place of the
// method's entry. NULL if a check fails. Valid until the next call.
const struct ruby_function *ruby_function_of(struct ruby *ruby, uint64_t iseq, uint64_t holder,
                                             uint64_t pc, uint64_t time_ns);

// threads.c. False for a thread that runs no Ruby.
bool ruby_find_context(struct ruby *ruby, const struct heap_thread *thread,
                       struct ruby_context *ret);
// A word of the sampled thread's native stack.
uint64_t ruby_stack_word(const struct ruby *ruby, const struct heap_thread *thread,
                         uint64_t address);

// collector.c. Adds an innermost frame to a stack that has been read, if its thread is collecting.
void ruby_note_collection(struct ruby *ruby, const struct heap_thread *thread, uint64_t tag,
                          struct heap_stack *stack);

heap_reader_open ruby_open_reader;
