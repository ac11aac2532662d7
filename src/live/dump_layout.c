#include "live/dump_layout.h"

#include "base/cursor.h"

uint64_t dump_end_of_load(struct file_window *window, const struct code_event *load)
{
    for (uint64_t offset = load->key;;) {
        const uint8_t *bytes = file_window_at(window, offset, JITDUMP_RECORD_HEADER_BYTES);
        uint32_t size = bytes ? load_u32(bytes + 4, false) : 0;
        if (size < JITDUMP_RECORD_HEADER_BYTES)
            return 0;
        bytes = load_u32(bytes, false) == JITDUMP_LOAD && size > LOAD_NAME_AT
                    ? file_window_at(window, offset + LOAD_ADDRESS_AT, 8)
                    : NULL;
        offset += size;
        if (bytes && load_u64(bytes, false) == load->address)
            return offset;
    }
}

bool dump_read_native_header(int fd, const char *path, struct jitdump_header *ret)
{
    struct error ignored;
    return fd >= 0 && jitdump_read_header(fd, path, ret, &ignored) && !ret->swap;
}
