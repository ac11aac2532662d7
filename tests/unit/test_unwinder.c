// The whole unwinder on binaries of other architectures, with hand-built stacks.
#include "testing.h"

#include "base/file.h"
#include "runtime/runtimes.h"
#include "unwind/unwinder.h"

#include <stdio.h>
#include <unistd.h>

enum { TEXT = 0x40000, TEXT_FILE_OFFSET = 0x1000, STACK = 0x7f0000, PID = 7 };

#define WORDS(...)                                                                                 \
    words_over((const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}) / 8)
#define SIGNED(address) ((address) | UINT64_C(0x5a) << 48)

struct fixture {
    char path[256];
    struct module_set *modules;
    struct space *space;
    struct unwinder *unwinder;
};

static int set_up(void **state)
{
    *state = xcalloc(1, sizeof(struct fixture));
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *f = *state;
    unwinder_destroy(f->unwinder);
    space_destroy(f->space);
    module_set_destroy(f->modules);
    unlink(f->path);
    free(f);
    return 0;
}

static void map_text(struct fixture *f, const char *path, uint64_t time_ns)
{
    space_apply(f->space,
                &(struct space_event){
                    .change = SPACE_MAPPING,
                    .pid = PID,
                    .tid = PID,
                    .time_ns = time_ns,
                    .mapping = {TEXT, 0x1000, TEXT_FILE_OFFSET, path, .is_executable = true},
                });
}

static struct fixture *load(void **state, const char *source, const char *target,
                            enum architecture kernel)
{
    if (system("command -v clang >/dev/null && command -v ld.lld >/dev/null") != 0)
        skip();
    struct fixture *f = *state;
    snprintf(f->path, sizeof f->path, "%s/jitsight-frames-XXXXXX", temporary_directory());
    close(mkstemp(f->path));
    AUTO_FREE char *command =
        xasprintf("clang --target=%s -fuse-ld=lld -nostdlib -static -Wl,-z,max-page-size=4096 "
                  "-Wl,-z,separate-code tests/programs/frames/%s.s -o '%s'",
                  target, source, f->path);
    assert_int_equal(system(command), 0);
    f->modules = module_set_create(&(struct module_search){0}, NULL);
    f->space = space_create(f->modules, runtimes);
    map_text(f, f->path, 0);
    f->unwinder = unwinder_create(f->space, kernel);
    return f;
}

static void assert_walk(struct fixture *f, struct sample_event sample, struct words expected,
                        enum walk_end end)
{
    struct words chain =
        unwinder_walk(f->unwinder, space_process(f->space, PID, sample.time_ns), &sample);
    for (size_t i = 0; i < MIN(chain.count, expected.count); i++)
        assert_int_equal(word_at(chain, i), word_at(expected, i));
    assert_int_equal(chain.count, expected.count + end);
    for (size_t i = expected.count; i < chain.count; i++)
        assert_int_equal(word_at(chain, i), CHAIN_WALK_END);
}

enum {
    A64_START = TEXT + 4,
    A64_SIGNED = TEXT + 0x110,
    A64_UNTABLED = TEXT + 0x210,
    A64_LEAF = TEXT + 0x300,
    A64_STUB = TEXT + 0x400,
    A64_SIGRETURN = TEXT + 0x500,
};

static const uint64_t aarch64_stack[10] = {STACK + 32, A64_SIGNED, [5] = SIGNED(A64_START)};

// `registers` are x29, x30, sp and pc. The stack is cut to start at sp.
static struct sample_event aarch64_sample(struct words registers)
{
    size_t skipped = word_at(registers, 2) - STACK;
    return (struct sample_event){.register_abi = REGISTERS_64,
                                 .register_mask = UINT64_C(0xf) << 29,
                                 .registers = registers,
                                 .stack = (const uint8_t *)aarch64_stack + skipped,
                                 .stack_bytes = (uint32_t)(sizeof aarch64_stack - skipped)};
}

