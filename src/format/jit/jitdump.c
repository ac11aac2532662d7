#include "format/jit/jitdump.h"

#include "base/file.h"
#include "format/jit/jitdump_details.h"
#include "format/jit/jitdump_record.h"

#include <inttypes.h>

enum { MAGIC = 0x4A695444, FLAG_TSC = 1 };
enum { VERSION_AT = 4, SIZE_AT = 8, MACHINE_AT = 12, FLAGS_AT = 32 };

struct waiting_debug {
    uint64_t code_address, offset;
};

struct jitdump {
    struct code_source source;
    struct file_window window;
    const struct clocks *clocks;
    struct warnings *warnings;
    struct jitdump_header header;
    uint64_t next_offset; // 0 before the header is read
    bool is_given_up;

    // Records that precede their load. LLVM writes several debug records and then their loads.
    VEC(struct waiting_debug) waiting;
    size_t first_waiting;
    bool follows_load;
    uint64_t unwinding_offset; // 0: none
};

bool jitdump_has_magic(const uint8_t *bytes, size_t size)
{
    return size >= 4 && (load_u32(bytes, false) == MAGIC || load_u32(bytes, true) == MAGIC);
}

// header = magic:u32 version:u32 size:u32 machine:u32 spare:u32 pid:u32 time:u64 flags:u64
bool jitdump_read_header(int fd, const char *path, struct jitdump_header *ret, struct error *err)
{
    uint8_t bytes[JITDUMP_HEADER_BYTES];
    size_t size = read_at(fd, bytes, sizeof bytes, 0);
    if (size >= 4 && !jitdump_has_magic(bytes, size))
        return fail_at(err, ERR_MALFORMED, path, 0, "not a jitdump: its magic number is missing");
    if (size < sizeof bytes)
        return fail_at(err, ERR_TRUNCATED, path, size, "the jitdump ends inside its header");
    bool swap = load_u32(bytes, false) != MAGIC;
    uint32_t version = load_u32(bytes + VERSION_AT, swap);
    uint64_t flags = load_u64(bytes + FLAGS_AT, swap);
    *ret = (struct jitdump_header){.swap = swap,
                                   .clock = flags & FLAG_TSC ? FILE_CLOCK_TSC : FILE_CLOCK_UNSTATED,
                                   .size = load_u32(bytes + SIZE_AT, swap),
                                   .architecture =
                                       architecture_from_elf(load_u32(bytes + MACHINE_AT, swap)),
                                   .pid = load_u32(bytes + JITDUMP_PID_AT, swap)};
    // The specification once said 2, and some writers followed it. The layout is the same.
    if (version != 1 && version != 2)
        return fail_at(err, ERR_UNSUPPORTED, path, VERSION_AT, "unknown jitdump version %" PRIu32,
                       version);
    if (ret->size < JITDUMP_HEADER_BYTES)
        return fail_at(err, ERR_MALFORMED, path, SIZE_AT,
                       "a jitdump header cannot be %" PRIu32 " bytes long", ret->size);
    if (flags & ~(uint64_t)FLAG_TSC)
        return fail_at(err, ERR_UNSUPPORTED, path, FLAGS_AT,
                       "unknown jitdump header flags 0x%" PRIx64, flags);
    return true;
}

static bool begin(struct jitdump *dump, bool is_last)
{
    struct error err;
    if (!jitdump_read_header(dump->window.fd, dump->source.path, &dump->header, &err)) {
        dump->is_given_up = is_last || err.kind != ERR_TRUNCATED;
        if (dump->is_given_up)
            warn_of(dump->warnings, "%s; the file is not used", err.text);
        return false;
    }
    dump->next_offset = dump->header.size;
    const struct clock_obstacle *obstacle = clocks_obstacle(dump->clocks, dump->header.clock);
    if (obstacle) {
        dump->source.timing = TIMING_NONE;
        warn_of(dump->warnings,
                "%s: it is %s, so only addresses that had one owner are named for sure; %s",
                dump->source.path, obstacle->cause, obstacle->remedy);
    }
    return true;
}

static uint64_t first_offset_for(struct jitdump *dump, uint64_t address)
{
    uint64_t first = dump->unwinding_offset ? dump->unwinding_offset : dump->next_offset;
    dump->unwinding_offset = 0;
    dump->follows_load = true;
    for (size_t i = dump->first_waiting; i < dump->waiting.count; i++) {
        struct waiting_debug *debug = &dump->waiting.items[i];
        if (debug->code_address == address) {
            first = MIN(first, debug->offset);
            *debug = dump->waiting.items[dump->first_waiting++];
            break;
        }
    }
    return first;
}

