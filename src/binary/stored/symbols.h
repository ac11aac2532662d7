// What a recording keeps of a binary, so that it reads the same when the binary is gone.
#pragma once

#include "base/buffer.h"
#include "binary/module.h"

struct sampled_offset {
    uint64_t offset;
    bool wants_code; // also keep the function's bytes and all its lines, for annotation
};

// Appends one self-contained blob with what `module_resolve` says at these offsets, leaving out
// what an earlier call for this module wrote. Appends nothing if there is nothing new.
void stored_symbols_encode(struct module *module, const struct sampled_offset *offsets,
                           size_t count, struct buffer *ret);

// Forgets what was written, for the start of another recording. No encoding may be under way.
void stored_symbols_begin_anew(struct module_set *set);

// Gives a blob to the module that it names. Borrows the bytes, which are untrusted. Blobs come in
// the order of their writing.
bool stored_symbols_load(struct module_set *set, struct stored_symbols stored_symbols,
                         struct error *err);