TEST(aarch64_leaves_and_signed_addresses)
{
    struct fixture *f = load(state, "aarch64", "aarch64-linux-gnu", ARCH_AARCH64);
    for (uint64_t pc = A64_LEAF; pc <= A64_STUB; pc += 0x100)
        assert_walk(f, aarch64_sample(WORDS(STACK, A64_UNTABLED, STACK, pc)),
                    WORDS(CHAIN_USER, pc, A64_UNTABLED, A64_SIGNED, A64_START), WALK_COMPLETE);
    assert_walk(f, aarch64_sample(WORDS(0, SIGNED(A64_START), STACK + 80, TEXT + 0x104)),
                WORDS(CHAIN_USER, TEXT + 0x104, A64_START), WALK_COMPLETE);
}

TEST(aarch64_signatures_under_every_address_size)
{
    struct fixture *f = load(state, "aarch64", "aarch64-linux-gnu", ARCH_AARCH64);
    static const unsigned sizes[] = {36, 39, 42, 47, 48, 52};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        for (uint64_t code = 1; code < 100; code++) {
            uint64_t returned = A64_START | hash_pair(code, i) << sizes[i];
            assert_walk(f, aarch64_sample(WORDS(0, returned, STACK + 80, TEXT + 0x104)),
                        WORDS(CHAIN_USER, TEXT + 0x104, A64_START), WALK_COMPLETE);
        }
    }
}

TEST(aarch64_every_instruction_without_tables)
{
    struct fixture *f = load(state, "aarch64", "aarch64-linux-gnu", ARCH_AARCH64);
    static const uint64_t states[][4] = {
        {STACK + 32, A64_SIGNED, STACK + 32, TEXT + 0x200},
        {STACK + 32, A64_SIGNED, STACK, TEXT + 0x204},
        {STACK, A64_SIGNED, STACK, TEXT + 0x208},
        {STACK, A64_SIGNED, STACK, TEXT + 0x20c},
        {STACK, A64_UNTABLED, STACK, TEXT + 0x210},
        {STACK + 32, A64_SIGNED, STACK + 32, TEXT + 0x214},
    };
    for (size_t i = 0; i < COUNT_OF(states); i++)
        assert_walk(f, aarch64_sample(words_over(states[i], 4)),
                    WORDS(CHAIN_USER, states[i][3], A64_SIGNED, A64_START), WALK_COMPLETE);
}

TEST(aarch64_signal_in_a_leaf)
{
    struct fixture *f = load(state, "aarch64", "aarch64-linux-gnu", ARCH_AARCH64);
    enum { X29 = 39 + 29, FRAME_WORDS = 80, ABOVE = STACK + 8 * FRAME_WORDS };
    uint64_t stack[FRAME_WORDS + 6] = {
        [X29] = ABOVE, A64_SIGNED, ABOVE, A64_LEAF, [FRAME_WORDS + 1] = A64_START};
    struct sample_event sample = aarch64_sample(WORDS(0, A64_SIGRETURN, STACK, A64_LEAF));
    sample.stack = (const uint8_t *)stack;
    sample.stack_bytes = sizeof stack;
    assert_walk(f, sample,
                WORDS(CHAIN_USER, A64_LEAF, CHAIN_USER, A64_SIGRETURN, CHAIN_USER, A64_LEAF,
                      A64_SIGNED, A64_START),
                WALK_COMPLETE);
}

TEST(aarch64_kernel_sample_joins_the_chain)
{
    struct fixture *f = load(state, "aarch64", "aarch64-linux-gnu", ARCH_AARCH64);
    struct sample_event sample = aarch64_sample(WORDS(STACK, A64_UNTABLED, STACK, A64_LEAF));
    sample.mode = MODE_KERNEL;
    sample.stack_bytes = 16;
    sample.chain = WORDS(CHAIN_KERNEL, 0xffff000000001000);
    assert_walk(
        f, sample,
        WORDS(CHAIN_KERNEL, 0xffff000000001000, CHAIN_USER, A64_LEAF, A64_UNTABLED, A64_SIGNED),
        WALK_STACK_EXHAUSTED);
    sample.chain =
        WORDS(CHAIN_KERNEL, 0xffff000000001000, CHAIN_USER, A64_LEAF, A64_SIGNED, A64_START);
    assert_walk(f, sample,
                WORDS(CHAIN_KERNEL, 0xffff000000001000, CHAIN_USER, A64_LEAF, A64_UNTABLED,
                      A64_SIGNED, A64_START),
                WALK_COMPLETE);
}

