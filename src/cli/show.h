// Showing a view of one profile: its heading, what the view says, and how far it can be trusted.
#pragma once

#include "cli/command.h"
#include "output/text/quality.h"

struct view {
    const struct profile *profile;
    const void *result;
    size_t limit; // on rows
    void (*write_json)(struct json *json, const struct view *view);
    void (*write_text)(const struct terminal *terminal, const struct view *view);
};

// On standard output: as JSON with --json, else as text.
bool show_view(struct call *call, const struct view *view, const struct quality *quality);

// From an option such as --limit, where 0 is no limit and gives SIZE_MAX. Without the option, text
// has `text_default` and JSON `json_default`.
bool option_limit(struct call *call, const char *name, size_t text_default, size_t json_default,
                  size_t *ret);
