// Usage: chain_probe FILE
// Prints a line for each sample: its thread, its time, and the user frames as offsets into their
// files. No report shows addresses, and names could hide a wrong frame.
#include "format/source.h"
#include "runtime/runtimes.h"
#include "unwind/unwinder.h"

#include <inttypes.h>
#include <stdio.h>

struct replay {
    struct space *space;
    struct unwinder *unwinder;
};

static void print_sample(void *context, const struct sample_event *sample)
{
    const struct replay *replay = context;
    const struct process *process = space_process(replay->space, sample->pid, sample->time_ns);
    struct words chain = unwinder_walk(replay->unwinder, process, sample);
    printf("%" PRIu32 " %" PRIu64, sample->tid, sample->time_ns);
    for (size_t i = 1; i < chain.count; i++) {
        uint64_t address = word_at(chain, i) - (word_at(chain, i - 1) < CHAIN_FIRST_CONTEXT);
        struct owner owner = space_owner(replay->space, process, address, sample->time_ns);
        if (owner.mapping)
            printf(" %" PRIx64, mapping_offset(owner.mapping, address));
    }
    putchar('\n');
}

int main(int argc, char **argv)
{
    struct error err = {.text = "usage: chain_probe FILE"};
    struct source *source = argc == 2 ? source_open(argv[1], NULL, &err) : NULL;
    if (!source) {
        fprintf(stderr, "%s\n", err.text);
        return 1;
    }
    struct module_set *modules = module_set_create(&(struct module_search){.is_live = true}, NULL);
    struct replay replay = {space_create(modules, runtimes)};
    event_log_sort(&source->log);
    vec_each (change, &source->log.changes)
        space_apply(replay.space, change);
    replay.unwinder = unwinder_create(replay.space, source->log.architecture);
    source->format->read_samples(source, 0, source->chunk_count,
                                 (struct sample_sink){print_sample, &replay});
    unwinder_destroy(replay.unwinder);
    space_destroy(replay.space);
    module_set_destroy(modules);
    source_close(source);
    return 0;
}