TEST(a_rule_ends_with_its_mapping)
{
    struct fixture *f = load(state, "aarch64", "aarch64-linux-gnu", ARCH_AARCH64);
    struct sample_event early = aarch64_sample(WORDS(0, 0, STACK, TEXT)), late = early;
    late.time_ns = 2 * NS_PER_SECOND;
    assert_walk(f, late, WORDS(CHAIN_USER, TEXT), WALK_COMPLETE);
    map_text(f, "/no/such/library.so", NS_PER_SECOND);
    assert_walk(f, late, WORDS(CHAIN_USER, TEXT), WALK_NO_RULE);
    assert_walk(f, early, WORDS(CHAIN_USER, TEXT), WALK_COMPLETE);
}

TEST(arm_and_thumb_under_either_kernel)
{
    enum { START = TEXT + 4, UNTABLED = TEXT + 0x10c, THUMB = TEXT + 0x206, LEAF = TEXT + 0x300 };
    struct fixture *f = load(state, "arm", "armv7a-linux-gnueabihf", ARCH_ARM);
    const uint32_t stack[] = {0, 0, 0, UNTABLED, 0, START};
    struct sample_event sample = {
        .register_abi = REGISTERS_32,
        .register_mask = unwind_register_mask(ARCH_ARM),
        .registers = WORDS(STACK + 8, STACK + 16, 0, STACK, THUMB | 1, LEAF),
        .stack = (const uint8_t *)stack,
        .stack_bytes = sizeof stack,
    };
    assert_walk(f, sample, WORDS(CHAIN_USER, LEAF, THUMB, UNTABLED, START), WALK_COMPLETE);

    unwinder_destroy(f->unwinder);
    f->unwinder = unwinder_create(f->space, ARCH_AARCH64);
    sample.register_mask = unwind_register_mask(ARCH_AARCH64);
    // x7 to x13, x19, x20, x22, x29, and the link register, sp and pc
    sample.registers =
        WORDS(STACK + 8, 0, 0, 0, STACK + 16, 0, 0, 0, 0, 0, 0, THUMB | 1, STACK, LEAF);
    assert_walk(f, sample, WORDS(CHAIN_USER, LEAF, THUMB, UNTABLED, START), WALK_COMPLETE);
}

TEST(x86_under_a_64_bit_kernel)
{
    enum {
        START = TEXT + 5,
        UNTABLED = TEXT + 0x108,
        REALIGNED = TEXT + 0x205,
        LEAF = TEXT + 0x300
    };
    struct fixture *f = load(state, "x86", "i686-linux-gnu", ARCH_X86_64);
    const uint32_t stack[] = {0, REALIGNED, STACK + 28, STACK + 28, 0, 0, UNTABLED, 0, START};
    struct sample_event sample = {
        .register_abi = REGISTERS_32,
        .register_mask = 7 << 6, // bp, sp, ip
        .registers = WORDS(STACK + 12, STACK, LEAF),
        .stack = (const uint8_t *)stack,
        .stack_bytes = sizeof stack,
    };
    assert_walk(f, sample, WORDS(CHAIN_USER, LEAF, REALIGNED, UNTABLED, START), WALK_COMPLETE);
}

#define WITH_FIXTURE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_FIXTURE(aarch64_leaves_and_signed_addresses),
        WITH_FIXTURE(aarch64_every_instruction_without_tables),
        WITH_FIXTURE(aarch64_signatures_under_every_address_size),
        WITH_FIXTURE(aarch64_signal_in_a_leaf),
        WITH_FIXTURE(aarch64_kernel_sample_joins_the_chain),
        WITH_FIXTURE(a_rule_ends_with_its_mapping),
        WITH_FIXTURE(arm_and_thumb_under_either_kernel),
        WITH_FIXTURE(x86_under_a_64_bit_kernel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
