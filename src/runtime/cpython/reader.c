// Reads a CPython thread's frames. _PyRuntime lists the interpreters, each of those the states of
// its threads, and a state leads to a chain of frames, the innermost first. A frame has its code
// object and its place in the bytecode. A generator's or coroutine's is in the chain while it runs.
//
// One call of _PyEval_EvalFrameDefault runs a group of frames:
//   - up to 3.10, a single one;
//   - in 3.11, those up to one marked `is_entry`. Each call keeps a _PyCFrame on the native stack;
//   - from 3.12 on, those up to an entry frame, which has no code and lies on the native stack.
//
// See CPython's InternalDocs/frames.md, and pycore_frame.h or pycore_interpframe_structs.h.
#include "runtime/cpython/cpython.h"

enum {
    MAX_INTERPRETERS = 1024,
    MAX_LINKS = 4 * MAX_HEAP_FRAMES, // with those that are left out
    FIRST_ENTRY_OWNER = 3,
    CODE_UNIT_BYTES = 2,
    FINAL_RELEASE = 0xf0,
};

// A free-threaded build specialises a copy of the bytecode for each thread.
// copies = count:u64 address:u64*
static uint64_t bytecode_of(const struct cpython *python, uint64_t frame, uint64_t code)
{
    const struct cpython_layout *layout = &python->layout;
    uint64_t index =
        layout->code_copies ? remote_u32(python->memory, frame + layout->frame_copy_index) : 0;
    if (!index)
        return code + layout->code_bytecode;
    uint64_t copies = cpython_word(python, code + layout->code_copies);
    return index < cpython_word(python, copies) ? cpython_word(python, copies + 8 * (1 + index))
                                                : 0;
}

// In code units. Up to 3.12 it is -1 in a frame that has not begun.
static int64_t position_of(const struct cpython *python, uint64_t frame, uint64_t code)
{
    const struct cpython_layout *layout = &python->layout;
    uint64_t at = frame + layout->frame_instruction;
    if (layout->version >= CPYTHON(11))
        return (int64_t)(cpython_word(python, at) - bytecode_of(python, frame, code)) /
               CODE_UNIT_BYTES;
    int32_t last = (int32_t)remote_u32(python->memory, at);
    return layout->version >= CPYTHON(10) ? last : last / CODE_UNIT_BYTES;
}

static bool add_frame(struct cpython *python, uint64_t frame, struct heap_stack *stack)
{
    uint64_t address = cpython_reference(python, frame + python->layout.frame_code);
    const struct cpython_code *code = cpython_code_at(python, address);
    if (!code || code->kind == CODE_SHIM)
        return code;
    int64_t position = position_of(python, frame, address);
    if (position < -1 || position >= code->size)
        return false;
    if (code->kind == CODE_THREAD_START)
        python->thread_start_frame = frame;
    heap_stack_push(stack, (struct heap_frame){.function = code->function,
                                               .position = (uint32_t)MAX(position, 0)});
    return true;
}

// False if the group before had the same call of the loop, which only a torn chain can have.
static bool end_group(struct heap_stack *stack, uint64_t stack_address, uint64_t *last_address)
{
    struct heap_frame *last = stack->count ? &stack->frames[stack->count - 1] : NULL;
    if (!last || last->ends_group || stack->is_cut)
        return true;
    last->ends_group = true;
    last->stack_address = stack_address;
    bool is_new = !stack_address || stack_address != *last_address;
    *last_address = stack_address;
    return is_new;
}

// The thread may have been caught linking a frame in or out, so the chain must end as a whole one.
static bool add_frames(struct cpython *python, uint64_t state, struct heap_stack *stack)
{
    const struct cpython_layout *layout = &python->layout;
    uint64_t frame = cpython_innermost_frame(python, state), last_address = 0;
    uint64_t cframe = cpython_word(python, state + layout->thread_frame);
    for (size_t links = 0; frame && !stack->is_cut; links++) {
        uint64_t previous;
        if (links == MAX_LINKS ||
            !remote_memory_read(python->memory, frame + layout->frame_previous, &previous,
                                sizeof previous))
            return false;
        bool ok;
        if (layout->frame_owner &&
            remote_u8(python->memory, frame + layout->frame_owner) >= FIRST_ENTRY_OWNER) {
            ok = end_group(stack, frame, &last_address);
        } else if (!add_frame(python, frame, stack)) {
            ok = false;
        } else if (layout->version < CPYTHON(11)) {
            ok = end_group(stack, 0, &last_address);
        } else if (layout->frame_is_entry &&
                   remote_u8(python->memory, frame + layout->frame_is_entry)) {
            ok = end_group(stack, cframe, &last_address);
            cframe = cpython_word(python, cframe + layout->cframe_previous);
            ok = ok && cpython_word(python, cframe + layout->cframe_frame) == previous;
        } else {
            ok = true;
        }
        if (!ok)
            return false;
        frame = previous;
    }
    return stack->is_cut || !stack->count || stack->frames[stack->count - 1].ends_group;
}

