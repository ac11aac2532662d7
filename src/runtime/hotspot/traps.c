// Deoptimizations. For its crash reports, HotSpot keeps its last 20 messages about them in a ring,
// and one of each uncommon trap's four has the reason and the address. See its events.hpp.
#include "runtime/hotspot/jvm.h"

#include "base/text.h"
#include "binary/elf/symbols.h"
#include "event/marker.h"

#include <math.h>

// log    = ... name:char* [handle:char*] length:i32 index:i32 count:i32 padding records:record*
// record = seconds:f64 thread:Thread* text:char* bytes[256]
enum { LOG_RECORDS = 16, LOG_WORDS = 64, MAX_RECORDS = 1024 };
enum { RECORD_THREAD = 8, RECORD_TEXT = 16, RECORD_BYTES_AT = 24, TEXT_BYTES = 256 };
enum { RECORD_BYTES = RECORD_BYTES_AT + TEXT_BYTES };

struct search {
    struct trap_log *log;
    uint64_t bias;
};

static void take_symbol(void *context, const char *name, struct elf_export symbol)
{
    struct search *search = context;
    if (text_equal(name, "_ZN6Events15_deopt_messagesE"))
        search->log->pointer = search->bias + symbol.svma;
    else if (starts_with(name, "_ZL1") && ends_with(name, "initial_time_count"))
        search->log->clock_start = search->bias + symbol.svma;
}

// The lock before these fields differs by release. A record's text points into the record.
static uint64_t find_fields(struct hotspot *jvm)
{
    uint64_t log = remote_u64(jvm->memory, jvm->traps.pointer);
    for (uint64_t at = log; log && at < log + LOG_WORDS * (uint64_t)WORD; at += WORD) {
        uint32_t length = remote_u32(jvm->memory, at);
        if (!length || length > MAX_RECORDS)
            continue;
        uint64_t last =
            remote_u64(jvm->memory, at + LOG_RECORDS) + (length - 1) * (uint64_t)RECORD_BYTES;
        if (remote_u64(jvm->memory, last + RECORD_TEXT) == last + RECORD_BYTES_AT)
            return at;
    }
    return 0;
}

// The value that follows the key, up to a space; or NULL.
static const char *value_of(const char *text, const char *key, struct arena *arena)
{
    const char *value = strstr(text, key);
    value = value ? value + strlen(key) : NULL;
    return value && strchr(value, ' ') ? arena_text(arena, value, strcspn(value, " ")) : NULL;
}

// "Uncommon trap: reason=WORD action=WORD pc=ADDRESS method=NAME @ BCI COMPILER"
static bool read_trap(struct hotspot *jvm, const char *text, struct arena *arena,
                      struct found_deopt *ret)
{
    const char *pc = value_of(text, " pc=", arena);
    if (!starts_with(text, "Uncommon trap: reason=") || !pc)
        return false;
    ret->reason = value_of(text, " reason=", arena);
    ret->kind = value_of(text, " action=", arena);
    ret->code = (struct code_details){
        .raw_name = UNREAD_CODE_NAME, .function.name = UNREAD_CODE_NAME, .is_final = true};
    uint64_t address = strtoull(pc, NULL, 16);
    struct blob *blob = blob_at(jvm, address, true);
    const struct pc_desc *desc =
        blob && blob->kind == BLOB_NMETHOD ? nmethod_pc_desc(blob, address) : NULL;
    if (!desc || desc->scope == NO_ID)
        return true;
    ret->is_routine = blob->has_trapped;
    blob->has_trapped = true;
    source_describe(&jvm->reader.source, &(struct code_event){.key = blob->id}, CODE_NAME, arena,
                    &ret->code);
    const struct scope *scope = &blob->scopes.items[desc->scope];
    struct inlined_call call = {.function.name = scope->method->name, .caller = NO_ID};
    ret->code.inlines = arena_copy(arena, &call, sizeof call);
    ret->code.inline_count = scope->caller != NO_ID;
    struct code_position place = {.line = scope->line,
                                  .file = scope->method->file,
                                  .inlined = ret->code.inline_count ? 0 : NO_ID};
    ret->code.positions = arena_copy(arena, &place, sizeof place);
    ret->code.position_count = 1;
    return true;
}

