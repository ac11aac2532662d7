// What a recording has stored about one module, decoded. Strings and bytes stay in the recording.
// All zeros is an empty store. One thread at a time. docs/file-format.md describes the encoding.
#pragma once

#include "base/map.h"
#include "binary/file_search.h"

enum { SYMBOLS_VERSION = 1 };

// Stored in recordings, so new parts go at the end.
enum symbols_part {
    PART_STRINGS = 1,
    PART_FILE,
    PART_SYMBOLS,
    PART_FRAMES,
    PART_PLACES,
    PART_FUNCTIONS,
    PART_VOIDED,
    PART_PDB,
    PART_END,
};

enum { IDENTITY_IS_32_BIT = 1 };
enum { FILE_HAS_FINGERPRINT = 1, FILE_HAS_EVERY_SYMBOL = 2 };
enum { SEGMENT_IS_EXECUTABLE = 1 };
enum { SYMBOL_IS_THUMB = 1 };

struct file_summary {
    struct file_proof proof;
    bool has_every_symbol; // no debug file could name what was left unnamed
    struct module_layout layout;
};

// Frames form a tree, and one of them stands for itself and all its callers.
struct stored_frame {
    struct source_frame frame;
    uint32_t caller; // or NO_ID
    uint32_t depth;
};

struct stored_place {
    uint64_t svma;
    enum module_gap gap;
    uint32_t symbol, frame; // each may be NO_ID
};

struct stored_range {
    uint32_t offset; // within the function
    uint32_t frame;  // or NO_ID
};

struct stored_function {
    const uint8_t *bytes;
    uint64_t size;
    size_t first_range, range_count;
};

struct symbol_store {
    bool has_file;
    struct file_summary file;
    VEC(struct symbol) symbols;
    VEC(struct stored_frame) frames;
    VEC(struct stored_place) places;
    VEC(struct stored_range) ranges;
    VEC(struct stored_function) functions;
    struct id_map place_at;               // by offset
    struct id_map symbol_at, function_at; // by svma
    struct arena arena;
};

// Each is false if the store does not hold the answer.
bool symbol_store_place(const struct symbol_store *store, uint64_t offset, bool with_source,
                        struct arena *arena, struct native_place *ret);
bool symbol_store_symbol(const struct symbol_store *store, uint64_t svma, struct symbol *ret);
bool symbol_store_code(const struct symbol_store *store, const struct symbol *symbol,
                       struct arena *arena, struct function_code *ret);
void symbol_store_free(struct symbol_store *store);
