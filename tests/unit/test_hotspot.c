// The HotSpot reader, on saved memory.
#include "testing.h"

#include "base/buffer.h"
#include "event/clock.h"
#include "fake_jvm.h"
#include "runtime/hotspot/unsigned5.h"

#define WORK "void pkg.App.work(int, long[][])"
#define INNER "void pkg.App$$Lambda/0x0000000800c01000.inner(int, long[][])"
#define MAIN "void pkg.App.main(int, long[][])"
#define CALLERS MAIN ":11 call_stub"

static struct fake_jvm *fake;
static struct buffer text;

static void start(unsigned version, enum architecture architecture)
{
    if (fake)
        fake_jvm_destroy(fake);
    fake = fake_jvm_create(version, architecture);
    fake->time_ns = NS_PER_SECOND;
}

static int finish(void **state)
{
    (void)state;
    fake_jvm_destroy(fake);
    buffer_free(&text);
    return 0;
}

#define for_each_jvm(i)                                                                            \
    for (int i = 0; i < 4 && (start(i % 2 ? 25 : 17, i / 2 ? ARCH_AARCH64 : ARCH_X86_64), true);   \
         i++)

static void set(unsigned number, uint64_t value)
{
    frame_set(&fake->registers, number, value_of(value));
}

static struct code_details details_at(uint64_t address, struct arena *arena, uint64_t *ret_offset)
{
    struct code_source *source = &fake->reader->source;
    struct code_details details = {.raw_name = "nothing"};
    *ret_offset = 0;
    vec_each (load, &source->events)
        if (address - load->address < load->size) {
            assert_true(source->ops->describe(source, load, CODE_ALL, arena, &details));
            *ret_offset = address - load->address;
        }
    return details;
}

// NAME[:LINE] for each frame, from the leaf on, with blanks between them.
static const char *chain_text(void)
{
    CLEANUP(arena_free) struct arena arena = {0};
    text.count = 0;
    for (size_t i = 0; i < fake->chain.count; i++) {
        bool is_exact = fake->chain.words[i] == CHAIN_USER;
        uint64_t offset;
        i += is_exact;
        struct code_details code = details_at(fake->chain.words[i] - !is_exact, &arena, &offset);
        const struct code_position *position = code_position_at(&code, offset);
        uint32_t line = position ? position->line : 0;
        for (uint32_t call = position ? position->inlined : NO_ID; call < code.inline_count;) {
            buffer_format(&text, " %s:%u", code.inlines[call].function.name, line);
            line = code.inlines[call].call_line;
            call = code.inlines[call].caller;
        }
        buffer_format(&text, " %s", code.raw_name);
        if (line)
            buffer_format(&text, ":%u", line);
    }
    return buffer_text(&text) + (text.count > 0);
}

static enum walk_end walk_from(struct runtime_walk *walk)
{
    struct runtime_step *step = fake->reader->step;
    assert_true(step->owns(step, walk->frame.pc, walk->time_ns));
    return step->walk(step, walk);
}

static void assert_walk(uint64_t pc, uint64_t sp, enum walk_end end, const char *frames)
{
    struct runtime_walk walk = fake_sample(fake, pc, sp);
    enum walk_end actual_end = walk_from(&walk);
    assert_string_equal(chain_text(), frames);
    assert_int_equal(actual_end, end);
    if (end != WALK_UNTOLD)
        return;
    assert_int_equal(walk.frame.pc, FAKE_NATIVE_CALLER);
    assert_int_equal(walk.frame.registers[fake->cpu->sp], fake->entry_fp + 16);
}

TEST(compiled_frames_have_lines_inlined_methods_tier_and_bytes)
{
    for_each_jvm(i)
    {
        assert_walk(FAKE_WORK + 12, fake->work_sp, WALK_UNTOLD, WORK ":20 " CALLERS);
        assert_walk(FAKE_WORK + 16, fake->work_sp, WALK_UNTOLD, INNER ":31 " WORK ":21 " CALLERS);
        CLEANUP(arena_free) struct arena arena = {0};
        uint64_t offset;
        struct code_details work = details_at(FAKE_WORK, &arena, &offset);
        assert_int_equal(work.tier, TIER_OPTIMIZED);
        assert_string_equal(work.positions[0].file, "pkg/App.java");
        assert_memory_equal(work.bytes, fake->bytes + (FAKE_WORK - FAKE_START), work.size);
        assert_int_equal(details_at(fake->chain.words[2], &arena, &offset).tier, TIER_INTERPRETER);
    }
}

