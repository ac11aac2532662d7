// Names the frames of a stack. V8 keeps frame pointers, so the unwinder has found them all.
#include "runtime/v8/engine.h"

#include "binary/module_elf.h"

enum place_kind { IN_OTHER, IN_BINARY, IN_BUILTIN, IN_INTERPRETER, IN_GENERATED };

struct place {
    enum place_kind kind;
    uint64_t svma;
};

struct naming {
    struct v8 *v8;
    const struct runtime_walk *walk;
    struct range binary; // the mapping of V8's that was met last, where most frames are
    uint64_t bias;
};

static bool holds(struct range range, uint64_t svma)
{
    return svma >= range.start && svma < range.end;
}

static struct v8 *v8_of_step(const struct runtime_step *step)
{
    return (struct v8 *)((const char *)step - offsetof(struct v8, step));
}

static struct naming naming_of(struct runtime_step *step, const struct runtime_walk *walk)
{
    v8_of_step(step)->time_ns = walk->time_ns;
    return (struct naming){v8_of_step(step), walk};
}

bool v8_keeps_record(const struct runtime_step *step, uint64_t address)
{
    return v8_is_code_page(v8_of_step(step), address);
}

static struct owner owner_of(const struct naming *naming, uint64_t address)
{
    return space_owner(naming->walk->space, naming->walk->process, address, naming->walk->time_ns);
}

// Each isolate maps the builtins a second time, next to its generated code.
static struct place place_of(struct naming *naming, uint64_t address)
{
    const struct v8 *v8 = naming->v8;
    if (v8_is_code_page(v8, address))
        return (struct place){IN_GENERATED};
    uint64_t svma = address - naming->bias;
    if (!holds(naming->binary, address)) {
        const struct mapping *mapping = v8->memory ? owner_of(naming, address).mapping : NULL;
        if (!mapping || !mapping->module || module_elf(mapping->module) != v8->binary ||
            !module_offset_to_svma(mapping->module, mapping_offset(mapping, address), &svma))
            return (struct place){mapping && !mapping->module ? IN_GENERATED : IN_OTHER};
        naming->binary = (struct range){mapping->start, mapping->start + mapping->size};
        naming->bias = address - svma;
    }
    return (struct place){holds(v8->layout.interpreter, svma) ? IN_INTERPRETER
                          : holds(v8->layout.builtins, svma)  ? IN_BUILTIN
                                                              : IN_BINARY,
                          svma};
}

static uint64_t leaf_register(const struct runtime_walk *walk, unsigned number)
{
    return walk->frame.known >> number & 1 ? walk->frame.registers[number] : 0;
}

// For a stripped binary. The handlers follow all other builtins, in the order of the dispatch
// table. Returns 0 if the register no longer holds that.
static uint64_t find_first_handler(struct naming *naming)
{
    enum { CHECKED_HANDLERS = 4, MOST_HANDLER_BYTES = 4096 };
    struct v8 *v8 = naming->v8;
    uint64_t handlers[CHECKED_HANDLERS];
    remote_memory_read(v8->memory, leaf_register(naming->walk, v8->registers->dispatch_table),
                       handlers, sizeof handlers);
    for (size_t i = 1; i < CHECKED_HANDLERS; i++)
        if (handlers[i] - handlers[i - 1] - 1 >= MOST_HANDLER_BYTES)
            return 0;
    return place_of(naming, handlers[0]).svma;
}

// For the leaf, while a register holds its caller's bytecode.
static bool is_handler(struct naming *naming, struct place place)
{
    struct v8_layout *layout = &naming->v8->layout;
    if (place.kind != (layout->builtins.end ? IN_BUILTIN : IN_BINARY))
        return false;
    if (!layout->first_handler)
        layout->first_handler = find_first_handler(naming);
    return layout->first_handler && place.svma >= layout->first_handler;
}

static uint64_t leaf_frame_pointer(const struct runtime_walk *walk)
{
    return leaf_register(walk, walk->arch->registers.tracked[TRACKED_FRAME]);
}

static struct v8_frame frame_at(const struct naming *naming, uint64_t pointer)
{
    const struct runtime_walk *walk = naming->walk;
    struct v8_frame frame = {.walk = walk, .pointer = pointer};
    frame.closure = frame_slot(&frame, FRAME_CLOSURE);
    if (pointer && pointer == leaf_frame_pointer(walk))
        frame.entered_closure = leaf_register(walk, naming->v8->registers->closure);
    return frame;
}

