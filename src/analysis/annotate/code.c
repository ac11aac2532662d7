#include "analysis/annotate/private.h"
#include "base/search.h"
#include "binary/demangle.h"
#include "profile/place.h"
#include "space/reader.h"

#include <inttypes.h>

static bool resolve_symbol(struct module *module, uint64_t offset, struct native_place *ret)
{
    CLEANUP(arena_free) struct arena unused = {0};
    module_resolve(module, offset, false, &unused, ret);
    return ret->gap == GAP_NONE;
}

struct code_place place_of_location(const struct profile *profile, const struct location *location)
{
    if (location->is_in_code) {
        uint64_t start = space_code(profile->replay.space, location->code).address;
        return (struct code_place){start, location->address - start};
    }
    struct native_place place;
    if (location->module && resolve_symbol(location->module, location->offset, &place))
        return (struct code_place){place.symbol.svma, place.svma - place.symbol.svma, place.symbol};
    return (struct code_place){.offset = location->address};
}

// A jitdump does not tell Thumb from ARM. Most ARM instructions have the condition "always" in
// their top four bits.
static bool looks_like_thumb(const struct machine_code *code)
{
    size_t unconditional = 0;
    for (size_t top_byte = 3; top_byte < code->size; top_byte += 4)
        unconditional += code->bytes[top_byte] >> 4 == 0xe;
    return code->address % 4 || unconditional * 3 < code->size / 4;
}

static void load_generated(struct machine_code *code)
{
    struct space *space = code->profile->replay.space;
    struct jit_code loaded = space_code(space, code->location->code);
    code->size = loaded.size;
    if (!space_describe(space, loaded.id, CODE_ALL, &code->arena, &code->generated)) {
        code->generated = (struct code_details){0};
        code->missing = "its jitdump can no longer be read";
        return;
    }
    code->size = code->generated.size;
    code->bytes = code->generated.bytes;
    if (code->generated.architecture)
        code->architecture = code->generated.architecture;
    code->is_thumb = code->architecture == ARCH_ARM && code->bytes && looks_like_thumb(code);
    if (is_made_up_address(loaded.address))
        code->missing = "it is interpreted, and each offset is a place in its bytecode";
    else if (!code->bytes)
        code->missing = loaded.source->timing == TIMING_EXACT
                            ? "the runtime did not log this code's bytes"
                            : "a perf map names code but holds no bytes; a jitdump does";
}

static void load_native(struct machine_code *code, const struct symbol *symbol)
{
    struct module *module = code->location->module;
    const struct module_layout *layout = module_layout(module);
    code->size = symbol->size;
    code->is_thumb = symbol->is_thumb;
    if (layout)
        code->architecture = layout->architecture;
    if (module_function_code(module, symbol, &code->arena, &code->native))
        code->bytes = code->native.bytes;
    else if (code->location->tier == TIER_KERNEL)
        code->missing = "the kernel's code is not recorded";
    else
        code->missing = "neither the recording nor a binary here holds its bytes; "
                        "--symfs DIR says where the binary is";
}

void machine_code_load(struct machine_code *code, const struct profile *profile,
                       const struct location *location)
{
    struct code_place place = place_of_location(profile, location);
    *code = (struct machine_code){.profile = profile,
                                  .location = location,
                                  .address = place.start,
                                  .architecture = profile->log->architecture};
    if (location->is_in_code)
        load_generated(code);
    else if (place.symbol.name)
        load_native(code, &place.symbol);
    else
        code->missing = "the input does not say where its code is";
}

static const struct source_range *range_at(const struct function_code *code, uint64_t svma)
{
    size_t before = count_before(i, code->range_count, code->ranges[i].svma <= svma);
    return before ? &code->ranges[before - 1] : NULL;
}

void machine_code_locate(struct machine_code *code, struct string_pool *strings,
                         struct annotated_instruction *instruction)
{
    const struct code_details *generated = &code->generated;
    const struct code_position *position =
        code_position_at(generated, instruction->address - code->address);
    const struct source_range *range = range_at(&code->native, instruction->address);
    const char *file = NULL, *inlined = NULL;
    if (position) {
        instruction->line = position->line;
        file = position->file ? position->file : generated->function.file;
        if (position->inlined < generated->inline_count) {
            inlined = generated->inlines[position->inlined].function.name;
            file = position->file;
        }
    } else if (range && range->frame_count) {
        instruction->line = range->frames->line;
        file = range->frames->file;
        if (range->frame_count > 1 && range->frames->symbol)
            inlined = demangle(range->frames->symbol, &code->arena).name;
    }
    instruction->file = instruction->line ? pool_text(strings, file) : NULL;
    instruction->inlined = pool_text(strings, inlined);
}

// A place in other code. `name` is NULL if it is unknown.
struct target {
    const char *name;
    uint64_t offset;
};

static struct target native_target(struct machine_code *code, uint64_t svma)
{
    struct module *module = code->location->module;
    struct symbol symbol;
    if (module_symbol_starting_at(module, svma, &symbol))
        return (struct target){demangle(symbol.name, &code->arena).name};
    uint64_t offset;
    struct native_place place;
    if (!module_code_offset(module, svma, &offset) || !resolve_symbol(module, offset, &place))
        return (struct target){0};
    return (struct target){demangle(place.symbol.name, &code->arena).name,
                           place.svma - place.symbol.svma};
}

// The bytes are those of the moment of loading, so targets are looked up at that moment.
static struct target generated_target(struct machine_code *code, uint64_t address)
{
    struct space *space = code->profile->replay.space;
    struct jit_code loaded = space_code(space, code->location->code);
    struct owner owner = space_owner(space, loaded.process, address, loaded.from_ns);
    struct place place = place_of_owner(space, &owner, address, false, &code->arena);
    return (struct target){place.function.is_ambiguous ? NULL : place.function.name, place.offset};
}

const char *machine_code_name_target(struct machine_code *code,
                                     const struct instruction *instruction,
                                     struct string_pool *strings)
{
    struct target target = code->location->is_in_code ? generated_target(code, instruction->target)
                                                      : native_target(code, instruction->target);
    if (!target.name || !target.offset)
        return pool_text(strings, target.name);
    // A constant that points into the middle of a function may do so by chance.
    if (instruction->flow == FLOW_NEXT)
        return NULL;
    return pool_format(strings, "%s+0x%" PRIx64, target.name, target.offset);
}
