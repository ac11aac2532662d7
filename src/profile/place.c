#include "profile/place.h"

#include "binary/demangle.h"
#include "profile/profile.h"
#include "runtime/runtimes.h"

static bool name_native(const struct mapping *mapping, bool with_source, struct arena *arena,
                        struct place *place)
{
    struct native_place native;
    module_resolve(mapping->module, mapping_offset(mapping, place->address), with_source, arena,
                   &native);
    place->function.library = module_identity(mapping->module)->path;
    place->offset = native.svma;
    if (native.gap)
        return false;
    struct native_role role = runtime_native_role(native.symbol.name);
    place->function.name = demangle(native.symbol.name, arena).name;
    place->function.tier = role.tier;
    place->function.tier_word = role.tier_word;
    place->offset -= native.symbol.svma;
    place->is_entry = !place->offset && !is_cold_part(native.symbol.name);
    if (native.frame_count) {
        const struct source_frame *outer = &native.frames[native.frame_count - 1];
        place->function.file = outer->declared_file;
        place->function.line = outer->declared_line;
        place->file = outer->file;
        place->line = outer->line;
    }
    return true;
}

static void name_generated(struct space *space, const struct owner *owner, bool with_source,
                           struct arena *arena, struct place *place)
{
    struct code_details details;
    if (!space_describe(space, owner->code, with_source ? CODE_POSITIONS : CODE_NAME, arena,
                        &details))
        return;
    place->function = (struct place_function){.name = details.function.name,
                                              .library = place->function.library,
                                              .file = details.function.file,
                                              .line = details.function.line,
                                              .tier = details.tier,
                                              .tier_word = details.tier_word,
                                              .is_ambiguous = owner->is_ambiguous};
    place->offset = place->address - space_code(space, owner->code).address;
    place->is_entry = !place->offset;
    // The line is that of the compiled function itself, whatever it has inlined there.
    const struct code_position *found = code_position_at(&details, place->offset);
    struct code_position position = found ? *found : (struct code_position){.inlined = NO_ID};
    while (code_leave_inlined(&details, &position))
        continue;
    place->file = position.file;
    place->line = position.line;
}

struct place place_of_owner(struct space *space, const struct owner *owner, uint64_t address,
                            bool with_source, struct arena *arena)
{
    bool is_in_binary = owner->mapping && owner->mapping->module;
    bool is_generated = !is_in_binary && (owner->mapping || owner->code != NO_ID);
    struct place place = {.function = {.library = is_generated ? JIT_LIBRARY : UNKNOWN_NAME,
                                       .tier = is_generated ? TIER_JIT : TIER_NATIVE},
                          .address = address,
                          .offset = address};
    if (!(is_in_binary && name_native(owner->mapping, with_source, arena, &place)) &&
        owner->code != NO_ID)
        name_generated(space, owner, with_source, arena, &place);
    return place;
}
