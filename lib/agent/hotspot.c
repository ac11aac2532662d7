#include "hotspot.h"

#include "vm_structs.h"

#include <string.h>

enum { FREE_SEGMENT = 0xff, MAX_CODE_HEAPS = 16 };

static int32_t int_at(const void *base, size_t offset)
{
    int32_t value;
    memcpy(&value, (const char *)base + offset, sizeof value);
    return value;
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
    struct lookup lookup = lookup_open((void *)(*vm)->GetEnv);
    struct hotspot hotspot = find_layout(&lookup);
    lookup_close(&lookup);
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
