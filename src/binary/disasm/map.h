// Which bytes of a function are instructions. Generated code has tables and constants among them,
// where decoding from first byte to last would fall out of step. So the flow of control is followed
// from the entry, then from places that are known to have run, and only the rest is guessed at.
#pragma once

#include "binary/disasm/disassemble.h"

struct code_map {
    // Set by the caller, and borrowed.
    struct disassembler *disassembler;
    const uint8_t *bytes;
    size_t size;
    uint64_t address;

    uint8_t *marks; // for each byte
};

// `ran` holds offsets at which an instruction should start, most certain first. One that lies
// inside an instruction found earlier is not believed.
void code_map_fill(struct code_map *map, const u64_vec *ran);
void code_map_free(struct code_map *map);

// Whether an instruction starts there.
bool code_map_starts(const struct code_map *map, uint64_t offset);
// The same, or a jump goes there to skip the instruction's prefix.
bool code_map_is_boundary(const struct code_map *map, uint64_t offset);
