#include "live/heap_process.h"

#include "base/arena_array.h"
#include "base/text.h"
#include "binary/elf/symbols.h"
#include "os/proc.h"

#include <errno.h>

enum {
    // To sleep would hand the CPU back to the sampled thread, so a reader spins for its turn.
    LONGEST_SPIN_NS = 200000,
    NAME_INTERVAL_MS = 50,
    MAX_KNOWN_THREADS = 1 << 14,
};

static uint64_t address_of(struct heap_process *process, uint32_t key,
                           const struct heap_function *function, const struct heap_jit *jit)
{
    while (process->stored.count <= key)
        vec_push(&process->stored, (struct stored_function){0});
    struct stored_function *stored = &process->stored.items[key];
    // Samples of blocked time are dated back, and no made-up address is ever reused.
    if (!stored->address)
        *stored =
            (struct stored_function){function, jit,
                                     reader_load_made_up(&process->code, function->size, key,
                                                         process->code.source.process_time_ns)};
    return stored->address;
}

uint64_t heap_process_stand_in(struct heap_process *process, enum stand_in kind)
{
    static const struct heap_function functions[STAND_IN_COUNT] = {
        [STAND_IN_UNREAD] = {.name = {.name = UNREAD_CODE_NAME}, .size = 1},
        [STAND_IN_UNLISTED] = {.name = {.name = UNLISTED_CODE_NAME}, .size = 1},
        [STAND_IN_ENTRY] = {.name = {.name = "interpreter entry"}, .tier = TIER_STUB, .size = 1},
    };
    return address_of(process, kind, &functions[kind], NULL);
}

uint64_t heap_process_address(struct heap_process *process, const struct observed_frame *frame)
{
    bool is_compiled = frame->frame.is_compiled;
    return address_of(process, STAND_IN_COUNT + 2 * frame->frame.function + is_compiled,
                      frame->function, is_compiled ? process->reader->jit : NULL) +
           frame->frame.position;
}

static const char *copy_text(struct arena *arena, const char *text)
{
    return text ? arena_text(arena, text, strlen(text)) : NULL;
}

static bool describe(struct code_source *source, const struct code_event *load,
                     enum code_parts parts, struct arena *arena, struct code_details *ret)
{
    const struct heap_process *process = (const struct heap_process *)source;
    const struct heap_function *function = process->stored.items[load->key].function;
    const struct heap_jit *jit = process->stored.items[load->key].jit;
    *ret = (struct code_details){.size = function->size,
                                 .architecture = process->target.architecture,
                                 .is_final = true,
                                 .function = function->name,
                                 .tier = jit ? TIER_JIT : function->tier,
                                 .tier_word = jit ? jit->tier_word : function->tier_word};
    ret->function.name = copy_text(arena, function->name.name);
    ret->function.signature = copy_text(arena, function->name.signature);
    ret->function.file = copy_text(arena, function->name.file);
    ret->raw_name = ret->function.signature ? ret->function.signature : ret->function.name;
    if (!(parts & CODE_POSITIONS))
        return true;
    ret->positions = arena_array(arena, function->line_count, sizeof *ret->positions);
    for (const struct heap_line *line = function->lines; ret->position_count < function->line_count;
         line++)
        ret->positions[ret->position_count++] = (struct code_position){.offset = line->position,
                                                                       .line = line->line,
                                                                       .inlined = NO_ID,
                                                                       .file = ret->function.file};
    return true;
}

static uint64_t keep_address(struct code_source *source, uint64_t address, uint64_t time_ns)
{
    (void)source, (void)time_ns;
    return address;
}

static void close_reader(struct code_source *source)
{
    struct heap_process *process = (struct heap_process *)source;
    if (process->reader)
        process->reader->ops->destroy(process->reader);
    process->reader = NULL;
    remote_memory_close(process->target.memory);
    process->target.memory = NULL;
    free(process->stack);
    process->stack = NULL;
    vec_free(&process->symbols);
    vec_free(&process->threads);
    id_map_free(&process->index_of_tid);
}

static void destroy(struct code_source *source)
{
    struct heap_process *process = (struct heap_process *)source;
    close_reader(source);
    heap_functions_destroy(process->target.functions);
    vec_free(&process->stored);
    free(process);
}

struct opening {
    struct heap_target target;
    struct heap_process *process;
    const struct elf_file *elf; // NULL for a child
    uint64_t bias;
};

static struct remote_symbol find_symbol(const struct heap_target *target, const char *name)
{
    const struct opening *opening = (const struct opening *)target;
    vec_each (known, &opening->process->symbols)
        if (text_equal(known->name, name))
            return known->symbol;
    struct found_symbol found = {.name = name};
    struct elf_export symbol;
    if (elf_find_symbol(opening->elf, name, &symbol))
        found.symbol = (struct remote_symbol){symbol.svma + opening->bias, symbol.size};
    vec_push(&opening->process->symbols, found);
    return found.symbol;
}

static struct heap_process *create(const struct runtime *runtime, uint32_t pid)
{
    static const struct code_source_ops ops = {.describe = describe,
                                               .destroy = destroy,
                                               .close_file = close_reader,
                                               .look_up = keep_address};
    struct heap_process *process = xmalloc(sizeof *process);
    *process = (struct heap_process){.code.source = {.ops = &ops,
                                                     .path = runtime->name,
                                                     .pid = pid,
                                                     .timing = TIMING_EXACT,
                                                     .complete_until_ns = UINT64_MAX},
                                     .runtime = runtime,
                                     .pid = pid,
                                     .stack = xmalloc(sizeof *process->stack)};
    return process;
}

static void publish_state(struct heap_process *process)
{
    const struct heap_jit *jit = process->reader->jit;
    process->code.unnamed_code = jit ? &jit->shape : NULL;
    process->has_failed = process->reader->failure.kind;
}

