// The input is steps that change a small JVM's memory, and sample it in between.
#include "fuzz.h"

#include "../unit/fake_jvm.h"
#include "event/clock.h"

enum step { SET_BYTE, SET_WORD, SET_POINTER, SET_REGISTER, WAIT, SAMPLE, STEP_COUNT };

static uint64_t take_address(struct cursor *input)
{
    return FAKE_START + cursor_u16(input) % (FAKE_BYTES - 8);
}

static void sample(struct fake_jvm *fake, struct cursor *input)
{
    struct runtime_step *step = fake->reader->step;
    struct code_source *source = &fake->reader->source;
    uint64_t pc = take_address(input);
    struct runtime_walk walk =
        fake_sample(fake, pc, FAKE_STACK + cursor_u16(input) % FAKE_STACK_BYTES);
    walk.is_exact = cursor_u8(input) & 1;
    if (step->owns(step, pc, walk.time_ns))
        step->walk(step, &walk);
    if (step->resume(step, &walk) && step->owns(step, walk.frame.pc, walk.time_ns))
        step->walk(step, &walk);
    source->ops->look_up(source, pc, walk.time_ns);
    fake->reader->thread_name(fake->reader, FAKE_TID, walk.time_ns);
    vec_each (load, &source->events) {
        CLEANUP(arena_free) struct arena arena = {0};
        struct code_details details;
        source->ops->describe(source, load, CODE_ALL, &arena, &details);
        for (uint32_t i = 0; i < details.inline_count; i++)
            if (details.inlines[i].caller != NO_ID && details.inlines[i].caller >= i)
                abort();
    }
    source->events.count = 0;
}

void fuzz_hotspot(struct cursor input, struct warnings *warnings)
{
    enum { MAX_STEPS = 64 };
    (void)warnings;
    uint8_t kind = cursor_u8(&input);
    struct fake_jvm *fake =
        fake_jvm_create(kind & 1 ? 25 : 17, kind & 2 ? ARCH_AARCH64 : ARCH_X86_64);
    fake->time_ns = NS_PER_SECOND;
    for (int i = 0; i < MAX_STEPS && cursor_left(&input); i++) {
        enum step step = cursor_u8(&input) % STEP_COUNT;
        if (step == SAMPLE) {
            sample(fake, &input);
        } else if (step == WAIT) {
            fake->time_ns += cursor_u16(&input) * NS_PER_MS;
        } else if (step == SET_REGISTER) {
            unsigned number = cursor_u8(&input) % REGISTER_CFA;
            frame_set(&fake->registers, number, value_of(take_address(&input)));
        } else {
            uint64_t address = take_address(&input);
            uint64_t value = step == SET_BYTE   ? cursor_u8(&input)
                             : step == SET_WORD ? cursor_u64(&input)
                                                : take_address(&input);
            fake_put(fake, address, &value, step == SET_BYTE ? 1 : sizeof value);
        }
    }
    fake_jvm_destroy(fake);
}
