#include "binary/disasm/map.h"

enum { MARK_CODE = 1, MARK_START = 2, MARK_TARGET = 4 };

// False also if it would overlap one that is known.
static bool decode_unclaimed(const struct code_map *map, size_t offset, struct instruction *ret)
{
    if ((map->marks[offset] & MARK_CODE) ||
        !disassemble(map->disassembler, map->bytes + offset, map->size - offset,
                     map->address + offset, ret))
        return false;
    for (size_t i = 1; i < ret->size; i++)
        if (map->marks[offset + i] & MARK_CODE)
            return false;
    return true;
}

static void claim(struct code_map *map, size_t offset, size_t size)
{
    map->marks[offset] |= MARK_START;
    for (size_t i = 0; i < size; i++)
        map->marks[offset + i] |= MARK_CODE;
}

static void follow_flow(struct code_map *map, uint64_t root)
{
    AUTO_VEC u64_vec pending = {0};
    vec_push(&pending, root);
    for (size_t next = 0; next < pending.count; next++) {
        struct instruction instruction;
        for (uint64_t at = pending.items[next];
             at < map->size && decode_unclaimed(map, at, &instruction); at += instruction.size) {
            claim(map, at, instruction.size);
            uint64_t target = instruction.target - map->address;
            if (instruction.has_target && instruction.flow != FLOW_NEXT && target < map->size) {
                map->marks[target] |= MARK_TARGET;
                vec_push(&pending, target);
            }
            if (!falls_through(&instruction))
                break;
        }
    }
}

// Decodes from `from` for as long as it can, and returns where that ended. Data often decodes too,
// so unless the run meets known code, it is believed only up to its last branch.
static size_t guess_run(struct code_map *map, size_t from)
{
    struct instruction instruction;
    size_t at = from, believed = from;
    while (at < map->size && decode_unclaimed(map, at, &instruction)) {
        claim(map, at, instruction.size);
        at += instruction.size;
        if (instruction.flow != FLOW_NEXT)
            believed = at;
    }
    if (at == map->size || !(map->marks[at] & MARK_CODE))
        for (size_t i = believed; i < at; i++)
            map->marks[i] &= MARK_TARGET;
    return at;
}

static void guess_gaps(struct code_map *map)
{
    size_t known_end = map->size, step = instruction_alignment(map->disassembler);
    while (known_end && !(map->marks[known_end - 1] & MARK_CODE))
        known_end--;
    // What follows the last instruction is metadata from the first bytes that do not decode.
    for (size_t at = 0; at < known_end;)
        at = map->marks[at] & MARK_CODE ? at + 1 : guess_run(map, at) + step;
    guess_run(map, known_end);
}

void code_map_fill(struct code_map *map, const u64_vec *ran)
{
    map->marks = xcalloc(map->size, 1);
    follow_flow(map, 0);
    vec_each (offset, ran)
        follow_flow(map, *offset);
    guess_gaps(map);
}

void code_map_free(struct code_map *map)
{
    free(map->marks);
    map->marks = NULL;
}

bool code_map_starts(const struct code_map *map, uint64_t offset)
{
    return offset < map->size && (map->marks[offset] & MARK_START);
}

bool code_map_is_boundary(const struct code_map *map, uint64_t offset)
{
    return offset < map->size && (map->marks[offset] & (MARK_START | MARK_TARGET));
}
