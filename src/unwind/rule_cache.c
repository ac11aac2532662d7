#include "unwind/rule_cache.h"

#include "space/reader.h"
#include "unwind/host_frame.h"

// Bounds the memory of a long recording. A full cache starts afresh.
enum { MAX_RULES = 1 << 16 };

struct cached_rule {
    uint64_t address;
    const struct process *process;
    const struct arch *arch;
    bool is_exact;
    // The owner is known to hold over this time, while the space stays in this generation.
    uint64_t generation, from_ns, until_ns;
    const struct mapping *mapping;
    uint32_t code;
    const struct frame_shape *unnamed_code;
    struct frame_info info;
    bool has_frame_pointer; // which is derived only if asked for
    struct formula frame_pointer;
};

static void forget_code(struct rule_cache *cache)
{
    cfi_destroy(cache->code.table);
    arena_free(&cache->arena);
    cache->arena = (struct arena){0};
    cache->code = (struct generated_code){0};
    cache->code_id = NO_ID;
}

static void forget_rules(struct rule_cache *cache)
{
    vec_free(&cache->rules);
    index_free(&cache->index);
    cache->index = (struct hash_index){0};
}

static struct unwind_rule fixed_rule(struct rule_cache *cache, struct module *binary,
                                     const struct frame_shape *shape)
{
    if (shape->frame_bytes) {
        struct unwind_rule rule = cache->arch->entry_guess;
        rule.cfa.offset += shape->frame_bytes;
        rule.return_address = formula_at(REGISTER_CFA, -cache->arch->word_bytes);
        rule.tracked[TRACKED_BASE] = formula_unknown();
        return rule;
    }
    if (!shape->host)
        return (struct unwind_rule){.kind = shape->is_outermost ? RULE_OUTERMOST : RULE_NONE};
    uint32_t host = binary ? module_number(binary) : NO_ID;
    if (host != cache->host)
        cache->host_rule = host_frame_rule(cache->arch, binary, shape);
    cache->host = host;
    return cache->host_rule;
}

static struct generated_code *read_code(struct rule_cache *cache, uint32_t id)
{
    if (id == cache->code_id)
        return &cache->code;
    forget_code(cache);
    cache->code_id = id;
    struct code_details details;
    if (!space_describe(cache->space, id, CODE_BYTES | CODE_UNWIND, &cache->arena, &details))
        return &cache->code;
    struct held_runtime held = process_runtime(cache->process, details.raw_name);
    struct frame_shape shape =
        runtime_frame_shape(held.runtime, cache->arch->elf_machine, &details);
    cache->code = (struct generated_code){
        .bytes = details.bytes ? details.bytes : shape.bytes,
        .size = details.size,
        .unwind = details.unwind,
        .fixed_rule = fixed_rule(cache, held.binary, &shape),
        .pushes_returns = shape.pushes_returns,
    };
    return &cache->code;
}

static struct frame_info rules_in_unnamed_code(struct rule_cache *cache,
                                               const struct mapping *mapping)
{
    struct held_runtime held = process_runtime(cache->process, NULL);
    struct frame_info info = {.is_code = true};
    if (cache->unnamed_code && runtime_may_own(held.runtime, mapping->path)) {
        info.rule = fixed_rule(cache, held.binary, cache->unnamed_code);
        info.stub_bytes = cache->unnamed_code->stub_bytes;
    }
    return info;
}

static struct frame_info compute(struct rule_cache *cache, struct owner owner, uint64_t address,
                                 bool is_exact)
{
    struct frame_info info = {.is_code = owner.mapping != NULL};
    if (owner.mapping && owner.mapping->module)
        info = rules_in_module(cache->arch, owner.mapping->module,
                               mapping_offset(owner.mapping, address), is_exact);
    if (info.rule.kind == RULE_NONE && owner.code != NO_ID)
        info = rules_in_generated_code(cache->arch, read_code(cache, owner.code),
                                       address - space_code(cache->space, owner.code).address,
                                       is_exact);
    else if (owner.mapping && !owner.mapping->module)
        info = rules_in_unnamed_code(cache, owner.mapping);
    return info;
}

// Asks who owns the address now. Only a new owner costs a new rule.
static void refresh(struct rule_cache *cache, struct cached_rule *rule)
{
    struct owner owner =
        space_owner(cache->space, cache->process, rule->address - !rule->is_exact, cache->time_ns);
    if (rule->arch != cache->arch || owner.mapping != rule->mapping || owner.code != rule->code ||
        rule->unnamed_code != cache->unnamed_code) {
        rule->info = compute(cache, owner, rule->address, rule->is_exact);
        rule->has_frame_pointer = false;
    }
    rule->arch = cache->arch;
    rule->generation = cache->generation;
    rule->from_ns = owner.from_ns;
    rule->until_ns = owner.until_ns;
    rule->mapping = owner.mapping;
    rule->code = owner.code;
    rule->unnamed_code = cache->unnamed_code;
}

static struct cached_rule *find_or_add(struct rule_cache *cache, uint64_t address, bool is_exact)
{
    uint64_t hash = hash_word(address ^ (uint64_t)(uintptr_t)cache->process << 16);
    index_each (id, &cache->index, hash) {
        struct cached_rule *rule = &cache->rules.items[id];
        if (rule->address == address && rule->process == cache->process &&
            rule->is_exact == is_exact)
            return rule;
    }
    if (cache->rules.count == MAX_RULES)
        forget_rules(cache);
    index_add(&cache->index, hash, (uint32_t)cache->rules.count);
    vec_push(
        &cache->rules,
        (struct cached_rule){.address = address, .process = cache->process, .is_exact = is_exact});
    return &vec_last(&cache->rules);
}

static const struct frame_info *find(struct rule_source *source, uint64_t address, bool is_exact)
{
    struct rule_cache *cache = (struct rule_cache *)source;
    struct cached_rule *rule = find_or_add(cache, address, is_exact);
    if (rule->generation != cache->generation || rule->arch != cache->arch ||
        rule->unnamed_code != cache->unnamed_code || cache->time_ns < rule->from_ns ||
        cache->time_ns >= rule->until_ns)
        refresh(cache, rule);
    return &rule->info;
}

static struct formula derive_frame_pointer(struct rule_source *source, uint64_t address,
                                           bool is_exact)
{
    struct rule_cache *cache = (struct rule_cache *)source;
    find(source, address, is_exact);
    struct cached_rule *rule = find_or_add(cache, address, is_exact);
    if (!rule->mapping || !rule->mapping->module)
        return formula_unknown();
    if (!rule->has_frame_pointer)
        rule->frame_pointer = frame_pointer_in_module(cache->arch, rule->mapping->module,
                                                      mapping_offset(rule->mapping, address));
    rule->has_frame_pointer = true;
    return rule->frame_pointer;
}

void rule_cache_init(struct rule_cache *cache, struct space *space)
{
    *cache =
        (struct rule_cache){.source = {.find = find, .derive_frame_pointer = derive_frame_pointer},
                            .space = space,
                            .code_id = NO_ID,
                            .host = NO_ID};
}

void rule_cache_free(struct rule_cache *cache)
{
    forget_rules(cache);
    forget_code(cache);
}

void rule_cache_select(struct rule_cache *cache, const struct arch *arch,
                       const struct process *process, uint64_t time_ns)
{
    cache->arch = arch;
    cache->process = process;
    cache->time_ns = time_ns;
    cache->generation = space_generation(cache->space);
    cache->unnamed_code = NULL;
    for (struct reader *reader = process_readers(process); reader && !cache->unnamed_code;
         reader = reader->next)
        cache->unnamed_code = reader->unnamed_code;
}
