#include "live/heap_frames.h"

#include "base/text.h"
#include "binary/elf/symbols.h"
#include "binary/module_elf.h"
#include "live/heap_process.h"
#include "live/readers.h"
#include "os/folders.h"
#include "os/proc.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

enum {
    MAX_RUNTIMES = 4, // in one process
    MAX_WAITING_FRAMES = 1 << 21,
    LINGER_MS = 1000,
    PROBE_MARGIN_MS = 20,
};

// A pid that has been seen. One without runtimes only spares the next look at /proc.
struct entry {
    uint32_t pid;
    uint64_t serial; // changes when the pid comes to run another program
    struct heap_process *runtimes[MAX_RUNTIMES];
    size_t count;
    // When an observer met it, ahead of `live`, and took it for a fork of its parent. Else 0.
    uint64_t guessed_ns;
    atomic_uint observers;
};

struct waiting {
    uint64_t key, time_ns;
    size_t runtime;
    struct observation *observation;
};

typedef VEC(struct waiting) waiting_vec;

struct heap_frames {
    struct sample_observer observer;
    struct sampler *sampler;
    runtime_list known;
    struct event_log *log;
    struct warnings *warnings;
    atomic_size_t waiting_frames;

    pthread_mutex_t lock; // only ever held for a moment
    VEC(struct entry *) entries;
    struct id_map index_of_pid;
    uint64_t next_serial;
    waiting_vec posted;

    waiting_vec waiting;
    struct id_map index_of_key;
    struct id_map exports; // by module and runtime: whether that has its symbol
    bool is_observing;
    uint64_t last_needed_ns;
    VEC(struct interpreted_frame) frames;
    u64_vec chain;
};

// With the lock held.
static struct entry *entry_of(const struct heap_frames *heap, uint32_t pid)
{
    uint32_t index = id_map_get(&heap->index_of_pid, pid);
    return index == NO_ID ? NULL : heap->entries.items[index];
}

// Only `live` takes entries out, so on its thread the result stays valid.
static struct entry *find_entry(struct heap_frames *heap, uint32_t pid)
{
    pthread_mutex_lock(&heap->lock);
    struct entry *entry = entry_of(heap, pid);
    pthread_mutex_unlock(&heap->lock);
    return entry;
}

// On any thread. Keeps the entry valid until `observers` is counted down again.
static struct entry *hold_entry(struct heap_frames *heap, uint32_t pid)
{
    pthread_mutex_lock(&heap->lock);
    struct entry *entry = entry_of(heap, pid);
    if (entry)
        entry->observers++;
    pthread_mutex_unlock(&heap->lock);
    return entry;
}

// What `live` has taken into its log is the log's to destroy.
static void destroy_entry(struct entry *entry, bool closes_readers)
{
    while (entry->observers)
        usleep(100);
    for (size_t i = 0; i < entry->count && closes_readers; i++)
        entry->runtimes[i]->code.source.ops->close_file(&entry->runtimes[i]->code.source);
    for (size_t i = 0; i < entry->count && entry->guessed_ns; i++)
        code_source_destroy(&entry->runtimes[i]->code.source);
    free(entry);
}

// Returns the entry that the pid has afterwards: an earlier one, unless this one `replaces` it.
static struct entry *put_entry(struct heap_frames *heap, struct entry *entry, bool replaces)
{
    pthread_mutex_lock(&heap->lock);
    entry->serial = entry->serial ? entry->serial : ++heap->next_serial;
    uint32_t index = id_map_number(&heap->index_of_pid, entry->pid);
    if (index == heap->entries.count)
        vec_push(&heap->entries, NULL);
    struct entry *old = heap->entries.items[index];
    struct entry *kept = heap->entries.items[index] = old && !replaces ? old : entry;
    pthread_mutex_unlock(&heap->lock);
    if (old)
        destroy_entry(replaces ? old : entry, false);
    return kept;
}

static void remove_entry(struct heap_frames *heap, uint32_t pid)
{
    pthread_mutex_lock(&heap->lock);
    struct entry *entry = entry_of(heap, pid);
    if (entry)
        heap->entries.items[id_map_get(&heap->index_of_pid, pid)] = NULL;
    pthread_mutex_unlock(&heap->lock);
    if (entry)
        destroy_entry(entry, true);
}

