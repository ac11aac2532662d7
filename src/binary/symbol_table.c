#include "binary/symbol_table.h"

#include "base/search.h"
#include "base/text.h"

enum { NAME_STEP_BYTES = 256, MAX_NAME_BYTES = 1 << 20, MAX_ALIASES_COMPARED = 64 };

uint8_t symbol_table_add_strings(struct symbol_table *table, struct symbol_strings strings)
{
    vec_push(&table->strings, strings);
    return (uint8_t)(table->strings.count - 1);
}

void symbol_table_add(struct symbol_table *table, struct raw_symbol symbol, const char *name)
{
    symbol.name_offset = (uint32_t)table->own_strings.count;
    buffer_string(&table->own_strings, name);
    vec_push(&table->symbols, symbol);
}

static struct raw_symbol *symbol_at(const struct symbol_table *table, size_t position)
{
    return &table->symbols.items[table->order[position].id];
}

// Searches outwards from a position whose symbol starts at or before the address.
static uint32_t innermost(const struct symbol_table *table, uint32_t position, uint64_t svma)
{
    while (position != NO_ID &&
           svma - table->order[position].key >= symbol_at(table, position)->size)
        position = symbol_at(table, position)->enclosing;
    return position;
}

// Of the symbols at one address, only those that claim the most stay: they are true aliases.
static uint64_t claim(const struct raw_symbol *symbol)
{
    return (uint64_t)symbol->has_size << 32 | symbol->size;
}

void symbol_table_finish(struct symbol_table *table)
{
    size_t count = table->symbols.count;
    struct sort_entry *order = table->order = sorted_ids(i, count, table->symbols.items[i].svma);

    uint32_t kept = 0;
    for (size_t first = 0, end; first < count; first = end) {
        uint64_t svma = order[first].key, largest = 0;
        for (end = first; end < count && order[end].key == svma; end++)
            largest = MAX(largest, claim(symbol_at(table, end)));
        uint64_t room = end < count ? order[end].key - svma : UINT64_MAX;
        uint32_t enclosing = innermost(table, kept ? kept - 1 : NO_ID, svma);
        for (size_t i = first; i < end; i++) {
            struct raw_symbol *symbol = symbol_at(table, i);
            // A label within a function is part of that function.
            if (claim(symbol) != largest || !symbol->size ||
                (!symbol->has_size && enclosing != NO_ID))
                continue;
            if (!symbol->has_size)
                symbol->size = (uint32_t)MIN(symbol->size, room);
            symbol->enclosing = enclosing;
            order[kept++] = order[i];
        }
    }
    table->order_count = kept;
}

void symbol_table_of_listing(const struct symbol_listing *listing, struct symbol_table *table)
{
    for (size_t i = 0; i < listing->symbol_count; i++) {
        const struct listed_symbol *listed = &listing->symbols[i];
        struct raw_symbol symbol = {.svma = listed->address,
                                    .size = (uint32_t)MIN(listed->size, UINT32_MAX),
                                    .has_size = true};
        symbol_table_add(table, symbol, listed->name);
    }
    symbol_table_finish(table);
}

static bool read_name(const struct symbol_table *table, const struct raw_symbol *symbol,
                      struct buffer *ret)
{
    ret->count = 0;
    if (!table->strings.count) {
        buffer_append(ret, (const char *)table->own_strings.items + symbol->name_offset);
        return ret->count > 0 && ret->count < MAX_NAME_BYTES;
    }
    const struct symbol_strings *strings = &table->strings.items[symbol->strings];
    for (uint64_t at = symbol->name_offset; at < strings->size && ret->count < MAX_NAME_BYTES;) {
        size_t step = MIN(strings->size - at, MAX(ret->count, NAME_STEP_BYTES));
        vec_reserve(ret, step);
        char *piece = (char *)ret->items + ret->count;
        if (!held_file_read(strings->file, strings->offset + at, step, piece))
            return false;
        size_t length = strnlen(piece, step);
        ret->count += length;
        if (length < step)
            return ret->count > 0;
        at += step;
    }
    return false;
}

// Lower is better: `write` before `__write`, `free` before `cfree`.
static uint64_t rank(const struct raw_symbol *symbol, const char *name)
{
    // These underscores hide nothing, and the vdso's tell its functions from libc's.
    bool is_public =
        starts_with(name, "_Z") || starts_with(name, "_R") || starts_with(name, "__vdso_");
    const char *version = strchr(name, '@');
    const uint64_t traits[] = {
        symbol->kind,
        symbol->binding == BINDING_LOCAL,
        is_public ? 0 : MIN(strspn(name, "_"), 15),
        version && version[1] != '@', // kept only for old programs
        symbol->binding,
    };
    uint64_t result = 0;
    for (size_t i = 0; i < COUNT_OF(traits); i++)
        result = result << 4 | traits[i];
    return result << 32 | strcspn(name, "@");
}

// `last` is the last of its aliases. NULL if no name can be read.
static const char *choose_name(struct symbol_table *table, uint32_t last)
{
    CLEANUP(buffer_free) struct buffer name = {0}, best = {0};
    uint64_t best_rank = UINT64_MAX;
    const char *suffix = "";
    for (uint32_t back = 0; back <= MIN(last, MAX_ALIASES_COMPARED); back++) {
        const struct raw_symbol *alias = symbol_at(table, last - back);
        if (alias->svma != table->order[last].key)
            break;
        if (!read_name(table, alias, &name))
            continue;
        uint64_t its_rank = rank(alias, buffer_text(&name));
        if (its_rank < best_rank ||
            (its_rank == best_rank && strcmp(buffer_text(&name), buffer_text(&best)) < 0)) {
            best.count = 0;
            buffer_append(&best, buffer_text(&name));
            best_rank = its_rank;
            suffix = alias->is_plt ? "@plt" : alias->is_probe ? "@probe" : "";
        }
    }
    const char *version = strchr(buffer_text(&best), '@');
    if (version && !text_equal(version, "@plt"))
        best.count -= strlen(version);
    if (!best.count)
        return NULL;
    buffer_append(&best, suffix);
    return arena_text(&table->arena, (const char *)best.items, best.count);
}

// NO_ID if all start later.
static uint32_t last_at_or_before(const struct symbol_table *table, uint64_t svma)
{
    size_t before = count_before(i, table->order_count, table->order[i].key <= svma);
    return before ? (uint32_t)before - 1 : NO_ID;
}

bool symbol_table_find(struct symbol_table *table, uint64_t svma, struct symbol *ret)
{
    uint32_t position = innermost(table, last_at_or_before(table, svma), svma);
    if (position == NO_ID)
        return false;
    uint32_t number = id_map_number(&table->chosen, position);
    if (number == table->names.count)
        vec_push(&table->names, choose_name(table, position));
    const struct raw_symbol *symbol = symbol_at(table, position);
    if (!table->names.items[number])
        return false;
    *ret =
        (struct symbol){table->names.items[number], symbol->svma, symbol->size, symbol->is_thumb};
    return true;
}

bool symbol_table_has_start(const struct symbol_table *table, uint64_t svma)
{
    uint32_t position = last_at_or_before(table, svma);
    return position != NO_ID && table->order[position].key == svma;
}

void symbol_table_free(struct symbol_table *table)
{
    vec_free(&table->symbols);
    free(table->order);
    vec_free(&table->strings);
    buffer_free(&table->own_strings);
    id_map_free(&table->chosen);
    vec_free(&table->names);
    arena_free(&table->arena);
}
