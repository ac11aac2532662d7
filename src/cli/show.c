#include "cli/show.h"

#include "cli/console.h"

bool show_view(struct call *call, const struct view *view, const struct quality *quality)
{
    struct result_stream result;
    result_open(&result, call);
    if (result.is_json) {
        json_profile_heading(&result.json, view->profile);
        view->write_json(&result.json, view);
        json_quality(&result.json, quality);
    } else {
        print_profile_heading(&result.terminal, view->profile);
        view->write_text(&result.terminal, view);
        print_quality(&result.terminal, quality, NOTABLE_SHARE);
    }
    return result_close(&result, call);
}

bool option_limit(struct call *call, const char *name, size_t text_default, size_t json_default,
                  size_t *ret)
{
    uint64_t limit = option_given(call, "json") ? json_default : text_default;
    if (!option_number(call, name, 0, UINT32_MAX, &limit))
        return false;
    *ret = limit ? (size_t)limit : SIZE_MAX;
    return true;
}
