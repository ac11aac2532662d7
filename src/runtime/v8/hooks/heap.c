// V8's sampling heap profiler keeps stacks of its own, without times, lines or native frames. So it
// is started, and its AllocationObserver, which the heap calls at each sample, gets our functions
// in place of its own. They do as those do (V8's sampling-heap-profiler.cc): hold the object
// weakly.
#include "api.h"

#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    HEAP_OBJECT_TAG = 1,
    PROFILER_WORDS = 16, // of a HeapProfiler, among which it points to its sampler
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
    uintptr_t *sampler_slot, sampler, *observer;
    uint64_t collection_start_ns;
    size_t count, first_free; // no place before that is free
    struct sampled_object objects[MOST_OBJECTS];
} * heap;

static bool is_still_hooked(void);

static const char *name_constructor(uintptr_t *object, size_t size, char ret[MOST_HOOK_TEXT_BYTES])
{
    uintptr_t map = *(const uintptr_t *)(*object - HEAP_OBJECT_TAG) - HEAP_OBJECT_TAG;
    // Compiled code takes the room for several objects at once.
    bool is_alone = ((const uint8_t *)map)[v8.instance_size_at] * sizeof map == size;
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
    if (!heap || !is_still_hooked())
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

// The observer is a member of the sampler, so its destructors are never called through here.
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

// Through the inspector, the program may have stopped the sampler. V8 then moves the starts of
// arrays again, and a collection must not find a handle to the old one.
static bool is_still_hooked(void)
{
    return *heap->sampler_slot == heap->sampler &&
           *heap->observer == (uintptr_t)observer_functions.destructors;
}

static void before_collection(struct isolate *isolate, int type, int flags)
{
    (void)isolate, (void)type, (void)flags;
    works_for_program = false;
    if (!heap)
        return;
    heap->collection_start_ns = timer_now_ns();
    if (is_still_hooked())
        return;
    tell_warning("it has stopped V8's heap profiler, so its later objects are missing");
    for (size_t i = 0; i < heap->count; i++)
        if (heap->objects[i].handle)
            v8.dispose_global(heap->objects[i].handle);
    free(heap);
    heap = NULL;
}

static void after_collection(struct isolate *isolate, int type, int flags)
{
    (void)isolate, (void)flags;
    works_for_program = true;
    if (!heap || !heap->collection_start_ns || !hooks_want(HOOK_ALLOC))
        return;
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
static bool take_over_sampler(struct heap *new)
{
    uintptr_t *profiler = v8.heap_profiler(new->isolate), before[PROFILER_WORDS];
    memcpy(before, profiler, sizeof before);
    uint64_t step_bytes = (uint64_t)pace_mean(HOOK_ALLOC);
    if (!v8.start_sampling(profiler, step_bytes, 1, 0))
        return false;
    size_t changes = 0;
    for (size_t i = 0; i < PROFILER_WORDS; i++) {
        if (profiler[i] != before[i]) {
            new->sampler_slot = &profiler[i];
            changes++;
        }
    }
    new->sampler = changes == 1 ? *new->sampler_slot : 0;
    new->observer = new->sampler ? find_observer((uintptr_t *)new->sampler, step_bytes) : NULL;
    if (new->observer)
        *new->observer = (uintptr_t)observer_functions.destructors;
    else
        v8.stop_sampling(profiler);
    return new->observer;
}

void hook_heap(struct isolate *isolate, void *unused)
{
    (void)unused;
    static HOOK_LOCAL bool has_tried;
    if (has_tried)
        return;
    has_tried = works_for_program = is_inside_hook = true;
    heap = calloc(1, sizeof *heap);
    is_inside_hook = false;
    if (!heap)
        return;
    heap->isolate = isolate;
    if (!take_over_sampler(heap)) {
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
    // An isolate that is taken down frees its sampler first, and then all that has leaked.
    if (gettid() == getpid())
        follow_blocks_until_freed((const void *)heap->sampler);
    else
        at_end_of_thread(at_end_of_worker);
}
