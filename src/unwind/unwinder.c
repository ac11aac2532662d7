#include "unwind/unwinder.h"

#include "space/reader.h"
#include "unwind/entry_frames.h"
#include "unwind/rule_cache.h"
#include "unwind/runtime_step.h"

// By the kernel's architecture, and a sample's register ABI.
static const struct arch *const architectures[ARCH_COUNT][REGISTERS_64 + 1] = {
    [ARCH_X86_64] = {[REGISTERS_32] = &arch_x86, [REGISTERS_64] = &arch_x86_64},
    [ARCH_X86] = {[REGISTERS_32] = &arch_x86},
    [ARCH_AARCH64] = {[REGISTERS_32] = &arch_arm, [REGISTERS_64] = &arch_aarch64},
    [ARCH_ARM] = {[REGISTERS_32] = &arch_arm},
};

enum { MAX_KERNEL_WORDS = CHAIN_MAX_WORDS / 2 };

struct unwinder {
    struct space *space;
    enum architecture architecture;
    struct rule_cache rules;
    struct entry_frames entries;
    struct chain chain;
};

uint64_t unwind_register_mask(enum architecture architecture)
{
    const struct arch *const *by_abi = architectures[architecture];
    const struct arch *arch = by_abi[REGISTERS_64] ? by_abi[REGISTERS_64] : by_abi[REGISTERS_32];
    return arch ? arch->perf_mask : 0;
}

struct unwinder *unwinder_create(struct space *space, enum architecture architecture)
{
    struct unwinder *unwinder = xcalloc(1, sizeof *unwinder);
    unwinder->space = space;
    unwinder->architecture = architecture;
    rule_cache_init(&unwinder->rules, space);
    return unwinder;
}

void unwinder_destroy(struct unwinder *unwinder)
{
    if (!unwinder)
        return;
    rule_cache_free(&unwinder->rules);
    entry_frames_free(&unwinder->entries);
    free(unwinder);
}

// Starts the chain with the sample's frames outside user mode, and returns its user frames.
static struct words take_kernel_frames(const struct sample_event *sample, struct chain *chain)
{
    size_t count = 0;
    while (count < sample->chain.count && word_at(sample->chain, count) != CHAIN_USER)
        count++;
    chain->count = MIN(count, MAX_KERNEL_WORDS);
    for (size_t i = 0; i < chain->count; i++)
        chain->words[i] = word_at(sample->chain, i);
    if (count == 0 && sample->mode == MODE_KERNEL) {
        chain->words[chain->count++] = CHAIN_KERNEL;
        chain->words[chain->count++] = sample->ip;
    }
    if (count == sample->chain.count)
        return (struct words){0};
    return (struct words){sample->chain.bytes + 8 * (count + 1),
                          (uint32_t)(sample->chain.count - count - 1)};
}

// Appends the user frames, if there are any.
static enum walk_end walk_user_frames(struct unwinder *unwinder, const struct process *process,
                                      const struct sample_event *sample,
                                      const struct walk_input *input)
{
    struct chain *chain = &unwinder->chain;
    struct rule_source *rules = &unwinder->rules.source;
    struct runtime_walk whole = {.arch = input->arch,
                                 .space = unwinder->space,
                                 .process = process,
                                 .tid = input->tid,
                                 .time_ns = input->time_ns,
                                 .stack = input->stack,
                                 .stack_start = input->leaf.registers[input->arch->registers.sp],
                                 .stack_bytes = input->stack_bytes,
                                 .frame = input->leaf,
                                 .chain = chain};
    for (struct reader *reader = input->readers; reader; reader = reader->next)
        if (reader->step && reader->step->load_leaf) {
            reader->step->load_leaf(reader->step, &whole);
            space_add_code(unwinder->space, &reader->source);
        }
    rule_cache_select(&unwinder->rules, input->arch, process, sample->time_ns);
    // Halfway through execve, the registers are still those of a program that is gone.
    if (sample->mode == MODE_KERNEL && input->stack_bytes == 0 &&
        !rules->find(rules, input->leaf.pc, true)->is_code)
        return WALK_COMPLETE;

    size_t leaf = chain->count + 1;
    enum walk_end end = walk_stack(input, rules, chain);
    // A precise event names the instruction that caused it, while the registers are from later.
    if (sample->mode == MODE_USER && sample->ip && chain->words[leaf] == input->leaf.pc)
        chain->words[leaf] = sample->ip;

    // Learning needs the kernel's chain, so that a sample of perf's never depends on earlier ones.
    struct entry_query query = {unwinder->space, process, sample->time_ns};
    if (end == WALK_COMPLETE && input->frame_chain.count > 0)
        entry_frames_learn(&unwinder->entries, &query, chain);
    if (end != WALK_COMPLETE && entry_frames_complete(&unwinder->entries, &query, chain))
        end = WALK_COMPLETE;
    for (struct reader *reader = input->readers; reader; reader = reader->next)
        if (reader->step && reader->step->name_frames)
            reader->step->name_frames(reader->step, &whole, leaf);
    return end;
}

struct words unwinder_walk_stack(struct unwinder *unwinder, const struct process *process,
                                 const struct sample_event *sample)
{
    struct chain *chain = &unwinder->chain;
    memset(chain->stack_pointers, 0, chain->count * sizeof *chain->stack_pointers);
    memset(chain->frame_pointers, 0, chain->count * sizeof *chain->frame_pointers);
    struct walk_input input = {.stack = sample->stack,
                               .stack_bytes = sample->stack_bytes,
                               .readers = process_readers(process),
                               .tid = sample->tid,
                               .time_ns = sample->time_ns};
    if (sample->register_abi <= REGISTERS_64 && sample->mode != MODE_OTHER)
        input.arch = architectures[unwinder->architecture][sample->register_abi];
    if (!input.arch || !frame_of_sample(input.arch, sample, &input.leaf))
        return sample->chain;
    input.frame_chain = take_kernel_frames(sample, chain);
    enum walk_end end = walk_user_frames(unwinder, process, sample, &input);
    for (struct reader *reader = input.readers; reader; reader = reader->next)
        space_add_code(unwinder->space, &reader->source);
    for (unsigned i = 0; i < end; i++)
        chain->words[chain->count++] = CHAIN_WALK_END;
    return words_over(chain->words, chain->count);
}

const uint64_t *unwinder_stack_pointers(const struct unwinder *unwinder)
{
    return unwinder->chain.stack_pointers;
}
