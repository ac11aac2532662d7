// `record --push`: its options, and what it says at the end.
#pragma once

#include "cli/command.h"
#include "push/push.h"
#include "record/record_command.h"

// The push, and what its options point to.
struct record_push {
    struct push *push; // NULL without --push
    VEC(struct label) labels;
    struct string_pool strings;
};

// Gives `options` a push's defaults, and its consumer. Free the result even on failure.
bool record_push_open(struct record_push *ret, struct call *call, struct record_options *options);
bool record_push_finish(struct record_push *record, bool is_quiet, struct error *err);
void record_push_free(struct record_push *record);
