#include "format/perf/header.h"

#include <inttypes.h>

enum { MAGIC_BYTES = 8, PIPE_HEADER_BYTES = 16, SECTION_BYTES = 16, SMALLEST_ATTR_BYTES = 64 };

static bool magic_is(const struct mapped_file *file, const char *magic)
{
    return file->size >= MAGIC_BYTES && memcmp(file->data, magic, MAGIC_BYTES) == 0;
}

bool perf_has_magic(const struct mapped_file *file)
{
    return magic_is(file, "PERFILE2") || magic_is(file, "2ELIFREP") || magic_is(file, "PERFFILE");
}

// section = offset:u64 size:u64. The result is failed if it lies outside the file.
static struct cursor read_section(struct cursor *c, const struct mapped_file *file)
{
    struct cursor whole = cursor_over(file->data, file->size, c->swap);
    cursor_take(&whole, cursor_u64(c));
    struct cursor section = cursor_slice(&whole, cursor_u64(c));
    section.failed |= c->failed;
    return section;
}

// entry = perf_event_attr, section of u64 ids
static bool read_attrs(struct source *source, struct cursor attrs, uint64_t entry_bytes,
                       struct perf_layouts *layouts, struct error *err)
{
    if (entry_bytes < SMALLEST_ATTR_BYTES + SECTION_BYTES)
        return fail_at(err, ERR_MALFORMED, source->name, 16,
                       "an event description cannot be %" PRIu64 " bytes long", entry_bytes);
    if (attrs.failed)
        return fail_at(err, ERR_TRUNCATED, source->name, 24,
                       "the event descriptions lie past the end of the file");
    // Sections may overlap in a damaged file; sound ones cannot add up to more than all of it.
    size_t id_bytes = 0;
    while (cursor_left(&attrs) >= entry_bytes) {
        uint32_t type = (uint32_t)layouts->layouts.count;
        perf_layouts_add(layouts, cursor_slice(&attrs, entry_bytes - SECTION_BYTES), &source->log);
        size_t offset = (size_t)(attrs.data - source->file.data) + attrs.pos;
        struct cursor ids = read_section(&attrs, &source->file);
        id_bytes += ids.end;
        if (ids.failed || id_bytes > source->file.size)
            return fail_at(err, ERR_TRUNCATED, source->name, offset,
                           "an event's ids lie past the end of the file");
        while (cursor_left(&ids) >= 8)
            perf_layouts_add_id(layouts, cursor_u64(&ids), type);
    }
    if (!layouts->layouts.count)
        return fail_at(err, ERR_MALFORMED, source->name, 24, "the file describes no event");
    return true;
}

struct feature_bits {
    const uint8_t *bytes;
    size_t flip; // turns a little-endian byte index into this file's
};

static bool has_feature(struct feature_bits bits, unsigned feature)
{
    return bits.bytes && bits.bytes[(feature / 8) ^ bits.flip] >> (feature % 8) & 1;
}

// The bitmap is an array of the writer's `long`, whose width only the host name's bit reveals.
static struct feature_bits read_feature_bits(struct cursor *c)
{
    struct feature_bits bits = {.bytes = cursor_take(c, FEATURE_COUNT / 8)};
    if (c->swap != HOST_IS_BIG_ENDIAN) {
        bits.flip = 3;
        if (!has_feature(bits, FEATURE_HOST))
            bits.flip = 7;
    }
    return bits;
}

static void read_features(struct source *source, struct feature_bits bits,
                          const struct perf_layouts *layouts, const struct perf_header *header)
{
    struct cursor table = cursor_over(source->file.data, source->file.size, header->swap);
    cursor_take(&table, header->data_end);
    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
        if (!has_feature(bits, feature))
            continue;
        size_t offset = table.pos;
        struct cursor section = read_section(&table, &source->file);
        if (section.failed) {
            warn_of(source->warnings,
                    "%s: offset 0x%zx: the file ends inside its feature sections; the samples are "
                    "whole, but build ids or event names may be missing",
                    source->name, offset);
            return;
        }
        if (!perf_read_feature(feature, section, layouts, &source->log))
            warn_of(source->warnings, "%s: offset 0x%zx: feature section %u is damaged",
                    source->name, (size_t)(section.data - source->file.data), feature);
    }
}

// header = magic:8 size:u64 attr_size:u64 attrs:section data:section unused:section features:32
bool perf_read_header(struct source *source, struct perf_layouts *layouts, struct perf_header *ret,
                      struct error *err)
{
    const struct mapped_file *file = &source->file;
    if (magic_is(file, "PERFFILE"))
        return fail_at(err, ERR_UNSUPPORTED, source->name, 0,
                       "format version 1 (PERFFILE), from before Linux 3.4, is not supported");
    *ret = (struct perf_header){.swap = magic_is(file, "2ELIFREP") != HOST_IS_BIG_ENDIAN};
    struct cursor c = cursor_over(file->data, file->size, ret->swap);
    cursor_take(&c, MAGIC_BYTES);
    if (cursor_u64(&c) == PIPE_HEADER_BYTES) {
        ret->data_start = PIPE_HEADER_BYTES;
        ret->data_end = file->size;
        return true;
    }

    uint64_t entry_bytes = cursor_u64(&c);
    struct cursor attrs = read_section(&c, file);
    uint64_t data_start = cursor_u64(&c), data_bytes = cursor_u64(&c);
    cursor_take(&c, SECTION_BYTES);
    struct feature_bits bits = read_feature_bits(&c);
    if (c.failed)
        return fail_at(err, ERR_TRUNCATED, source->name, file->size,
                       "the file ends inside its header");
    if (has_feature(bits, FEATURE_DIRECTORY))
        return fail_at(err, ERR_UNSUPPORTED, source->name, 72,
                       "the samples of `perf record --threads` are in other files; join them with "
                       "`perf inject -i DIRECTORY -o FILE`");
    if (!read_attrs(source, attrs, entry_bytes, layouts, err))
        return false;
    if (data_start < FILE_HEADER_BYTES || data_start > file->size)
        return fail_at(err, ERR_TRUNCATED, source->name, 40, "the data starts outside the file");

    ret->is_simpleperf =
        has_feature(bits, FEATURE_SIMPLEPERF_FILE) || has_feature(bits, FEATURE_SIMPLEPERF_META);
    ret->is_unfinished = !data_bytes;
    ret->data_start = data_start;
    ret->data_end = file->size;
    if (data_bytes > file->size - data_start) {
        warn_of_damage(source,
                       "%s: offset 0x%zx: the file is cut short, %" PRIu64
                       " bytes before the end of its data; showing what is there",
                       source->name, file->size, data_bytes - (file->size - data_start));
    } else if (data_bytes) {
        ret->data_end = data_start + data_bytes;
        read_features(source, bits, layouts, ret);
    }
    return true;
}