// Not yet the log's. `parent` may be NULL.
static struct entry *fork_entry(const struct entry *parent, uint32_t pid)
{
    struct entry *child = xmalloc(sizeof *child);
    *child = (struct entry){.pid = pid, .guessed_ns = monotonic_now_ns()};
    for (; parent && child->count < parent->count; child->count++)
        child->runtimes[child->count] = heap_process_fork(parent->runtimes[child->count], pid);
    return child;
}

// `live` learns of a fork some milliseconds late, which is all the life of many a child. If the
// child has called exec meanwhile, `live` finds that out, and uses nothing that was read after it.
static void guess_entry(struct heap_frames *heap, uint32_t pid)
{
    struct proc_status status;
    struct entry *parent = proc_read_status(pid, &status) ? hold_entry(heap, status.parent) : NULL;
    struct entry *child = fork_entry(parent, pid);
    if (parent)
        parent->observers--;
    put_entry(heap, child, false);
}

static bool wants(struct sample_observer *observer, uint32_t pid)
{
    struct heap_frames *heap = (struct heap_frames *)observer;
    if (!find_entry(heap, pid))
        guess_entry(heap, pid);
    pthread_mutex_lock(&heap->lock);
    const struct entry *entry = entry_of(heap, pid);
    bool has_runtime = entry && entry->count;
    pthread_mutex_unlock(&heap->lock);
    return has_runtime;
}

static uint64_t key_of(const struct entry *entry, const struct raw_sample *raw)
{
    return hash_pair(hash_pair(entry->serial, raw->sample.tid), observed_time_ns(raw));
}

// Of several runtimes, the first that the thread is running counts.
static void observe(struct sample_observer *observer, const struct still_thread *thread)
{
    struct heap_frames *heap = (struct heap_frames *)observer;
    struct entry *entry = heap->waiting_frames < MAX_WAITING_FRAMES
                              ? hold_entry(heap, thread->raw->sample.pid)
                              : NULL;
    if (!entry)
        return;
    struct waiting seen = {.key = key_of(entry, thread->raw),
                           .time_ns = observed_time_ns(thread->raw)};
    for (size_t i = 0; i < entry->count && !(seen.observation && seen.observation->count); i++) {
        free(seen.observation);
        seen.observation = heap_process_observe(entry->runtimes[i], thread, observer->sees_dropped);
        seen.runtime = i;
    }
    entry->observers--;
    if (!seen.observation)
        return;
    heap->waiting_frames += 1 + seen.observation->count;
    pthread_mutex_lock(&heap->lock);
    vec_push(&heap->posted, seen);
    pthread_mutex_unlock(&heap->lock);
}

struct heap_frames *heap_frames_create(struct sampler *sampler, runtime_list known,
                                       struct event_log *log, struct warnings *warnings)
{
    struct heap_frames *heap = xmalloc(sizeof *heap);
    *heap = (struct heap_frames){.observer = {.wants = wants, .observe = observe},
                                 .sampler = sampler,
                                 .known = known,
                                 .log = log,
                                 .warnings = warnings,
                                 .lock = PTHREAD_MUTEX_INITIALIZER};
    return heap;
}

static void take_posted(struct heap_frames *heap)
{
    size_t first = heap->waiting.count;
    pthread_mutex_lock(&heap->lock);
    vec_append(&heap->waiting, heap->posted.items, heap->posted.count);
    heap->posted.count = 0;
    pthread_mutex_unlock(&heap->lock);
    for (size_t i = first; i < heap->waiting.count; i++)
        *id_map_slot(&heap->index_of_key, heap->waiting.items[i].key) = (uint32_t)i;
}

static void drop_waiting(struct heap_frames *heap, uint64_t until_ns)
{
    take_posted(heap);
    id_map_free(&heap->index_of_key);
    size_t kept = 0;
    vec_each (waiting, &heap->waiting) {
        if (waiting->time_ns > until_ns) {
            *id_map_slot(&heap->index_of_key, waiting->key) = (uint32_t)kept;
            heap->waiting.items[kept++] = *waiting;
        } else {
            heap->waiting_frames -= 1 + waiting->observation->count;
            free(waiting->observation);
        }
    }
    heap->waiting.count = kept;
}

void heap_frames_destroy(struct heap_frames *heap)
{
    if (!heap)
        return;
    drop_waiting(heap, UINT64_MAX);
    vec_each (entry, &heap->entries)
        if (*entry)
            destroy_entry(*entry, true);
    vec_free(&heap->entries);
    id_map_free(&heap->index_of_pid);
    id_map_free(&heap->exports);
    vec_free(&heap->posted);
    vec_free(&heap->waiting);
    vec_free(&heap->frames);
    vec_free(&heap->chain);
    free(heap);
}