// The JVM's own ids are ours only in our pid namespace.
static uint32_t tid_of_record(struct hotspot *jvm, const uint8_t *record)
{
    uint64_t thread = load_u64(record + RECORD_THREAD, false);
    uint32_t tid = jvm->has_own_tids ? MARKER_ANY_THREAD : java_thread_tid(jvm, thread);
    return tid && java_thread_of(jvm, tid) == thread ? tid : MARKER_ANY_THREAD;
}

static uint64_t time_of_record(const uint8_t *record, uint64_t clock_start_ns)
{
    double seconds;
    memcpy(&seconds, record, sizeof seconds);
    return seconds > 0 && seconds < INT32_MAX ? clock_start_ns + (uint64_t)llround(seconds * 1e9)
                                              : 0;
}

// The JVM moves its index before it writes a record, and may write while we read. So a record
// counts once two readings agree, and the newest once it has been so for a round.
static void read_records(struct hotspot *jvm, struct arena *arena, found_deopt_vec *ret)
{
    struct trap_log *log = &jvm->traps;
    uint32_t head[2] = {0}; // the length and the index
    remote_memory_read_uncached(jvm->memory, log->fields, head, sizeof head);
    uint32_t length = head[0], index = head[1];
    uint64_t records = log->records, newest = 0;
    if (index >= length || length > MAX_RECORDS)
        return;
    remote_memory_read_uncached(jvm->memory,
                                records + (index + length - 1) % length * (uint64_t)RECORD_BYTES,
                                &newest, WORD);
    bool is_settled = newest == log->newest;
    if (is_settled && log->was_settled)
        return;
    log->was_settled = is_settled;
    log->newest = newest;
    size_t size = (size_t)length * RECORD_BYTES;
    uint8_t *first = arena_alloc(arena, size), *second = arena_alloc(arena, size);
    if (!remote_memory_read_uncached(jvm->memory, records, first, size) ||
        !remote_memory_read_uncached(jvm->memory, records, second, size))
        return;
    uint64_t clock_start_ns = remote_u64(jvm->memory, log->clock_start);
    uint64_t now_ns = monotonic_now_ns(), known_ns = log->known_ns;
    for (uint32_t i = 0; i < length - !is_settled; i++) {
        size_t at = (size_t)(index + i) % length * RECORD_BYTES;
        struct found_deopt found = {.time_ns = time_of_record(first + at, clock_start_ns)};
        if (found.time_ns <= known_ns || found.time_ns > now_ns ||
            memcmp(first + at, second + at, RECORD_BYTES) != 0)
            continue;
        log->known_ns = MAX(log->known_ns, found.time_ns);
        first[at + RECORD_BYTES - 1] = 0;
        if (hotspot_advance(jvm, found.time_ns) &&
            read_trap(jvm, (const char *)first + at + RECORD_BYTES_AT, arena, &found)) {
            found.tid = tid_of_record(jvm, first + at);
            vec_push(ret, found);
        }
    }
}

static void read_log(struct reader *reader, struct arena *arena, found_deopt_vec *ret)
{
    struct hotspot *jvm = (struct hotspot *)reader;
    struct trap_log *log = &jvm->traps;
    if (!jvm->is_ready || !jvm->call_stub_return || !log->pointer)
        return;
    if (!log->fields) {
        log->fields = find_fields(jvm);
        log->records = remote_u64(jvm->memory, log->fields + LOG_RECORDS);
    }
    if (!log->fields) {
        log->pointer = 0;
        return;
    }
    uint64_t sample_ns = jvm->time_ns;
    read_records(jvm, arena, ret);
    jvm->time_ns = sample_ns;
}

void watch_traps(struct hotspot *jvm, const struct elf_file *elf, uint64_t bias)
{
    elf_visit_symbols(elf, take_symbol, &(struct search){&jvm->traps, bias});
    jvm->traps.known_ns = monotonic_now_ns();
    if (jvm->traps.pointer && jvm->traps.clock_start)
        jvm->reader.deopts.read_log = read_log;
}
