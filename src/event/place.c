#include "event/place.h"

#include "base/text.h"

#include <inttypes.h>

void put_place_name(struct buffer *ret, const struct place *place)
{
    const struct place_function *function = &place->function;
    if (function->name)
        buffer_format(ret, "%s%s", function->name, function->is_ambiguous ? AMBIGUOUS_MARK : "");
    else if (place->offset != place->address)
        buffer_format(ret, "%s+0x%" PRIx64, path_basename(function->library), place->offset);
    else
        buffer_format(ret, "0x%" PRIx64, place->address);
}

void put_place_origin(struct buffer *ret, const struct place_function *function)
{
    bool is_native = function->tier == TIER_NATIVE;
    buffer_append(ret, is_native ? path_basename(function->library) : tier_name(function->tier));
    if (function->tier_word)
        buffer_format(ret, " (%s)", function->tier_word);
}

void put_place(struct buffer *ret, const struct place *place)
{
    put_place_name(ret, place);
    if (!place->function.name)
        return;
    buffer_format(ret, "+0x%" PRIx64, place->offset);
    if (place->file && place->line)
        buffer_format(ret, " at %s:%" PRIu32, path_basename(place->file), place->line);
    buffer_append(ret, place->function.tier == TIER_NATIVE ? " in " : ", ");
    put_place_origin(ret, &place->function);
}