static void set_observing(struct heap_frames *heap, bool is_on)
{
    if (is_on != heap->is_observing)
        heap->sampler->ops->observe(heap->sampler, is_on ? &heap->observer : NULL);
    heap->is_observing = is_on;
}

static void add_to_log(struct heap_frames *heap, struct space *space, struct heap_process *process,
                       uint64_t time_ns)
{
    process->code.source.process_time_ns = time_ns;
    process->code.next_made_up_address = MADE_UP_ADDRESSES;
    for (struct reader *other = process_readers(space_process(space, process->pid, time_ns)); other;
         other = other->next)
        process->code.next_made_up_address += MADE_UP_BYTES_OF_A_READER;
    vec_push(&heap->log->code, &process->code.source);
    space_add_code(space, &process->code.source);
}

// The process has begun, or called exec, and has no runtime.
static void reset_entry(struct heap_frames *heap, uint32_t pid)
{
    remove_entry(heap, pid);
    if (!heap->is_observing)
        return;
    struct entry *entry = xmalloc(sizeof *entry);
    *entry = (struct entry){.pid = pid};
    put_entry(heap, entry, true);
}

// A guess may rest on another, about a parent that had in truth called exec.
static bool has_same_binaries(const struct entry *child, const struct entry *parent)
{
    bool is_same = child->count == parent->count;
    for (size_t i = 0; is_same && i < child->count; i++)
        is_same = child->runtimes[i]->runtime == parent->runtimes[i]->runtime &&
                  child->runtimes[i]->target.data_start == parent->runtimes[i]->target.data_start &&
                  child->runtimes[i]->target.data_end == parent->runtimes[i]->target.data_end;
    return is_same;
}

static void take_fork(struct heap_frames *heap, struct space *space, const struct space_event *fork)
{
    const struct entry *parent = find_entry(heap, fork->parent.pid);
    struct entry *child = find_entry(heap, fork->pid);
    if (!parent || parent->guessed_ns || !parent->count) {
        reset_entry(heap, fork->pid);
        return;
    }
    if (!child || child->guessed_ns < fork->time_ns || !has_same_binaries(child, parent))
        child = put_entry(heap, fork_entry(parent, fork->pid), true);
    child->guessed_ns = 0;
    for (size_t i = 0; i < child->count; i++)
        add_to_log(heap, space, child->runtimes[i], fork->time_ns);
}

// The space knows the program only of a process whose exec it has seen.
static bool maps_program(const struct process *process, const struct mapping *mapping)
{
    if (process_program(process))
        return mapping->module == process_program(process);
    AUTO_FREE char *link = xasprintf("/proc/%" PRIu32 "/exe", process_pid(process));
    char path[PATH_MAX];
    return read_link(AT_FDCWD, link, path) && text_equal(path, mapping->path);
}

// To look into every library would cost too much, but a program can have any name.
static bool reveals(struct heap_frames *heap, const struct runtime *runtime, struct module *module,
                    bool is_program)
{
    if (!runtime->open_heap_reader ||
        !(is_program ||
          matches_any(runtime->binaries, path_basename(module_identity(module)->path))) ||
        !module_elf(module))
        return false;
    uint32_t *exports =
        id_map_slot(&heap->exports, hash_pair(module_number(module), (uintptr_t)runtime));
    struct elf_export ignored;
    if (*exports == NO_ID)
        *exports = elf_find_export(module_elf(module), runtime->heap_symbol, &ignored);
    return *exports;
}

// A child may have been met before its parent's runtime was known.
static void drop_empty_guesses(struct heap_frames *heap)
{
    AUTO_VEC u32_vec pids = {0};
    pthread_mutex_lock(&heap->lock);
    vec_each (entry, &heap->entries)
        if (*entry && (*entry)->guessed_ns && !(*entry)->count)
            vec_push(&pids, (*entry)->pid);
    pthread_mutex_unlock(&heap->lock);
    vec_each (pid, &pids)
        remove_entry(heap, *pid);
}

