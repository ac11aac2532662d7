#pragma once

#include "base/arena.h"

struct demangled {
    // As the programmer wrote it: no parameters, return type, Rust hash or clone suffix (".cold",
    // ".isra.0"). The symbol itself if it is not mangled, or cannot be decoded.
    const char *name;
    // With parameters and suffix, which tells overloads and clones apart.
    const char *full_name;
};

// C++ and both Rust schemes. "@plt" is kept. Results are `symbol` or live in the arena.
struct demangled demangle(const char *symbol, struct arena *arena);
// Where a compiler's marks for a copy or a part of a function begin, else the end. Other dots stay,
// as in Go's "main.partition".
size_t length_before_clone_suffix(const char *symbol);
// Whether it is the rarely run part of a function, which is entered by a jump.
bool is_cold_part(const char *symbol);
