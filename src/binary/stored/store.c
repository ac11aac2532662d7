#include "binary/stored/store.h"

#include "base/arena_array.h"

static uint32_t list_frames(const struct symbol_store *store, uint32_t innermost,
                            struct arena *arena, const struct source_frame **ret)
{
    *ret = NULL;
    if (innermost == NO_ID)
        return 0;
    uint32_t count = 0;
    struct source_frame *frames =
        arena_alloc(arena, store->frames.items[innermost].depth * sizeof *frames);
    for (uint32_t at = innermost; at != NO_ID; at = store->frames.items[at].caller)
        frames[count++] = store->frames.items[at].frame;
    *ret = frames;
    return count;
}

bool symbol_store_place(const struct symbol_store *store, uint64_t offset, bool with_source,
                        struct arena *arena, struct native_place *ret)
{
    uint32_t number = id_map_get(&store->place_at, offset);
    if (number == NO_ID)
        return false;
    const struct stored_place *place = &store->places.items[number];
    *ret = (struct native_place){.gap = place->gap, .svma = place->svma};
    if (place->gap == GAP_NONE)
        ret->symbol = store->symbols.items[place->symbol];
    if (place->gap == GAP_NONE && with_source)
        ret->frame_count = list_frames(store, place->frame, arena, &ret->frames);
    return true;
}

bool symbol_store_symbol(const struct symbol_store *store, uint64_t svma, struct symbol *ret)
{
    uint32_t number = id_map_get(&store->symbol_at, svma);
    if (number != NO_ID)
        *ret = store->symbols.items[number];
    return number != NO_ID;
}

bool symbol_store_code(const struct symbol_store *store, const struct symbol *symbol,
                       struct arena *arena, struct function_code *ret)
{
    uint32_t number = id_map_get(&store->function_at, symbol->svma);
    if (number == NO_ID || store->functions.items[number].size != symbol->size)
        return false;
    const struct stored_function *function = &store->functions.items[number];
    struct source_range *ranges = arena_array(arena, function->range_count, sizeof *ranges);
    for (size_t i = 0; i < function->range_count; i++) {
        const struct stored_range *range = &store->ranges.items[function->first_range + i];
        ranges[i].svma = symbol->svma + range->offset;
        ranges[i].frame_count = list_frames(store, range->frame, arena, &ranges[i].frames);
    }
    *ret = (struct function_code){function->bytes, ranges, function->range_count};
    return true;
}

void symbol_store_free(struct symbol_store *store)
{
    vec_free(&store->symbols);
    vec_free(&store->frames);
    vec_free(&store->places);
    vec_free(&store->ranges);
    vec_free(&store->functions);
    id_map_free(&store->place_at);
    id_map_free(&store->symbol_at);
    id_map_free(&store->function_at);
    arena_free(&store->arena);
}