// A blocked thread waits on the futex that the first argument of its system call names.
static bool waits_for_gil(const struct cpython *python, uint64_t interpreter,
                          const struct heap_thread *thread)
{
    const struct cpython_layout *layout = &python->layout;
    uint64_t gil = layout->runtime_gil
                       ? python->runtime + layout->runtime_gil
                       : cpython_word(python, interpreter + layout->interpreter_gil);
    return thread->is_blocked && gil && thread->first_argument - gil < layout->gil_bytes;
}

bool cpython_find_layout(struct cpython *python)
{
    if (python->layout.version)
        return true;
    if (python->version_address)
        python->version = remote_u32(python->memory, python->version_address);
    struct cpython_layout layout;
    struct error *failure = &python->reader.failure;
    if (python->version &&
        cpython_read_layout(python->memory, python->version, python->runtime, &layout, failure))
        python->layout = layout;
    if (failure->kind == ERR_ABSENT)
        failure->kind = ERR_NONE;
    return python->layout.version;
}

// A thread that has called into a subinterpreter has frames in both. The list of interpreters has
// the newest first, and so the callee before its caller.
static bool read_stack(struct heap_reader *reader, const struct heap_thread *thread,
                       struct heap_stack *ret)
{
    static const struct heap_function gil = {
        .name = {.name = "[waiting for the GIL]"}, .tier = TIER_STUB, .size = 1};
    struct cpython *python = (struct cpython *)reader;
    python->read_count++;
    python->thread_start_frame = 0;
    if (!cpython_find_layout(python))
        return !reader->failure.kind;
    const struct cpython_layout *layout = &python->layout;
    uint64_t interpreter = cpython_word(python, python->runtime + layout->runtime_interpreters);
    for (size_t count = 0; interpreter && !ret->is_cut; count++) {
        if (count == MAX_INTERPRETERS)
            return false;
        uint64_t state =
            cpython_find_thread(python, interpreter, thread->tid, thread->sample->time_ns);
        if (state && !add_frames(python, state, ret))
            return false;
        if (waits_for_gil(python, interpreter, thread))
            ret->wait = heap_functions_add(python->functions, &gil);
        interpreter = cpython_word(python, interpreter + layout->interpreter_next);
    }
    return true;
}

static bool holds(struct remote_symbol symbol, uint64_t address)
{
    return address - symbol.address < symbol.size;
}

static enum loop_role role_of(const struct heap_reader *reader, uint64_t address, bool is_generated)
{
    const struct cpython *python = (const struct cpython *)reader;
    if (is_generated)
        return NATIVE_TRAMPOLINE; // of a user's own -X perf
    return holds(python->loop, address) || holds(python->cold_loop, address) ? NATIVE_LOOP
                                                                             : NATIVE_OTHER;
}

static const char *thread_name(struct heap_reader *reader, uint32_t tid)
{
    struct cpython *python = (struct cpython *)reader;
    (void)tid;
    if (!python->thread_start_frame)
        return NULL;
    uint64_t self =
        cpython_reference(python, python->thread_start_frame + python->layout.frame_locals);
    return cpython_read_text(python, cpython_attribute(python, self, "_name"), &python->name);
}

static void destroy(struct heap_reader *reader)
{
    struct cpython *python = (struct cpython *)reader;
    vec_free(&python->codes);
    id_map_free(&python->code_of_address);
    vec_free(&python->threads);
    id_map_free(&python->thread_of_key);
    buffer_free(&python->name);
    buffer_free(&python->file);
    buffer_free(&python->bytes);
    vec_free(&python->lines.entries);
    free(python);
}

// Py_Version came with 3.11. Before, a function that a version added to the stable ABI tells it.
static uint32_t version_by_functions(const struct heap_target *target)
{
    return FINAL_RELEASE | (target->find_symbol(target, "PyIter_Send").address     ? CPYTHON(10)
                            : target->find_symbol(target, "PyCMethod_New").address ? CPYTHON(9)
                                                                                   : CPYTHON(8));
}

struct heap_reader *cpython_open_reader(const struct heap_target *target)
{
    static const struct heap_reader_ops ops = {
        .read = read_stack, .role_of = role_of, .thread_name = thread_name, .destroy = destroy};
    struct cpython *python = xmalloc(sizeof *python);
    *python = (struct cpython){
        .reader = {.ops = &ops, .switcher = "_greenlet."},
        .architecture = target->architecture,
        .memory = target->memory,
        .functions = target->functions,
        .loop = target->find_symbol(target, "_PyEval_EvalFrameDefault"),
        .cold_loop = target->find_symbol(target, "_PyEval_EvalFrameDefault.cold"),
        .runtime = target->find_symbol(target, "_PyRuntime").address,
        .version_address = target->find_symbol(target, "Py_Version").address,
    };
    if (!python->version_address)
        python->version = version_by_functions(target);
    if (target->architecture != ARCH_X86_64 && target->architecture != ARCH_AARCH64)
        error_set(&python->reader.failure, ERR_UNSUPPORTED,
                  "this jitsight does not know CPython for %s; use a build for x86_64 or aarch64, "
                  "or start Python with `-X perf`",
                  architecture_name(target->architecture));
    return &python->reader;
}
