#include "profile/compilations.h"

uint64_t function_name_key(const struct function_name *function)
{
    const char *const texts[] = {function->name, function->signature, function->file};
    uint64_t key = hash_pair(function->line, function->column);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        key = hash_bytes(texts[i] ? texts[i] : "", texts[i] ? strlen(texts[i]) : 0, key);
    return key;
}

bool describe_compilation(struct space *space, const struct jit_code *code, struct arena *arena,
                          struct code_details *ret)
{
    arena_reset(arena);
    return code->source->timing == TIMING_EXACT &&
           space_describe(space, code->id, CODE_NAME, arena, ret) && ret->tier != TIER_STUB;
}
