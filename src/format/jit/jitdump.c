#include "format/jit/jitdump.h"

#include "base/cursor.h"
#include "base/file.h"
#include "format/jit/jitdump_details.h"

#include <inttypes.h>

enum { MAGIC = 0x4A695444, FLAG_TSC = 1, MOVE_BYTES = 64 };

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
    uint32_t version = load_u32(bytes + 4, swap);
    uint64_t flags = load_u64(bytes + 32, swap);
    *ret =
        (struct jitdump_header){.swap = swap,
                                .clock = flags & FLAG_TSC ? FILE_CLOCK_TSC : FILE_CLOCK_UNSTATED,
                                .size = load_u32(bytes + 8, swap),
                                .architecture = architecture_from_elf(load_u32(bytes + 12, swap)),
                                .pid = load_u32(bytes + 20, swap)};
    // The specification once said 2, and some writers followed it. The layout is the same.
    if (version != 1 && version != 2)
        return fail_at(err, ERR_UNSUPPORTED, path, 4, "unknown jitdump version %" PRIu32, version);
    if (ret->size < JITDUMP_HEADER_BYTES)
        return fail_at(err, ERR_MALFORMED, path, 8,
                       "a jitdump header cannot be %" PRIu32 " bytes long", ret->size);
    if (flags & ~(uint64_t)FLAG_TSC)
        return fail_at(err, ERR_UNSUPPORTED, path, 32, "unknown jitdump header flags 0x%" PRIx64,
                       flags);
    return true;
}

static void choose_timing(struct jitdump *dump)
{
    const struct clock_obstacle *obstacle = clocks_obstacle(dump->clocks, dump->header.clock);
    if (!obstacle)
        return;
    dump->source.timing = TIMING_NONE;
    warn_of(dump->warnings,
            "%s: it is %s, so only addresses that had one owner are named for sure; %s",
            dump->source.path, obstacle->cause, obstacle->remedy);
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
    choose_timing(dump);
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

// record = id:u32 size:u32 time:u64 body; size counts all of it. `bytes` has up to MOVE_BYTES.
// move = pid:u32 tid:u32 vma:u64 old_address:u64 new_address:u64 size:u64 index:u64
static void index_record(struct jitdump *dump, const uint8_t *bytes, uint32_t size)
{
    bool swap = dump->header.swap;
    uint32_t id = load_u32(bytes, swap);
    struct code_event event = {.time_ns = load_u64(bytes + 8, swap)};
    if (id == JITDUMP_LOAD || id == JITDUMP_MOVE)
        event.time_ns = clocks_to_ns(dump->clocks, dump->header.clock, event.time_ns);

    if (id == JITDUMP_LOAD && size > LOAD_NAME_AT) {
        event.change = CODE_LOAD;
        event.address = load_u64(bytes + LOAD_ADDRESS_AT, swap);
        event.key = first_offset_for(dump, event.address);
        add_event(dump, event, load_u64(bytes + LOAD_SIZE_AT, swap));
    } else if (id == JITDUMP_MOVE && size >= MOVE_BYTES) {
        event.change = CODE_MOVE;
        event.old_address = load_u64(bytes + 32, swap);
        event.address = load_u64(bytes + 40, swap);
        add_event(dump, event, load_u64(bytes + 48, swap));
    } else if (id == JITDUMP_LOAD || id == JITDUMP_MOVE) {
        warn_of(dump->warnings, "%s: offset 0x%" PRIx64 ": a %s record is shorter than its fields",
                dump->source.path, dump->next_offset, id == JITDUMP_LOAD ? "load" : "move");
    } else if (id == JITDUMP_DEBUG && size >= JITDUMP_RECORD_HEADER_BYTES + 8) {
        note_debug(dump, load_u64(bytes + JITDUMP_RECORD_HEADER_BYTES, swap));
    } else if (id == JITDUMP_UNWINDING) {
        dump->unwinding_offset = dump->next_offset;
    } else if (id == JITDUMP_CLOSE) {
        dump->source.complete_until_ns = UINT64_MAX;
    }
}

// Returns what stopped it before the end of the file, or NULL.
static const char *index_records(struct jitdump *dump, uint64_t file_bytes)
{
    const char *cut = "the jitdump ends inside a record";
    while (dump->next_offset < file_bytes) {
        uint64_t left = file_bytes - dump->next_offset;
        const uint8_t *bytes =
            file_window_at(&dump->window, dump->next_offset, MIN(left, MOVE_BYTES));
        if (!bytes || left < JITDUMP_RECORD_HEADER_BYTES)
            return cut;
        uint32_t size = load_u32(bytes + 4, dump->header.swap);
        if (size < JITDUMP_RECORD_HEADER_BYTES)
            return "a record is smaller than its own header";
        if (size > left)
            return cut;
        index_record(dump, bytes, size);
        dump->next_offset += size;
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
    static const struct code_source_ops ops = {read_more, describe, destroy, close_file};
    struct jitdump *dump = xmalloc(sizeof *dump);
    *dump = (struct jitdump){
        .source = {.ops = &ops, .path = path, .process_time_ns = UINT64_MAX},
        .window = {.fd = fd},
        .clocks = clocks,
        .warnings = warnings,
    };
    return &dump->source;
}
