// The least that any reader must do: walk the records of a perf.data from `perf record -g` and of
// its jitdumps, and hash each call chain. Usage: walk_records PERF_DATA [DUMP...]
#include "base/cursor.h"
#include "base/file.h"
#include "base/hash.h"

#include <inttypes.h>
#include <stdio.h>

enum { RECORD_SAMPLE = 9, CHAIN_AT = 8 + 4 * 8 }; // after the header, ip, tid, time and period

static uint64_t walk_samples(const struct mapped_file *file)
{
    uint64_t sum = 0, at = load_u64(file->data + 40, false);
    for (uint64_t end = at + load_u64(file->data + 48, false); at < end;) {
        const uint8_t *record = file->data + at;
        size_t size = load_u16(record + 6, false);
        if (load_u32(record, false) == RECORD_SAMPLE)
            sum += hash_bytes(record + CHAIN_AT, size - CHAIN_AT, 0);
        at += size;
    }
    return sum;
}

static uint64_t walk_dump(const struct mapped_file *file)
{
    uint64_t sum = 0;
    for (size_t at = load_u32(file->data + 8, false); at + 16 <= file->size;) {
        sum += load_u32(file->data + at, false);
        at += load_u32(file->data + at + 4, false);
    }
    return sum;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        struct mapped_file file;
        struct error err;
        if (!map_input(argv[i], &file, &err)) {
            fprintf(stderr, "%s\n", err.text);
            return 1;
        }
        printf("%" PRIx64 "\n", i == 1 ? walk_samples(&file) : walk_dump(&file));
        mapped_file_close(&file);
    }
    return 0;
}
