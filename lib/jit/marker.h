// A schema and a marker, as the marker file and a listener both get them.
#pragma once

#include "encoder.h"
#include "jitsight/jit.h"
#include "marker_log.h"

#include <string.h>

struct schema {
    bool stores_name;
    uint32_t field_count;
    uint8_t types[JITSIGHT_MAX_FIELDS];
    uint64_t keyword;
    size_t body_size, metadata_size;
    // The body of its record, which each process writes before its first such marker. Then what a
    // listener needs to decode its markers.
    uint8_t body[];
};

struct marker {
    enum marker_kind kind;
    uint32_t schema_id;
    uint64_t start, end;
    const char *name, *category;
    const union jitsight_value *values;
};

// How much of a text is kept. NULL is the empty one.
__attribute__((always_inline)) static inline size_t kept_length(const char *text)
{
    size_t length = text ? strnlen(text, JITSIGHT_MAX_TEXT_BYTES + 1) : 0;
    if (length > JITSIGHT_MAX_TEXT_BYTES) {
        length = JITSIGHT_MAX_TEXT_BYTES;
        while (length && (text[length] & 0xc0) == 0x80) // Do not cut a UTF-8 sequence.
            length--;
    }
    return length;
}

__attribute__((always_inline)) static inline void put_text(struct encoder *out, const char *text)
{
    size_t length = kept_length(text);
    // Knowing the bound, GCC would copy with `rep movs`, which is slow to start.
    __asm__("" : "+r"(length));
    put_bytes(out, text, length);
    put_bytes(out, "", 1);
}
