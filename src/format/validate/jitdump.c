#include "base/map.h"
#include "base/text.h"
#include "format/jit/jitdump_record.h"
#include "format/validate/validate.h"

#include <inttypes.h>

// V8 and LLVM add this to the addresses of lines.
enum { KNOWN_LINE_BIAS = 0x40 };

// A debug record whose load has not come.
struct awaited_load {
    uint64_t offset, highest_address;
    bool has_come;
};

struct dump_check {
    struct findings *findings;
    struct jitdump_header header;
    uint64_t offset; // of the record at hand
    bool is_closed;
    struct id_map indexes; // of loads
    VEC(struct awaited_load) awaited;
    struct id_map awaited_at_address;
};

#define fault(check, ...) add_fault((check)->findings, (check)->offset, __VA_ARGS__)
#define note(check, ...) add_note((check)->findings, (check)->offset, __VA_ARGS__)

static struct jitdump_code check_code(struct dump_check *check, struct cursor *c,
                                      enum jitdump_type type)
{
    bool has_writer = cursor_left(c) >= 2 * sizeof(uint32_t);
    struct jitdump_code code = jitdump_take_code(c, type);
    if (has_writer && code.pid != check->header.pid)
        fault(check,
              "the record is of pid %" PRIu32 " and the file of pid %" PRIu32
              "; a forked child must write a file of its own",
              code.pid, check->header.pid);
    return code;
}

static void check_lines_fit(struct dump_check *check, uint64_t address, uint64_t size)
{
    uint32_t id = id_map_get(&check->awaited_at_address, address);
    if (id == NO_ID || check->awaited.items[id].has_come)
        return;
    struct awaited_load *debug = &check->awaited.items[id];
    debug->has_come = true;
    if (debug->highest_address - address > add_saturating(size, KNOWN_LINE_BIAS))
        add_fault(check->findings, debug->offset,
                  "a line is at 0x%" PRIx64 ", past the end of its code", debug->highest_address);
}

static void check_load(struct dump_check *check, struct cursor *c)
{
    struct jitdump_code code = check_code(check, c, JITDUMP_LOAD);
    uint64_t address = code.address, size = code.size, index = code.index;
    if (c->failed)
        return;
    check_lines_fit(check, address, size);
    if (id_map_get(&check->indexes, index) != NO_ID)
        fault(check, "the index %" PRIu64 " is used again, so perf overwrites the earlier code",
              index);
    id_map_number(&check->indexes, index);
    if (address > UINT64_MAX - size)
        fault(check, "the code passes the end of the address space");

    struct cursor rest = *c;
    const char *name = cursor_string(&rest);
    if (rest.failed)
        fault(check, "the name does not end within the record");
    else if (size > cursor_left(&rest))
        fault(check, "the code size is %" PRIu64 ", but %zu bytes follow the name", size,
              cursor_left(&rest));
    else if (size < cursor_left(&rest))
        note(check, "%zu bytes follow the code, and perf takes a load's last bytes as the code",
             (size_t)(cursor_left(&rest) - size));
    if (!rest.failed && !*name)
        note(check, "the name is empty");
}

static void check_move(struct dump_check *check, struct cursor *c)
{
    uint64_t index = check_code(check, c, JITDUMP_MOVE).index;
    if (!c->failed && id_map_get(&check->indexes, index) == NO_ID)
        note(check, "no earlier load has the index %" PRIu64 ", so perf loses the code", index);
}

static void check_debug(struct dump_check *check, struct cursor *c)
{
    uint64_t code_address = cursor_u64(c), count = cursor_u64(c), highest = code_address;
    for (uint64_t i = 0; i < count; i++) {
        size_t entry_offset = check->offset + JITDUMP_RECORD_HEADER_BYTES + c->pos;
        uint64_t address = jitdump_take_entry(c, &(struct code_position){0});
        const char *file = cursor_string(c);
        if (c->failed)
            return;
        if (address < code_address || has_control_character(file)) {
            add_fault(check->findings, entry_offset, "entry %" PRIu64 " of a debug record %s", i,
                      address < code_address ? "lies before its code"
                                             : "has a control character in its file name");
            return;
        }
        highest = MAX(highest, address);
    }
    if (c->failed)
        return;
    *id_map_slot(&check->awaited_at_address, code_address) = (uint32_t)check->awaited.count;
    vec_push(&check->awaited, (struct awaited_load){check->offset, highest});
}