// Where the frame is not, a return address that was left there must not be taken for the caller.
static void assert_leaves(const int (*places)[2], size_t count)
{
    uint64_t return_slot = fake->work_sp + FAKE_FRAME_BYTES - 8;
    for (uint64_t at = fake->work_sp - 16; at < return_slot - 8; at += 8)
        PUT_WORDS(fake, at, FAKE_AFTER_CALL);
    set(fake->cpu->fp, fake->main_fp);
    for (size_t i = 0; i < count; i++) {
        struct runtime_walk walk = fake_sample(fake, FAKE_WORK + (uint64_t)places[i][0],
                                               fake->work_sp + (uint64_t)places[i][1]);
        assert_int_equal(walk_from(&walk), WALK_UNTOLD);
        assert_int_equal(fake->chain.count, 4);
        assert_true(ends_with(chain_text(), " " CALLERS));
    }
}

TEST(each_instruction_of_a_compiled_method_leads_to_its_caller)
{
    // An offset in the code, and how far above the frame's the stack pointer is there.
    static const int x86_64[][2] = {{0, 40},  {7, 40},  {8, 32},  {12, 0}, {15, 0},
                                    {20, 0},  {21, -8}, {22, -8}, {23, 0}, {32, 0},
                                    {36, 32}, {37, 40}, {41, 40}, {43, 40}};
    static const int aarch64[][2] = {{0, 48}, {4, 48}, {8, 0},  {12, 0},
                                     {16, 0}, {20, 0}, {24, 0}, {28, 48}};
    start(17, ARCH_X86_64);
    assert_leaves(x86_64, COUNT_OF(x86_64));
    start(17, ARCH_AARCH64);
    set(fake->cpu->link, FAKE_BYTECODE_HANDLER);
    assert_leaves(aarch64, COUNT_OF(aarch64));
}

TEST(a_stub_has_its_own_name_and_leads_to_its_caller)
{
    const char *frames = "jint_arraycopy " INNER ":31 " WORK ":21 " CALLERS;
    for_each_jvm(i)
    {
        bool is_x86 = fake->architecture == ARCH_X86_64;
        uint64_t record = fake->work_sp - 16;
        PUT_WORDS(fake, record, 5, FAKE_AFTER_CALL);
        if (!is_x86)
            set(fake->cpu->link, FAKE_AFTER_CALL);
        set(fake->cpu->fp, 5);
        assert_walk(FAKE_COPY_ROUTINE, fake->work_sp - (is_x86 ? 8 : 0), WALK_UNTOLD, frames);
        assert_walk(FAKE_COPY_ROUTINE + (is_x86 ? 1 : 4), record, WALK_UNTOLD, frames);
        set(fake->cpu->fp, record);
        assert_walk(FAKE_COPY_ROUTINE + (is_x86 ? 4 : 8), record - 32, WALK_UNTOLD, frames);
    }
}

TEST(an_interpreted_leaf_takes_its_line_from_the_register)
{
    for_each_jvm(i)
    {
        set(fake->cpu->fp, fake->main_fp);
        set(fake->cpu->bytecode_pointer, fake->main.bytecodes + 7);
        assert_walk(FAKE_BYTECODE_HANDLER, fake->main_fp - 96, WALK_UNTOLD, MAIN ":10 call_stub");
        set(fake->cpu->bytecode_pointer, fake->work.bytecodes);
        assert_walk(FAKE_BYTECODE_HANDLER, fake->main_fp - 96, WALK_UNTOLD, CALLERS);
    }
}