static void note_debug(struct jitdump *dump, uint64_t code_address)
{
    enum { MAX_WAITING = 4096 }; // bounds the search, should the loads never come
    if (dump->follows_load || dump->waiting.count == MAX_WAITING)
        dump->waiting.count = dump->first_waiting = 0;
    dump->follows_load = false;
    vec_push(&dump->waiting, (struct waiting_debug){code_address, dump->next_offset});
}

static void add_event(struct jitdump *dump, struct code_event event, uint64_t size)
{
    if (size > UINT32_MAX || event.address > UINT64_MAX - size) {
        warn_of(dump->warnings, "%s: offset 0x%" PRIx64 ": code cannot be %" PRIu64 " bytes long",
                dump->source.path, dump->next_offset, size);
        return;
    }
    event.size = (uint32_t)size;
    vec_push(&dump->source.events, event);
    dump->source.complete_until_ns = MAX(dump->source.complete_until_ns, event.time_ns);
}

static void index_code(struct jitdump *dump, struct jitdump_record *record)
{
    bool is_load = record->type == JITDUMP_LOAD;
    struct jitdump_code code = jitdump_take_code(&record->body, record->type);
    if (record->body.failed || (is_load && !cursor_left(&record->body))) {
        warn_of(dump->warnings, "%s: offset 0x%" PRIx64 ": a %s record is shorter than its fields",
                dump->source.path, dump->next_offset, is_load ? "load" : "move");
        return;
    }
    struct code_event event = {.change = is_load ? CODE_LOAD : CODE_MOVE,
                               .time_ns =
                                   clocks_to_ns(dump->clocks, dump->header.clock, record->time),
                               .address = code.address};
    if (is_load)
        event.key = first_offset_for(dump, code.address);
    else
        event.old_address = code.old_address;
    add_event(dump, event, code.size);
}

static void index_record(struct jitdump *dump, struct jitdump_record *record)
{
    if (record->type == JITDUMP_LOAD || record->type == JITDUMP_MOVE)
        index_code(dump, record);
    else if (record->type == JITDUMP_DEBUG && cursor_left(&record->body) >= sizeof(uint64_t))
        note_debug(dump, cursor_u64(&record->body));
    else if (record->type == JITDUMP_UNWINDING)
        dump->unwinding_offset = dump->next_offset;
    else if (record->type == JITDUMP_CLOSE)
        dump->source.complete_until_ns = UINT64_MAX;
}

// Returns what stopped it before the end of the file, or NULL.
static const char *index_records(struct jitdump *dump, uint64_t file_bytes)
{
    while (dump->next_offset < file_bytes) {
        uint64_t left = file_bytes - dump->next_offset;
        struct jitdump_record record = jitdump_record_at(
            &dump->window, dump->next_offset, MIN(left, JITDUMP_MOVE_BYTES), dump->header.swap);
        if (record.body.failed || record.size > left)
            return "the jitdump ends inside a record";
        if (record.size < JITDUMP_RECORD_HEADER_BYTES)
            return "a record is smaller than its own header";
        index_record(dump, &record);
        dump->next_offset += record.size;
    }
    return NULL;
}

static void read_more(struct code_source *source, uint64_t now_ns, bool is_last)
{
    (void)now_ns;
    struct jitdump *dump = (struct jitdump *)source;
    if (dump->is_given_up || (!dump->next_offset && !begin(dump, is_last)))
        return;
    // A writer that sizes its file ahead may since have filled in what was read as zeros.
    dump->window.bytes.count = 0;
    const char *fault = index_records(dump, file_window_size(&dump->window));
    if (fault && is_last)
        warn_of(dump->warnings, "%s: offset 0x%" PRIx64 ": %s; the code before it is used",
                source->path, dump->next_offset, fault);
}

static bool describe(struct code_source *source, const struct code_event *load,
                     enum code_parts parts, struct arena *arena, struct code_details *ret)
{
    struct jitdump *dump = (struct jitdump *)source;
    return jitdump_read_details(&dump->window, &dump->header, load, parts, arena, ret);
}

static void close_file(struct code_source *source)
{
    file_window_close(&((struct jitdump *)source)->window);
}

static void destroy(struct code_source *source)
{
    struct jitdump *dump = (struct jitdump *)source;
    close_file(source);
    vec_free(&dump->waiting);
    free(dump);
}

struct code_source *jitdump_open(int fd, const char *path, const struct clocks *clocks,
                                 struct warnings *warnings)
{
    static const struct code_source_ops ops = {
        .read_more = read_more, .describe = describe, .destroy = destroy, .close_file = close_file};
    struct jitdump *dump = xmalloc(sizeof *dump);
    *dump = (struct jitdump){
        .source = {.ops = &ops, .path = path, .process_time_ns = UINT64_MAX},
        .window = {.fd = fd},
        .clocks = clocks,
        .warnings = warnings,
    };
    return &dump->source;
}
