// V8's sampling heap profiler keeps stacks of its own, without times, lines or native frames. So it
// is started, and its AllocationObserver, which the heap calls at each sample, gets our functions
// in place of its own. They do as those do (V8's sampling-heap-profiler.cc): hold the object
// weakly.
//
// The HeapProfiler is then made to forget its sampler. So the program can still start one, and
// Array.prototype.shift still moves the start of an array, where under a sampler it copies all.
#include "api.h"

#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    HEAP_OBJECT_TAG = 1,
    PROFILER_WORDS = 32, // of a HeapProfiler, among which it points to its sampler
    SMALL_FILLER_BYTES = 2 * sizeof(uintptr_t),
    MOST_OBJECTS = 1 << 16,
    GC_SCAVENGE = 1,
    GC_MINOR_MARK_SWEEP = 2,
    GC_MARK_COMPACT = 4,
};

struct sampled_object {
    uintptr_t *handle; // V8 clears it when the object dies
    uint64_t id;       // 0 in a free place
    size_t size;
};

// A thread has at most one isolate.
static HOOK_LOCAL struct heap {
    struct isolate *isolate;
    bool needs_cleanup_hook;
    uintptr_t free_space_map;
    uint64_t collection_start_ns;
    size_t count, first_free; // no place before that is free
    struct sampled_object objects[MOST_OBJECTS];
} * heap;

static uintptr_t map_of(uintptr_t object)
{
    return *(const uintptr_t *)(object - HEAP_OBJECT_TAG);
}

// 0 if it varies.
static size_t instance_bytes(uintptr_t map)
{
    return ((const uint8_t *)(map - HEAP_OBJECT_TAG))[v8.instance_size_at] * sizeof map;
}

static const char *name_constructor(uintptr_t *object, size_t size, char ret[MOST_HOOK_TEXT_BYTES])
{
    // Compiled code takes the room for several objects at once.
    bool is_alone = instance_bytes(map_of(*object)) == size;
    struct utf8_value name;
    v8.make_utf8(&name, heap->isolate, v8.constructor_name(object), 0);
    snprintf(ret, MOST_HOOK_TEXT_BYTES, "%s%s", name.text ? name.text : "Object",
             is_alone ? "" : " and others");
    v8.free_utf8(&name);
    return ret;
}

// By the next interrupt the object has been filled in.
static void tell_of_type(struct isolate *isolate, void *place)
{
    if (!heap)
        return;
    struct sampled_object sampled = *(struct sampled_object *)place;
    if (!sampled.handle)
        return;
    char name[MOST_HOOK_TEXT_BYTES];
    uintptr_t *object = make_global(isolate, *sampled.handle);
    tell_type(sampled.id, v8.is_object(object)   ? name_constructor(object, sampled.size, name)
                          : v8.is_string(object) ? "string"
                          : v8.is_number(object) ? "number"
                                                 : "[internal]");
    v8.dispose_global(object);
}

// Returns its id, which no address of a block can be; or 0.
static uint64_t follow_object(uintptr_t address, size_t size)
{
    static _Atomic uint64_t last_id = UINT64_C(1) << 63;
    while (heap->first_free < heap->count && heap->objects[heap->first_free].id)
        heap->first_free++;
    if (heap->first_free == MOST_OBJECTS || !are_blocks_followed())
        return 0;
    if (size > SMALL_FILLER_BYTES) // V8 has put a filler where the object will be.
        heap->free_space_map = map_of(address + HEAP_OBJECT_TAG);
    heap->count += heap->first_free == heap->count;
    struct sampled_object *object = &heap->objects[heap->first_free];
    *object = (struct sampled_object){make_global(heap->isolate, address + HEAP_OBJECT_TAG),
                                      ++last_id, size};
    v8.make_weak(&object->handle);
    v8.request_interrupt(heap->isolate, tell_of_type, object);
    return object->id;
}

static void on_step(void *observer, int bytes_since, uintptr_t address, size_t size)
{
    (void)observer, (void)bytes_since;
    if (!heap || !address || !hooks_want(HOOK_ALLOC))
        return;
    tell_sample(&(struct hook_sample){.event = HOOK_ALLOC,
                                      .flags = INSIDE_RUNTIME | IS_COLLECTED | TYPE_FOLLOWS,
                                      .weight = sample_weight(size, pace_mean(HOOK_ALLOC)),
                                      .object = follow_object(address, size)});
}

static intptr_t next_step(void *observer)
{
    (void)observer;
    uint64_t bytes = hooks_want(HOOK_ALLOC) ? draw_distance(pace_mean(HOOK_ALLOC)) : INT32_MAX;
    return bytes < sizeof(uintptr_t) ? (intptr_t)sizeof(uintptr_t)
           : bytes > INT32_MAX       ? INT32_MAX
                                     : (intptr_t)bytes;
}

// Nothing owns the observer, so it is never destroyed.
static const struct {
    void *offset_to_top, *type_info, *destructors[2];
    __typeof__(on_step) *step;
    __typeof__(next_step) *next_step_size;
} observer_functions = {.step = on_step, .next_step_size = next_step};

