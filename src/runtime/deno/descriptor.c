#include "runtime/deno/reader.h"
#include "runtime/grammar.h"
#include "runtime/v8/names.h"

const struct runtime deno_runtime = {
    .name = "Deno",
    .binaries = {"deno"},
    .activities = &v8_activities,
    .open_reader = deno_open,
    .grammar = v8_parse_name,
    .builtin_files = "ext:",
    .debug_address_bias = ELF_HEADER_BIAS,
    .naming_remedy =
        "set `DENO_V8_FLAGS=--perf-prof,--interpreted-frames-native-stack`" AS_RECORD_DOES,
    .command = {.programs = "deno", JAVASCRIPT_COMMAND},
};