// Even a process that cannot be read gets a reader, which tells where frames are missing.
static struct heap_process *open_reader(struct opening *opening)
{
    struct heap_process *process = opening->process;
    struct proc_status status;
    process->has_own_pids =
        proc_read_status(process->pid, &status) && status.inner_pid != process->pid;
    struct remote_memory *memory = remote_memory_open(process->pid);
    int error = errno;
    process->is_readable = memory;
    opening->target.memory = memory ? memory : remote_memory_of_saved(&(struct saved_pages){0}, 0);
    opening->target.functions = heap_functions_create();
    opening->target.find_symbol = find_symbol;
    process->target = opening->target;
    process->reader = process->runtime->open_heap_reader(&opening->target);
    publish_state(process);
    errno = error;
    return process;
}

struct heap_process *heap_process_open(const struct runtime *runtime, uint32_t pid,
                                       const char *path, const struct elf_file *elf, uint64_t bias)
{
    struct opening opening = {
        .target = {.architecture = architecture_from_elf(elf->machine), .path = path},
        .process = create(runtime, pid),
        .elf = elf,
        .bias = bias};
    struct heap_target *target = &opening.target;
    vec_each (section, &elf->sections) {
        if ((section->flags & (SHF_ALLOC | SHF_WRITE | SHF_TLS)) != (SHF_ALLOC | SHF_WRITE))
            continue;
        target->data_start = target->data_start ? target->data_start : bias + section->svma;
        target->data_end = bias + section->svma + section->size;
    }
    return open_reader(&opening);
}

struct heap_process *heap_process_fork(const struct heap_process *parent, uint32_t pid)
{
    struct opening opening = {.target = parent->target, .process = create(parent->runtime, pid)};
    vec_append(&opening.process->symbols, parent->symbols.items, parent->symbols.count);
    return open_reader(&opening);
}

static struct observed_thread *need_thread(struct heap_process *process, uint32_t tid)
{
    if (process->threads.count == MAX_KNOWN_THREADS) {
        process->threads.count = 0;
        id_map_free(&process->index_of_tid);
    }
    uint32_t index = id_map_number(&process->index_of_tid, tid);
    if (index == process->threads.count)
        vec_push(&process->threads, (struct observed_thread){0});
    return &process->threads.items[index];
}

static uint32_t inner_tid_of(const struct heap_process *process, const struct still_thread *thread)
{
    uint32_t tid = thread->raw->sample.tid;
    struct proc_status status;
    return thread->inner_tid                                         ? thread->inner_tid
           : process->has_own_pids && proc_read_status(tid, &status) ? status.inner_tid
                                                                     : tid;
}

static struct observed_frame with_function(const struct heap_process *process,
                                           struct heap_frame frame)
{
    const struct heap_function *function =
        heap_functions_at(process->target.functions, frame.function);
    frame.position = MIN(frame.position, function->size - 1);
    return (struct observed_frame){function, frame};
}

static struct observation *copy_stack(const struct heap_process *process, const char *name)
{
    const struct heap_stack *stack = process->stack;
    size_t size = sizeof(struct observation) + stack->count * sizeof(struct observed_frame);
    size_t name_size = name ? strlen(name) + 1 : 0;
    struct observation *seen = xmalloc(size + name_size);
    *seen = (struct observation){
        .count = stack->count, .is_cut = stack->is_cut, .entry_address = stack->entry_address};
    for (uint32_t i = 0; i < stack->count; i++)
        seen->frames[i] = with_function(process, stack->frames[i]);
    if (stack->wait != NO_ID)
        seen->wait = with_function(process, (struct heap_frame){.function = stack->wait});
    if (name)
        seen->thread_name = memcpy((char *)seen + size, name, name_size);
    return seen;
}

static struct observation *read_thread(struct heap_process *process,
                                       const struct still_thread *thread, bool needs_name)
{
    const struct sample_event *sample = &thread->raw->sample;
    struct heap_reader *reader = process->reader;
    struct observed_thread *known = need_thread(process, sample->tid);
    bool is_due = needs_name || sample->time_ns >= known->next_name_ns;
    if (is_due)
        known->inner_tid = inner_tid_of(process, thread);
    process->stack->count = 0;
    process->stack->is_cut = false;
    process->stack->entry_address = 0;
    process->stack->wait = NO_ID;
    remote_memory_renew(process->target.memory);
    bool ok =
        reader->ops->read(reader,
                          &(struct heap_thread){.tid = known->inner_tid,
                                                .is_blocked = thread->raw->cause != SAMPLED_RUNNING,
                                                .first_argument = thread->first_argument,
                                                .sample = sample},
                          process->stack);
    publish_state(process);
    if (!ok || (thread->has_stood_still && !thread->has_stood_still(thread)))
        return NULL;
    const char *name = NULL;
    if (is_due && process->stack->count) {
        known->next_name_ns = sample->time_ns + NAME_INTERVAL_MS * NS_PER_MS;
        name = reader->ops->thread_name ? reader->ops->thread_name(reader, known->inner_tid) : NULL;
    }
    return copy_stack(process, name && *name ? name : NULL);
}

struct observation *heap_process_observe(struct heap_process *process,
                                         const struct still_thread *thread, bool needs_name)
{
    for (uint64_t end_ns = 0; atomic_exchange(&process->is_busy, true);) {
        uint64_t now_ns = monotonic_now_ns();
        end_ns = end_ns ? end_ns : now_ns + LONGEST_SPIN_NS;
        if (now_ns > end_ns)
            return NULL;
    }
    struct observation *seen = process->is_readable && !process->has_failed
                                   ? read_thread(process, thread, needs_name)
                                   : NULL;
    process->is_busy = false;
    return seen;
}
