#include "runtime/hotspot/layout.h"

#include "base/map.h"
#include "base/text.h"

enum { MAX_ROWS = 8192, MAX_NAME_BYTES = 160, MAX_OFFSET = 1 << 16 };

const char *const hotspot_export_names[EXPORT_COUNT] = {
    [EXPORT_FIELDS] = "gHotSpotVMStructs",
    [EXPORT_FIELD_STRIDE] = "gHotSpotVMStructEntryArrayStride",
    [EXPORT_FIELD_TYPE_NAME] = "gHotSpotVMStructEntryTypeNameOffset",
    [EXPORT_FIELD_NAME] = "gHotSpotVMStructEntryFieldNameOffset",
    [EXPORT_FIELD_IS_STATIC] = "gHotSpotVMStructEntryIsStaticOffset",
    [EXPORT_FIELD_OFFSET] = "gHotSpotVMStructEntryOffsetOffset",
    [EXPORT_FIELD_ADDRESS] = "gHotSpotVMStructEntryAddressOffset",
    [EXPORT_TYPES] = "gHotSpotVMTypes",
    [EXPORT_TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
    [EXPORT_TYPE_NAME] = "gHotSpotVMTypeEntryTypeNameOffset",
    [EXPORT_TYPE_SIZE] = "gHotSpotVMTypeEntrySizeOffset",
};

// Names are "Type::field", or "Type" for its size. Releases have renamed some.
struct wanted {
    size_t place;
    const char *names[3];
    bool is_optional;
};

#define NEED(member, ...)                                                                          \
    {                                                                                              \
        .place = offsetof(struct hotspot_layout, member), .names = { __VA_ARGS__ }                 \
    }
#define MAYBE(member, ...)                                                                         \
    {                                                                                              \
        .place = offsetof(struct hotspot_layout, member), .names = {__VA_ARGS__},                  \
        .is_optional = true                                                                        \
    }

static const struct wanted wanted[] = {
    NEED(major_version, "Abstract_VM_Version::_vm_major_version"),
    NEED(interpreter, "AbstractInterpreter::_code"),
    NEED(call_stub_return, "StubRoutines::_call_stub_return_address"),
    NEED(flags, "JVMFlag::flags", "Flag::flags"),
    NEED(flag_count, "JVMFlag::numFlags", "Flag::numFlags"),
    NEED(flag.name, "JVMFlag::_name", "Flag::_name"),
    NEED(flag.value, "JVMFlag::_addr", "Flag::_addr"),
    NEED(flag.size, "JVMFlag", "Flag"),
    NEED(growable_array.length, "GrowableArrayBase::_len", "GenericGrowableArray::_len"),
    NEED(growable_array.items, "GrowableArray<int>::_data"),

    MAYBE(heap.only, "CodeCache::_heap"),
    MAYBE(heap.all, "CodeCache::_heaps"),
    NEED(heap.memory, "CodeHeap::_memory"),
    NEED(heap.segment_map, "CodeHeap::_segmap"),
    NEED(heap.segment_shift, "CodeHeap::_log2_segment_size"),
    NEED(heap.low, "VirtualSpace::_low"),
    NEED(heap.high, "VirtualSpace::_high"),
    NEED(heap.limit, "VirtualSpace::_high_boundary"),
    NEED(heap.block_size, "HeapBlock"),
    NEED(heap.block_is_used, "HeapBlock::Header::_used"),

    NEED(blob.name, "CodeBlob::_name"),
    NEED(blob.size, "CodeBlob::_size"),
    NEED(blob.frame_words, "CodeBlob::_frame_size"),
    NEED(blob.frame_complete, "CodeBlob::_frame_complete_offset"),
    MAYBE(blob.code_begin, "CodeBlob::_code_begin"),
    MAYBE(blob.code_offset, "CodeBlob::_code_offset"),
    NEED(blob.data_offset, "CodeBlob::_data_offset"),
    MAYBE(blob.relocation_size, "CodeBlob::_relocation_size"),
    MAYBE(blob.mutable_data, "CodeBlob::_mutable_data"),
    MAYBE(blob.mutable_size, "CodeBlob::_mutable_data_size"),

    NEED(nmethod.method, "nmethod::_method", "CompiledMethod::_method"),
    NEED(nmethod.compile_id, "nmethod::_compile_id"),
    NEED(nmethod.level, "nmethod::_comp_level"),
    NEED(nmethod.entry_bci, "nmethod::_entry_bci"),
    NEED(nmethod.osr_entry, "nmethod::_osr_entry_point"),
    NEED(nmethod.orig_pc_offset, "nmethod::_orig_pc_offset"),
    NEED(nmethod.stub_offset, "nmethod::_stub_offset"),
    NEED(nmethod.exception_offset, "nmethod::_exception_offset"),
    MAYBE(nmethod.deopt_begin[0], "CompiledMethod::_deopt_handler_begin"),
    MAYBE(nmethod.deopt_begin[1], "CompiledMethod::_deopt_mh_handler_begin"),
    MAYBE(nmethod.deopt_offset[0], "nmethod::_deopt_handler_offset", "nmethod::_deoptimize_offset"),
    MAYBE(nmethod.deopt_offset[1], "nmethod::_deopt_mh_handler_offset",
          "nmethod::_deoptimize_mh_offset"),
    MAYBE(nmethod.metadata_offset, "nmethod::_metadata_offset"),
    MAYBE(nmethod.scopes_begin, "CompiledMethod::_scopes_data_begin"),
    MAYBE(nmethod.scopes_offset, "nmethod::_scopes_data_offset"),
    NEED(nmethod.pcs_offset, "nmethod::_scopes_pcs_offset"),
    MAYBE(nmethod.dependencies_offset, "nmethod::_dependencies_offset"),
    MAYBE(nmethod.immutable_data, "nmethod::_immutable_data"),
    MAYBE(nmethod.immutable_size, "nmethod::_immutable_data_size"),
    NEED(pc_desc.pc_offset, "PcDesc::_pc_offset"),
    NEED(pc_desc.scope_offset, "PcDesc::_scope_decode_offset"),
    NEED(pc_desc.size, "PcDesc"),

    NEED(queue.buffer, "StubQueue::_stub_buffer"),
    NEED(queue.end, "StubQueue::_queue_end"),
    NEED(queue.codelet_size, "InterpreterCodelet::_size"),
    NEED(queue.codelet_name, "InterpreterCodelet::_description"),

    NEED(method.const_method, "Method::_constMethod"),
    NEED(method.constants, "ConstMethod::_constants"),
    NEED(method.words, "ConstMethod::_constMethod_size"),
    NEED(method.flags, "ConstMethod::_flags._flags", "ConstMethod::_flags"),
    NEED(method.code_size, "ConstMethod::_code_size"),
    NEED(method.name, "ConstMethod::_name_index"),
    NEED(method.signature, "ConstMethod::_signature_index"),
    NEED(method.header_size, "ConstMethod"),
    NEED(pool.holder, "ConstantPool::_pool_holder"),
    NEED(pool.cache, "ConstantPool::_cache"),
    NEED(pool.length, "ConstantPool::_length"),
    MAYBE(pool.source_file, "ConstantPool::_source_file_name_index"),
    NEED(pool.header_size, "ConstantPool"),
    NEED(klass.name, "Klass::_name"),
    NEED(klass.constants, "InstanceKlass::_constants"),
    MAYBE(klass.source_file, "InstanceKlass::_source_file_name_index"),
    MAYBE(klass.fields, "InstanceKlass::_fields"),
    MAYBE(klass.field_stream, "InstanceKlass::_fieldinfo_stream"),
    MAYBE(klass.thread, "vmClasses::_klasses[static_cast<int>(vmClassID::Thread_klass_knum)]",
          "SystemDictionary::_well_known_klasses[SystemDictionary::Thread_klass_knum]"),
    MAYBE(klass.string, "vmClasses::_klasses[static_cast<int>(vmClassID::String_klass_knum)]",
          "SystemDictionary::_well_known_klasses[SystemDictionary::String_klass_knum]"),
    NEED(symbol.length, "Symbol::_length"),
    NEED(symbol.body, "Symbol::_body"),

    MAYBE(thread.first, "Threads::_thread_list"),
    MAYBE(thread.next, "JavaThread::_next"),
    MAYBE(thread.list, "ThreadsSMRSupport::_java_thread_list"),
    MAYBE(thread.list_length, "ThreadsList::_length"),
    MAYBE(thread.list_items, "ThreadsList::_threads"),
    NEED(thread.os_thread, "Thread::_osthread", "JavaThread::_osthread"),
    NEED(thread.tid, "OSThread::_thread_id"),
    NEED(thread.object, "JavaThread::_threadObj"),
    NEED(thread.anchor, "JavaThread::_anchor"),
    NEED(anchor.sp, "JavaFrameAnchor::_last_Java_sp"),
    NEED(anchor.pc, "JavaFrameAnchor::_last_Java_pc"),
    NEED(anchor.fp, "JavaFrameAnchor::_last_Java_fp"),
    NEED(anchor.in_call_wrapper, "JavaCallWrapper::_anchor"),

    MAYBE(memory.base, "CompressedOops::_base", "CompressedOops::_narrow_oop._base",
          "Universe::_narrow_oop._base"),
    MAYBE(memory.shift, "CompressedOops::_shift", "CompressedOops::_narrow_oop._shift",
          "Universe::_narrow_oop._shift"),
    NEED(memory.heap, "Universe::_collectedHeap"),
    NEED(memory.collections, "CollectedHeap::_total_collections"),
    NEED(memory.counters, "PerfMemory::_start"),
    NEED(memory.counters_end, "PerfMemory::_top"),
};

struct table_reader {
    struct remote_memory *memory;
    uint64_t exports[EXPORT_COUNT]; // their values
    struct id_map places;           // a name's hash to its place in the layout
    struct hotspot_layout *layout;
};

static uint64_t *member_at(struct hotspot_layout *layout, size_t place)
{
    return (uint64_t *)((char *)layout + place);
}

static uint64_t hash_of(const char *name)
{
    return hash_bytes(name, strlen(name), 0);
}

static void take_value(struct table_reader *reader, const char *name, uint64_t value)
{
    uint32_t place = id_map_get(&reader->places, hash_of(name));
    if (place != NO_ID)
        *member_at(reader->layout, place) = value;
}

static bool read_name(struct table_reader *reader, uint64_t row, enum hotspot_export column,
                      char *ret)
{
    uint64_t text = remote_u64(reader->memory, row + reader->exports[column]);
    return remote_memory_read_text(reader->memory, text, ret, MAX_NAME_BYTES);
}

// Each table ends with a row that has no name.
static void read_tables(struct table_reader *reader)
{
    struct remote_memory *memory = reader->memory;
    const uint64_t *exports = reader->exports;
    char name[2 * MAX_NAME_BYTES + 2];
    uint64_t row = exports[EXPORT_FIELDS];
    for (size_t i = 0; i < MAX_ROWS && read_name(reader, row, EXPORT_FIELD_TYPE_NAME, name); i++) {
        read_name(reader, row, EXPORT_FIELD_NAME, stpcpy(name + strlen(name), "::"));
        if (remote_u32(memory, row + exports[EXPORT_FIELD_IS_STATIC]))
            take_value(reader, name, remote_u64(memory, row + exports[EXPORT_FIELD_ADDRESS]));
        else
            take_value(reader, name, remote_u64(memory, row + exports[EXPORT_FIELD_OFFSET]));
        row += exports[EXPORT_FIELD_STRIDE];
    }
    row = exports[EXPORT_TYPES];
    for (size_t i = 0; i < MAX_ROWS && read_name(reader, row, EXPORT_TYPE_NAME, name); i++) {
        take_value(reader, name, remote_u64(memory, row + exports[EXPORT_TYPE_SIZE]));
        row += exports[EXPORT_TYPE_STRIDE];
    }
}

// HotSpot had version numbers of its own until Java 9. Java 8 has 25.
static unsigned java_version(struct remote_memory *memory, const struct hotspot_layout *layout)
{
    unsigned major = remote_u32(memory, layout->major_version);
    if (layout->heap.only == ABSENT)
        return major;
    return major == 25 ? 8 : 7;
}

static bool check_layout(struct remote_memory *memory, struct hotspot_layout *layout,
                         struct error *err)
{
    // The tables are filled while the library is loaded, and these only after that.
    uint64_t heap = layout->heap.only != ABSENT ? layout->heap.only : layout->heap.all;
    if (!remote_u32(memory, layout->major_version) ||
        (heap != ABSENT && !remote_u64(memory, heap)) ||
        (heap == ABSENT && !remote_u64(memory, layout->call_stub_return)))
        return fail(err, ERR_ABSENT, "the JVM has not started");
    layout->version = java_version(memory, layout);
    if (layout->version < OLDEST_HOTSPOT || layout->version > NEWEST_HOTSPOT)
        return fail(err, ERR_UNSUPPORTED, "it is HotSpot %u, and only %d to %d can be read",
                    layout->version, OLDEST_HOTSPOT, NEWEST_HOTSPOT);
    for (const struct wanted *row = wanted; row < wanted + COUNT_OF(wanted); row++)
        if (!row->is_optional && *member_at(layout, row->place) == ABSENT)
            return fail(err, ERR_UNSUPPORTED, "this build of HotSpot %u does not describe %s",
                        layout->version, row->names[0]);
    uint64_t entry_bytes = layout->pc_desc.size;
    if (entry_bytes < 8 || entry_bytes > MAX_OFFSET ||
        layout->pc_desc.pc_offset > entry_bytes - 4 ||
        layout->pc_desc.scope_offset > entry_bytes - 4)
        return fail(err, ERR_UNSUPPORTED, "this build of HotSpot %u has an unknown PcDesc",
                    layout->version);
    return true;
}

bool hotspot_read_layout(struct remote_memory *memory, const struct hotspot_library *library,
                         struct hotspot_layout *ret, struct error *err)
{
    struct table_reader reader = {.memory = memory, .layout = ret};
    for (size_t i = 0; i < EXPORT_COUNT; i++)
        reader.exports[i] = remote_u64(memory, library->exports[i]);
    for (const struct wanted *row = wanted; row < wanted + COUNT_OF(wanted); row++) {
        *member_at(ret, row->place) = ABSENT;
        for (size_t i = 0; i < COUNT_OF(row->names) && row->names[i]; i++)
            *id_map_slot(&reader.places, hash_of(row->names[i])) = (uint32_t)row->place;
    }
    read_tables(&reader);
    id_map_free(&reader.places);
    return check_layout(memory, ret, err);
}

bool hotspot_flag(struct remote_memory *memory, const struct hotspot_layout *layout,
                  const char *name, bool fallback)
{
    uint64_t row = remote_u64(memory, layout->flags);
    uint64_t count = MIN(remote_u64(memory, layout->flag_count), MAX_ROWS);
    for (; count--; row += layout->flag.size) {
        char text[MAX_NAME_BYTES];
        remote_memory_read_text(memory, remote_u64(memory, row + layout->flag.name), text,
                                sizeof text);
        if (text_equal(text, name))
            return remote_u8(memory, remote_u64(memory, row + layout->flag.value));
    }
    return fallback;
}