static void check_close(struct dump_check *check, struct cursor *c)
{
    (void)c;
    check->is_closed = true;
}

static void check_unwinding(struct dump_check *check, struct cursor *c)
{
    if (!jitdump_take_unwinding(c, &(struct code_unwind_data){0}) && !c->failed)
        fault(check, "the .eh_frame_hdr is larger than all the unwinding data");
}

// Each leaves its cursor failed if the record is too short.
static const struct {
    const char *name, *plural;
    void (*check)(struct dump_check *check, struct cursor *c);
} record_kinds[] = {
    [JITDUMP_LOAD] = {.name = "load", .plural = "loads", .check = check_load},
    [JITDUMP_MOVE] = {.name = "move", .plural = "moves", .check = check_move},
    [JITDUMP_DEBUG] = {.name = "debug", .plural = "debug records", .check = check_debug},
    [JITDUMP_CLOSE] = {.name = "close", .plural = "close records", .check = check_close},
    [JITDUMP_UNWINDING] = {.name = "unwinding",
                           .plural = "unwinding records",
                           .check = check_unwinding},
};

_Static_assert(COUNT_OF(record_kinds) <= MAX_TALLIES, "each kind of record has a tally");

// False if no further record can be found.
static bool check_record(struct dump_check *check, struct cursor *c, struct tally *tallies)
{
    check->offset = c->pos;
    struct jitdump_record record = jitdump_take_record(c);
    uint32_t id = record.type, size = record.size;
    if (!c->failed && size < JITDUMP_RECORD_HEADER_BYTES) {
        fault(check, "a record's size is %" PRIu32 ", less than its own header", size);
        return false;
    }
    if (c->failed || c->pos - check->offset < size) {
        fault(check, "the file ends inside a record; was it flushed?");
        return false;
    }
    if (check->is_closed)
        fault(check, "a record follows the close record");
    check->is_closed = false;
    if (id >= COUNT_OF(record_kinds)) {
        note(check, "the record type %" PRIu32 " is unknown, and is skipped", id);
        return true;
    }
    if (!record.time && (id == JITDUMP_LOAD || id == JITDUMP_MOVE))
        fault(check, "the time is 0, so the record cannot be ordered among the samples");
    tallies[id].count++;
    record_kinds[id].check(check, &record.body);
    if (record.body.failed)
        fault(check, "this %s record is shorter than its fields", record_kinds[id].name);
    return true;
}

static void check_file_name(struct dump_check *check, const char *path)
{
    AUTO_FREE char *expected = xasprintf("jit-%" PRIu32 ".dump", check->header.pid);
    if (!text_equal(path, "-") && !text_equal(path_basename(path), expected))
        add_note(check->findings, JITDUMP_PID_AT, "profilers look for this dump under the name %s",
                 expected);
}

void validate_jitdump(const struct validated_file *file, struct validation *ret)
{
    ret->format = "jitdump";
    struct dump_check check = {.findings = &ret->findings};
    struct error err;
    if (!jitdump_read_header(file->fd, file->path, &check.header, &err)) {
        add_error_as_fault(&ret->findings, &err);
        return;
    }
    check_file_name(&check, file->path);
    for (size_t id = 0; id < COUNT_OF(record_kinds); id++)
        ret->tallies[id].what = record_kinds[id].plural;

    struct cursor c = cursor_over(file->bytes.data, file->bytes.size, check.header.swap);
    bool is_whole = cursor_take(&c, check.header.size);
    if (!is_whole)
        fault(&check, "the header is longer than the file");
    while (is_whole && cursor_left(&c))
        is_whole = check_record(&check, &c, ret->tallies);
    vec_each (debug, &check.awaited)
        if (is_whole && !debug->has_come)
            add_fault(&ret->findings, debug->offset,
                      "no load follows for this debug record; lines must precede their code");
    vec_free(&check.awaited);
    id_map_free(&check.awaited_at_address);
    id_map_free(&check.indexes);
}
