// What an address in a running process is, in words.
#pragma once

#include "base/buffer.h"
#include "base/string_pool.h"
#include "event/tier.h"

// After a name that other code may have had.
#define AMBIGUOUS_MARK " [ambiguous]"

struct place_function {
    const char *name;    // NULL if nothing names it
    const char *library; // a path, "[jit]" or "[unknown]"
    const char *file;    // where the function starts; or NULL
    uint32_t line;
    enum tier tier;
    const char *tier_word; // or NULL
    bool is_ambiguous;
};

struct place {
    struct place_function function;
    uint64_t address;
    uint64_t offset;  // from the function's start; without a name, the address within its binary
    const char *file; // of the instruction; or NULL
    uint32_t line;
    bool is_entry; // where a call of the function begins
};

// Points the place at the pool's copies of its strings.
static inline void place_pool_strings(struct place *place, struct string_pool *pool)
{
    const char **texts[] = {&place->function.name, &place->function.library, &place->function.file,
                            &place->function.tier_word, &place->file};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = pool_text(pool, *texts[i]);
}

// "parse", or "libc.so.6+0x2724a" where there is no name.
void put_place_name(struct buffer *ret, const struct place *place);
// "optimized (TurboFan)", or the library's file name for ordinary native code.
void put_place_origin(struct buffer *ret, const struct place_function *function);
// "parse+0x1c at parser.c:40 in libparser.so"
void put_place(struct buffer *ret, const struct place *place);
