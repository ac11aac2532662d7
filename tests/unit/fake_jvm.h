// The memory of a small JVM, laid out as HotSpot 17 or 25 does, for unit tests and the fuzzer.
// One sample's stack lies in it too: `work` is compiled and has `inner` inlined, and its caller
// `main` is interpreted.
#pragma once

#include "base/text.h"
#include "runtime/hotspot/emulate/machine.h"
#include "runtime/hotspot/hotspot.h"

#include <stdlib.h>

enum {
    FAKE_START = 0x100000,
    FAKE_STATICS = FAKE_START,
    FAKE_STACK = FAKE_START + 0x400,
    FAKE_STACK_BYTES = 0x400,
    FAKE_SEGMENT_MAP = FAKE_START + 0x800,
    FAKE_MALLOC = FAKE_START + 0x1000,
    FAKE_CODE = FAKE_START + 0x7000,
    FAKE_BYTES = 0x8000,
    FAKE_NATIVE_CALLER = 0x7001,
    FAKE_TID = 77,
    FAKE_FRAME_BYTES = 48,
    FAKE_ORIG_PC_AT = 8,
};

// The blobs' places, and offsets in their code.
enum {
    FAKE_SEGMENT_BYTES = 128,
    FAKE_BLOB_BYTES = 1024,
    FAKE_CODE_AT = 512,
    FAKE_INTERPRETER = FAKE_CODE + FAKE_CODE_AT,
    FAKE_ROUTINES = FAKE_INTERPRETER + FAKE_BLOB_BYTES,
    FAKE_WORK = FAKE_ROUTINES + FAKE_BLOB_BYTES,
    FAKE_ENTRY = FAKE_INTERPRETER + 16,
    FAKE_BYTECODE_HANDLER = FAKE_INTERPRETER + 144,
    FAKE_CALL_STUB_RETURN = FAKE_ROUTINES + 8,
    FAKE_COPY_ROUTINE = FAKE_ROUTINES + 64,
    FAKE_RETURN_BARRIER = FAKE_ROUTINES + 128,
    FAKE_AFTER_CALL = FAKE_WORK + 20,
    FAKE_DEOPT_HANDLER = FAKE_WORK + 96,
};

enum fake_static {
    STATIC_VERSION = FAKE_STATICS + 8 * EXPORT_COUNT,
    STATIC_INTERPRETER = STATIC_VERSION + 8,
    STATIC_CALL_STUB = STATIC_INTERPRETER + 8,
    STATIC_HEAPS = STATIC_CALL_STUB + 8,
    STATIC_UNIVERSE = STATIC_HEAPS + 8,
    STATIC_COLLECTIONS = STATIC_UNIVERSE + 8,
    STATIC_THREADS = STATIC_COLLECTIONS + 8,
    STATIC_THREAD_CLASS = STATIC_THREADS + 8,
    STATIC_STRING_CLASS = STATIC_THREAD_CLASS + 8,
    STATIC_ROUTINES = STATIC_STRING_CLASS + 8,
    STATIC_ZERO = STATIC_ROUTINES + 8,
};

