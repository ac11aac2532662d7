// The layout of the side file that jitsight's library writes beside a jitdump, and the header that
// it shares with the typed marker file. docs/file-format.md specifies both.
#pragma once

#include "base/cursor.h"
#include "event/clock.h"
#include "event/code.h"

enum { SIDE_FILE_MAGIC = 0x4A695353, MARKER_FILE_MAGIC = 0x4A69534D, LIBRARY_HEADER_BYTES = 32 };

struct library_header {
    bool swap;
    enum file_clock clock;
    uint32_t size, pid;
    uint64_t dropped;
};

bool library_file_has_magic(const uint8_t *bytes, size_t size, uint32_t magic);
// ERR_TRUNCATED if the header is not all there.
bool library_header_read(int fd, const char *path, uint32_t magic, struct library_header *ret,
                         struct error *err);

enum side_kind { SIDE_CODE = 1, SIDE_UNLOAD = 2 };
enum { SIDE_PREFIX_BYTES = 24, SIDE_UNLOAD_BYTES = 32 };

// What every record starts with.
struct side_prefix {
    uint32_t kind, size;
    uint64_t sequence; // how many loads and moves the dump held when it was written
    uint64_t address;
};

struct side_prefix side_prefix_read(struct cursor *c);
// Adds what follows a code record's prefix to `details`. Returns what is wrong with the record, or
// NULL. Inlines are used whole or not at all.
const char *side_code_read(struct cursor *c, bool with_inlines, struct arena *arena,
                           struct code_details *details);