// For code that could not be read. A dump or a map may know it, but older code of ours must not
// lend it a name.
static uint64_t name_unread(const struct naming *naming, uint64_t address)
{
    struct v8 *v8 = naming->v8;
    uint32_t other = owner_of(naming, address).code;
    bool is_unread = other == NO_ID
                         ? v8_is_code_page(v8, address)
                         : space_code(naming->walk->space, other).source == &v8->reader.source;
    return is_unread ? v8_load_unread(v8) : address;
}

static uint64_t at_end(struct v8 *v8, struct v8_function *function, uint32_t from_end)
{
    return v8_load_interpreted(v8, function) + function->interpreted->size - from_end;
}

static struct v8_function *function_of_closure(struct v8 *v8, uint64_t closure)
{
    v8_refresh(v8);
    struct v8_frame frame = {.closure = closure};
    uint64_t bytecode = v8_bytecode_of_shared(v8, v8_shared_of_closure(v8, closure));
    return bytecode ? v8_function_of_bytecode(v8, bytecode, &frame) : NULL;
}

// Two minor collections after the sample, another closure may be where a young one was. So that
// needs its bytecode as proof.
static bool is_proven(struct v8 *v8, uint64_t closure, uint64_t bytecode)
{
    return (!v8_is_young(v8, closure) && v8_read_is_prompt(v8)) ||
           v8_bytecode_of_shared(v8, v8_shared_of_closure(v8, closure)) == bytecode;
}

static bool looks_interpreted(const struct v8_frame *frame)
{
    uint64_t offset = frame_slot(frame, FRAME_BYTECODE_OFFSET);
    return is_object(frame_slot(frame, FRAME_CONTEXT)) && is_object(frame->closure) &&
           is_object(frame_slot(frame, FRAME_BYTECODE)) && offset && is_small_integer(offset);
}

// The frame's slot is as of the last call. A bytecode handler has the offset in a register.
// Both count from the tagged pointer. Returns 0 if the frame is no interpreted function's.
static uint64_t name_interpreted(const struct naming *naming, const struct v8_frame *frame,
                                 bool is_in_handler)
{
    struct v8 *v8 = naming->v8;
    uint64_t slot = frame_slot(frame, FRAME_BYTECODE_OFFSET);
    struct v8_function *function =
        looks_interpreted(frame)
            ? v8_function_of_bytecode(v8, frame_slot(frame, FRAME_BYTECODE), frame)
            : NULL;
    if (!function)
        return 0;
    uint64_t first = (uint64_t)v8->layout.bytecode_data - 1, offset = (slot >> 32) - first;
    if (is_in_handler)
        offset = leaf_register(naming->walk, v8->registers->bytecode_offset) - first;
    else if (offset == UINT64_MAX) // it checks the stack's limit
        return at_end(v8, function, ENTRY_POSITION);
    return offset < function->interpreted->size - ENTRY_POSITION
               ? v8_load_interpreted(v8, function) + offset
               : at_end(v8, function, NO_LINE_POSITION);
}

// The interpreter's entry may not have built the frame yet, or may have left it. Before it builds
// one, it may call the runtime from a frame that holds only the closure.
static uint64_t name_in_interpreter(const struct naming *naming, size_t index, struct place place,
                                    bool is_exact, bool is_in_handler)
{
    struct v8 *v8 = naming->v8;
    const struct chain *chain = naming->walk->chain;
    struct v8_frame frame = frame_at(naming, chain->frame_pointers[index]);
    bool has_frame = index + 1 == chain->count || chain->frame_pointers[index + 1] != frame.pointer;
    uint64_t address = has_frame ? name_interpreted(naming, &frame, is_in_handler) : 0;
    if (address && !is_exact && (!v8->dispatch_return || place.svma < v8->dispatch_return))
        v8->dispatch_return = place.svma;
    if (address)
        return address;
    bool is_entering = is_exact && (has_frame || place.svma < v8->dispatch_return);
    bool has_closure =
        has_frame && frame.closure && (is_exact || !is_object(frame_slot(&frame, FRAME_CONTEXT)));
    uint64_t closure = has_closure ? frame.closure : is_entering ? frame.entered_closure : 0;
    struct v8_function *function = function_of_closure(v8, closure);
    return function && is_proven(v8, closure, leaf_register(naming->walk, v8->registers->bytecode))
               ? at_end(v8, function, ENTRY_POSITION)
               : v8_load_unread(v8);
}