TEST(a_method_that_is_entered_or_left_keeps_its_compiled_caller)
{
    start(17, ARCH_X86_64);
    const char *entered = MAIN ":10 " INNER ":31 " WORK ":21 " CALLERS;
    uint64_t sp = fake->work_sp - 32;
    set(fake->cpu->fp, fake->main_fp); // compiled code may leave it as it was
    set(fake->cpu->method, fake->main.address);
    set(fake->cpu->sender_sp[0], fake->work_sp);
    PUT_WORDS(fake, sp, FAKE_AFTER_CALL);
    assert_walk(FAKE_ENTRY, sp, WALK_UNTOLD, entered);
    set(fake->cpu->method, fake->work_sp); // which holds the caller's stack pointer on the way out
    assert_walk(FAKE_BYTECODE_HANDLER + 6, sp, WALK_UNTOLD,
                "interpreter return stub " INNER ":31 " WORK ":21 " CALLERS);

    start(17, ARCH_AARCH64);
    set(fake->cpu->fp, fake->main_fp);
    set(fake->cpu->method, fake->main.address);
    set(fake->cpu->sender_sp[0], fake->work_sp);
    set(fake->cpu->link, FAKE_AFTER_CALL);
    assert_walk(FAKE_ENTRY, sp, WALK_UNTOLD, entered);
}

TEST(an_adapter_goes_by_the_sender_sp_only_once_it_has_set_that)
{
    const char *frames = "I2C/C2I adapters " INNER ":31 " WORK ":21 " CALLERS;
    for_each_jvm(i)
    {
        bool is_x86 = fake->architecture == ARCH_X86_64;
        uint64_t adapter = FAKE_WORK + FAKE_BLOB_BYTES, sp = fake->work_sp - (is_x86 ? 8 : 0);
        unsigned sender_sp = fake->cpu->sender_sp[fake->version >= 20];
        fake_blob(fake, adapter, "I2C/C2I adapters", 0, UINT16_MAX);
        // A jump to the copy routine, as if a check had failed; then one through a register.
        fake_put(fake, adapter,
                 is_x86 ? "\xe9\x3b\xf8\xff\xff\xff\xe1" : "\x10\xfe\xff\x17\x00\x01\x1f\xd6", 8);
        if (is_x86)
            PUT_WORDS(fake, sp, FAKE_AFTER_CALL);
        else
            set(fake->cpu->link, FAKE_AFTER_CALL);
        // What older calls have left would lead past `main`.
        set(sender_sp, fake->work_sp + 16);
        PUT_WORDS(fake, fake->work_sp + FAKE_FRAME_BYTES, fake->entry_fp, FAKE_CALL_STUB_RETURN);
        assert_walk(adapter, sp, WALK_UNTOLD, frames);
        set(sender_sp, fake->work_sp);
        PUT_WORDS(fake, sp - 32, FAKE_AFTER_CALL);
        assert_walk(adapter + (is_x86 ? 5 : 4), sp - 32, WALK_UNTOLD, frames);
    }
}

TEST(a_stub_that_rethrows_has_the_caller_whose_address_it_pops)
{
    start(17, ARCH_X86_64);
    uint64_t stub = FAKE_WORK + FAKE_BLOB_BYTES, sp = fake->work_sp - 16;
    fake_blob(fake, stub, "_rethrow_Java", 0, UINT16_MAX);
    // call r10; pop rbp; pop rdx; jmp r10
    fake_put(fake, stub, "\x41\xff\xd2\x5d\x5a\x41\xff\xe2", 8);
    PUT_WORDS(fake, sp, 0, FAKE_AFTER_CALL);
    assert_walk(stub, sp, WALK_UNTOLD, "_rethrow_Java " INNER ":31 " WORK ":21 " CALLERS);
}

TEST(a_deoptimized_frame_keeps_its_place)
{
    for_each_jvm(i)
    {
        PUT_WORDS(fake, fake->work_sp + FAKE_ORIG_PC_AT, FAKE_AFTER_CALL);
        struct runtime_walk walk = fake_sample(fake, FAKE_DEOPT_HANDLER, fake->work_sp);
        walk.is_exact = false;
        assert_int_equal(walk_from(&walk), WALK_UNTOLD);
        assert_string_equal(chain_text(), INNER ":31 " WORK ":21 " CALLERS);
    }
}

