#include "hotspot.h"

#include <dlfcn.h>
#include <string.h>

enum { FREE_SEGMENT = 0xff, MAX_CODE_HEAPS = 16 };

// Looks things up in one libjvm.so. A miss sets `failed`, which sticks.
struct lookup {
    void *library;
    bool failed;
};

static const char *pointer_at(const void *base, size_t offset)
{
    const char *value;
    memcpy(&value, (const char *)base + offset, sizeof value);
    return value;
}

static int32_t int_at(const void *base, size_t offset)
{
    int32_t value;
    memcpy(&value, (const char *)base + offset, sizeof value);
    return value;
}

static size_t exported_number(struct lookup *lookup, const char *symbol)
{
    const uint64_t *value = dlsym(lookup->library, symbol);
    lookup->failed |= !value;
    return value ? *value : 0;
}

static const char *exported_table(struct lookup *lookup, const char *symbol)
{
    const char *const *table = dlsym(lookup->library, symbol);
    lookup->failed |= !table || !*table;
    return lookup->failed ? NULL : *table;
}

// The field's row in the table of structures, or NULL.
static const char *find_field(struct lookup *lookup, const char *type, const char *field)
{
    size_t stride = exported_number(lookup, "gHotSpotVMStructEntryArrayStride");
    size_t type_at = exported_number(lookup, "gHotSpotVMStructEntryTypeNameOffset");
    size_t field_at = exported_number(lookup, "gHotSpotVMStructEntryFieldNameOffset");
    const char *row = exported_table(lookup, "gHotSpotVMStructs");
    for (; row && stride && pointer_at(row, type_at); row += stride)
        if (strcmp(pointer_at(row, type_at), type) == 0 &&
            strcmp(pointer_at(row, field_at), field) == 0)
            return row;
    return NULL;
}

// Where one column of the field's row is.
static const void *field_column(struct lookup *lookup, const char *type, const char *field,
                                const char *column)
{
    static const uint64_t zero;
    size_t column_at = exported_number(lookup, column);
    const char *row = find_field(lookup, type, field);
    lookup->failed |= !row;
    return row ? (const void *)(row + column_at) : &zero;
}

static size_t field_offset(struct lookup *lookup, const char *type, const char *field)
{
    return *(const uint64_t *)field_column(lookup, type, field,
                                           "gHotSpotVMStructEntryOffsetOffset");
}

static const void *field_address(struct lookup *lookup, const char *type, const char *field)
{
    return pointer_at(field_column(lookup, type, field, "gHotSpotVMStructEntryAddressOffset"), 0);
}

static const char *field_type(struct lookup *lookup, const char *type, const char *field)
{
    return pointer_at(field_column(lookup, type, field, "gHotSpotVMStructEntryTypeStringOffset"),
                      0);
}

static size_t type_size(struct lookup *lookup, const char *type)
{
    size_t stride = exported_number(lookup, "gHotSpotVMTypeEntryArrayStride");
    size_t name_at = exported_number(lookup, "gHotSpotVMTypeEntryTypeNameOffset");
    size_t size_at = exported_number(lookup, "gHotSpotVMTypeEntrySizeOffset");
    const char *row = exported_table(lookup, "gHotSpotVMTypes");
    for (; row && type && stride && pointer_at(row, name_at); row += stride)
        if (strcmp(pointer_at(row, name_at), type) == 0)
            return *(const uint64_t *)(row + size_at);
    lookup->failed = true;
    return 0;
}

// Where the value of a boolean -XX flag is, or NULL.
static const bool *find_flag(struct lookup lookup, const char *name)
{
    const char *const *flags = field_address(&lookup, "JVMFlag", "flags");
    const size_t *count = field_address(&lookup, "JVMFlag", "numFlags");
    size_t name_at = field_offset(&lookup, "JVMFlag", "_name");
    size_t value_at = field_offset(&lookup, "JVMFlag", "_addr");
    size_t stride = type_size(&lookup, "JVMFlag");
    for (size_t i = 0; !lookup.failed && flags && count && i < *count; i++) {
        const char *flag = *flags + i * stride;
        if (pointer_at(flag, name_at) && strcmp(pointer_at(flag, name_at), name) == 0)
            return (const bool *)pointer_at(flag, value_at);
    }
    return NULL;
}

