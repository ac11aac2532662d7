// A small PHP. Its script iterates over the generator `outer`, which delegates to `inner`, and that
// is in the internal function `md5`.
#pragma once

#include "fake_process.h"

#include "runtime/php/php.h"

struct fake_php {
    struct fake_process *process;
    const struct php_layout *layout;
    uint64_t name, function, instructions, frame; // of `inner`
    uint64_t globals, main_frame;
};

static inline uint64_t php_string(struct fake_process *fake, const char *text)
{
    uint64_t string = FAKE_OBJECT(fake, 64, (uint64_t)TYPE_STRING << 32, 0, strlen(text));
    fake_put(fake, string + STRING_TEXT, text, strlen(text));
    return string;
}

// Its frame is on the second of its three lines, each of which has one instruction.
static inline uint64_t php_frame(struct fake_php *php, const char *name, uint64_t class,
                                 uint32_t line, uint64_t previous)
{
    struct fake_process *fake = php->process;
    php->name = name ? php_string(fake, name) : 0;
    php->function = FAKE_OBJECT(fake, 256, KIND_USER, php->name, class);
    php->instructions = fake->next;
    for (uint32_t i = 0; i < 3; i++)
        fake_set(fake, fake_take(fake, INSTRUCTION_BYTES) + INSTRUCTION_LINE, line + i);
    fake_set_u32(fake, php->function + php->layout->function_count, 3);
    fake_set(fake, php->function + php->layout->function_instructions, php->instructions);
    fake_set(fake, php->function + php->layout->function_file, php_string(fake, "/a.php"));
    fake_set_u32(fake, php->function + php->layout->function_first_line, line);
    fake_set_u32(fake, php->function + php->layout->function_last_line, line + 2);
    return php->frame = FAKE_OBJECT(fake, 80, php->instructions + INSTRUCTION_BYTES, 0, 0,
                                    php->function, 0, CALL_TOP, previous);
}

static inline struct fake_php fake_php_create(const struct php_layout *layout, const char *server)
{
    struct fake_process *fake = fake_process_create();
    struct fake_php php = {.process = fake, .layout = layout, .globals = fake_take(fake, 1024)};
    uint64_t core = FAKE_OBJECT(fake, 96, (uint64_t)layout->api << 32);
    fake_set(fake, core + MODULE_VERSION, fake_text(fake, layout->series));
    fake->symbols[0].name = "executor_globals";
    fake->symbols[0].address = php.globals;
    fake->symbols[1].name = "module_registry";
    fake->symbols[1].address = FAKE_OBJECT(fake, 32, 0, 0, FAKE_OBJECT(fake, 8, core), 1);
    fake->symbols[2].name = "sapi_module";
    fake->symbols[2].address = FAKE_OBJECT(fake, 8, fake_text(fake, server));

    php.main_frame = php_frame(&php, NULL, 0, 1, 0);
    uint64_t generator = fake_take(fake, 256), delegate = fake_take(fake, 256);
    fake_set(fake, generator + layout->generator_frame, php_frame(&php, "outer", 0, 10, 0));
    fake_set(fake, generator + layout->generator_delegate, delegate);
    uint64_t stand_in = FAKE_OBJECT(fake, 80, 0, 0, 0, 0, generator, TYPE_OBJECT, php.main_frame);
    php_frame(&php, "inner", FAKE_OBJECT(fake, 16, 0, php_string(fake, "A\\B")), 20, stand_in);
    uint64_t md5 = FAKE_OBJECT(fake, 24, KIND_INTERNAL, php_string(fake, "md5"));
    fake_set(fake, php.globals + layout->globals_frame,
             FAKE_OBJECT(fake, 80, 0, 0, 0, md5, 0, 0, php.frame));
    fake->reader = php_open_reader(&fake->target);
    return php;
}
