#include "format/etl/event.h"

enum header_layout { LAYOUT_FOREIGN, LAYOUT_KERNEL, LAYOUT_BRIEF, LAYOUT_CLASSIC, LAYOUT_MODERN };

static const struct header_kind {
    enum header_layout layout;
    uint8_t size, pointer_bytes;
} header_kinds[] = {
    [0x01] = {.layout = LAYOUT_KERNEL, .size = 32, .pointer_bytes = 4},
    [0x02] = {.layout = LAYOUT_KERNEL, .size = 32, .pointer_bytes = 8},
    [0x03] = {.layout = LAYOUT_KERNEL, .size = 24, .pointer_bytes = 4},
    [0x04] = {.layout = LAYOUT_KERNEL, .size = 24, .pointer_bytes = 8},
    [0x10] = {.layout = LAYOUT_BRIEF, .size = 16, .pointer_bytes = 4},
    [0x11] = {.layout = LAYOUT_BRIEF, .size = 16, .pointer_bytes = 8},
    [0x0a] = {.layout = LAYOUT_CLASSIC, .size = 48, .pointer_bytes = 4},
    [0x14] = {.layout = LAYOUT_CLASSIC, .size = 48, .pointer_bytes = 8},
    [0x12] = {.layout = LAYOUT_MODERN, .size = 80, .pointer_bytes = 4},
    [0x13] = {.layout = LAYOUT_MODERN, .size = 80, .pointer_bytes = 8},
    [0x15] = {.layout = LAYOUT_FOREIGN},
};

enum { SMALLEST_HEADER_BYTES = 8, MARK_IS_EVENT = 0x80, FLAG_HAS_EXTENSIONS = 1 };
enum { EXTENSION_METADATA = 11, EXTENSION_PROVIDER_TRAITS = 12 };

// extension = size:u16 type:u16 has_next:u16 data_size:u16 data; padded to a multiple of 8
static void take_extensions(struct etl_event *event)
{
    struct cursor *c = &event->payload;
    for (bool has_next = true; has_next && !c->failed;) {
        cursor_u16(c);
        uint16_t type = cursor_u16(c);
        has_next = cursor_u16(c) & 1;
        struct cursor data = cursor_slice(c, cursor_u16(c));
        cursor_take(c, MIN(-data.end % 8, cursor_left(c)));
        if (type == EXTENSION_METADATA)
            event->metadata = data;
        else if (type == EXTENSION_PROVIDER_TRAITS)
            event->provider_traits = data;
    }
}

// kernel  = version:u16 kind:u8 mark:u8 size:u16 type:u8 group:u8 tid:u32 pid:u32 time:u64 ...
// brief   = the same without tid and pid
// classic = size:u16 kind:u8 mark:u8 type:u8 level:u8 version:u16 tid pid time provider:guid ...
// modern  = size:u16 kind:u8 mark:u8 flags:u16 property:u16 tid pid time provider:guid
//           id:u16 version:u8 channel:u8 level:u8 opcode:u8 ...
static void read_header(const uint8_t *bytes, enum header_layout layout, struct etl_event *ret)
{
    enum { TID_AT = 8, PID_AT = 12, TIME_AT = 16, BRIEF_TIME_AT = 8, PROVIDER_AT = 24 };
    enum { FLAGS_AT = 4, ID_AT = 40, VERSION_AT = 42, OPCODE_AT = 45 }; // modern
    enum { CLASSIC_TYPE_AT = 4, CLASSIC_VERSION_AT = 6, KERNEL_TYPE_AT = 6, KERNEL_GROUP_AT = 7 };
    bool is_brief = layout == LAYOUT_BRIEF;
    ret->tid = is_brief ? 0 : load_u32(bytes + TID_AT, ETL_SWAP);
    ret->pid = is_brief ? 0 : load_u32(bytes + PID_AT, ETL_SWAP);
    ret->ticks = load_u64(bytes + (is_brief ? BRIEF_TIME_AT : TIME_AT), ETL_SWAP);
    ret->metadata = ret->provider_traits = cursor_over(NULL, 0, ETL_SWAP);
    if (layout == LAYOUT_MODERN) {
        ret->provider = bytes + PROVIDER_AT;
        ret->id = load_u16(bytes + ID_AT, ETL_SWAP);
        ret->version = bytes[VERSION_AT];
        ret->opcode = bytes[OPCODE_AT];
        if (bytes[FLAGS_AT] & FLAG_HAS_EXTENSIONS)
            take_extensions(ret);
    } else if (layout == LAYOUT_CLASSIC) {
        ret->provider = bytes + PROVIDER_AT;
        ret->id = ret->opcode = bytes[CLASSIC_TYPE_AT];
        ret->version = bytes[CLASSIC_VERSION_AT];
    } else {
        ret->provider = NULL;
        ret->id = KERNEL_EVENT(bytes[KERNEL_GROUP_AT], bytes[KERNEL_TYPE_AT]);
        ret->opcode = bytes[KERNEL_TYPE_AT];
        ret->version = bytes[0];
        // The version's high byte tells of hardware counters before the payload.
        cursor_take(&ret->payload, 8 * (uint64_t)((bytes[1] & 7) + (bytes[1] >> 7)));
    }
}