static struct hotspot find_layout(struct lookup *lookup)
{
    // Both were renamed between releases.
    bool has_new_array = find_field(lookup, "GrowableArrayBase", "_len");
    bool is_relative = !find_field(lookup, "CodeBlob", "_code_begin");
    return (struct hotspot){
        .code_heaps = field_address(lookup, "CodeCache", "_heaps"),
        .array_length = field_offset(
            lookup, has_new_array ? "GrowableArrayBase" : "GenericGrowableArray", "_len"),
        .array_items = field_offset(lookup, "GrowableArray<int>", "_data"),
        .heap_memory = field_offset(lookup, "CodeHeap", "_memory"),
        .heap_segment_map = field_offset(lookup, "CodeHeap", "_segmap"),
        .heap_segment_shift = field_offset(lookup, "CodeHeap", "_log2_segment_size"),
        .space_low = field_offset(lookup, "VirtualSpace", "_low"),
        .space_high = field_offset(lookup, "VirtualSpace", "_high"),
        .block_header_bytes = type_size(lookup, "HeapBlock"),
        .code_start =
            field_offset(lookup, "CodeBlob", is_relative ? "_code_offset" : "_code_begin"),
        .is_code_start_relative = is_relative,
        .level = field_offset(lookup, "nmethod", "_comp_level"),
        .level_bytes = type_size(lookup, field_type(lookup, "nmethod", "_comp_level")),
        .uses_jvmci = find_flag(*lookup, "UseJVMCICompiler"),
    };
}

struct hotspot hotspot_find(JavaVM *vm)
{
    Dl_info jvm;
    struct lookup lookup = {0};
    if (dladdr((void *)(*vm)->GetEnv, &jvm))
        lookup.library = dlopen(jvm.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (!lookup.library)
        return (struct hotspot){0};
    struct hotspot hotspot = find_layout(&lookup);
    dlclose(lookup.library);
    bool is_sound = !lookup.failed && (hotspot.level_bytes == 1 || hotspot.level_bytes == 4);
    return is_sound ? hotspot : (struct hotspot){0};
}

// The start of the block that holds `code`, or NULL. A heap's map has a byte for each segment,
// which says how many segments to step back.
static const char *find_block(const struct hotspot *hotspot, const char *heap, const char *code)
{
    const char *low = pointer_at(heap, hotspot->heap_memory + hotspot->space_low);
    const char *high = pointer_at(heap, hotspot->heap_memory + hotspot->space_high);
    const char *map = pointer_at(heap, hotspot->heap_segment_map + hotspot->space_low);
    const char *map_end = pointer_at(heap, hotspot->heap_segment_map + hotspot->space_high);
    int32_t shift = int_at(heap, hotspot->heap_segment_shift);
    if (code < low || code >= high || shift < 3 || shift > 16)
        return NULL;
    size_t segment = (size_t)(code - low) >> shift;
    if (segment >= (size_t)(map_end - map))
        return NULL;
    for (uint8_t back; (back = (uint8_t)map[segment]); segment -= back)
        if (back == FREE_SEGMENT || back > segment)
            return NULL;
    return low + (segment << shift);
}

// Whether the header at `blob` lies before the code, and says that its code starts just there.
static bool is_header_of(const struct hotspot *hotspot, const char *blob, const char *code)
{
    if (blob + hotspot->level + hotspot->level_bytes > code ||
        blob + hotspot->code_start + sizeof(void *) > code)
        return false;
    return hotspot->is_code_start_relative ? int_at(blob, hotspot->code_start) == code - blob
                                           : pointer_at(blob, hotspot->code_start) == code;
}

// The method's compilation level, or -1.
static int find_level(const struct hotspot *hotspot, const char *code)
{
    const char *heaps = hotspot->code_heaps ? *hotspot->code_heaps : NULL;
    int32_t count = heaps ? int_at(heaps, hotspot->array_length) : 0;
    for (int32_t i = 0; i < count && count <= MAX_CODE_HEAPS; i++) {
        const char *heap = pointer_at(pointer_at(heaps, hotspot->array_items), i * sizeof heap);
        const char *block = find_block(hotspot, heap, code);
        const char *blob = block ? block + hotspot->block_header_bytes : NULL;
        if (blob && is_header_of(hotspot, blob, code))
            return hotspot->level_bytes == 1 ? (uint8_t)blob[hotspot->level]
                                             : int_at(blob, hotspot->level);
    }
    return -1;
}

void hotspot_set_tier(const struct hotspot *hotspot, struct jitsight_code *code)
{
    enum { TOP_LEVEL = 4 };
    static const struct {
        enum jitsight_tier tier;
        const char *name;
    } levels[TOP_LEVEL + 1] = {
        {JITSIGHT_TIER_STUB, "native wrapper"}, {JITSIGHT_TIER_BASELINE, "C1"},
        {JITSIGHT_TIER_BASELINE, "C1"},         {JITSIGHT_TIER_BASELINE, "C1"},
        {JITSIGHT_TIER_OPTIMIZED, "C2"},
    };
    int level = find_level(hotspot, code->address);
    if (level < 0 || level > TOP_LEVEL)
        return;
    bool is_jvmci = level == TOP_LEVEL && hotspot->uses_jvmci && *hotspot->uses_jvmci;
    code->tier = levels[level].tier;
    code->tier_name = is_jvmci ? "JVMCI" : levels[level].name;
}