// Each is "Type::field" or "Type". Values from FAKE_START on are the addresses of statics.
static const struct fake_row {
    const char *name;
    uint64_t value;
    unsigned only_in; // a version, or 0
} fake_rows[] = {
    // clang-format off
    {"Abstract_VM_Version::_vm_major_version", STATIC_VERSION},
    {"AbstractInterpreter::_code", STATIC_INTERPRETER},
    {"StubRoutines::_call_stub_return_address", STATIC_CALL_STUB},
    {"JVMFlag::flags", STATIC_ZERO}, {"JVMFlag::numFlags", STATIC_ZERO}, {"JVMFlag::_name", 8},
    {"JVMFlag::_addr", 0}, {"JVMFlag", 24},
    {"GrowableArrayBase::_len", 0}, {"GrowableArray<int>::_data", 8},
    {"CodeCache::_heaps", STATIC_HEAPS}, {"CodeHeap::_memory", 0}, {"CodeHeap::_segmap", 24},
    {"CodeHeap::_log2_segment_size", 48}, {"VirtualSpace::_low", 0}, {"VirtualSpace::_high", 8},
    {"VirtualSpace::_high_boundary", 16}, {"HeapBlock", 16}, {"HeapBlock::Header::_used", 8},
    {"CodeBlob::_name", 0}, {"CodeBlob::_size", 8}, {"CodeBlob::_frame_size", 16},
    {"CodeBlob::_frame_complete_offset", 24}, {"CodeBlob::_code_begin", 32, 17},
    {"CodeBlob::_code_offset", 32, 25}, {"CodeBlob::_data_offset", 40},
    {"nmethod::_method", 48}, {"nmethod::_compile_id", 56}, {"nmethod::_comp_level", 64},
    {"nmethod::_entry_bci", 72}, {"nmethod::_orig_pc_offset", 80},
    {"CompiledMethod::_deopt_handler_begin", 88, 17}, {"nmethod::_deopt_handler_offset", 88, 25},
    {"nmethod::_scopes_pcs_offset", 96}, {"CompiledMethod::_scopes_data_begin", 104, 17},
    {"nmethod::_metadata_offset", 112, 17}, {"nmethod::_dependencies_offset", 120, 17},
    {"nmethod::_scopes_data_offset", 104, 25}, {"nmethod::_immutable_data", 112, 25},
    {"nmethod::_immutable_data_size", 120, 25}, {"CodeBlob::_mutable_data", 128, 25},
    {"CodeBlob::_mutable_data_size", 136, 25}, {"CodeBlob::_relocation_size", 144, 25},
    {"nmethod::_osr_entry_point", 152}, {"nmethod::_stub_offset", 160},
    {"nmethod::_exception_offset", 168},
    {"PcDesc::_pc_offset", 0}, {"PcDesc::_scope_decode_offset", 8}, {"PcDesc", 16},
    {"StubQueue::_stub_buffer", 0}, {"StubQueue::_queue_end", 8},
    {"InterpreterCodelet::_size", 8}, {"InterpreterCodelet::_description", 0},
    {"Method::_constMethod", 8}, {"ConstMethod::_constants", 0},
    {"ConstMethod::_constMethod_size", 8}, {"ConstMethod::_flags", 16},
    {"ConstMethod::_code_size", 24}, {"ConstMethod::_name_index", 32},
    {"ConstMethod::_signature_index", 40}, {"ConstMethod", 48},
    {"ConstantPool::_pool_holder", 0}, {"ConstantPool::_cache", 8}, {"ConstantPool::_length", 16},
    {"ConstantPool::_source_file_name_index", 24}, {"ConstantPool", 32},
    {"Klass::_name", 0}, {"InstanceKlass::_constants", 8}, {"InstanceKlass::_fields", 16, 17},
    {"InstanceKlass::_fieldinfo_stream", 16, 25}, {"Symbol::_length", 4}, {"Symbol::_body", 6},
    {"vmClasses::_klasses[static_cast<int>(vmClassID::Thread_klass_knum)]", STATIC_THREAD_CLASS},
    {"vmClasses::_klasses[static_cast<int>(vmClassID::String_klass_knum)]", STATIC_STRING_CLASS},
    {"ThreadsSMRSupport::_java_thread_list", STATIC_THREADS}, {"ThreadsList::_length", 0},
    {"ThreadsList::_threads", 8}, {"JavaThread::_osthread", 0}, {"JavaThread::_threadObj", 8},
    {"JavaThread::_anchor", 16}, {"OSThread::_thread_id", 0},
    {"JavaFrameAnchor::_last_Java_sp", 0}, {"JavaFrameAnchor::_last_Java_pc", 8},
    {"JavaFrameAnchor::_last_Java_fp", 16}, {"JavaCallWrapper::_anchor", 0},
    {"Universe::_collectedHeap", STATIC_UNIVERSE}, {"CollectedHeap::_total_collections", 0},
    {"PerfMemory::_start", STATIC_ZERO}, {"PerfMemory::_top", STATIC_ZERO},
    // clang-format on
};

struct fake_method {
    uint64_t address, bytecodes, pool_cache, name_symbol;
};

struct fake_jvm {
    uint8_t bytes[FAKE_BYTES];
    struct saved_pages pages;
    uint64_t next_free;
    unsigned version;
    enum architecture architecture;
    const struct cpu *cpu;
    struct fake_method main, work, inner;
    uint64_t thread, work_sp, main_fp, entry_fp;

    struct reader *reader;
    struct chain chain;
    struct frame registers; // of the next sample
    uint64_t time_ns;
};

