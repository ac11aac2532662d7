#include "format/etl/buffers.h"

#include "format/etl/xpress.h"

#include <inttypes.h>

enum { MAX_BUFFER_BYTES = 16 << 20, MAX_COMPRESSION_RATIO = 1024, FLAG_COMPRESSED = 0x40 };
enum { MAX_WARNED_FAULTS = 5, RELEASE_STEP_BYTES = 4 << 20 };

// For the whole trace. Real ones unpack to less than ten times their size.
enum { UNPACKED_ALLOWANCE_BYTES = 64 << 20, MAX_OVERALL_RATIO = 64 };

struct buffer_header {
    uint32_t size; // in the file
    uint32_t used; // once unpacked, with the header
    uint16_t cpu;
    bool is_compressed;
};

static void tell_fault(struct buffer_reader *reader, size_t offset, const char *what)
{
    if (!reader->is_rereading && reader->fault_count++ < MAX_WARNED_FAULTS)
        warn_of_damage(reader->source, "%s: offset 0x%zx: %s", reader->source->name, offset, what);
}

// False if no buffer can start there.
static bool read_header(const struct mapped_file *file, size_t offset, struct buffer_header *ret)
{
    enum { CPU_AT = 40, USED_AT = 48, FLAGS_AT = 52 };
    if (file->size - offset < BUFFER_HEADER_BYTES)
        return false;
    const uint8_t *bytes = file->data + offset;
    *ret = (struct buffer_header){.size = load_u32(bytes, ETL_SWAP),
                                  .used = load_u32(bytes + USED_AT, ETL_SWAP),
                                  .cpu = load_u16(bytes + CPU_AT, ETL_SWAP),
                                  .is_compressed = bytes[FLAGS_AT] & FLAG_COMPRESSED};
    uint64_t room = (uint64_t)ret->size * (ret->is_compressed ? MAX_COMPRESSION_RATIO : 1);
    return ret->size >= BUFFER_HEADER_BYTES && ret->size <= MAX_BUFFER_BYTES &&
           ret->used >= BUFFER_HEADER_BYTES && ret->used <= MIN(room, (uint64_t)MAX_BUFFER_BYTES);
}

static void release_behind(struct buffer_reader *reader, size_t offset)
{
    if (offset < reader->released_until + RELEASE_STEP_BYTES)
        return;
    mapped_file_release(&reader->source->file, reader->released_until, offset);
    reader->released_until = offset;
}

static void read_events(struct buffer_reader *reader, const struct buffer_header *header,
                        struct cursor content, bool is_cut)
{
    struct etl_event event = {.cpu = header->cpu};
    for (enum event_outcome outcome = EVENT_READ; outcome != EVENT_NONE_LEFT;) {
        size_t offset =
            reader->offset + (header->is_compressed ? 0 : BUFFER_HEADER_BYTES + content.pos);
        outcome = etl_event_read(&content, &event);
        if (outcome == EVENT_BROKEN) {
            if (!is_cut)
                tell_fault(reader, offset,
                           "an event's header is damaged; the rest of its buffer is left out");
            return;
        }
        if (outcome != EVENT_READ)
            continue;
        if (!event.payload.failed)
            reader->take(reader->context, &event);
        if (event.payload.failed)
            tell_fault(reader, offset, "an event is shorter than its fields, and is left out");
    }
}

static void read_buffer(struct buffer_reader *reader, const struct buffer_header *header)
{
    const struct mapped_file *file = &reader->source->file;
    size_t there = MIN(file->size - reader->offset, header->size);
    bool is_cut = there < header->size;
    const uint8_t *bytes = file->data + reader->offset + BUFFER_HEADER_BYTES;
    size_t size = MIN(there, header->used) - BUFFER_HEADER_BYTES;
    if (header->is_compressed) {
        size_t wanted = header->used - BUFFER_HEADER_BYTES;
        vec_reserve(&reader->unpacked, wanted + XPRESS_SLACK_BYTES);
        size = xpress_unpack(cursor_over(bytes, there - BUFFER_HEADER_BYTES, ETL_SWAP),
                             reader->unpacked.items, wanted);
        bytes = reader->unpacked.items;
        // Where the damage starts cannot be told, so nothing before it can be trusted.
        if (size < wanted && !is_cut) {
            tell_fault(reader, reader->offset, "a compressed buffer is damaged, and is left out");
            return;
        }
    }
    if (is_cut)
        tell_fault(reader, reader->offset,
                   "the trace is cut short in this buffer; the whole events before that are used");
    read_events(reader, header, cursor_over(bytes, size, ETL_SWAP), is_cut);
    release_behind(reader, reader->offset);
}

