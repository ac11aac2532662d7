// The helper libraries' bytes. The build writes the table.
#pragma once

struct embedded_library {
    const char *name; // NULL ends the table
    const char *start, *end;
};

extern const struct embedded_library embedded_libraries[];

#define EMBED_FILE(name, path)                                                                     \
    __asm__(".pushsection .rodata\n" #name "_start:\n.incbin \"" path "\"\n" #name                 \
            "_end:\n.popsection");                                                                 \
    extern const char name##_start[] __attribute__((visibility("hidden"))),                        \
        name##_end[] __attribute__((visibility("hidden")))
