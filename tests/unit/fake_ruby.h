// A small Ruby. Its method Cart#sum has called the C method Cart#each, and that a block.
#pragma once

#include "fake_process.h"

#include "runtime/ruby/ruby.h"

enum { RUBY_WORDS = 600, RUBY_STACK = FAKE_START + FAKE_BYTES - 1024 };

struct fake_ruby {
    struct fake_process *process;
    const struct ruby_layout *layout;
    uint64_t context, tags[3];      // the second is not vm_exec's
    uint64_t frame, body, bytecode; // of the block
};

static inline uint64_t ruby_string(const struct fake_ruby *ruby, const char *text)
{
    uint64_t length = strlen(text);
    uint64_t flags = TYPE_STRING | (ruby->layout->has_length_in_flags ? length << 14 : 0);
    uint64_t string = FAKE_OBJECT(ruby->process, 64, flags, 0, length);
    fake_put(ruby->process, string + ruby->layout->string_text, text, length);
    return string;
}

// Its three lines begin at positions 0, 9 and 570.
static inline uint64_t ruby_iseq(struct fake_ruby *ruby, const char *label, uint32_t line)
{
    struct fake_process *fake = ruby->process;
    const struct ruby_layout *layout = ruby->layout;
    ruby->bytecode = fake_take(fake, 8);
    ruby->body = FAKE_OBJECT(fake, 192, (uint64_t)RUBY_WORDS << 32, ruby->bytecode);
    uint64_t location[] = {ruby_string(ruby, "/a.rb"), ruby_string(ruby, "sum"),
                           ruby_string(ruby, label), layout->has_fixnum_line ? 2 * line + 1 : line};
    fake_put(fake, ruby->body + layout->body_location, location, sizeof location);
    const uint64_t ones = UINT64_C(0x0102040810204081);
    uint64_t index = FAKE_OBJECT(fake, 208, ones, 2 * ones, 2 * ones, 2 * ones, 2 * ones, 2 * ones);
    fake_set(fake, index + 48 + 80 + 16, 1 << (570 - 54 - 512));
    uint64_t lines[] = {fake_take(fake, 40), 0, 3, index};
    for (uint32_t i = 0; i < 3; i++)
        fake_set_u32(fake, lines[0] + (uint64_t)i * layout->line_bytes, line + i);
    fake_put(fake, ruby->body + layout->body_lines, lines, sizeof lines);
    return FAKE_OBJECT(fake, 40, KIND_ISEQ, 0, ruby->body);
}

// The ids 1 and 2 are "__classpath__" and "each".
static inline uint64_t ruby_class(const struct fake_ruby *ruby, uint64_t vm)
{
    struct fake_process *fake = ruby->process;
    uint64_t class = FAKE_OBJECT(fake, 160, TYPE_CLASS | UINT64_C(1) << 32);
    uint64_t name = ruby_string(ruby, "Cart");
    if (ruby->layout->class_names == CLASS_NAMES_IN_TABLE) {
        uint64_t table = FAKE_OBJECT(fake, 56, 0, 0, 0, 0, 0, 1, FAKE_OBJECT(fake, 24, 0, 1, name));
        fake_set(fake, class + 24, FAKE_OBJECT(fake, 16, 0, table));
    } else if (ruby->layout->class_names == CLASS_NAMES_IN_SHAPE) {
        fake_set(fake, vm + ruby->layout->vm_shapes, FAKE_OBJECT(fake, 64, 0, 0, 0, 0, 0, 1, 1));
        fake_set(fake, class + 32, FAKE_OBJECT(fake, 8, name));
    } else {
        fake_set(fake, class + ruby->layout->class_path, name);
    }
    return class;
}

// Returns the address of its environment.
static inline uint64_t ruby_push(struct fake_ruby *ruby, uint64_t iseq, uint64_t holder,
                                 uint64_t outer, uint64_t flags)
{
    uint64_t environment = FAKE_OBJECT(ruby->process, 24, holder, outer, flags) + 16;
    uint64_t frame[] = {iseq ? ruby->bytecode + 80 : 0, 0, iseq, 0, environment};
    fake_put(ruby->process, ruby->frame -= ruby->layout->frame_bytes, frame, sizeof frame);
    fake_set(ruby->process, ruby->context + 16, ruby->frame);
    return environment;
}

static inline struct fake_ruby fake_ruby_create(const struct ruby_layout *layout)
{
    struct fake_process *fake = fake_process_create();
    struct fake_ruby ruby = {.process = fake, .layout = layout};
    uint64_t names = fake_take(fake, 1024);
    fake_set(fake, names + 16, ruby_string(&ruby, "__classpath__"));
    fake_set(fake, names + 32, ruby_string(&ruby, "each"));
    fake_set(fake, names + UINT64_C(16) * '+', ruby_string(&ruby, "+"));
    names = FAKE_OBJECT(fake, 40, TYPE_ARRAY, 0, 128, 0, names);
    names = FAKE_OBJECT(fake, 24, TYPE_ARRAY | 1 << 13 | 1 << 15, 0, names);
    fake->symbols[0].name = "rb_memory_view_exported_object_registry";
    fake->symbols[0].address = FAKE_OBJECT(fake, 16, 0, names);
    fake->symbols[1].name = "ruby_version";
    fake->symbols[1].address = fake_text(fake, layout->series);
    fake_put(fake, fake->symbols[1].address + strlen(layout->series), ".1", 2);

    uint64_t vm = fake_take(fake, 512), thread = FAKE_OBJECT(fake, 64, 0, 0, 0, 0, vm);
    uint64_t frames = fake_take(fake, 512);
    ruby.frame = frames + 512;
    for (size_t i = 0; i < 3; i++) {
        ruby.tags[i] = RUBY_STACK + 64 + 128 * i;
        uint64_t tag[] = {
            0, i == 1 ? 0 : 4, 0, i == 1 ? 0x222 : 0x111, 0, 0, 0, i == 2 ? 0 : ruby.tags[i] + 128};
        fake_put(fake, ruby.tags[i], tag, sizeof tag);
    }
    ruby.context = FAKE_OBJECT(fake, 256, frames, 64, 0, ruby.tags[0]);
    fake_set(fake, thread + layout->thread_ec, ruby.context);
    fake_set(fake, ruby.context + layout->ec_thread, thread);
    fake_set(fake, ruby.context + layout->ec_stack_start, RUBY_STACK + 1024);
    fake_set(fake, ruby.context + layout->ec_stack_start + 16, 1024);
    fake_set(fake, RUBY_STACK + 24, ruby.context);
    fake->registers[0] = RUBY_STACK;

    uint64_t class = ruby_class(&ruby, vm), each = FAKE_OBJECT(fake, 40, 0, 0, 0, 0, 2);
    uint64_t entry = FAKE_OBJECT(fake, 40, KIND_METHOD_ENTRY, 0, 0, 0, class);
    uint64_t method =
        ruby_push(&ruby, ruby_iseq(&ruby, "sum", 10),
                  FAKE_OBJECT(fake, 16, KIND_SPECIAL_VARIABLES, entry), 0, 0x11110023);
    ruby_push(&ruby, 0, FAKE_OBJECT(fake, 40, KIND_METHOD_ENTRY, 0, each, 0, class), 0, 0x55550083);
    ruby_push(&ruby, ruby_iseq(&ruby, "block in sum", 20), 0, method | 1, 0x22220021);
    fake->reader = ruby_open_reader(&fake->target);
    return ruby;
}
