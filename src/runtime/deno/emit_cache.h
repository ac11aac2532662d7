// Deno compiles TypeScript and JSX to JavaScript, and V8 gives the lines of that under the source's
// name. Deno's cache has that JavaScript, with a source map that leads back.
#pragma once

#include "event/code.h"

struct emit_cache {
    const char *folder;         // or NULL
    struct string_pool sources; // as V8 names them
    VEC(const char *) scripts;  // by id of the source; NULL where there is none
    struct string_pool strings;
};

void emit_cache_open(struct emit_cache *ret, uint32_t pid);
void emit_cache_free(struct emit_cache *cache);
// Gives each place the file that its line is really of, or else takes the line away.
void emit_cache_correct(struct emit_cache *cache, struct code_details *details);
