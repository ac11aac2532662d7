// A toy runtime's reader, through the seams that real ones use. Its "binary" is this program.
#include "testing.h"

#include "event/clock.h"
#include "live/readers.h"
#include "os/proc.h"
#include "os/remote_memory.h"
#include "unwind/runtime_step.h"
#include "unwind/unwinder.h"

#include <unistd.h>

// Its frames are two words: the address of a function's name, and the return address.
enum { INTERPRETER = 0x1000, COMPILED = 0x2000, UNREADABLE = 0x3000, STACK = 0x7f0000 };

static struct toy {
    struct reader reader;
    struct runtime_step step;
    struct remote_memory *memory;
    uint64_t bias;
    int openings;
} toy;

static bool describe(struct code_source *source, const struct code_event *load,
                     enum code_parts parts, struct arena *arena, struct code_details *ret)
{
    (void)source, (void)parts;
    char *name = arena_alloc(arena, 16);
    *ret = (struct code_details){.raw_name = name, .size = load->size};
    return remote_memory_read_text(toy.memory, load->key, name, 16);
}

static uint64_t look_up(struct code_source *source, uint64_t address, uint64_t time_ns)
{
    (void)source;
    if (address >> 12 == COMPILED >> 12)
        reader_load(&toy.reader, COMPILED, 0x1000, (uintptr_t) "compiled", time_ns);
    return address >> 12 == UNREADABLE >> 12
               ? reader_load_made_up(&toy.reader, 1, (uintptr_t) "unread", time_ns)
               : address;
}

static bool owns(struct runtime_step *step, uint64_t address, uint64_t time_ns)
{
    (void)step, (void)time_ns;
    return address == INTERPRETER;
}

static enum walk_end step_over(struct runtime_step *step, struct runtime_walk *walk)
{
    (void)step;
    uint64_t *sp = &walk->frame.registers[walk->arch->registers.sp], name;
    if (!runtime_walk_read(walk, *sp, &name) || !runtime_walk_read(walk, *sp + 8, &walk->frame.pc))
        return WALK_STACK_EXHAUSTED;
    uint64_t address = reader_load_made_up(&toy.reader, 4, name, walk->time_ns);
    runtime_walk_append(walk, address + !walk->is_exact, walk->is_exact);
    walk->is_exact = false;
    *sp += 16;
    return walk->frame.pc ? WALK_UNTOLD : WALK_COMPLETE;
}

static void destroy(struct code_source *source)
{
    (void)source;
    remote_memory_close(toy.memory);
}

static struct reader *open_toy(const struct reader_options *options)
{
    static const struct code_source_ops ops = {
        .describe = describe, .destroy = destroy, .close_file = destroy, .look_up = look_up};
    toy = (struct toy){.reader = options->reader,
                       .step = {.owns = owns, .walk = step_over},
                       .memory = options->memory,
                       .bias = options->bias,
                       .openings = toy.openings + 1};
    toy.reader.source.ops = &ops;
    toy.reader.step = &toy.step;
    return &toy.reader;
}

static void assert_name(struct space *space, uint64_t address, const char *name)
{
    const struct process *process = space_process(space, (uint32_t)getpid(), 5);
    uint32_t id = space_owner(space, process, address, 5).code;
    assert_int_not_equal(id, NO_ID);
    CLEANUP(arena_free) struct arena arena = {0};
    struct code_details details;
    assert_true(space_describe(space, id, CODE_NAME, &arena, &details));
    assert_string_equal(details.function.name, name);
}

static void assert_samples_are_named(struct space *space)
{
    const struct process *process = space_process(space, (uint32_t)getpid(), 5);
    const uint64_t registers[] = {STACK, INTERPRETER}; // perf's numbers 7 and 8
    const uint64_t stack[] = {(uintptr_t) "inner", INTERPRETER, (uintptr_t) "outer", 0};
    struct sample_event sample = {.time_ns = 5,
                                  .ip = INTERPRETER,
                                  .register_abi = REGISTERS_64,
                                  .register_mask = 3 << 7,
                                  .registers = words_over(registers, 2),
                                  .stack = (const uint8_t *)stack,
                                  .stack_bytes = sizeof stack};
    struct unwinder *unwinder = unwinder_create(space, ARCH_X86_64);
    u64_vec scratch = {0};
    sample.chain = unwinder_walk(unwinder, process, &sample);
    ask_readers_about(space, process, &sample, &scratch);
    assert_int_equal(sample.chain.count, 3 + WALK_COMPLETE);
    assert_name(space, sample.ip, "inner");
    assert_name(space, word_at(sample.chain, 2) - 1, "outer");
    unwinder_destroy(unwinder);

    const uint64_t chain[] = {CHAIN_USER, COMPILED + 1, UNREADABLE + 0x1000};
    sample = (struct sample_event){.time_ns = 5, .ip = COMPILED + 1, .chain = words_over(chain, 3)};
    ask_readers_about(space, process, &sample, &scratch);
    assert_int_equal(sample.ip, COMPILED + 1);
    assert_name(space, sample.ip, "compiled");
    assert_name(space, word_at(sample.chain, 2) - 1, "unread");

    toy.reader.omits_frame_pointers = true;
    const uint64_t broken[] = {CHAIN_USER, INTERPRETER, COMPILED + 1, CHAIN_WALK_END};
    sample = (struct sample_event){.time_ns = 5, .chain = words_over(broken, 4)};
    ask_readers_about(space, process, &sample, &scratch);
    assert_int_equal(sample.chain.count, 3);
    assert_int_equal(word_at(sample.chain, 2), CHAIN_WALK_END);
    vec_free(&scratch);
}

TEST(a_reader_is_opened_once_and_names_what_is_sampled)
{
    static const struct runtime runtime = {
        .name = "Toy", .binaries = {"test_reader"}, .open_reader = open_toy};
    static const struct runtime *const list[] = {&runtime, NULL};
    extern const char __executable_start[];
    if (!remote_read_all(getpid(), (uintptr_t)&toy, &(char){0}, 1))
        skip(); // as under qemu-user
    struct module_set *modules = module_set_create(&(struct module_search){0}, NULL);
    struct space *space = space_create(modules, list);
    struct event_log log = {0};
    CLEANUP(proc_mappings_free) struct proc_mappings mappings = proc_mappings_read(getpid());
    vec_each (event, &mappings.all) {
        struct space_event change = {
            .change = SPACE_MAPPING, .pid = (uint32_t)getpid(), .mapping = *event};
        const struct mapping *mapping = space_apply(space, &change);
        for (int i = 0; mapping && mapping->module && i < 2; i++)
            open_reader_for(space, list, &log, &change, mapping, NULL);
    }
    assert_int_equal(toy.openings, 1);
    assert_int_equal(toy.bias, (uintptr_t)__executable_start);
    assert_samples_are_named(space);
    space_destroy(space);
    module_set_destroy(modules);
    event_log_free(&log);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reader_is_opened_once_and_names_what_is_sampled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
