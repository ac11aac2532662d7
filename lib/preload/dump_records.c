#include "preload/dump_records.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RECORD_HEADER_SIZE = 16, RECORD_DEBUG = 2, RECORD_UNWINDING = 4 };

bool dump_records_add(struct dump_records *dump, const void *bytes, size_t size)
{
    if (!dump->pending || dump->size + size > dump->capacity) {
        size_t capacity = 2 * (dump->size + size) + BUFSIZ;
        char *grown = realloc(dump->pending, capacity);
        if (!grown)
            return false;
        dump->pending = grown;
        dump->capacity = capacity;
    }
    memcpy(dump->pending + dump->size, bytes, size);
    dump->size += size;
    return true;
}

size_t dump_records_ready(struct dump_records *dump)
{
    if (!dump->has_header) {
        if (dump->size < DUMP_HEADER_SIZE)
            return 0;
        memcpy(dump->header, dump->pending, DUMP_HEADER_SIZE);
        dump->has_header = true;
        return DUMP_HEADER_SIZE;
    }
    while (dump->size - dump->whole_size >= RECORD_HEADER_SIZE) {
        struct {
            uint32_t id, size;
        } record;
        memcpy(&record, dump->pending + dump->whole_size, sizeof record);
        if (record.size < RECORD_HEADER_SIZE) // Not what we think: pass it on as it is.
            return dump->size;
        if (record.size > dump->size - dump->whole_size)
            break;
        dump->whole_size += record.size;
        if (record.id != RECORD_DEBUG && record.id != RECORD_UNWINDING)
            return dump->whole_size;
    }
    return 0;
}

void dump_records_drop(struct dump_records *dump, size_t size)
{
    memmove(dump->pending, dump->pending + size, dump->size - size);
    dump->size -= size;
    dump->whole_size = 0;
}
