#include "runtime/grammar.h"
#include "runtime/v8/names.h"

const struct runtime chromium_runtime = {
    .name = "Chromium",
    .binaries = {"chrome", "chromium", "chrome-headless-shell", "headless_shell", "msedge"},
    .activities = &v8_activities,
    .grammar = v8_parse_name,
    .debug_address_bias = ELF_HEADER_BIAS,
    .naming_remedy = "a renderer can write its names only outside its sandbox, which jitsight "
                     "leaves on; for pages that you trust, give the browser `--no-sandbox "
                     "--js-flags=--perf-prof`",
};
