// Symbols by address, from any source. It settles aliases, nesting and missing sizes. Names in a
// file stay there until they are asked for. All zeros is an empty table. One thread at a time.
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "base/sort.h"
#include "binary/held_file.h"
#include "binary/module.h"

// Among aliases, the earlier kind and then the earlier binding is preferred.
enum symbol_kind { SYMBOL_FUNCTION, SYMBOL_IFUNC, SYMBOL_LABEL };
enum symbol_binding { BINDING_GLOBAL, BINDING_WEAK, BINDING_LOCAL };

struct raw_symbol {
    uint64_t svma;
    uint32_t size;        // without `has_size`, the most that it may cover
    uint32_t name_offset; // within its strings
    uint32_t enclosing;   // set by the table: the position of one that reaches past its start
    uint8_t strings;      // as `symbol_table_add_strings` returned
    uint8_t kind, binding;
    bool has_size : 1, is_plt : 1, is_probe : 1, is_thumb : 1;
};

struct symbol_strings {
    struct held_file *file; // borrowed
    uint64_t offset, size;
};

struct symbol_table {
    VEC(struct raw_symbol) symbols;
    struct sort_entry *order; // those that count, by address
    size_t order_count;
    VEC(struct symbol_strings) strings;
    struct buffer own_strings; // for a table without `strings`
    struct id_map chosen;      // from a position in `order` to its name among `names`
    VEC(const char *) names;
    struct arena arena;
};

uint8_t symbol_table_add_strings(struct symbol_table *table, struct symbol_strings strings);
// Adds a symbol with a copy of its name. Only for a table that has no strings in a file.
void symbol_table_add(struct symbol_table *table, struct raw_symbol symbol, const char *name);
// Call it once, after pushing all symbols and before any lookup.
void symbol_table_finish(struct symbol_table *table);
// Fills an empty table and finishes it.
void symbol_table_of_listing(const struct symbol_listing *listing, struct symbol_table *table);
// The innermost symbol that covers the address. Its name lives as long as the table.
bool symbol_table_find(struct symbol_table *table, uint64_t svma, struct symbol *ret);
bool symbol_table_has_start(const struct symbol_table *table, uint64_t svma);
void symbol_table_free(struct symbol_table *table);
