// Writes the jitdump, and the side file with what a jitdump has no record for.
#include "encoder.h"
#include "listener.h"
#include "session.h"

enum { DUMP_MAGIC = 0x4A695444, DUMP_HEADER_BYTES = 40, DUMP_FLAG_TSC = 1 };
enum { DUMP_LOAD, DUMP_MOVE, DUMP_DEBUG, DUMP_CLOSE, DUMP_UNWINDING };
enum { SIDE_MAGIC = 0x4A695353, SIDE_CODE = 1, SIDE_UNLOAD = 2 };
enum { MAX_WRITE_BYTES = 1 << 30, SMALL_RECORD_BYTES = 64, SCRATCH_STEP_BYTES = 1 << 16 };

// As in an ELF header, on every system.
#if defined(__x86_64__)
enum { DUMP_MACHINE = 62 };
#elif defined(__i386__)
enum { DUMP_MACHINE = 3 };
#elif defined(__aarch64__)
enum { DUMP_MACHINE = 183 };
#elif defined(__arm__)
enum { DUMP_MACHINE = 40 };
#elif defined(__riscv)
enum { DUMP_MACHINE = 243 };
#else
enum { DUMP_MACHINE = 0 };
#endif

// In both files a record starts with kind:u32 size:u32. Returns what `end_record` needs.
static uint64_t begin_record(struct encoder *out, uint32_t kind)
{
    uint64_t start = out->size;
    put_u32(out, kind);
    put_u32(out, 0);
    return start;
}

static void end_record(struct encoder *out, uint64_t start)
{
    uint32_t size = (uint32_t)(out->size - start);
    set_bytes(out, start + sizeof(uint32_t), &size, sizeof size);
}

// time:u64 address:u64 count:u64 {address:u64 line:u32 column:u32 file:str}...
static void put_debug_record(struct encoder *out, const struct jitsight_code *code)
{
    uint64_t start = begin_record(out, DUMP_DEBUG);
    put_u64(out, code->time);
    put_u64(out, (uintptr_t)code->address);
    put_u64(out, code->line_count);
    for (size_t i = 0; i < code->line_count; i++) {
        put_u64(out, (uintptr_t)code->address + code->lines[i].offset);
        put_u32(out, code->lines[i].line);
        put_u32(out, code->lines[i].column);
        put_string(out, code->lines[i].file);
    }
    end_record(out, start);
}

// time:u64 size:u64 header_size:u64 mapped_size:u64 tables
static void put_unwinding_record(struct encoder *out, const struct jitsight_code *code)
{
    // perf extends the code's mapping by the mapped size, over any code that follows.
    uintptr_t after_code = (uintptr_t)code->address + (code->size + 7) / 8 * 8;
    bool is_in_place = (uintptr_t)code->unwind_tables == after_code;
    uint64_t start = begin_record(out, DUMP_UNWINDING);
    put_u64(out, code->time);
    put_u64(out, code->unwind_size);
    put_u64(out, code->unwind_header_size);
    put_u64(out, is_in_place ? code->unwind_size : 0);
    put_bytes(out, code->unwind_tables, code->unwind_size);
    end_record(out, start);
}

// time:u64 pid:u32 tid:u32 vma:u64
static void put_change_fields(struct encoder *out, uint64_t time, const void *address)
{
    put_u64(out, time);
    put_u32(out, jitsight_session.process->pid);
    put_u32(out, jitsight_sys_thread_id());
    put_u64(out, (uintptr_t)address);
}

// The load comes last: change_fields address:u64 size:u64 index:u64 name:str code
static void put_dump_records(struct encoder *out, const struct jitsight_code *code, uint64_t id)
{
    if (code->line_count)
        put_debug_record(out, code);
    if (code->unwind_size)
        put_unwinding_record(out, code);
    uint64_t start = begin_record(out, DUMP_LOAD);
    put_change_fields(out, code->time, code->address);
    put_u64(out, (uintptr_t)code->address);
    put_u64(out, code->size);
    put_u64(out, id);
    put_string(out, code->name);
    put_bytes(out, code->bytes ? code->bytes : code->address, code->size);
    end_record(out, start);
}

