#include "profile/warm_up.h"

#include "base/map.h"
#include "base/parallel.h"
#include "profile/chain.h"

#include <stdatomic.h>

enum { PEEKS = 3, MIN_CHUNKS = 16, SAMPLES_PER_PEEK = 64 };

struct warm_up {
    const struct space *space;
    size_t samples_left;
    struct id_map modules; // by address
    pthread_t thread;
    atomic_bool should_stop;
};

static void note_modules(void *context, const struct sample_event *sample)
{
    struct warm_up *warm_up = context;
    if (!warm_up->samples_left)
        return;
    warm_up->samples_left--;
    const struct process *process = space_process(warm_up->space, sample->pid, sample->time_ns);
    for (struct chain_walk walk = chain_begin(sample, sample->chain); chain_next(&walk);) {
        const struct mapping *mapping =
            space_owner(warm_up->space, process, walk.address, sample->time_ns).mapping;
        if (mapping && mapping->module)
            id_map_number(&warm_up->modules, (uintptr_t)mapping->module);
    }
}

static void *load_modules(void *argument)
{
    struct warm_up *warm_up = argument;
    vec_each (entry, &warm_up->modules.entries)
        if (!warm_up->should_stop)
            module_prepare((struct module *)(uintptr_t)entry->key);
    return NULL;
}

struct warm_up *warm_up_start(const struct source *source, const struct space *space)
{
    if (source->log.is_self_contained || source->log.named_frames.count ||
        source->chunk_count < MIN_CHUNKS || parallel_width() < 2)
        return NULL;
    struct warm_up *warm_up = xcalloc(1, sizeof *warm_up);
    warm_up->space = space;
    if (source->has_kernel_samples)
        id_map_number(&warm_up->modules, (uintptr_t)space_kernel(space));
    for (size_t peek = 0; peek < PEEKS; peek++) {
        size_t chunk = source->chunk_count * peek / PEEKS;
        warm_up->samples_left = SAMPLES_PER_PEEK;
        source->format->read_samples(source, chunk, chunk + 1,
                                     (struct sample_sink){note_modules, warm_up});
    }
    if (start_thread(&warm_up->thread, load_modules, warm_up, NULL))
        return warm_up;
    id_map_free(&warm_up->modules);
    free(warm_up);
    return NULL;
}

void warm_up_stop(struct warm_up *warm_up)
{
    if (!warm_up)
        return;
    warm_up->should_stop = true;
    pthread_join(warm_up->thread, NULL);
    id_map_free(&warm_up->modules);
    free(warm_up);
}
