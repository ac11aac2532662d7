// jitdump files, as a source of code. Only record headers are indexed: names, lines and bytes stay
// in the file until they are asked for.
#pragma once

#include "event/clock.h"
#include "event/code.h"

enum jitdump_type {
    JITDUMP_LOAD,
    JITDUMP_MOVE,
    JITDUMP_DEBUG,
    JITDUMP_CLOSE,
    JITDUMP_UNWINDING,
};

enum { JITDUMP_HEADER_BYTES = 40, JITDUMP_PID_AT = 20, JITDUMP_RECORD_HEADER_BYTES = 16 };

struct jitdump_header {
    bool swap;
    enum file_clock clock;
    uint32_t size, pid;
    enum architecture architecture;
};

bool jitdump_has_magic(const uint8_t *bytes, size_t size);
// ERR_TRUNCATED if the header is not all there.
bool jitdump_read_header(int fd, const char *path, struct jitdump_header *ret, struct error *err);

// Takes `fd`, and borrows the rest. Nothing is read before `read_more`, because a runtime announces
// its dump before it writes the header. A dump that is refused is warned of and gives no code; one
// whose clock `clocks` cannot convert is warned of and gives code without times.
struct code_source *jitdump_open(int fd, const char *path, const struct clocks *clocks,
                                 struct warnings *warnings);