static inline void fake_put(struct fake_jvm *fake, uint64_t address, const void *data, size_t size)
{
    memcpy(fake->bytes + (address - FAKE_START), data, size);
}

#define WORD_ARRAY(...) (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__})
#define PUT_WORDS(fake, address, ...) fake_put(fake, address, WORD_ARRAY(__VA_ARGS__))
#define NEW_WORDS(fake, ...) fake_new(fake, WORD_ARRAY(__VA_ARGS__))

// What is allocated in a row lies in a row, if its size is a multiple of 16.
static inline uint64_t fake_new(struct fake_jvm *fake, const void *data, size_t size)
{
    uint64_t address = fake->next_free;
    fake->next_free += (size + 15) / 16 * 16;
    fake_put(fake, address, data, size);
    return address;
}

static inline uint64_t fake_text(struct fake_jvm *fake, const char *text)
{
    return fake_new(fake, text, strlen(text) + 1);
}

static inline uint64_t fake_symbol(struct fake_jvm *fake, const char *text)
{
    uint8_t bytes[64] = {[4] = (uint8_t)strlen(text)};
    memcpy(bytes + 6, text, bytes[4]);
    return fake_new(fake, bytes, sizeof bytes);
}

// Numbers below 191 take one byte.
static inline void fake_encode(const struct fake_jvm *fake, uint8_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        numbers[i] += fake->version >= 20;
}

static inline void fake_tables(struct fake_jvm *fake)
{
    uint64_t fields[COUNT_OF(fake_rows) + 1][4] = {0}, types[16][2] = {0};
    size_t field_count = 0, type_count = 0;
    for (const struct fake_row *row = fake_rows; row < fake_rows + COUNT_OF(fake_rows); row++) {
        if (row->only_in && row->only_in != fake->version)
            continue;
        uint64_t name = fake_text(fake, row->name);
        const char *colons = strstr(row->name, "::");
        if (!colons) {
            memcpy(types[type_count++], WORD_ARRAY(name, row->value));
            continue;
        }
        uint64_t end = name + (uint64_t)(colons - row->name);
        fake_put(fake, end, "", 1);
        memcpy(fields[field_count++],
               WORD_ARRAY(name, end + 2, row->value >= FAKE_START, row->value));
    }
    PUT_WORDS(fake, FAKE_STATICS, [EXPORT_FIELDS] = fake_new(fake, fields, sizeof fields),
              [EXPORT_FIELD_STRIDE] = 32, [EXPORT_FIELD_NAME] = 8, [EXPORT_FIELD_IS_STATIC] = 16,
              [EXPORT_FIELD_OFFSET] = 24, [EXPORT_FIELD_ADDRESS] = 24,
              [EXPORT_TYPES] = fake_new(fake, types, sizeof types), [EXPORT_TYPE_STRIDE] = 16,
              [EXPORT_TYPE_SIZE] = 8);
}

// Its pool has the three texts as entries 1 to 3, and the last names its source file.
static inline uint64_t fake_class(struct fake_jvm *fake, const char *name, const char *const *texts,
                                  uint64_t *ret_pool)
{
    uint64_t klass = NEW_WORDS(fake, fake_symbol(fake, name), 0, 0);
    uint64_t symbols[] = {fake_symbol(fake, texts[0]), fake_symbol(fake, texts[1]),
                          fake_symbol(fake, texts[2])};
    *ret_pool = NEW_WORDS(fake, klass, klass + 1, 4, 3, 0, symbols[0], symbols[1], symbols[2]);
    PUT_WORDS(fake, klass + 8, *ret_pool);
    return klass;
}

// It has 16 bytecodes, with the line `line` from index 0 and the next line from index 8.
static inline struct fake_method fake_method(struct fake_jvm *fake, const char *class_name,
                                             const char *name, uint8_t line)
{
    uint64_t pool;
    uint64_t klass =
        fake_class(fake, class_name, (const char *[]){name, "(I[[J)V", "App.java"}, &pool);
    uint64_t const_method = NEW_WORDS(fake, pool, 9, 1, 16, 1, 2, 0, 0, 0);
    uint8_t table[] = {0xff, 0, 2 * line, 8 << 3 | 1, 0};
    fake_encode(fake, table + 1, 2);
    fake_put(fake, const_method + 64, table, sizeof table);
    return (struct fake_method){.address = NEW_WORDS(fake, 0, const_method),
                                .bytecodes = const_method + 48,
                                .pool_cache = klass + 1,
                                .name_symbol = load_u64(fake->bytes + (pool + 40 - FAKE_START), 0)};
}