static void add_runtime(struct heap_frames *heap, struct space *space,
                        const struct runtime *runtime, const struct space_event *change,
                        const struct mapping *mapping)
{
    struct entry grown = {.pid = change->pid};
    const struct entry *old = find_entry(heap, change->pid);
    for (; old && !old->guessed_ns && grown.count < old->count; grown.count++) {
        grown.serial = old->serial;
        grown.runtimes[grown.count] = old->runtimes[grown.count];
        if (grown.runtimes[grown.count]->runtime == runtime)
            return;
    }
    const struct elf_file *elf = module_elf(mapping->module);
    uint64_t bias;
    if (grown.count == MAX_RUNTIMES || !find_bias(elf, mapping, &bias))
        return;
    struct heap_process *process =
        heap_process_open(runtime, change->pid, mapping->path, elf, bias);
    if (!process->is_readable)
        warn_of_closed_memory(heap->warnings, runtime, change->pid, errno);
    grown.runtimes[grown.count++] = process;
    put_entry(heap, copy_of_bytes(&grown, sizeof grown), true);
    add_to_log(heap, space, process, change->time_ns);
    drop_empty_guesses(heap);
    set_observing(heap, true);
}

void heap_frames_take_change(struct heap_frames *heap, struct space *space,
                             const struct space_event *change, const struct mapping *mapping)
{
    if (change->change == SPACE_EXEC)
        reset_entry(heap, change->pid);
    if (change->change == SPACE_FORK && change->pid != change->parent.pid)
        take_fork(heap, space, change);
    if (!mapping || !mapping->module)
        return;
    bool is_program = maps_program(space_process(space, change->pid, change->time_ns), mapping);
    for (runtime_list runtime = heap->known; *runtime; runtime++)
        if (reveals(heap, *runtime, mapping->module, is_program))
            add_runtime(heap, space, *runtime, change, mapping);
}

void heap_frames_end_process(struct heap_frames *heap, uint32_t pid)
{
    remove_entry(heap, pid);
}

struct asking {
    const struct space *space;
    const struct process *process;
    uint64_t time_ns;
    struct heap_process *runtime;
    const struct observation *seen;    // or NULL
    const struct mapping *last_binary; // or NULL; most frames are in their callee's
};

static enum loop_role role_of(void *context, uint64_t address)
{
    struct asking *asking = context;
    const struct heap_reader *reader = asking->runtime->reader;
    if (asking->last_binary && address - asking->last_binary->start < asking->last_binary->size)
        return reader->ops->role_of(reader, address, false);
    struct owner owner = space_owner(asking->space, asking->process, address, asking->time_ns);
    if (owner.mapping && owner.mapping->module) {
        if (reader->switcher && starts_with(path_basename(owner.mapping->path), reader->switcher))
            return NATIVE_SWITCHER;
        asking->last_binary = owner.mapping;
    }
    bool is_generated =
        !owner.mapping ||
        (!owner.mapping->module && runtime_may_own(asking->runtime->runtime, owner.mapping->path));
    enum loop_role role = reader->ops->role_of(reader, address, is_generated);
    // Where the frames are unread, a dump's name for compiled code is all that there is.
    bool is_jit = role == NATIVE_JIT || role == NATIVE_JIT_LOOP;
    return is_jit && !asking->seen && owner.code != NO_ID ? NATIVE_OTHER : role;
}

static uint64_t compiled_address(void *context, size_t index)
{
    const struct asking *asking = context;
    struct observed_frame frame = asking->seen->frames[index];
    frame.frame.is_compiled = true;
    if (index == 0)
        frame.frame.position = frame.function->size - 1;
    return frame.function->tier == TIER_NATIVE ? 0 : heap_process_address(asking->runtime, &frame);
}

static void add_observed(struct heap_frames *heap, struct heap_process *process,
                         const struct interleaving *native, const struct observation *seen)
{
    heap->frames.count = 0;
    for (const struct observed_frame *at = seen->frames; at < seen->frames + seen->count; at++)
        vec_push(&heap->frames,
                 (struct interpreted_frame){.address = heap_process_address(process, at),
                                            .ends_group = at->frame.ends_group,
                                            .stack_address = at->frame.stack_address});
    interleave(native,
               &(struct interpreted_stack){
                   .frames = heap->frames.items,
                   .count = heap->frames.count,
                   .is_cut = seen->is_cut,
                   .entry_address = seen->entry_address,
                   .entry = heap_process_stand_in(process, STAND_IN_ENTRY),
                   .unlisted = heap_process_stand_in(process, STAND_IN_UNLISTED),
                   .loop_has_two_frames = process->reader->loop_has_two_frames,
                   .wait = seen->wait.function ? heap_process_address(process, &seen->wait) : 0},
               &heap->chain);
}