// For a return address outside the interpreter's entry. V8 may run a copy of that, and a stripped
// binary does not say where it is.
static bool resumes_interpreter(struct v8 *v8, struct place place, uint64_t address,
                                const struct v8_frame *frame)
{
    for (uint32_t i = 0; i < v8->layout.reentry_count; i++)
        if (v8->layout.reentries[i] == place.svma + 1)
            return true;
    return (place.kind == IN_GENERATED || !v8->layout.interpreter.end) &&
           looks_interpreted(frame) && remote_u32(v8->memory, address) == v8->registers->reload;
}

static uint64_t true_return(const struct v8_code *code, uint64_t address)
{
    struct lazy_exit *exit =
        code->lazy_exits.count && address - code->start >= code->lazy_exits.items[0].exit
            ? vec_find(lazy, &code->lazy_exits, code->start + lazy->exit == address)
            : NULL;
    return exit ? code->start + exit->return_offset : address;
}

static void insert_caller(struct chain *chain, size_t index, uint64_t address, uint64_t pointer)
{
    size_t later = chain->count++ - index;
    uint64_t *const columns[] = {chain->words, chain->stack_pointers, chain->frame_pointers};
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        memmove(columns[i] + index + 1, columns[i] + index, later * sizeof(uint64_t));
    chain->words[index] = address;
    chain->frame_pointers[index] = pointer;
}

static bool returns_to(const struct naming *naming, uint64_t address, const struct v8_frame *frame,
                       const struct v8_function *function)
{
    struct v8 *v8 = naming->v8;
    const struct v8_code *code = v8_living_code(v8, address - 1, address);
    return code && code->function == function && address - code->start > code->prologue_bytes &&
           v8_code_at(v8, address - 1, frame) == code;
}

// A builtin without a frame may hold its return address in a register while it moves arguments. The
// unwinder then takes the caller's frame for the builtin's own. Returns that caller, or 0.
static uint64_t find_skipped(const struct naming *naming, struct place leaf,
                             const struct v8_frame *frame)
{
    enum { MAX_SEARCHED_WORDS = 64 };
    struct v8 *v8 = naming->v8;
    const struct runtime_walk *walk = naming->walk;
    if (!is_object(frame_slot(frame, FRAME_CONTEXT)) || !is_object(frame->closure))
        return 0;
    struct v8_function *function = function_of_closure(v8, frame->closure);
    if (!function)
        return 0;
    // The slots of an optimized frame may hold anything, but hardly its own bytecode.
    uint64_t address = name_interpreted(naming, frame, false);
    if (address && address - function->interpreted->start < function->interpreted->size)
        return address;
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        if (returns_to(naming, address = leaf_register(walk, i), frame, function))
            return address - 1;
    for (uint64_t i = 0, at = walk->stack_start; i < MAX_SEARCHED_WORDS && at < frame->pointer;
         i++, at += WORD)
        if (runtime_walk_read(walk, at, &address) && returns_to(naming, address, frame, function))
            return address - 1;
    if (leaf.kind == IN_BINARY) // C++ may merely have saved a closure there
        return 0;
    if (!is_proven(v8, frame->closure, frame_slot(frame, FRAME_BYTECODE)))
        return v8_load_unread(v8);
    return function->compiled ? function->compiled->start : at_end(v8, function, NO_LINE_POSITION);
}

// Sparkplug's code calls a builtin to build its frame, so the frame may still be the caller's.
static bool may_lack_frame(const struct naming *naming, struct place place,
                           const struct v8_code *code, uint64_t address,
                           const struct v8_frame *frame)
{
    return place.kind == (naming->v8->layout.builtins.end ? IN_BUILTIN : IN_BINARY) ||
           (code && code->tier == TIER_BASELINE && address - code->start < code->prologue_bytes &&
            function_of_closure(naming->v8, frame->closure) != code->function);
}

