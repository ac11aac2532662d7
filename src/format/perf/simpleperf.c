#include "format/perf/simpleperf.h"

#include "base/text.h"

#include <stdio.h>

enum file_type { FILE_KERNEL, FILE_KERNEL_MODULE, FILE_ELF, FILE_DEX };

typedef VEC(struct listed_symbol) symbol_vec;

// Takes the symbols. A dex file's addresses are its file offsets.
static void add_listing(struct symbol_listing listing, uint64_t type, symbol_vec *symbols,
                        struct event_log *log)
{
    if (type == FILE_DEX) {
        listing.first_address = listing.first_file_offset = 0;
        listing.knows_file_offset = true;
    }
    listing.symbol_count = symbols->count;
    listing.symbols =
        arena_copy(&log->arena, symbols->items, symbols->count * sizeof *symbols->items);
    if (listing.path && listing.symbol_count)
        vec_push(&log->symbol_listings, listing);
    vec_free(symbols);
}

// file = size:u32 path type:u32 min_address:u64 count:u32 (address:u64 size:u32 name)*
//        and, for an ELF file in later versions, min_file_offset:u64
void simpleperf_read_files(struct cursor *c, struct event_log *log)
{
    while (cursor_left(c)) {
        struct cursor file = cursor_slice(c, cursor_u32(c));
        struct symbol_listing listing = {.path = pool_text(&log->strings, cursor_string(&file))};
        uint32_t type = cursor_u32(&file);
        listing.first_address = cursor_u64(&file);
        symbol_vec symbols = {0};
        for (uint32_t count = cursor_u32(&file); count && !file.failed; count--) {
            struct listed_symbol symbol = {.address = cursor_u64(&file)};
            symbol.size = cursor_u32(&file);
            symbol.name = pool_text(&log->strings, cursor_string(&file));
            if (!file.failed)
                vec_push(&symbols, symbol);
        }
        if (type == FILE_ELF && cursor_left(&file) >= 8) {
            listing.first_file_offset = cursor_u64(&file);
            listing.knows_file_offset = listing.first_file_offset != UINT64_MAX;
        }
        add_listing(listing, type, &symbols, log);
        c->failed |= file.failed;
    }
}

// One field of a protocol buffer message. Only the two wire types that simpleperf uses are known.
struct field {
    uint64_t number, value;
    struct cursor bytes;
};

static bool next_field(struct cursor *message, struct field *ret)
{
    if (!cursor_left(message))
        return false;
    uint64_t tag = cursor_varint(message);
    *ret = (struct field){.number = tag >> 3, .value = cursor_varint(message)};
    ret->bytes = cursor_slice(message, (tag & 7) == 2 ? ret->value : 0);
    message->failed |= (tag & 7) != 0 && (tag & 7) != 2;
    return !message->failed;
}

static const char *field_text(const struct field *field, struct event_log *log)
{
    const char *text = (const char *)field->bytes.data;
    return pool_slice(&log->strings, text, strnlen(text, field->bytes.end));
}

// Symbol { 1 address, 2 size, 3 name }
static struct listed_symbol read_symbol(struct cursor message, struct event_log *log)
{
    struct listed_symbol symbol = {.name = ""};
    for (struct field field; next_field(&message, &field);) {
        if (field.number == 1)
            symbol.address = field.value;
        else if (field.number == 2)
            symbol.size = field.value;
        else if (field.number == 3)
            symbol.name = field_text(&field, log);
    }
    return symbol;
}

// size:u32 File { 1 path, 2 type, 3 min_address, 4 Symbol, 6 Elf { 1 min_file_offset } }
void simpleperf_read_files2(struct cursor *c, struct event_log *log)
{
    while (cursor_left(c)) {
        struct cursor message = cursor_slice(c, cursor_u32(c));
        struct symbol_listing listing = {0};
        symbol_vec symbols = {0};
        uint64_t type = FILE_KERNEL;
        for (struct field field, inner; next_field(&message, &field);) {
            if (field.number == 1) {
                listing.path = field_text(&field, log);
            } else if (field.number == 2) {
                type = field.value;
            } else if (field.number == 3) {
                listing.first_address = field.value;
            } else if (field.number == 4) {
                vec_push(&symbols, read_symbol(field.bytes, log));
            } else if (field.number == 6) {
                listing.first_file_offset = next_field(&field.bytes, &inner) ? inner.value : 0;
                listing.knows_file_offset = listing.first_file_offset != UINT64_MAX;
            }
        }
        add_listing(listing, type, &symbols, log);
        c->failed |= message.failed;
    }
}

// One "NAME,TYPE,CONFIG" a line.
static void name_events(const char *lines, struct event_log *log)
{
    for (const char *line = lines; *line;) {
        size_t name_length = strcspn(line, ",\n");
        const char *rest = line + name_length;
        if (*rest == ',') {
            char *end;
            uint64_t perf_type = strtoull(rest + 1, &end, 10);
            uint64_t config = *end == ',' ? strtoull(end + 1, NULL, 10) : UINT64_MAX;
            vec_each (type, &log->types)
                if (type->perf_type == perf_type && type->perf_config == config &&
                    starts_with(type->name, "event-"))
                    type->name = pool_slice(&log->strings, line, name_length);
        }
        line = rest + strcspn(rest, "\n");
        line += *line == '\n';
    }
}

void simpleperf_read_meta(struct cursor *c, struct event_log *log)
{
    while (cursor_left(c)) {
        const char *key = cursor_string(c);
        const char *value = cursor_string(c);
        if (text_equal(key, "event_type_info"))
            name_events(value, log);
    }
}
