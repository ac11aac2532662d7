// The input is steps that change a small interpreter's memory, and read its stack in between.
#pragma once

#include "fuzz.h"

#include "../unit/fake_process.h"

static inline uint64_t take_fake_address(const struct fake_process *fake, struct cursor *input)
{
    // Its objects lie at the start, and its native stack at the end.
    enum { STACK_BYTES = 1024 };
    uint64_t offset = cursor_u16(input) % (fake->next - FAKE_START + STACK_BYTES - 8);
    return FAKE_START + (offset + FAKE_BYTES - STACK_BYTES) % FAKE_BYTES;
}

// Destroys the process.
static inline void fuzz_fake_process(struct fake_process *fake, struct cursor input)
{
    enum step { SET_BYTE, SET_WORD, SET_POINTER, READ, READ_LATER, STEP_COUNT };
    enum { MAX_STEPS = 64 };
    for (int i = 0; i < MAX_STEPS && cursor_left(&input); i++) {
        enum step step = cursor_u8(&input) % STEP_COUNT;
        uint64_t address = take_fake_address(fake, &input), word = address & ~UINT64_C(7);
        fake->time_ns += step == READ_LATER ? 1000000000 : 0;
        if (step == SET_BYTE)
            fake_put(fake, address, &(uint8_t){cursor_u8(&input)}, 1);
        else if (step == SET_WORD)
            fake_set(fake, word, cursor_u64(&input));
        else if (step == SET_POINTER)
            fake_set(fake, word, take_fake_address(fake, &input) & ~UINT64_C(7));
        else
            fake_read(fake);
    }
    fake_read(fake);
    fake_process_destroy(fake);
}
