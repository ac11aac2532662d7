// A process of a few pages, in which a test lays out an interpreter's structures.
#pragma once

#include "base/text.h"
#include "runtime/heap_reader.h"

enum { FAKE_START = 0x100000, FAKE_BYTES = 0x10000, FAKE_PID = 77 };

struct fake_process {
    struct heap_target target;
    uint8_t bytes[FAKE_BYTES];
    struct saved_pages pages;
    uint64_t next;
    struct {
        const char *name;
        uint64_t address;
    } symbols[4];
    uint64_t registers[3]; // sp, r14 and r15
    uint64_t time_ns;
    struct heap_reader *reader;
    struct heap_stack stack;
    struct buffer spelled;
};

static inline void fake_put(struct fake_process *fake, uint64_t address, const void *data,
                            size_t size)
{
    memcpy(fake->bytes + (address - FAKE_START), data, size);
}

static inline void fake_set(struct fake_process *fake, uint64_t address, uint64_t value)
{
    fake_put(fake, address, &value, sizeof value);
}

static inline void fake_set_u32(struct fake_process *fake, uint64_t address, uint32_t value)
{
    fake_put(fake, address, &value, sizeof value);
}

static inline uint64_t fake_take(struct fake_process *fake, size_t size)
{
    return (fake->next += size) - size;
}

// An object that starts with these words.
#define FAKE_OBJECT(fake, size, ...)                                                               \
    fake_object(fake, size, (const uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

static inline uint64_t fake_object(struct fake_process *fake, size_t size, const uint64_t *words,
                                   size_t bytes)
{
    uint64_t address = fake_take(fake, size);
    fake_put(fake, address, words, bytes);
    return address;
}

static inline uint64_t fake_text(struct fake_process *fake, const char *text)
{
    uint64_t address = fake_take(fake, 32);
    fake_put(fake, address, text, strlen(text));
    return address;
}

static inline struct remote_symbol fake_find_symbol(const struct heap_target *target,
                                                    const char *name)
{
    const struct fake_process *fake = (const struct fake_process *)target;
    for (size_t i = 0; i < COUNT_OF(fake->symbols); i++)
        if (fake->symbols[i].name && text_equal(fake->symbols[i].name, name))
            return (struct remote_symbol){fake->symbols[i].address, 8};
    return (struct remote_symbol){0};
}

static inline struct fake_process *fake_process_create(void)
{
    struct fake_process *fake = xcalloc(1, sizeof *fake);
    fake->pages = (struct saved_pages){FAKE_START, fake->bytes, FAKE_BYTES};
    fake->next = FAKE_START;
    fake->target = (struct heap_target){.architecture = ARCH_X86_64,
                                        .memory = remote_memory_of_saved(&fake->pages, 1),
                                        .functions = heap_functions_create(),
                                        .find_symbol = fake_find_symbol};
    return fake;
}

static inline void fake_process_destroy(struct fake_process *fake)
{
    fake->reader->ops->destroy(fake->reader);
    remote_memory_close(fake->target.memory);
    heap_functions_destroy(fake->target.functions);
    buffer_free(&fake->spelled);
    free(fake);
}

// The stack, a millisecond later: "name:line" for each frame, and '|' after a group. Or "unread".
static inline const char *fake_read(struct fake_process *fake)
{
    struct sample_event sample = {.time_ns = fake->time_ns += 1000000,
                                  .pid = FAKE_PID,
                                  .tid = FAKE_PID,
                                  .register_mask = 1 << 7 | 3 << 22,
                                  .registers = words_over(fake->registers, 3)};
    struct heap_stack *stack = &fake->stack;
    stack->count = stack->is_cut = 0;
    if (fake->reader->failure.kind ||
        !fake->reader->ops->read(fake->reader,
                                 &(struct heap_thread){.tid = FAKE_PID, .sample = &sample}, stack))
        return "unread";
    fake->spelled.count = 0;
    for (const struct heap_frame *frame = stack->frames; frame < stack->frames + stack->count;
         frame++) {
        const struct heap_function *function =
            heap_functions_at(fake->target.functions, frame->function);
        if (frame->position >= function->size)
            abort();
        uint32_t after = function->line_count;
        while (after && function->lines[after - 1].position > frame->position)
            after--;
        buffer_format(&fake->spelled, "%s:%u%s", function->name.name,
                      after ? function->lines[after - 1].line : 0, frame->ends_group ? "|" : " ");
    }
    return buffer_text(&fake->spelled);
}
