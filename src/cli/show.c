#include "cli/show.h"

#include "cli/console.h"

bool show_view(struct call *call, const struct view *view, const struct quality *quality)
{
    struct result_stream result;
    result_open(&result, call);
    if (option_given(call, "json")) {
        struct json json = {.out = result.terminal.out};
        json_begin_object(&json, NULL);
        json_profile_heading(&json, view->profile);
        view->write_json(&json, view);
        json_quality(&json, quality);
        json_end_object(&json);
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