static void end_object(struct sampled_object *object)
{
    if (are_blocks_followed())
        tell_freed(object->id);
    object->id = 0;
    size_t place = (size_t)(object - heap->objects);
    heap->first_free = place < heap->first_free ? place : heap->first_free;
}

// An array whose start has moved leaves a filler there, which stays until the next collection, and
// to which that must find no handle. Fillers of one or two words have maps of their own.
static bool has_become_filler(const struct sampled_object *object)
{
    uintptr_t map = map_of(*object->handle);
    size_t bytes = instance_bytes(map);
    return object->size > SMALL_FILLER_BYTES &&
           (map == heap->free_space_map || (bytes && bytes <= SMALL_FILLER_BYTES));
}

static void before_collection(struct isolate *isolate, int type, int flags)
{
    (void)isolate, (void)type, (void)flags;
    works_for_program = false;
    if (!heap)
        return;
    heap->collection_start_ns = timer_now_ns();
    for (struct sampled_object *at = heap->objects; at < heap->objects + heap->count; at++) {
        if (at->handle && has_become_filler(at)) {
            v8.dispose_global(at->handle);
            at->handle = NULL;
        }
    }
}

// Before it exits, Node takes its heap down, and so frees all Buffers that have leaked.
static void await_cleanup(struct isolate *isolate, void *unused)
{
    (void)unused;
    uintptr_t *context = heap && heap->needs_cleanup_hook ? v8.current_context(isolate) : NULL;
    if (!context || !v8.environment_of(context))
        return;
    heap->needs_cleanup_hook = false;
    v8.add_cleanup_hook(isolate, stop_following_blocks, NULL);
}

static void after_collection(struct isolate *isolate, int type, int flags)
{
    (void)flags;
    works_for_program = true;
    if (!heap || !heap->collection_start_ns || !hooks_want(HOOK_ALLOC))
        return;
    if (heap->needs_cleanup_hook)
        v8.request_interrupt(isolate, await_cleanup, NULL);
    for (size_t i = 0; i < heap->count; i++)
        if (heap->objects[i].id && !heap->objects[i].handle)
            end_object(&heap->objects[i]);
    tell_collection(type == GC_SCAVENGE           ? "GC scavenge"
                    : type == GC_MINOR_MARK_SWEEP ? "GC minor mark-sweep"
                                                  : "GC mark-compact",
                    heap->collection_start_ns, FINDS_GARBAGE);
}

// A worker's heap has gone with it.
static void at_end_of_worker(void *unused)
{
    (void)unused;
    for (size_t i = 0; heap && i < heap->count; i++)
        if (heap->objects[i].id)
            end_object(&heap->objects[i]);
    free(heap);
    heap = NULL;
}

// observer = functions step_bytes sampler ...
static uintptr_t *find_observer(uintptr_t *sampler, uint64_t step_bytes)
{
    size_t words = malloc_usable_size(sampler) / sizeof *sampler;
    for (size_t i = 0; i + 2 < words; i++)
        if (sampler[i + 1] == step_bytes && sampler[i + 2] == (uintptr_t)sampler)
            return &sampler[i];
    return NULL;
}

// The sampler is the one member that starting it sets.
static bool take_over_sampler(uintptr_t *profiler)
{
    uintptr_t before[PROFILER_WORDS], *sampler_slot = NULL;
    size_t words = malloc_usable_size(profiler) / sizeof *profiler;
    words = words < PROFILER_WORDS ? words : PROFILER_WORDS;
    memcpy(before, profiler, words * sizeof *profiler);
    uint64_t step_bytes = (uint64_t)pace_mean(HOOK_ALLOC);
    if (!v8.start_sampling(profiler, step_bytes, 1, 0))
        return false;
    size_t changes = 0;
    for (size_t i = 0; i < words; i++) {
        if (profiler[i] != before[i]) {
            sampler_slot = &profiler[i];
            changes++;
        }
    }
    uintptr_t *observer =
        changes == 1 ? find_observer((uintptr_t *)*sampler_slot, step_bytes) : NULL;
    if (!observer) {
        v8.stop_sampling(profiler);
        return false;
    }
    *observer = (uintptr_t)observer_functions.destructors;
    *sampler_slot = 0;
    return true;
}

void hook_heap(struct isolate *isolate, void *unused)
{
    (void)unused;
    static HOOK_LOCAL bool has_tried;
    if (has_tried)
        return;
    has_tried = works_for_program = true;
    heap = UNCOUNTED(calloc(1, sizeof *heap));
    if (!heap)
        return;
    heap->isolate = isolate;
    if (!take_over_sampler(v8.heap_profiler(isolate))) {
        tell_warning(
            "V8's heap profiler is in use or of an unknown kind, so only malloc is sampled");
        free(heap);
        heap = NULL;
        return;
    }
    v8.add_gc_prologue(isolate, before_collection,
                       GC_SCAVENGE | GC_MINOR_MARK_SWEEP | GC_MARK_COMPACT);
    v8.add_gc_epilogue(isolate, after_collection,
                       GC_SCAVENGE | GC_MINOR_MARK_SWEEP | GC_MARK_COMPACT);
    heap->needs_cleanup_hook = gettid() == getpid();
    if (!heap->needs_cleanup_hook)
        at_end_of_thread(at_end_of_worker);
}
