// The input is steps that change a small V8's memory, and sample it in between.
#include "fuzz.h"

#include "../unit/fake_v8.h"

enum step { SET_BYTE, SET_WORD, SET_POINTER, WAIT, SAMPLE, STEP_COUNT };

static uint64_t take_address(struct cursor *input)
{
    return FAKE_START + cursor_u16(input) % FAKE_USED_BYTES;
}

static void sample(struct fake_v8 *fake, struct cursor *input)
{
    struct v8 *v8 = fake->v8;
    const uint64_t codes[] = {fake->sparkplug, fake->maglev, fake->turbofan, fake->regexp,
                              fake->wasm};
    uint64_t pc = codes[cursor_u8(input) % COUNT_OF(codes)];
    struct v8_frame frame = fake_frame(fake);
    v8->time_ns += NS_PER_MS;
    v8_load_compilations(v8);
    v8_survey(v8);
    v8_code_at(v8, pc + cursor_u8(input), &frame);
    struct v8_function *function = v8_function_of_bytecode(v8, fake->bytecode, &frame);
    if (function)
        v8_load_interpreted(v8, function);
    vec_each (code, &v8->codes) {
        CLEANUP(arena_free) struct arena arena = {0};
        struct code_details details;
        v8_describe(&v8->reader.source, &(struct code_event){.key = (*code)->id}, CODE_ALL, &arena,
                    &details);
        for (uint32_t i = 0; i < details.inline_count; i++)
            if (details.inlines[i].caller != NO_ID && details.inlines[i].caller >= i)
                abort();
        for (uint32_t i = 0; i < details.position_count; i++)
            if ((i && details.positions[i].offset < details.positions[i - 1].offset) ||
                details.positions[i].inlined + 1 > details.inline_count)
                abort();
    }
}

void fuzz_v8(struct cursor input, struct warnings *warnings)
{
    enum { MAX_STEPS = 64 };
    (void)warnings;
    struct fake_v8 *fake = fake_v8_create();
    for (int i = 0; i < MAX_STEPS && cursor_left(&input); i++) {
        enum step step = cursor_u8(&input) % STEP_COUNT;
        if (step == SAMPLE) {
            sample(fake, &input);
        } else if (step == WAIT) {
            fake->v8->time_ns += cursor_u16(&input) * NS_PER_MS;
            v8_forget_freed(fake->v8);
        } else {
            uint64_t address = take_address(&input);
            uint64_t value = step == SET_BYTE   ? cursor_u8(&input)
                             : step == SET_WORD ? cursor_u64(&input)
                                                : take_address(&input);
            fake_put(fake, address, &value, step == SET_BYTE ? 1 : sizeof value);
        }
    }
    fake_v8_destroy(fake);
}