enum event_outcome etl_event_read(struct cursor *content, struct etl_event *ret)
{
    size_t left = cursor_left(content);
    const uint8_t *bytes = content->data + content->pos;
    if (!left || (left >= 4 && load_u32(bytes, false) == UINT32_MAX))
        return EVENT_NONE_LEFT;
    if (left < SMALLEST_HEADER_BYTES || !(bytes[3] & MARK_IS_EVENT) ||
        bytes[2] >= COUNT_OF(header_kinds))
        return EVENT_BROKEN;
    const struct header_kind *kind = &header_kinds[bytes[2]];
    bool is_kernel = kind->layout == LAYOUT_KERNEL || kind->layout == LAYOUT_BRIEF;
    size_t size = load_u16(bytes + (is_kernel ? 4 : 0), ETL_SWAP);
    if (size < kind->size || size < SMALLEST_HEADER_BYTES || size > left)
        return EVENT_BROKEN;
    cursor_take(content, MIN(size + -size % 8, left));
    if (kind->layout == LAYOUT_FOREIGN)
        return EVENT_FOREIGN;
    ret->pointer_bytes = kind->pointer_bytes;
    ret->payload = cursor_over(bytes + kind->size, size - kind->size, ETL_SWAP);
    read_header(bytes, kind->layout, ret);
    return EVENT_READ;
}

static void put_utf8(struct buffer *out, uint32_t point)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned followers = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    vec_push(out, (uint8_t)(leads[followers] | point >> 6 * followers));
    while (followers--)
        vec_push(out, (uint8_t)(0x80 | (point >> 6 * followers & 0x3f)));
}

void take_wide_text(struct cursor *c, struct buffer *ret)
{
    enum { HIGH = 0xd800, LOW = 0xdc00, HALF_MASK = 0xfc00, REPLACEMENT = 0xfffd };
    while (cursor_left(c) >= 2) {
        uint32_t point = cursor_u16(c);
        if (!point)
            return;
        if ((point & HALF_MASK) == HIGH && cursor_left(c) >= 2 &&
            (load_u16(c->data + c->pos, c->swap) & HALF_MASK) == LOW)
            point = 0x10000 + ((point - HIGH) << 10) + (cursor_u16(c) - LOW);
        else if ((point & HALF_MASK) == HIGH || (point & HALF_MASK) == LOW)
            point = REPLACEMENT;
        put_utf8(ret, point);
    }
    c->failed = true;
}

const char *take_wide_string(struct cursor *c, struct string_pool *strings)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    take_wide_text(c, &text);
    return pool_slice(strings, buffer_text(&text), text.count);
}
