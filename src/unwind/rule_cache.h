// The rules of a space's code, each computed once. One thread at a time.
#pragma once

#include "space/space.h"
#include "unwind/code_rules.h"

struct rule_cache {
    struct rule_source source;
    struct space *space;

    // Whose frames are being looked up.
    const struct arch *arch;
    const struct process *process;
    uint64_t time_ns, generation;
    const struct frame_shape *unnamed_code; // as its readers tell; or NULL

    VEC(struct cached_rule) rules;
    struct hash_index index;

    // The generated code that was last read, in `arena`.
    uint32_t code_id;
    struct generated_code code;
    struct arena arena;

    // The binary whose interpreter's frame was last needed.
    uint32_t host; // its number
    struct unwind_rule host_rule;
};

void rule_cache_init(struct rule_cache *cache, struct space *space);
void rule_cache_free(struct rule_cache *cache);

// Makes `source` answer for this process at this moment.
void rule_cache_select(struct rule_cache *cache, const struct arch *arch,
                       const struct process *process, uint64_t time_ns);
