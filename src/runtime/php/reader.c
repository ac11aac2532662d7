// Reads PHP's frames. executor_globals has the innermost zend_execute_data, and each leads to its
// caller's; the JIT keeps those up too. A frame has its function and its instruction. Internal
// functions have frames as well, and a fiber's go on with those that resumed it.
//
// One call of execute_ex runs a group of frames: those up to one that is marked TOP.
//
// See PHP's Zend/zend_compile.h, and zend_generators.c for `yield from`.
#include "runtime/php/php.h"

#include "base/text.h"

enum { MAX_LINKS = 4 * MAX_HEAP_FRAMES /* with those that are left out */ };
enum { SAMPLE_X86_R14 = 22, SAMPLE_X86_R15 = 23 }; // as perf numbers the registers

#define REMEDY "`-d opcache.jit_debug=32` with the JIT on"

static bool holds_instruction(const struct php_function *function, uint64_t address)
{
    uint64_t offset = address - function->instructions;
    return offset % INSTRUCTION_BYTES == 0 &&
           offset / INSTRUCTION_BYTES < function->instruction_count;
}

// The loop keeps its frame and instruction in two registers, and stores the second only before it
// does something slow. While an exception is thrown, the instruction is none of the function's.
static uint32_t position_of(const struct php *php, const struct heap_thread *thread, uint64_t frame,
                            struct php_function *function, bool is_innermost)
{
    uint64_t instruction = sample_register(thread->sample, SAMPLE_X86_R15);
    if (!is_innermost || sample_register(thread->sample, SAMPLE_X86_R14) != frame ||
        !holds_instruction(function, instruction))
        instruction = remote_u64(php->memory, frame + FRAME_INSTRUCTION);
    if (!holds_instruction(function, instruction))
        return function->line_count;
    if (instruction != function->last_instruction) {
        uint32_t line = remote_u32(php->memory, instruction + INSTRUCTION_LINE);
        function->last_instruction = instruction;
        function->last_position = MIN(line - function->first_line, function->line_count);
    }
    return function->last_position;
}

static bool add_frame(struct php *php, const struct heap_thread *thread, uint64_t frame,
                      bool is_running, struct heap_stack *stack)
{
    struct php_function *function = php_function_at(
        php, remote_u64(php->memory, frame + FRAME_FUNCTION), thread->sample->time_ns);
    if (!function || function->id == NO_ID)
        return function;
    bool is_top = remote_u32(php->memory, frame + FRAME_FLAGS) & CALL_TOP;
    heap_stack_push(stack, (struct heap_frame){
                               .function = function->id,
                               .position = position_of(php, thread, frame, function, !stack->count),
                               .ends_group = is_top && is_running && !function->is_internal,
                           });
    return true;
}

// One frame without a function stands for all generators that wait in `yield from`. It has the
// outermost, and each has the one that it waits for. The last of those is running, and was listed.
static bool add_delegators(struct php *php, const struct heap_thread *thread, uint64_t frame,
                           struct heap_stack *stack)
{
    if (remote_u8(php->memory, frame + FRAME_FLAGS) != TYPE_OBJECT)
        return true;
    uint64_t frames[MAX_HEAP_FRAMES], generator = remote_u64(php->memory, frame + FRAME_THIS);
    size_t count = 0;
    for (uint64_t next;
         (next = remote_u64(php->memory, generator + php->layout->generator_delegate));
         generator = next) {
        stack->is_cut = count == COUNT_OF(frames);
        if (stack->is_cut)
            return true;
        frames[count++] = remote_u64(php->memory, generator + php->layout->generator_frame);
    }
    while (count)
        if (!add_frame(php, thread, frames[--count], false, stack))
            return false;
    return true;
}

