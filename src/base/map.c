#include "base/map.h"

static struct id_map_entry *find(const struct id_map *map, uint64_t key)
{
    index_each (id, &map->index, hash_word(key))
        if (map->entries.items[id].key == key)
            return &map->entries.items[id];
    return NULL;
}

uint32_t id_map_get(const struct id_map *map, uint64_t key)
{
    const struct id_map_entry *entry = find(map, key);
    return entry ? entry->value : NO_ID;
}

uint32_t *id_map_slot(struct id_map *map, uint64_t key)
{
    struct id_map_entry *entry = find(map, key);
    if (entry)
        return &entry->value;
    index_add(&map->index, hash_word(key), (uint32_t)map->entries.count);
    vec_push(&map->entries, (struct id_map_entry){key, NO_ID});
    return &vec_last(&map->entries).value;
}

uint32_t id_map_number(struct id_map *map, uint64_t key)
{
    uint32_t *number = id_map_slot(map, key);
    if (*number == NO_ID)
        *number = (uint32_t)map->entries.count - 1;
    return *number;
}

void id_map_free(struct id_map *map)
{
    vec_free(&map->entries);
    index_free(&map->index);
}
