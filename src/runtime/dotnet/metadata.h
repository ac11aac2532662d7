// The metadata of an assembly or of a portable PDB: tables of numbered rows, whose columns point
// into heaps and into each other (ECMA-335, II.22 and II.24).
#pragma once

#include "base/cursor.h"

enum table {
    TABLE_MODULE = 0x00,
    TABLE_TYPE = 0x02,
    TABLE_METHOD = 0x06,
    TABLE_ASSEMBLY = 0x20,
    TABLE_NESTING = 0x29,
    TABLE_DOCUMENT = 0x30,
    TABLE_METHOD_DEBUG = 0x31,
    TABLE_COUNT,
};

enum { MOST_COLUMNS = 9, METADATA_GUID_BYTES = 16 };

struct metadata_table {
    const uint8_t *rows;
    uint32_t count;
    uint8_t row_bytes, column_offsets[MOST_COLUMNS + 1];
};

// It points into the bytes that it was read from.
struct metadata {
    struct cursor strings, guids, blobs, pdb;
    struct metadata_table tables[TABLE_COUNT];
};

bool metadata_read(struct cursor bytes, struct metadata *ret);

// Rows count from 1, columns from 0. Each gives 0, "", NULL or a failed cursor for what is absent.
uint32_t metadata_cell(const struct metadata *metadata, enum table table, uint32_t row,
                       unsigned column);
const char *metadata_string(const struct metadata *metadata, uint32_t index);
const uint8_t *metadata_guid(const struct metadata *metadata, uint32_t index);
struct cursor metadata_blob(const struct metadata *metadata, uint32_t index);

// The numbers in blobs, of 1, 2 or 4 bytes.
uint32_t take_compressed(struct cursor *c);
int32_t take_compressed_signed(struct cursor *c);