// The last frame of a cut stack may lie past the end of the copy. It is then part of what was cut.
static void drop_frame_past_copy(const struct naming *naming, size_t first)
{
    struct chain *chain = naming->walk->chain;
    const struct v8_code *unread = naming->v8->unread;
    size_t last = chain->count - 1;
    if (!unread || last <= first || chain->words[last] != unread->start + 1)
        return;
    struct v8_frame frame = frame_at(naming, chain->frame_pointers[last]);
    if (!frame_slot(&frame, FRAME_CONTEXT)) {
        chain->stack_pointers[last] = chain->frame_pointers[last] = 0;
        chain->count--;
    }
}

void v8_load_leaf(struct runtime_step *step, const struct runtime_walk *walk)
{
    struct naming naming = naming_of(step, walk);
    struct v8_frame frame = frame_at(&naming, leaf_frame_pointer(walk));
    if (!naming.v8->memory)
        return;
    v8_load_compilations(naming.v8);
    v8_survey(naming.v8);
    if (place_of(&naming, walk->frame.pc).kind == IN_GENERATED)
        v8_code_at(naming.v8, walk->frame.pc, &frame);
}

void v8_name_frames(struct runtime_step *step, const struct runtime_walk *walk, size_t first)
{
    struct naming naming = naming_of(step, walk);
    struct v8 *v8 = naming.v8;
    struct chain *chain = walk->chain;
    struct place callee = {IN_OTHER};
    bool has_functions = false;
    for (size_t i = first; i < chain->count; i++) {
        if (chain->words[i] >= CHAIN_FIRST_CONTEXT)
            continue;
        bool is_exact = chain->words[i - 1] == CHAIN_USER;
        uint64_t address = chain->words[i] - !is_exact, named = address;
        struct place place = place_of(&naming, address);
        if (place.kind == IN_OTHER)
            continue;
        struct v8_frame frame = frame_at(&naming, chain->frame_pointers[i]);
        bool is_in_handler =
            i == first + 1 && looks_interpreted(&frame) &&
            leaf_register(walk, v8->registers->bytecode) == frame_slot(&frame, FRAME_BYTECODE) &&
            is_handler(&naming, callee);
        struct v8_code *code = NULL;
        if (place.kind == IN_INTERPRETER)
            named = name_in_interpreter(&naming, i, place, is_exact, is_in_handler);
        else if (place.kind == IN_GENERATED && !(code = v8_code_at(v8, address, &frame)))
            named = name_unread(&naming, address);
        if (!is_exact && !code && resumes_interpreter(v8, place, address + 1, &frame)) {
            uint64_t interpreted = name_interpreted(&naming, &frame, is_in_handler);
            named = interpreted ? interpreted : named;
        }
        chain->words[i] = named + !is_exact;
        if (code && !is_exact && !holds(v8->layout.deoptimizer, callee.svma))
            chain->words[i] = true_return(code, chain->words[i]);
        has_functions |= code || named != address;
        callee = place;

        bool ends_leaf_frame = named == address && frame.pointer &&
                               frame.pointer == leaf_frame_pointer(walk) && i + 1 < chain->count &&
                               chain->frame_pointers[i + 1] != frame.pointer;
        uint64_t skipped = ends_leaf_frame && chain->count < CHAIN_MAX_WORDS - CHAIN_SPARE_WORDS &&
                                   may_lack_frame(&naming, place, code, address, &frame)
                               ? find_skipped(&naming, place, &frame)
                               : 0;
        if (skipped)
            insert_caller(chain, ++i, skipped + 1, frame.pointer);
    }
    drop_frame_past_copy(&naming, first);
    v8->named_leaf = chain->words[first];
    if (has_functions && walk->tid != v8->reader.source.pid)
        id_map_number(&v8->workers, walk->tid);
}

// For an address without a frame.
uint64_t v8_look_up(struct code_source *source, uint64_t address, uint64_t time_ns)
{
    struct v8 *v8 = (struct v8 *)source;
    bool was_named = address == v8->named_leaf && time_ns == v8->time_ns;
    if (!v8->memory || was_named || address >= MADE_UP_ADDRESSES)
        return address;
    v8->time_ns = time_ns;
    bool has_old_code = v8_living_code(v8, address, address + 1);
    return v8_code_at(v8, address, &(struct v8_frame){0}) || !has_old_code ? address
                                                                           : v8_load_unread(v8);
}