// Returns the address of its header.
static inline uint64_t fake_blob(struct fake_jvm *fake, uint64_t code, const char *name,
                                 uint64_t frame_bytes, uint64_t frame_complete)
{
    uint64_t block = code - FAKE_CODE_AT, header = block + 16, size = FAKE_BLOB_BYTES - 16;
    for (size_t i = 0; i < FAKE_BLOB_BYTES / FAKE_SEGMENT_BYTES; i++)
        fake_put(fake, FAKE_SEGMENT_MAP + (block - FAKE_CODE) / FAKE_SEGMENT_BYTES + i,
                 &(uint8_t){i}, 1);
    PUT_WORDS(fake, block, 0, true, fake_text(fake, name), size, frame_bytes / 8, frame_complete,
              fake->version == 17 ? code : code - header, code + 256 - header);
    return header;
}

struct fake_code {
    uint64_t address;
    const char *hex;
};

static const struct fake_code fake_x86_64_code[] = {
    // pop %rax; push $0; push %rax; enter; push %r13; push $0; push %rbx; jmp *(%r10,%rbx,8)
    {FAKE_ENTRY, "58 6a00 50 55 488bec 4155 6a00 53 41ff24da"},
    // nop; jmp *(%r10,%rbx,8); then a return: leave; pop %r13; mov %rbx, %rsp; jmp *%r13
    {FAKE_BYTECODE_HANDLER, "90 41ff24da c9 415d 488be3 41ffe5"},
    {FAKE_CALL_STUB_RETURN - 2, "ffd6"},
    {FAKE_COPY_ROUTINE, "55 488bec 90 c9 c3"},
    // A bang, the frame, two nops and a call; a push and a pop; the epilogue with its poll.
    {FAKE_WORK, "89842400c0feff 55 4883ec20 6690 90 e800000000 50 90 58 909090909090909090 "
                "4883c420 5d 493b6728 7700 c3"},
    {0},
};

static const struct fake_code fake_aarch64_code[] = {
    // sub sp, sp, #96; stp x29, x30, [sp, #80]; str x12, [sp, #56]; add x29, sp, #80;
    // stp x13, x13, [sp, #64]; br x9
    {FAKE_ENTRY, "ff8301d1 fd7b05a9 ec1f00f9 fd430191 ed3704a9 20011fd6"},
    {FAKE_BYTECODE_HANDLER, "1f2003d5 20011fd6"},
    {FAKE_CALL_STUB_RETURN - 4, "80003fd6"},
    // stp x29, x30, [sp, #-16]!; mov x29, sp; nop; mov sp, x29; ldp x29, x30, [sp], #16; ret
    {FAKE_COPY_ROUTINE, "fd7bbfa9 fd030091 1f2003d5 bf030091 fd7bc1a8 c0035fd6"},
    // nop; sub sp, sp, #48; stp x29, x30, [sp, #32]; nop; bl; ldp x29, x30, [sp, #32];
    // add sp, sp, #48; ret
    {FAKE_WORK, "1f2003d5 ffc300d1 fd7b02a9 1f2003d5 00000094 fd7b42a9 ffc30091 c0035fd6"},
    {0},
};

static inline void fake_instructions(struct fake_jvm *fake)
{
    const struct fake_code *code =
        fake->architecture == ARCH_X86_64 ? fake_x86_64_code : fake_aarch64_code;
    for (; code->hex; code++) {
        uint64_t address = code->address;
        for (const char *at = code->hex; *at; at += 2 + (at[2] == ' '))
            fake_put(fake, address++, &(uint8_t){strtoul((char[]){at[0], at[1], 0}, NULL, 16)}, 1);
    }
}

