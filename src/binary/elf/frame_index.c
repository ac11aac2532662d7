#include "binary/elf/frame_index.h"

enum { HEADER_BYTES = 12, ENTRY_BYTES = 8, FDE_SIZE_AT = 12 };

static bool read_u32(const struct elf_file *elf, uint64_t svma, uint32_t *ret)
{
    uint8_t bytes[4] = {0};
    bool ok = elf_read_at_svma(elf, svma, sizeof bytes, bytes);
    *ret = load_u32(bytes, elf->swap);
    return ok;
}

// .eh_frame_hdr = version:u8 encodings:u8[3] eh_frame:i32 count:u32 (function:i32 fde:i32)[count],
// relative to its start and sorted; fde = length:u32 cie:u32 function:i32 size:u32 ...
struct function_extent elf_function_around(const struct elf_file *elf, uint64_t svma)
{
    static const uint8_t usual_encodings[] = {1, 0x1b, 0x03, 0x3b};
    const struct elf_section *section = elf_section_named(elf, ".eh_frame_hdr");
    uint8_t header[HEADER_BYTES];
    if (!section || section->size < sizeof header ||
        !elf_read_at_svma(elf, section->svma, sizeof header, header) ||
        memcmp(header, usual_encodings, sizeof usual_encodings) != 0)
        return (struct function_extent){0};
    struct function_extent found = {0};
    uint64_t entries = section->svma + HEADER_BYTES, low = 0;
    uint32_t offset;
    for (uint64_t high = (section->size - HEADER_BYTES) / ENTRY_BYTES; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        if (!read_u32(elf, entries + middle * ENTRY_BYTES, &offset))
            return (struct function_extent){0};
        uint64_t start = section->svma + (int32_t)offset;
        if (start > svma) {
            high = middle;
        } else {
            found.svma = start;
            low = middle + 1;
        }
    }
    bool is_inside = low && read_u32(elf, entries + low * ENTRY_BYTES - 4, &offset) &&
                     read_u32(elf, section->svma + (int32_t)offset + FDE_SIZE_AT, &found.size) &&
                     svma - found.svma < found.size;
    return is_inside ? found : (struct function_extent){0};
}