// sequence:u64 address:u64 tier:u32 tier_name:str
// count:u32 {caller:u32 call_line:u32 name:str call_file:str}...
// count:u32 {offset:u32 inlined:u32}...
static void put_side_record(struct encoder *out, const struct jitsight_code *code)
{
    uint64_t start = begin_record(out, SIDE_CODE);
    put_u64(out, jitsight_session.process->dump_changes);
    put_u64(out, (uintptr_t)code->address);
    put_u32(out, code->tier);
    put_string(out, code->tier_name);
    put_u32(out, (uint32_t)code->inline_count);
    for (size_t i = 0; i < code->inline_count; i++) {
        put_u32(out, code->inlines[i].caller);
        put_u32(out, code->inlines[i].call_line);
        put_string(out, code->inlines[i].name);
        put_string(out, code->inlines[i].call_file);
    }
    uint32_t range_count = code->inline_count ? (uint32_t)code->line_count : 0;
    put_u32(out, range_count);
    for (size_t i = 0; i < range_count; i++) {
        put_u32(out, code->lines[i].offset);
        put_u32(out, code->lines[i].inlined);
    }
    end_record(out, start);
}

static bool reserve_scratch(struct process_state *process, uint64_t size)
{
    if (size > MAX_WRITE_BYTES)
        return false;
    if (size > process->scratch_size) {
        size_t rounded = (size / SCRATCH_STEP_BYTES + 1) * SCRATCH_STEP_BYTES;
        jitsight_sys_release(process->scratch, process->scratch_size);
        process->scratch = jitsight_sys_allocate(rounded);
        process->scratch_size = process->scratch ? rounded : 0;
    }
    return process->scratch;
}

// Both files get their part in one write each, the side file first: whoever has read a load can
// then read the rest.
static bool write_load(const struct jitsight_code *code, uint64_t id)
{
    struct process_state *process = jitsight_session.process;
    for (int attempt = 0; attempt < 2; attempt++) {
        struct encoder out = {process->scratch, process->scratch_size};
        if (code->tier || code->tier_name || code->inline_count)
            put_side_record(&out, code);
        size_t side_size = out.size;
        put_dump_records(&out, code, id);
        if (out.size <= out.capacity) {
            if (side_size)
                jitsight_session_append(FILE_SIDE, out.data, side_size);
            return jitsight_session_append(FILE_DUMP, out.data + side_size, out.size - side_size);
        }
        if (!reserve_scratch(process, out.size))
            break;
    }
    jitsight_session.error = ENOMEM;
    return false;
}

// magic:u32 version:u32 header_size:u32 machine:u32 spare:u32 pid:u32 time:u64 flags:u64
static void create_dump(void)
{
    uint8_t bytes[DUMP_HEADER_BYTES];
    struct encoder out = {bytes, sizeof bytes};
    put_u32(&out, DUMP_MAGIC);
    put_u32(&out, 1);
    put_u32(&out, DUMP_HEADER_BYTES);
    put_u32(&out, DUMP_MACHINE);
    put_u32(&out, 0);
    put_u32(&out, jitsight_session.process->pid);
    put_u64(&out, session_time());
    put_u64(&out, jitsight_session.clock == SYS_CLOCK_TSC ? DUMP_FLAG_TSC : 0);
    jitsight_session_create(FILE_DUMP, bytes, sizeof bytes);
}

