#include "output/text/place.h"

#include "profile/profile.h"

#include <inttypes.h>

void json_source(struct json *json, const char *key, const char *file, uint32_t line)
{
    AUTO_FREE char *source = file && line ? xasprintf("%s:%" PRIu32, file, line) : NULL;
    json_string(json, key, source ? source : file);
}

void json_place_function(struct json *json, const struct place_function *function)
{
    json_string(json, "function", function->name ? function->name : UNKNOWN_NAME);
    json_source(json, "source", function->file, function->line);
    json_string(json, "library", function->library);
    json_string(json, "tier", tier_name(function->tier));
    json_string(json, "tier_word", function->tier_word);
    if (function->is_ambiguous)
        json_bool(json, "ambiguous", true);
}