TEST(a_stack_says_why_it_is_cut)
{
    start(25, ARCH_X86_64);
    struct runtime_walk walk = fake_sample(fake, FAKE_WORK + 12, fake->work_sp);
    walk.stack_bytes = FAKE_FRAME_BYTES + 16;
    assert_int_equal(walk_from(&walk), WALK_STACK_EXHAUSTED);
    assert_string_equal(chain_text(), WORK ":20");
    uint64_t return_slot = fake->work_sp + FAKE_FRAME_BYTES - 8;
    PUT_WORDS(fake, return_slot, FAKE_RETURN_BARRIER);
    assert_walk(FAKE_WORK + 12, fake->work_sp, WALK_FRAMES_ON_HEAP, WORK ":20");
    PUT_WORDS(fake, return_slot, FAKE_AFTER_CALL + 1);
    assert_walk(FAKE_WORK + 12, fake->work_sp, WALK_UNKNOWN_FRAME, WORK ":20");
}

TEST(a_frame_whose_slots_disagree_is_unread)
{
    start(17, ARCH_X86_64);
    PUT_WORDS(fake, fake->main_fp - 24, fake->work.address);
    assert_walk(FAKE_WORK + 12, fake->work_sp, WALK_UNTOLD,
                WORK ":20 " UNREAD_CODE_NAME " call_stub");
}

TEST(what_takes_the_place_of_unloaded_code_names_only_later_samples)
{
    for_each_jvm(i)
    {
        assert_walk(FAKE_WORK + 12, fake->work_sp, WALK_UNTOLD, WORK ":20 " CALLERS);
        PUT_WORDS(fake, STATIC_COLLECTIONS, 1);
        fake_put(fake, fake->main.name_symbol + 6, "next", 4);
        fake_nmethod(fake, fake_method(fake, "Other", "other", 40), 2);
        fake->time_ns += NS_PER_MS; // which may have been before the collection
        assert_walk(FAKE_WORK + 12, fake->work_sp, WALK_UNKNOWN_FRAME, UNREAD_CODE_NAME);
        fake->time_ns += NS_PER_MS;
        assert_walk(FAKE_WORK + 12, fake->work_sp, WALK_UNTOLD,
                    "void Other.other(int, long[][]):40 void pkg.App.next(int, long[][]):11 "
                    "call_stub");
    }
}

// A freed method stays readable until another takes its place, without any further collection.
TEST(a_method_that_may_be_dead_is_not_trusted_later)
{
    start(17, ARCH_X86_64);
    set(fake->cpu->fp, fake->main_fp);
    assert_walk(FAKE_BYTECODE_HANDLER, fake->main_fp - 96, WALK_UNTOLD, CALLERS);
    PUT_WORDS(fake, STATIC_COLLECTIONS, 1);
    fake->time_ns += NS_PER_MS;
    assert_walk(FAKE_BYTECODE_HANDLER, fake->main_fp - 96, WALK_UNTOLD, CALLERS);
    fake_put(fake, fake->main.name_symbol + 6, "next", 4);
    fake->time_ns += NS_PER_MS;
    assert_walk(FAKE_BYTECODE_HANDLER, fake->main_fp - 96, WALK_UNTOLD,
                "void pkg.App.next(int, long[][]):11 call_stub");
}

TEST(a_jvm_that_is_gone_costs_only_the_samples_that_need_it)
{
    start(25, ARCH_X86_64);
    assert_walk(FAKE_WORK + 12, fake->work_sp, WALK_UNTOLD, WORK ":20 " CALLERS);
    fake->pages.size = 0;
    assert_string_equal(chain_text(), WORK ":20 " CALLERS);
    fake->time_ns += 10 * NS_PER_SECOND;
    assert_walk(FAKE_WORK + 12, fake->work_sp, WALK_UNKNOWN_FRAME, UNREAD_CODE_NAME);
}