// The first module is the core. False until it has been registered.
static bool find_layout(struct php *php)
{
    struct remote_memory *memory = php->memory;
    if (php->layout || !remote_u32(memory, php->modules + TABLE_COUNT))
        return php->layout;
    uint64_t core = remote_u64(memory, remote_u64(memory, php->modules + TABLE_BUCKETS));
    uint32_t api = remote_u32(memory, core + MODULE_API);
    const struct php_layout *layout = php_layouts;
    for (; layout->series; layout++) {
        if (layout->api == api) {
            char server[sizeof "cli"];
            remote_memory_read_text(memory, remote_u64(memory, php->server), server, sizeof server);
            php->has_one_request = text_equal(server, "cli");
            php->layout = layout;
            return true;
        }
    }
    char version[64];
    if (!remote_memory_read_text(memory, remote_u64(memory, core + MODULE_VERSION), version,
                                 sizeof version))
        return false;
    return fail(
        &php->reader.failure, ERR_UNSUPPORTED,
        "this jitsight does not know PHP %s, only %s to %s; use one of those, or give php " REMEDY,
        version, php_layouts[0].series, layout[-1].series);
}

static bool read_stack(struct heap_reader *reader, const struct heap_thread *thread,
                       struct heap_stack *ret)
{
    struct php *php = (struct php *)reader;
    // The frames are those of the first thread. Any other is a library's.
    if (thread->sample->tid != thread->sample->pid || !find_layout(php))
        return !reader->failure.kind;
    uint64_t frame, function;
    if (!remote_memory_read(php->memory, php->globals + php->layout->globals_frame, &frame,
                            sizeof frame))
        return false;
    for (size_t links = 0; frame && !ret->is_cut; links++) {
        if (links == MAX_LINKS ||
            !remote_memory_read(php->memory, frame + FRAME_FUNCTION, &function, sizeof function) ||
            !(function ? add_frame(php, thread, frame, true, ret)
                       : add_delegators(php, thread, frame, ret)))
            return false;
        frame = remote_u64(php->memory, frame + FRAME_PREVIOUS);
    }
    return true;
}

static enum loop_role role_of(const struct heap_reader *reader, uint64_t address, bool is_generated)
{
    const struct php *php = (const struct php *)reader;
    if (is_generated)
        return php->loop.size >= HYBRID_LOOP_BYTES ? NATIVE_JIT_LOOP : NATIVE_JIT;
    bool is_loop = address - php->loop.address < php->loop.size ||
                   address - php->cold_loop.address < php->cold_loop.size;
    return is_loop ? NATIVE_LOOP : NATIVE_OTHER;
}

static void destroy(struct heap_reader *reader)
{
    struct php *php = (struct php *)reader;
    id_map_free(&php->id_of_text);
    buffer_free(&php->name);
    buffer_free(&php->file);
    vec_free(&php->lines);
    free(php);
}

struct heap_reader *php_open_reader(const struct heap_target *target)
{
    static const struct heap_reader_ops ops = {
        .read = read_stack, .role_of = role_of, .destroy = destroy};
    // The exit from a trace saves all registers.
    static const struct heap_jit jit = {.shape = {IN_INTERPRETER, .stub_bytes = 320}};
    struct php *php = xmalloc(sizeof *php);
    *php = (struct php){
        .reader = {.ops = &ops, .jit = &jit},
        .memory = target->memory,
        .functions = target->functions,
        .globals = target->find_symbol(target, "executor_globals").address,
        .modules = target->find_symbol(target, "module_registry").address,
        .server = target->find_symbol(target, "sapi_module").address,
        .loop = target->find_symbol(target, "execute_ex"),
        .cold_loop = target->find_symbol(target, "execute_ex.cold"),
    };
    if (target->architecture != ARCH_X86_64)
        error_set(&php->reader.failure, ERR_UNSUPPORTED,
                  "this jitsight does not know PHP for %s, only for x86_64; give php " REMEDY,
                  architecture_name(target->architecture));
    else if (!php->globals)
        error_set(&php->reader.failure, ERR_UNSUPPORTED,
                  "this jitsight does not know thread-safe (ZTS) builds of PHP; use another build, "
                  "or give php " REMEDY);
    return &php->reader;
}