// Takes the lock if there is a dump to write to. The side file is there before the dump is
// announced, so that a reader need look for it only once.
static bool enter_dump(void)
{
    if (!jitsight_session_enter())
        return false;
    struct process_state *process = jitsight_session.process;
    if (!process->has_tried_dump) {
        process->has_tried_dump = true;
        process->pid = jitsight_sys_process_id();
        process->dump_changes = 0;
        struct file_header side_header = jitsight_session_header(SIDE_MAGIC);
        if (jitsight_session_create(FILE_SIDE, &side_header, sizeof side_header))
            create_dump();
    }
    if (jitsight_session.files[FILE_DUMP].is_open)
        return true;
    jitsight_session_leave();
    return false;
}

static bool is_valid(const struct jitsight_code *code)
{
    return code->address && code->size && code->size <= MAX_WRITE_BYTES &&
           (code->lines || !code->line_count) && (code->inlines || !code->inline_count) &&
           (code->unwind_tables || !code->unwind_size) && code->unwind_size <= MAX_WRITE_BYTES &&
           code->unwind_header_size <= code->unwind_size;
}

static bool dump_load(struct jitsight_code *code, uint64_t id)
{
    if (!enter_dump())
        return false;
    if (!code->time)
        code->time = session_time();
    bool is_written = write_load(code, id);
    jitsight_session.process->dump_changes += is_written;
    jitsight_session_leave();
    return is_written;
}

uint64_t jitsight_code_load(const struct jitsight_code *code)
{
    bool is_heard = jitsight_listener_wants_code();
    if (!is_recording() && !is_heard)
        return 0;
    KEEP_ERRNO;
    struct jitsight_code known;
    copy_sized(&known, sizeof known, code);
    if (!is_valid(&known))
        return 0;
    uint64_t id = ++jitsight_session.last_code_id;
    bool is_told = is_heard && jitsight_listener_load(&known, id);
    return dump_load(&known, id) || is_told ? id : 0;
}

// change_fields old_address:u64 new_address:u64 size:u64 index:u64
void jitsight_code_move(uint64_t id, const void *from, const void *to, size_t size)
{
    KEEP_ERRNO;
    if (!id || !size || size > MAX_WRITE_BYTES)
        return;
    if (jitsight_listener_wants_code())
        jitsight_listener_move(id, from, to, size);
    if (!enter_dump())
        return;
    uint8_t bytes[SMALL_RECORD_BYTES];
    struct encoder out = {bytes, sizeof bytes};
    uint64_t start = begin_record(&out, DUMP_MOVE);
    put_change_fields(&out, session_time(), to);
    put_u64(&out, (uintptr_t)from);
    put_u64(&out, (uintptr_t)to);
    put_u64(&out, size);
    put_u64(&out, id);
    end_record(&out, start);
    jitsight_session.process->dump_changes += jitsight_session_append(FILE_DUMP, bytes, out.size);
    jitsight_session_leave();
}

// sequence:u64 address:u64 time:u64
void jitsight_code_unload(const void *address)
{
    KEEP_ERRNO;
    if (jitsight_listener_wants_code())
        jitsight_listener_unload(address);
    if (!enter_dump())
        return;
    uint8_t bytes[SMALL_RECORD_BYTES];
    struct encoder out = {bytes, sizeof bytes};
    uint64_t start = begin_record(&out, SIDE_UNLOAD);
    put_u64(&out, jitsight_session.process->dump_changes);
    put_u64(&out, (uintptr_t)address);
    put_u64(&out, session_time());
    end_record(&out, start);
    jitsight_session_append(FILE_SIDE, bytes, out.size);
    jitsight_session_leave();
}

// time:u64
void jitsight_dump_close(void)
{
    uint8_t bytes[SMALL_RECORD_BYTES];
    struct encoder out = {bytes, sizeof bytes};
    uint64_t start = begin_record(&out, DUMP_CLOSE);
    put_u64(&out, session_time());
    end_record(&out, start);
    jitsight_session_append(FILE_DUMP, bytes, out.size);
    jitsight_sys_file_close(&jitsight_session.files[FILE_DUMP]);
    jitsight_sys_file_close(&jitsight_session.files[FILE_SIDE]);
    jitsight_session.process->has_tried_dump = false;
}