TEST(an_anchor_leads_past_native_code_only_while_the_stack_is_the_same)
{
    start(17, ARCH_X86_64);
    struct runtime_step *step = fake->reader->step;
    PUT_WORDS(fake, fake->thread + 16, fake->work_sp);
    PUT_WORDS(fake, fake->work_sp - 8, FAKE_AFTER_CALL);
    struct runtime_walk walk = fake_sample(fake, 0x9000, FAKE_STACK), later = walk;
    assert_true(step->resume(step, &walk));
    assert_int_equal(walk_from(&walk), WALK_UNTOLD);
    assert_string_equal(chain_text(), INNER ":31 " WORK ":21 " CALLERS);

    uint8_t copy[FAKE_STACK_BYTES];
    later.stack = memcpy(copy, later.stack, sizeof copy);
    PUT_WORDS(fake, fake->work_sp + 16, 1);
    step->memo = 0;
    assert_false(step->resume(step, &later));
    // An entry frame's anchor is in the copy itself.
    step->memo = FAKE_STACK + 64;
    memcpy(copy + 64, &fake->work_sp, 8);
    assert_true(step->resume(step, &later));
    assert_int_equal(later.frame.pc, FAKE_AFTER_CALL);
}

TEST(threads_have_their_java_names)
{
    for_each_jvm(i)
    {
        assert_string_equal(fake->reader->thread_name(fake->reader, FAKE_TID, fake->time_ns),
                            "w\u00e9\U0001f600");
        assert_null(fake->reader->thread_name(fake->reader, FAKE_TID + 1, fake->time_ns));
    }
}

TEST(a_jvm_is_awaited_while_it_starts_and_refused_if_it_is_unknown)
{
    start(25, ARCH_X86_64);
    struct runtime_step *step = fake->reader->step;
    PUT_WORDS(fake, STATIC_VERSION, 0);
    assert_false(step->owns(step, FAKE_WORK, NS_PER_SECOND));
    assert_null(fake->reader->note);
    PUT_WORDS(fake, STATIC_VERSION, NEWEST_HOTSPOT + 1);
    assert_false(step->owns(step, FAKE_WORK, 2 * NS_PER_SECOND));
    assert_non_null(strstr(fake->reader->note, "HotSpot 26"));
}

TEST(compressed_numbers_decode_with_and_without_zero_bytes)
{
    uint64_t seed = 1;
    for (int i = 0; i < 2000; i++) {
        uint32_t number = (uint32_t)random_word(&seed) >> random_below(&seed, 32), rest = number;
        unsigned excluded = i % 2, low_count = 192 - excluded;
        uint8_t bytes[5];
        size_t size = 0;
        for (; size < 4 && rest >= low_count; rest = (rest - low_count) / 64)
            bytes[size++] = (uint8_t)(192 + (rest - low_count) % 64);
        bytes[size++] = (uint8_t)(rest + excluded);
        struct cursor c = cursor_over(bytes, size, false);
        assert_int_equal(cursor_unsigned5(&c, excluded ? 21 : 17), number);
        assert_true(!c.failed && !cursor_left(&c));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(compiled_frames_have_lines_inlined_methods_tier_and_bytes),
        cmocka_unit_test(each_instruction_of_a_compiled_method_leads_to_its_caller),
        cmocka_unit_test(a_stub_has_its_own_name_and_leads_to_its_caller),
        cmocka_unit_test(an_interpreted_leaf_takes_its_line_from_the_register),
        cmocka_unit_test(a_method_that_is_entered_or_left_keeps_its_compiled_caller),
        cmocka_unit_test(an_adapter_goes_by_the_sender_sp_only_once_it_has_set_that),
        cmocka_unit_test(a_stub_that_rethrows_has_the_caller_whose_address_it_pops),
        cmocka_unit_test(a_deoptimized_frame_keeps_its_place),
        cmocka_unit_test(a_stack_says_why_it_is_cut),
        cmocka_unit_test(a_frame_whose_slots_disagree_is_unread),
        cmocka_unit_test(what_takes_the_place_of_unloaded_code_names_only_later_samples),
        cmocka_unit_test(a_method_that_may_be_dead_is_not_trusted_later),
        cmocka_unit_test(a_jvm_that_is_gone_costs_only_the_samples_that_need_it),
        cmocka_unit_test(an_anchor_leads_past_native_code_only_while_the_stack_is_the_same),
        cmocka_unit_test(threads_have_their_java_names),
        cmocka_unit_test(a_jvm_is_awaited_while_it_starts_and_refused_if_it_is_unknown),
        cmocka_unit_test(compressed_numbers_decode_with_and_without_zero_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, finish);
}
