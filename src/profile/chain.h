// Steps through the addresses of a sample, from the sampled one to the outermost caller.
#pragma once

#include "event/sample.h"

struct chain_walk {
    uint64_t address; // to look up: one byte back for a return address
    bool is_return;
    enum cpu_mode mode;

    struct words chain;
    uint32_t position, address_count;
    bool follows_context, has_begun;
};

static inline struct chain_walk chain_begin_at(uint64_t ip, enum cpu_mode mode, struct words chain)
{
    return (struct chain_walk){.address = ip, .mode = mode, .chain = chain};
}

static inline struct chain_walk chain_begin(const struct sample_event *sample, struct words chain)
{
    return chain_begin_at(sample->ip, sample->mode, chain);
}

static inline enum cpu_mode mode_of_context(uint64_t word)
{
    return word == CHAIN_USER ? MODE_USER : word == CHAIN_KERNEL ? MODE_KERNEL : MODE_OTHER;
}

static inline bool chain_next(struct chain_walk *walk)
{
    if (!walk->has_begun)
        return walk->has_begun = true;
    enum cpu_mode sampled_mode = walk->mode;
    while (walk->position < walk->chain.count) {
        uint64_t word = word_at(walk->chain, walk->position++);
        if (word >= CHAIN_FIRST_CONTEXT) {
            walk->mode = mode_of_context(word);
            walk->follows_context = true;
            continue;
        }
        bool repeats_ip = !walk->address_count++ && walk->mode == sampled_mode;
        walk->is_return = !walk->follows_context;
        walk->follows_context = false;
        if (word && !repeats_ip) {
            walk->address = word - walk->is_return;
            return true;
        }
    }
    return false;
}

// How many words at its start say no more than the sample's own address and mode: 2 or 0.
static inline size_t chain_words_before_callers(struct words chain, enum cpu_mode mode)
{
    bool repeats = chain.count >= 2 && word_at(chain, 1) < CHAIN_FIRST_CONTEXT &&
                   mode != MODE_OTHER && mode_of_context(word_at(chain, 0)) == mode;
    return repeats ? 2 : 0;
}

static inline bool chain_is_blocked(struct words chain)
{
    return chain.count >= 2 && word_at(chain, 0) == CHAIN_BLOCKED &&
           (word_at(chain, 1) == CHAIN_USER || word_at(chain, 1) == CHAIN_KERNEL);
}

// What the chain itself says of its end.
static inline enum walk_end chain_end(struct words chain)
{
    uint32_t marks = 0;
    while (marks < chain.count && word_at(chain, chain.count - 1 - marks) == CHAIN_WALK_END)
        marks++;
    return marks < WALK_END_COUNT ? marks : WALK_NO_RULE;
}
