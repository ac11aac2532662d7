#include "runtime/heap_functions.h"

#include "base/map.h"
#include "base/string_pool.h"

struct heap_functions {
    VEC(const struct heap_function *) items;
    struct id_map ids; // by a hash of the whole function
    struct string_pool strings;
    struct arena arena;
};

struct heap_functions *heap_functions_create(void)
{
    return xcalloc(1, sizeof(struct heap_functions));
}

void heap_functions_destroy(struct heap_functions *functions)
{
    if (!functions)
        return;
    vec_free(&functions->items);
    id_map_free(&functions->ids);
    pool_free(&functions->strings);
    arena_free(&functions->arena);
    free(functions);
}

uint32_t heap_functions_add(struct heap_functions *functions, const struct heap_function *function)
{
    struct heap_function copy = *function;
    copy.name.name = pool_text(&functions->strings, copy.name.name);
    copy.name.signature = pool_text(&functions->strings, copy.name.signature);
    copy.name.file = pool_text(&functions->strings, copy.name.file);
    const uint64_t fields[] = {(uintptr_t)copy.name.name,
                               (uintptr_t)copy.name.signature,
                               (uintptr_t)copy.name.file,
                               (uintptr_t)copy.tier_word,
                               key_of_pair(copy.name.line, copy.name.column),
                               key_of_pair(copy.tier, copy.size)};
    size_t line_bytes = copy.line_count * sizeof *copy.lines;
    uint64_t hash = hash_bytes(fields, sizeof fields, 0);
    uint32_t id = id_map_number(&functions->ids,
                                line_bytes ? hash_bytes(copy.lines, line_bytes, hash) : hash);
    if (id == functions->items.count) {
        copy.lines = line_bytes ? arena_copy(&functions->arena, copy.lines, line_bytes) : NULL;
        vec_push(&functions->items, arena_copy(&functions->arena, &copy, sizeof copy));
    }
    return id;
}

const struct heap_function *heap_functions_at(const struct heap_functions *functions, uint32_t id)
{
    return functions->items.items[id];
}
