#include "format/jit/side_file.h"

#include "base/map.h"
#include "format/jit/file_window.h"
#include "format/jit/side_file_records.h"

#include <inttypes.h>

struct record_place {
    uint64_t offset;
    uint32_t size;
};

struct side_file {
    struct code_source source;
    struct code_source *dump;
    const char *path;
    struct file_window window;
    const struct clocks *clocks;
    struct warnings *warnings;
    struct library_header header;
    uint64_t next_offset; // 0 before the header is read
    uint64_t sequence;    // of the dump's next load or move
    bool is_given_up;
    VEC(struct record_place) code_records;
    struct id_map record_of_load; // by the load's key
};

static void give_up(struct side_file *side, const char *cause)
{
    side->is_given_up = true;
    warn_of(side->warnings,
            "%s: offset 0x%" PRIx64 ": %s; tiers, inlines and unloads after it are missing",
            side->path, side->next_offset, cause);
}

static void read_header(struct side_file *side, bool is_last)
{
    struct error err;
    if (library_header_read(side->window.fd, side->path, SIDE_FILE_MAGIC, &side->header, &err)) {
        side->next_offset = side->header.size;
    } else if (is_last || err.kind != ERR_TRUNCATED) {
        side->is_given_up = true;
        warn_of(side->warnings, "%s; the file is not used", err.text);
    }
}

// False if no whole record comes next.
static bool peek_record(struct side_file *side, uint64_t file_bytes, bool is_last,
                        struct side_prefix *ret)
{
    if (side->is_given_up || !side->next_offset || side->next_offset >= file_bytes)
        return false;
    struct cursor c =
        file_window_cursor(&side->window, side->next_offset, SIDE_PREFIX_BYTES, side->header.swap);
    *ret = side_prefix_read(&c);
    if (c.failed || ret->size > file_bytes - side->next_offset) {
        if (is_last)
            give_up(side, "the file ends inside a record");
        return false;
    }
    if (ret->size < (ret->kind == SIDE_UNLOAD ? SIDE_UNLOAD_BYTES : SIDE_PREFIX_BYTES))
        give_up(side, "a record is shorter than its fields");
    return !side->is_given_up;
}

// unload = prefix time:u64
static void add_unload(struct side_file *side, uint64_t address)
{
    const uint8_t *bytes = file_window_at(&side->window, side->next_offset + SIDE_PREFIX_BYTES, 8);
    // Without times, an unload would take the name from the samples before it too.
    if (!bytes || side->dump->timing == TIMING_NONE)
        return;
    uint64_t time = load_u64(bytes, side->header.swap);
    vec_push(&side->source.events,
             (struct code_event){.change = CODE_UNLOAD,
                                 .address = address,
                                 .time_ns = clocks_to_ns(side->clocks, side->header.clock, time)});
}

static void add_code(struct side_file *side, const struct side_prefix *record,
                     const struct code_event *load)
{
    if (load->change != CODE_LOAD || load->address != record->address ||
        record->sequence != side->sequence) {
        give_up(side, "a code record does not match the jitdump's load");
        return;
    }
    *id_map_slot(&side->record_of_load, load->key) = (uint32_t)side->code_records.count;
    vec_push(&side->code_records, (struct record_place){side->next_offset, record->size});
}

// Takes the records that were written before the dump's next change, which is NULL if not read yet.
static void take_records(struct side_file *side, uint64_t file_bytes, bool is_last,
                         const struct code_event *change)
{
    struct side_prefix record;
    while (peek_record(side, file_bytes, is_last, &record) && record.sequence <= side->sequence) {
        if (record.kind == SIDE_CODE) {
            if (!change)
                return;
            add_code(side, &record, change);
        } else if (record.kind == SIDE_UNLOAD) {
            add_unload(side, record.address);
        }
        side->next_offset += record.size;
    }
}

// The dump is read first: all that the side file says of its loads is then there.
static void read_more(struct code_source *source, uint64_t now_ns, bool is_last)
{
    struct side_file *side = (struct side_file *)source;
    struct code_source *dump = side->dump;
    dump->ops->read_more(dump, now_ns, is_last);
    source->timing = dump->timing;
    source->complete_until_ns = dump->complete_until_ns;
    if (!side->next_offset && !side->is_given_up)
        read_header(side, is_last);
    uint64_t file_bytes = file_window_size(&side->window);
    vec_each (change, &dump->events) {
        take_records(side, file_bytes, is_last, change);
        vec_push(&source->events, *change);
        side->sequence++;
    }
    vec_free(&dump->events);
    take_records(side, file_bytes, is_last, NULL);
}

static bool describe(struct code_source *source, const struct code_event *load,
                     enum code_parts parts, struct arena *arena, struct code_details *ret)
{
    struct side_file *side = (struct side_file *)source;
    if (!side->dump->ops->describe(side->dump, load, parts, arena, ret))
        return false;
    uint32_t id = id_map_get(&side->record_of_load, load->key);
    if (id == NO_ID)
        return true;
    struct record_place place = side->code_records.items[id];
    struct cursor c =
        file_window_cursor(&side->window, place.offset, place.size, side->header.swap);
    side_prefix_read(&c);
    const char *fault = side_code_read(&c, parts & CODE_POSITIONS, arena, ret);
    if (fault)
        warn_of(side->warnings, "%s: offset 0x%" PRIx64 ": %s; its inlined calls are not shown",
                side->path, place.offset, fault);
    return true;
}

static void close_file(struct code_source *source)
{
    struct side_file *side = (struct side_file *)source;
    side->dump->ops->close_file(side->dump);
    file_window_close(&side->window);
    vec_free(&side->code_records);
    id_map_free(&side->record_of_load);
}

static void destroy(struct code_source *source)
{
    struct side_file *side = (struct side_file *)source;
    close_file(source);
    code_source_destroy(side->dump);
    free(side);
}

struct code_source *side_file_wrap(struct code_source *dump, int fd, const char *path,
                                   const struct clocks *clocks, struct warnings *warnings)
{
    static const struct code_source_ops ops = {
        .read_more = read_more, .describe = describe, .destroy = destroy, .close_file = close_file};
    struct side_file *side = xmalloc(sizeof *side);
    *side = (struct side_file){.source = *dump,
                               .dump = dump,
                               .path = path,
                               .window = {.fd = fd},
                               .clocks = clocks,
                               .warnings = warnings};
    side->source.ops = &ops;
    return &side->source;
}
