// Portable PDBs: for each method, by its row in the assembly, the source of its IL.
#pragma once

#include "base/buffer.h"
#include "runtime/dotnet/metadata.h"

enum { PDB_ID_BYTES = 20 };

// The source of the IL from `offset` up to the next point's.
struct sequence_point {
    uint32_t offset;
    uint32_t line, column; // line 0: the compiler made it up
    uint32_t document;
};

typedef VEC(struct sequence_point) sequence_points;

// False unless the bytes are the PDB with this id.
bool pdb_read(struct cursor bytes, const uint8_t id[PDB_ID_BYTES], struct metadata *ret);
// Replaces `ret`, by none if they are damaged. They are in order of offset.
void pdb_sequence_points(const struct metadata *pdb, uint32_t method, sequence_points *ret);
// Replaces `ret`, and returns its text. NULL if the path is damaged.
const char *pdb_document_path(const struct metadata *pdb, uint32_t document, struct buffer *ret);