// The first 16 bytes are `work` at index 0. Up to the call's end is `inner` at 8, called from 8.
static inline void fake_nmethod(struct fake_jvm *fake, struct fake_method method, uint64_t id)
{
    uint64_t header = fake_blob(fake, FAKE_WORK, "nmethod", FAKE_FRAME_BYTES, 12);
    uint64_t metadata = FAKE_WORK + 256, scopes_at = metadata + 16, pcs = scopes_at + 16;
    uint8_t scopes[16] = {0, 0, 1, 1, 0, 1, 9, 4, 2, 9};
    fake_encode(fake, scopes, sizeof scopes);
    const uint64_t entries[] = {UINT32_MAX, 0, 16, 1, FAKE_AFTER_CALL - FAKE_WORK, 7};
    PUT_WORDS(fake, metadata, method.address, fake->inner.address);
    PUT_WORDS(fake, header + 48, method.address, id, 4, UINT32_MAX, FAKE_ORIG_PC_AT);
    if (fake->version == 17) {
        fake_put(fake, scopes_at, scopes, sizeof scopes);
        fake_put(fake, pcs, entries, sizeof entries);
        PUT_WORDS(fake, header + 88, FAKE_DEOPT_HANDLER, pcs - header, scopes_at, metadata - header,
                  pcs + sizeof entries - header);
        return;
    }
    uint64_t data = fake_new(fake, entries, sizeof entries);
    fake_new(fake, scopes, sizeof scopes);
    PUT_WORDS(fake, header + 88, FAKE_DEOPT_HANDLER - header, 0, sizeof entries, data,
              sizeof entries + sizeof scopes, metadata - 8, 24, 8);
}

static inline void fake_code_cache(struct fake_jvm *fake)
{
    uint64_t heap =
        NEW_WORDS(fake, FAKE_CODE, FAKE_CODE, FAKE_CODE + (240 << 20), FAKE_SEGMENT_MAP, 0, 0, 7);
    PUT_WORDS(fake, STATIC_HEAPS, NEW_WORDS(fake, 1, NEW_WORDS(fake, heap)));
    memset(fake->bytes + (FAKE_SEGMENT_MAP - FAKE_START), 0xff, 32);
    fake_blob(fake, FAKE_INTERPRETER, "Interpreter", 0, UINT16_MAX);
    PUT_WORDS(fake, FAKE_INTERPRETER, fake_text(fake, "method entry point (kind = zerolocals)"),
              128);
    PUT_WORDS(fake, FAKE_INTERPRETER + 128, fake_text(fake, "nop"), 128);
    PUT_WORDS(fake, STATIC_INTERPRETER, NEW_WORDS(fake, FAKE_INTERPRETER, 256));
    fake_blob(fake, FAKE_ROUTINES, "StubRoutines (1)", 0, UINT16_MAX);
    uint64_t list = 0;
    const char *const names[] = {"call_stub", "jint_arraycopy", "cont_returnBarrier"};
    for (uint64_t i = 0, start = FAKE_ROUTINES; i < COUNT_OF(names); i++, start += 64)
        list = NEW_WORDS(fake, list, 0, fake_text(fake, names[i]), start, start + 32);
    PUT_WORDS(fake, STATIC_ROUTINES, list);
    PUT_WORDS(fake, STATIC_CALL_STUB, FAKE_CALL_STUB_RETURN);
    fake_nmethod(fake, fake->work, 1);
    fake_instructions(fake);
}

// It has the two fields at the offsets 16 and 24.
static inline uint64_t fake_class_with_fields(struct fake_jvm *fake, const char *first,
                                              const char *second)
{
    uint64_t pool, klass = fake_class(fake, "C", (const char *[]){first, second, "C.java"}, &pool);
    const uint16_t array[] = {12, 0, 0, 1, 0, 0, 16 << 2 | 1, 0, 0, 2, 0, 0, 24 << 2 | 1, 0};
    uint8_t stream[] = {13, 0, 0, 0, 2, 0, 1, 0, 16, 0, 4, 9, 2, 0, 24, 0, 0};
    fake_encode(fake, stream + 4, 13);
    PUT_WORDS(fake, klass + 16,
              fake->version == 17 ? fake_new(fake, array, sizeof array)
                                  : fake_new(fake, stream, sizeof stream));
    return klass;
}

// Its name is "w", U+00E9 and U+1F600, in UTF-16.
static inline void fake_thread(struct fake_jvm *fake)
{
    PUT_WORDS(fake, STATIC_THREAD_CLASS, fake_class_with_fields(fake, "priority", "name"));
    PUT_WORDS(fake, STATIC_STRING_CLASS, fake_class_with_fields(fake, "value", "coder"));
    uint64_t characters = NEW_WORDS(fake, 0, UINT64_C(8) << 32, 0xde00d83d00e90077);
    uint64_t object = NEW_WORDS(fake, 0, 0, 0, NEW_WORDS(fake, 0, 0, characters, 1));
    fake->thread = NEW_WORDS(fake, NEW_WORDS(fake, FAKE_TID), NEW_WORDS(fake, object), 0, 0, 0);
    PUT_WORDS(fake, STATIC_THREADS, NEW_WORDS(fake, 1, NEW_WORDS(fake, fake->thread)));
}

