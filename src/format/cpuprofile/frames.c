#include "format/cpuprofile/frames.h"

#include "base/text.h"

static void state_activity(struct named_frame *frame, enum activity activity)
{
    *frame = (struct named_frame){.symbol = frame->symbol,
                                  .outer = frame->outer,
                                  .kind = FRAME_JIT,
                                  .is_function_name = true,
                                  .tier = TIER_NATIVE,
                                  .states_activity = true,
                                  .activity = activity};
}

bool describe_pseudo_frame(struct named_frame *frame)
{
    static const struct {
        const char *name;
        enum activity activity;
    } rows[] = {
        {"(garbage collector)", ACTIVITY_GC},
        {"(idle)", ACTIVITY_BLOCKED},
        {"(program)", ACTIVITY_NATIVE}, // no JavaScript was on the stack
        {"(root)", ACTIVITY_NATIVE},
        // As Datadog's pprof package renames the first and the third.
        {"Garbage Collection", ACTIVITY_GC},
        {"Node.js", ACTIVITY_NATIVE},
    };
    for (size_t i = 0; frame->symbol && !frame->file && i < COUNT_OF(rows); i++) {
        if (text_equal(frame->symbol, rows[i].name)) {
            state_activity(frame, rows[i].activity);
            return true;
        }
    }
    return false;
}

void describe_script_frame(struct named_frame *frame, bool has_place, struct string_pool *strings)
{
    frame->kind = FRAME_JIT;
    frame->is_function_name = true;
    if (describe_pseudo_frame(frame))
        return;
    bool is_builtin = frame->symbol && !frame->file && !has_place;
    const char *pattern = is_builtin ? after_prefix(frame->symbol, "RegExp:") : NULL;
    if (is_builtin && *frame->symbol == '/') // as Bun writes them
        pattern = frame->symbol;
    if (pattern) {
        frame->symbol =
            pool_format(strings, "RegExp:%s", pattern + (*pattern == ' ')); // as in a jitdump
        frame->tier = TIER_REGEXP;
    } else if (is_builtin) {
        state_activity(frame, ACTIVITY_NATIVE);
    } else if (!frame->symbol) {
        frame->symbol = pool_text(strings, "(anonymous)");
    }
}