static const struct waiting *find_waiting(struct heap_frames *heap, uint64_t key)
{
    if (id_map_get(&heap->index_of_key, key) == NO_ID)
        take_posted(heap);
    uint32_t index = id_map_get(&heap->index_of_key, key);
    return index == NO_ID ? NULL : &heap->waiting.items[index];
}

// Returns the runtime whose frames it has put into `heap->chain`, or NULL.
static struct heap_process *build_chain(struct heap_frames *heap, const struct entry *entry,
                                        const struct waiting *waiting, struct interleaving *native)
{
    struct asking *asking = native->context;
    if (waiting && waiting->observation->count) {
        struct heap_process *process = entry->runtimes[waiting->runtime];
        asking->runtime = process;
        asking->seen = waiting->observation;
        add_observed(heap, process, native, waiting->observation);
        return process;
    }
    for (size_t i = 0; i < entry->count; i++) {
        struct heap_process *process = entry->runtimes[i];
        asking->runtime = process;
        asking->last_binary = NULL;
        if (process->has_failed && !process->code.note)
            process->code.note = pool_text(&heap->log->strings, process->reader->failure.text);
        // Where nothing can ever be read, the loop stays, and so has its runtime's own remedy.
        if (process->is_readable && !process->has_failed &&
            interleave_unread(native, heap_process_stand_in(process, STAND_IN_UNREAD),
                              &heap->chain))
            return process;
    }
    return NULL;
}

const char *heap_frames_add(struct heap_frames *heap, struct space *space, struct raw_sample *raw,
                            const uint64_t *stack_pointers)
{
    struct sample_event *sample = &raw->sample;
    const struct entry *entry = heap->is_observing ? find_entry(heap, sample->pid) : NULL;
    if (!entry || entry->guessed_ns || !entry->count)
        return NULL;
    const struct waiting *waiting = find_waiting(heap, key_of(entry, raw));
    struct asking asking = {space, space_process(space, sample->pid, sample->time_ns),
                            sample->time_ns};
    const uint64_t leaf[] = {sample->mode == MODE_USER ? CHAIN_USER : CHAIN_KERNEL, sample->ip};
    struct interleaving native = {.chain = sample->chain.count ? sample->chain
                                                               : words_over(leaf, COUNT_OF(leaf)),
                                  .stack_pointers = stack_pointers,
                                  .role_of = role_of,
                                  .compiled_address = compiled_address,
                                  .context = &asking};
    struct heap_process *process = build_chain(heap, entry, waiting, &native);
    if (!process)
        return NULL;
    space_add_code(space, &process->code.source);
    // A sleep may be long, and may have begun before its runtime was known.
    if (!waiting && raw->cause != SAMPLED_RUNNING && !raw->is_second_look)
        heap->sampler->ops->look_again(heap->sampler, sample->pid, sample->tid);
    if (heap->chain.items[0] == CHAIN_USER) {
        sample->mode = MODE_USER;
        sample->ip = heap->chain.items[1];
    }
    if (sample->chain.count)
        sample->chain = words_over(heap->chain.items, heap->chain.count);
    return waiting ? waiting->observation->thread_name : NULL;
}

// A guess that `live` has not confirmed by now was about a process that it does not follow.
void heap_frames_end_round(struct heap_frames *heap, uint64_t time_ns)
{
    if (!heap->is_observing)
        return;
    uint64_t long_ago_ns = subtract_saturating(time_ns, LINGER_MS * NS_PER_MS);
    // A probe's sample is dated after its observation.
    drop_waiting(heap, subtract_saturating(time_ns, PROBE_MARGIN_MS * NS_PER_MS));
    AUTO_VEC u32_vec outdated = {0};
    pthread_mutex_lock(&heap->lock);
    size_t count = heap->entries.count;
    vec_keep_if(entry, &heap->entries, *entry);
    if (count != heap->entries.count)
        id_map_free(&heap->index_of_pid);
    vec_each (entry, &heap->entries) {
        id_map_number(&heap->index_of_pid, (*entry)->pid);
        if (!(*entry)->guessed_ns && (*entry)->count)
            heap->last_needed_ns = time_ns;
        if ((*entry)->guessed_ns && (*entry)->guessed_ns < long_ago_ns)
            vec_push(&outdated, (*entry)->pid);
    }
    pthread_mutex_unlock(&heap->lock);
    vec_each (pid, &outdated)
        remove_entry(heap, *pid);
    set_observing(heap, heap->last_needed_ns >= long_ago_ns);
}