// `main` is at the bytecode index 8.
static inline void fake_stack(struct fake_jvm *fake)
{
    fake->work_sp = FAKE_STACK + 256;
    uint64_t fp = fake->main_fp = fake->work_sp + FAKE_FRAME_BYTES + 96;
    fake->entry_fp = fp + 128;
    uint64_t pointer_at = fp + (uint64_t)(8 * fake->cpu->bytecode_pointer_slot);
    PUT_WORDS(fake, fake->work_sp + FAKE_FRAME_BYTES - 16, fp, FAKE_BYTECODE_HANDLER);
    PUT_WORDS(fake, pointer_at, fake->main.bytecodes + 8, 0, fake->main.pool_cache);
    PUT_WORDS(fake, fp - 24, fake->main.address, 0, fp + 32, fake->entry_fp, FAKE_CALL_STUB_RETURN);
    PUT_WORDS(fake, fake->entry_fp, 0, FAKE_NATIVE_CALLER);
}

static inline struct fake_jvm *fake_jvm_create(unsigned version, enum architecture architecture)
{
    struct fake_jvm *fake = xcalloc(1, sizeof *fake);
    fake->pages = (struct saved_pages){FAKE_START, fake->bytes, FAKE_BYTES};
    fake->next_free = FAKE_MALLOC;
    fake->version = version;
    fake->architecture = architecture;
    fake->cpu = architecture == ARCH_X86_64 ? &hotspot_x86_64 : &hotspot_aarch64;
    PUT_WORDS(fake, STATIC_VERSION, version);
    PUT_WORDS(fake, STATIC_UNIVERSE, STATIC_COLLECTIONS);
    fake->main = fake_method(fake, "pkg/App", "main", 10);
    fake->work = fake_method(fake, "pkg/App", "work", 20);
    fake->inner = fake_method(fake, "pkg/App$$Lambda+0x0000000800c01000", "inner", 30);
    fake_code_cache(fake);
    fake_thread(fake);
    fake_stack(fake);
    fake_tables(fake);
    struct reader_options options = {.reader = {.next_made_up_address = MADE_UP_ADDRESSES},
                                     .architecture = architecture,
                                     .memory = remote_memory_of_saved(&fake->pages, 1)};
    struct hotspot_library library = {.bss_start = FAKE_STATICS, .bss_end = STATIC_ZERO};
    for (size_t i = 0; i < EXPORT_COUNT; i++)
        library.exports[i] = FAKE_STATICS + 8 * i;
    fake->reader = hotspot_open_library(&options, &library);
    return fake;
}

static inline void fake_jvm_destroy(struct fake_jvm *fake)
{
    code_source_destroy(&fake->reader->source);
    free(fake);
}

static inline const struct frame_info *fake_native_info(struct rule_source *source,
                                                        uint64_t address, bool is_exact)
{
    static const struct frame_info facts[] = {{.is_code = false},
                                              {.is_code = true, .follows_call = true}};
    (void)source;
    return &facts[address == FAKE_NATIVE_CALLER && !is_exact];
}

// A sample with `registers`, at `time_ns`. Its copy of the stack begins at its stack pointer.
static inline struct runtime_walk fake_sample(struct fake_jvm *fake, uint64_t pc, uint64_t sp)
{
    static struct rule_source rules = {fake_native_info};
    fake->chain.count = 0;
    fake->registers.pc = pc;
    frame_set(&fake->registers, fake->cpu->sp, value_of(sp));
    return (struct runtime_walk){
        .arch = fake->architecture == ARCH_X86_64 ? &arch_x86_64 : &arch_aarch64,
        .rules = &rules,
        .tid = FAKE_TID,
        .time_ns = fake->time_ns,
        .stack = fake->bytes + (sp - FAKE_START),
        .stack_start = sp,
        .stack_bytes = FAKE_STACK + FAKE_STACK_BYTES - sp,
        .frame = fake->registers,
        .is_exact = true,
        .chain = &fake->chain,
    };
}
