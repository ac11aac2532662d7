#include "format/recording/records.h"

#include "format/perf/layout.h"
#include "format/recording/envelope.h"

#include <limits.h>
#include <sys/mman.h>

enum { MISC_BUILD_ID = 1 << 14, PIECE_BYTES = 32 * 1024 };

size_t record_begin(struct buffer *out, uint32_t type, uint16_t misc)
{
    size_t start = out->count;
    buffer_u32(out, type);
    buffer_u16(out, misc);
    buffer_u16(out, 0);
    return start;
}

void record_end(struct buffer *out, size_t start)
{
    uint16_t size = (uint16_t)(out->count - start);
    memcpy(out->items + start + 6, &size, sizeof size);
}

static void pad_record(struct buffer *out, size_t start)
{
    buffer_zeros(out, (start - out->count) % 8);
}

static void end_with_trailer(struct buffer *out, size_t start, uint32_t pid, uint32_t tid,
                             uint64_t time_ns)
{
    pad_record(out, start);
    buffer_u32(out, pid);
    buffer_u32(out, tid);
    buffer_u64(out, time_ns);
    buffer_u64(out, envelope_id(0));
    record_end(out, start);
}

static void put_name(struct buffer *out, const char *name)
{
    buffer_bytes(out, name, strnlen(name, PATH_MAX - 1));
    buffer_u8(out, 0);
}

static void put_mapping(struct buffer *out, const struct space_event *change)
{
    const struct mapping_event *mapping = &change->mapping;
    uint16_t misc = change->pid == KERNEL_PID ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
    misc |= mapping->build_id.size ? MISC_BUILD_ID : 0;
    misc |= mapping->is_executable ? 0 : PERF_RECORD_MISC_MMAP_DATA;
    record_begin(out, PERF_RECORD_MMAP2, misc);
    buffer_u32(out, change->pid);
    buffer_u32(out, change->tid);
    buffer_u64(out, mapping->start);
    buffer_u64(out, mapping->size);
    buffer_u64(out, mapping->file_offset);
    if (mapping->build_id.size) {
        buffer_u8(out, mapping->build_id.size);
        buffer_zeros(out, 3);
        buffer_bytes(out, mapping->build_id.bytes, BUILD_ID_MAX_BYTES);
    } else {
        buffer_u64(out, 0); // the device
        buffer_u64(out, mapping->inode);
        buffer_u64(out, mapping->inode_generation);
    }
    buffer_u32(out, PROT_READ | (mapping->is_executable ? PROT_EXEC : 0));
    buffer_u32(out, MAP_PRIVATE);
    put_name(out, mapping->path);
}

void record_put_change(struct buffer *out, const struct space_event *change)
{
    size_t start = out->count;
    switch (change->change) {
    case SPACE_MAPPING:
        put_mapping(out, change);
        break;
    case SPACE_NAME:
    case SPACE_EXEC:
        record_begin(out, PERF_RECORD_COMM,
                     change->change == SPACE_EXEC ? PERF_RECORD_MISC_COMM_EXEC : 0);
        buffer_u32(out, change->pid);
        buffer_u32(out, change->tid);
        put_name(out, change->name);
        break;
    case SPACE_FORK:
    case SPACE_EXIT:
        record_begin(out, change->change == SPACE_FORK ? PERF_RECORD_FORK : PERF_RECORD_EXIT, 0);
        buffer_u32(out, change->pid);
        buffer_u32(out, change->parent.pid);
        buffer_u32(out, change->tid);
        buffer_u32(out, change->parent.tid);
        buffer_u64(out, change->time_ns);
        break;
    }
    end_with_trailer(out, start, change->pid, change->tid, change->time_ns);
}

static void put_words(struct buffer *out, struct words words, size_t count, size_t words_each)
{
    buffer_u64(out, count);
    buffer_bytes(out, words.bytes, count * words_each * 8);
}

void record_put_sample(struct buffer *out, const struct event_type *type,
                       const struct sample_event *sample)
{
    static const uint16_t modes[] = {[MODE_USER] = PERF_RECORD_MISC_USER,
                                     [MODE_KERNEL] = PERF_RECORD_MISC_KERNEL,
                                     [MODE_OTHER] = PERF_RECORD_MISC_HYPERVISOR};
    size_t start = record_begin(out, PERF_RECORD_SAMPLE, modes[sample->mode]);
    buffer_u64(out, envelope_id(sample->type));
    buffer_u64(out, sample->ip);
    buffer_u32(out, sample->pid);
    buffer_u32(out, sample->tid);
    buffer_u64(out, sample->time_ns);
    if (event_has_object_types(type))
        buffer_u64(out, sample->object_type);
    buffer_u64(out, sample->period);
    if (type->has_stacks)
        put_words(out, sample->chain, MIN(sample->chain.count, CHAIN_MAX_WORDS), 1);
    if (type->has_branches) {
        size_t room = (RECORD_MAX_BYTES - 8 - (out->count - start)) / (BRANCH_WORDS * 8);
        put_words(out, sample->branches, MIN(sample->branches.count / BRANCH_WORDS, room),
                  BRANCH_WORDS);
    }
    record_end(out, start);
}

void record_put_losses(struct buffer *out, uint64_t time_ns, uint64_t lost, uint64_t throttles)
{
    if (lost) {
        size_t start = record_begin(out, PERF_RECORD_LOST, 0);
        buffer_u64(out, envelope_id(0));
        buffer_u64(out, lost);
        end_with_trailer(out, start, 0, 0, time_ns);
    }
    for (; throttles; throttles--) {
        size_t start = record_begin(out, PERF_RECORD_THROTTLE, 0);
        buffer_u64(out, time_ns);
        buffer_u64(out, envelope_id(0));
        buffer_u64(out, envelope_id(0));
        end_with_trailer(out, start, 0, 0, time_ns);
    }
}

void record_put_part(struct buffer *out, enum part_kind kind, const void *payload, size_t size)
{
    size_t done = 0;
    do {
        size_t piece = MIN(size - done, PIECE_BYTES);
        size_t start = record_begin(out, RECORD_OURS, 0);
        buffer_append(out, RECORDING_MAGIC);
        buffer_u16(out, kind);
        buffer_u8(out, PART_VERSION);
        buffer_u8(out, done + piece < size);
        buffer_u32(out, (uint32_t)piece);
        if (piece)
            buffer_bytes(out, (const uint8_t *)payload + done, piece);
        pad_record(out, start);
        record_end(out, start);
        done += piece;
    } while (done < size);
}