// Buffers have no magic number, so one that is searched for must also start with an event.
static bool looks_like_buffer(const struct mapped_file *file, size_t offset)
{
    enum { MARK_AT = 3, MARK = 0xc0, XPRESS_FLAG_BYTES = 4, LAST_TYPE = 15 };
    struct buffer_header header;
    if (!read_header(file, offset, &header) || header.used % 8 ||
        load_u16(file->data + offset + 54, ETL_SWAP) > LAST_TYPE)
        return false;
    size_t mark_at =
        offset + BUFFER_HEADER_BYTES + (header.is_compressed ? XPRESS_FLAG_BYTES : 0) + MARK_AT;
    return mark_at < file->size && file->data[mark_at] == MARK &&
           (header.is_compressed || header.size % 512 == 0);
}

static size_t find_buffer(struct buffer_reader *reader, size_t offset, size_t end)
{
    for (; offset < end && !looks_like_buffer(&reader->source->file, offset); offset++)
        release_behind(reader, offset);
    return offset;
}

// A session may take its file's space in advance.
static bool is_unused_from(struct buffer_reader *reader, size_t offset)
{
    const struct mapped_file *file = &reader->source->file;
    for (; offset < file->size && !file->data[offset]; offset++)
        release_behind(reader, offset);
    return offset == file->size;
}

// A damaged size must not hide the buffers that it reaches over, and is then corrected.
static size_t offset_after(struct buffer_reader *reader, struct buffer_header *header)
{
    const struct mapped_file *file = &reader->source->file;
    size_t left = file->size - reader->offset, end = reader->offset + MIN(header->size, left);
    struct buffer_header next;
    if (header->size == left || read_header(file, end, &next))
        return end;
    size_t content_bytes = header->is_compressed ? BUFFER_HEADER_BYTES : header->used;
    size_t found = find_buffer(reader, MIN(reader->offset + content_bytes, end), end);
    if (found < end) {
        tell_fault(reader, reader->offset, "a buffer's size is damaged");
        header->size = (uint32_t)(found - reader->offset);
    }
    return found;
}

static bool may_unpack(struct buffer_reader *reader, const struct buffer_header *header)
{
    const struct source *source = reader->source;
    uint64_t limit = UNPACKED_ALLOWANCE_BYTES + (uint64_t)source->file.size * MAX_OVERALL_RATIO;
    reader->unpacked_bytes += header->is_compressed ? header->used : 0;
    if (reader->unpacked_bytes <= limit)
        return true;
    reader->fault_count++;
    warn_of_damage(source,
                   "%s: offset 0x%zx: the trace unpacks to more than the limit of %" PRIu64
                   " bytes; the rest is left out",
                   source->name, reader->offset, limit);
    return false;
}

void buffers_read_all(struct buffer_reader *reader)
{
    const struct source *source = reader->source;
    for (reader->offset = 0; reader->offset < source->file.size;) {
        struct buffer_header header;
        if (read_header(&source->file, reader->offset, &header)) {
            if (!may_unpack(reader, &header))
                break;
            size_t next = offset_after(reader, &header);
            read_buffer(reader, &header);
            reader->buffer_count++;
            reader->offset = next;
        } else if (is_unused_from(reader, reader->offset)) {
            break;
        } else {
            size_t next = find_buffer(reader, reader->offset + 1, source->file.size);
            AUTO_FREE char *what =
                xasprintf("a buffer's header is damaged or cut; %zu bytes are left out",
                          next - reader->offset);
            tell_fault(reader, reader->offset, what);
            reader->offset = next;
        }
    }
    if (reader->fault_count > MAX_WARNED_FAULTS)
        warn_of(source->warnings, "%s: %" PRIu64 " more places are damaged", source->name,
                reader->fault_count - MAX_WARNED_FAULTS);
}

void buffers_reread(struct buffer_reader *reader, const u64_vec *offsets)
{
    reader->is_rereading = true;
    reader->released_until = 0;
    vec_each (offset, offsets) {
        struct buffer_header header;
        reader->offset = *offset;
        if (read_header(&reader->source->file, reader->offset, &header))
            read_buffer(reader, &header);
    }
}

void buffer_reader_free(struct buffer_reader *reader)
{
    mapped_file_release(&reader->source->file, 0, reader->source->file.size);
    buffer_free(&reader->unpacked);
}
