#include "live/hook_stacks.h"

#include "base/text.h"
#include "preload/protocol.h"
#include "space/reader.h"

enum frame_owner { OWNER_HOOK, OWNER_NATIVE, OWNER_PROGRAM };

static enum frame_owner owner_of(struct space *space, const struct process *process,
                                 uint64_t address, uint64_t time_ns)
{
    // Even one that could not be read stands for a function, whose caller is not to blame.
    if (is_made_up_address(address))
        return OWNER_PROGRAM;
    struct owner owner = space_owner(space, process, address, time_ns);
    if (owner.mapping && owner.mapping->module)
        return starts_with(path_basename(owner.mapping->path), HOOKS_LIBRARY_PREFIX) ? OWNER_HOOK
                                                                                     : OWNER_NATIVE;
    // The stub that calls a native method is that method, and has its signature.
    CLEANUP(arena_free) struct arena arena = {0};
    struct code_details details;
    return owner.code != NO_ID && space_describe(space, owner.code, CODE_NAME, &arena, &details) &&
                   details.tier == TIER_STUB && !details.function.signature
               ? OWNER_NATIVE
               : OWNER_PROGRAM;
}

void trim_hook_frames(struct space *space, const struct process *process, struct raw_sample *raw,
                      u64_vec *scratch)
{
    struct sample_event *sample = &raw->sample;
    struct words chain = sample->chain;
    uint32_t leaf = 0;
    for (uint32_t i = 1; i < chain.count; i++) {
        if (word_at(chain, i) >= CHAIN_FIRST_CONTEXT)
            continue;
        // A return address stands for the byte before it.
        uint64_t address = word_at(chain, i) - (word_at(chain, i - 1) < CHAIN_FIRST_CONTEXT);
        enum frame_owner owner = owner_of(space, process, address, sample->time_ns);
        if (owner == OWNER_PROGRAM || (owner == OWNER_NATIVE && !leaf)) {
            leaf = i;
            sample->ip = address;
        }
        if (owner == OWNER_PROGRAM || (leaf && !(raw->hook.flags & INSIDE_RUNTIME)))
            break;
    }
    if (!leaf)
        return;
    for (struct reader *reader = process_readers(process); reader; reader = reader->next)
        if (reader->place_allocation && raw->hook.flags & INSIDE_RUNTIME)
            sample->ip = reader->place_allocation(reader, sample->ip, sample->time_ns);
    scratch->count = 0;
    vec_push(scratch, CHAIN_USER);
    vec_push(scratch, sample->ip);
    vec_append(scratch, chain.bytes + 8 * ((size_t)leaf + 1), chain.count - leaf - 1);
    sample->chain = words_over(scratch->items, scratch->count);
}

void place_listed_frames(struct space *space, const struct process *process, struct raw_sample *raw,
                         u64_vec *scratch)
{
    struct sample_event *sample = &raw->sample;
    struct reader *reader = process_readers(process);
    while (reader && !reader->place_frame)
        reader = reader->next;
    scratch->count = 0;
    vec_push(scratch, CHAIN_USER);
    for (uint32_t i = 0; reader && i + 1 < sample->chain.count; i += 2)
        vec_push(scratch, reader->place_frame(reader, word_at(sample->chain, i),
                                              word_at(sample->chain, i + 1), sample->time_ns) +
                              (i > 0));
    if (reader)
        space_add_code(space, &reader->source);
    else
        vec_push(scratch, 0);
    enum walk_end end = !reader                         ? WALK_FRAMES_ON_HEAP
                        : raw->hook.flags & LIST_IS_CUT ? WALK_TOO_DEEP
                                                        : WALK_COMPLETE;
    for (unsigned i = 0; i < end; i++)
        vec_push(scratch, CHAIN_WALK_END);
    sample->ip = scratch->items[1];
    sample->chain = words_over(scratch->items, scratch->count);
}
