// The input is steps that change a small CPython's memory, and read its stack in between.
#include "fuzz.h"

#include "../unit/fake_python.h"

enum step { SET_BYTE, SET_WORD, SET_POINTER, READ, STEP_COUNT };

static uint64_t take_address(struct cursor *input)
{
    return PYTHON_START + cursor_u16(input) % (PYTHON_BYTES - 8);
}

static void read_stack(struct fake_python *fake, uint64_t object)
{
    if (fake->reader->failure.kind || !fake_python_read(fake, PYTHON_TID, object))
        return;
    for (size_t i = 0; i < fake->stack.count; i++)
        if (fake->stack.frames[i].position >= python_function(fake, i)->size)
            abort();
    fake->reader->ops->thread_name(fake->reader, PYTHON_TID);
    cpython_attribute((struct cpython *)fake->reader, object, "inner");
}

void fuzz_cpython(struct cursor input, struct warnings *warnings)
{
    enum { MAX_STEPS = 64 };
    (void)warnings;
    struct fake_python *fake =
        fake_python_create(&cpython_releases[cursor_u8(&input) % cpython_release_count]);
    for (int i = 0; i < MAX_STEPS && cursor_left(&input); i++) {
        enum step step = cursor_u8(&input) % STEP_COUNT;
        uint64_t address = take_address(&input);
        if (step == READ)
            read_stack(fake, address);
        else if (step == SET_BYTE)
            python_put(fake, address, &(uint8_t){cursor_u8(&input)}, 1);
        else
            python_set(fake, address, step == SET_WORD ? cursor_u64(&input) : take_address(&input));
    }
    cpython_decode_lines(fake->layout.version, input, 1, &((struct cpython *)fake->reader)->lines);
    fake_python_destroy(fake);
}
