// An ELF file that holds many pieces of JIT code, each with a symbol and its lines.
#pragma once

#include "base/buffer.h"
#include "event/code.h"

struct image_symbol {
    uint64_t address, size;
    uint32_t name;
};

// Starts as zeros but for the first two members. Addresses in it equal file offsets.
struct code_image {
    enum architecture architecture;
    bool has_bytes; // else its code takes no room, and cannot be disassembled
    uint64_t text_size;
    VEC(struct image_symbol) symbols;
    struct buffer text, names, debug_info, debug_line;
};

// Returns the code's offset. `size` may exceed that of `details`.
uint64_t code_image_add(struct code_image *image, const char *symbol, uint32_t size,
                        const struct code_details *details);
// `fd` is an empty regular file, and `path` its name for errors.
bool code_image_write(struct code_image *image, int fd, const char *path, struct error *err);
void code_image_free(struct code_image *image);
