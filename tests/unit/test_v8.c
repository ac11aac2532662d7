// The V8 reader, on saved memory.
#include "testing.h"

#include "fake_v8.h"

static struct fake_v8 *fake;
static struct buffer text;

static int start(void **state)
{
    (void)state;
    fake = fake_v8_create();
    return 0;
}

static int finish(void **state)
{
    (void)state;
    fake_v8_destroy(fake);
    buffer_free(&text);
    return 0;
}

// "name:line" for each frame, the inlined ones first.
static const char *spell(const struct v8_code *code, uint32_t offset)
{
    if (!code)
        return "unread";
    CLEANUP(arena_free) struct arena arena = {0};
    struct code_details details;
    v8_describe(&fake->v8->reader.source, &(struct code_event){.key = code->id}, CODE_ALL, &arena,
                &details);
    const struct code_position *found = code_position_at(&details, offset);
    struct code_position at = found ? *found : (struct code_position){.inlined = NO_ID};
    text.count = 0;
    for (uint32_t line = at.line; at.inlined != NO_ID; line = at.line)
        buffer_format(&text, "%s:%u ", code_leave_inlined(&details, &at)->function.name, line);
    buffer_format(&text, "%s:%u", details.raw_name, at.line);
    return buffer_text(&text);
}

static const char *sample(uint64_t code, uint32_t offset)
{
    fake->v8->time_ns += NS_PER_MS;
    struct v8_frame frame = fake_frame(fake);
    return spell(v8_code_at(fake->v8, code + offset, &frame), offset);
}

static const char *sample_bytecode(uint32_t offset)
{
    fake->v8->time_ns += NS_PER_MS;
    struct v8_frame frame = fake_frame(fake);
    struct v8_function *function = v8_function_of_bytecode(fake->v8, fake->bytecode, &frame);
    return spell(function ? function->interpreted : NULL, offset);
}

#define OUTER(mark, line) "JS:" mark "outer app.js:5:15:" #line

TEST(bytecode_and_sparkplug_have_lines)
{
    assert_string_equal(sample_bytecode(0), OUTER("~", 6));
    assert_string_equal(sample_bytecode(3), OUTER("~", 7));
    assert_string_equal(sample(fake->sparkplug, 9), OUTER("^", 5));
    assert_string_equal(sample(fake->sparkplug, 19), OUTER("^", 6));
    assert_string_equal(sample(fake->sparkplug, 20), OUTER("^", 7));
}

TEST(a_table_that_does_not_fit_the_bytecode_gives_no_lines)
{
    fake_set(fake, fake->bytecode - 1 + 64, 0x02020202);
    assert_string_equal(sample(fake->sparkplug, 20), OUTER("^", 0));
}

TEST(turbofan_has_inlined_frames_and_a_slow_path_has_the_line_of_its_jump)
{
    assert_string_equal(sample(fake->turbofan, 29), OUTER("*", 6));
    assert_string_equal(sample(fake->turbofan, 47), "inner:3 " OUTER("*", 7));
    assert_string_equal(sample(fake->turbofan, 48), OUTER("*", 6));
    assert_string_equal(sample(fake->turbofan, FAKE_FIRST_EXIT), OUTER("*", 0));
}

TEST(maglev_has_what_its_checks_and_calls_agree_on)
{
    assert_string_equal(sample(fake->maglev, FAKE_CHECK_END - 1), OUTER("+", 0));
    assert_string_equal(sample(fake->maglev, FAKE_CHECK_END), "inner:3 " OUTER("+", 7));
    assert_string_equal(sample(fake->maglev, FAKE_CALL_END - 1), "inner:3 " OUTER("+", 7));
    assert_string_equal(sample(fake->maglev, FAKE_CALL_END), OUTER("+", 0));
}

TEST(patterns_and_webassembly_have_names)
{
    assert_string_equal(sample(fake->regexp, 3), "RegExp:a+b:0");
    assert_string_equal(sample(fake->wasm, 63), "JS:add-7-turbofan:0");
    assert_string_equal(sample(fake->wasm, 64), "unread");
}

TEST(a_closure_is_followed_and_must_have_the_frames_bytecode)
{
    fake_set(fake, fake->closure - 1, OBJECT(TYPE_CLOSURE, 0, 0, 0, fake->inner) - 1);
    assert_string_equal(sample_bytecode(0), "unread");
    assert_string_equal(sample(fake->sparkplug, 19), "unread");
    fake_set(fake, fake->closure - 1, OBJECT(TYPE_CLOSURE, 0, 0, 0, fake->outer) - 1);
    assert_string_equal(sample_bytecode(0), OUTER("~", 6));
    // Once it is known, the closure may be lost.
    fake_set(fake, FAKE_FRAME + FRAME_CLOSURE, FAKE_STACK + 1);
    assert_string_equal(sample(fake->sparkplug, 19), OUTER("^", 6));
}

TEST(a_name_that_cannot_be_read_is_not_taken_for_none)
{
    fake_set(fake, fake->script - 1 + 16, FAKE_STACK + 1);
    assert_string_equal(sample_bytecode(0), "unread");
}

TEST(optimized_code_that_is_read_late_needs_its_closure)
{
    fake->v8->read_ns = fake->v8->time_ns + NS_PER_SECOND;
    fake_set(fake, FAKE_FRAME + FRAME_CLOSURE, FAKE_STACK + 1);
    assert_string_equal(sample(fake->turbofan, 0), "unread");
    fake_set(fake, FAKE_FRAME + FRAME_CLOSURE, fake->closure);
    assert_string_equal(sample(fake->turbofan, 0), OUTER("*", 6));
}

TEST(freed_code_is_believed_in_only_for_its_closure_or_a_moment)
{
    assert_string_equal(sample(fake->turbofan, 0), OUTER("*", 6));
    fake_set(fake, fake->turbofan - 32, 0);
    fake->v8->time_ns += NS_PER_SECOND;
    assert_string_equal(sample(fake->turbofan, 0), OUTER("*", 6));
    fake_set(fake, FAKE_FRAME + FRAME_CLOSURE, FAKE_STACK + 1);
    assert_string_equal(sample(fake->turbofan, 0), "unread");
}

TEST(the_survey_loads_unsampled_code_once)
{
    sample(fake->turbofan, 0);
    for (int i = 0; i < 20; i++) {
        fake->v8->time_ns += 10 * NS_PER_MS;
        v8_load_compilations(fake->v8);
        v8_survey(fake->v8);
    }
    assert_int_equal(fake->v8->reader.source.events.count, 2);
    assert_int_equal(vec_last(&fake->v8->reader.source.events).address, fake->maglev);
    assert_string_equal(sample(fake->maglev, FAKE_CHECK_END), "inner:3 " OUTER("+", 7));
    assert_int_equal(fake->v8->reader.source.events.count, 2);
}

// As a rotation does it, some time later. Returns how many pieces of code go into the next space.
static size_t carry_over(void)
{
    fake->v8->time_ns += 2 * NS_PER_SECOND;
    v8_forget_freed(fake->v8);
    return fake->v8->reader.source.events.count;
}

static const char *spell_load(size_t index)
{
    return spell(fake->v8->codes.items[fake->v8->reader.source.events.items[index].key], 47);
}

TEST(what_v8_has_freed_is_forgotten_and_the_rest_keeps_its_name)
{
    struct v8 *v8 = fake->v8;
    const uint64_t codes[] = {fake->sparkplug, fake->regexp, fake->turbofan, fake->wasm};
    for (size_t i = 0; i < COUNT_OF(codes); i++)
        sample(codes[i], 0);
    v8_load_interpreted(v8, v8->functions.items[0]);
    assert_int_equal(carry_over(), 5);

    fake_set(fake, fake->sparkplug - 32, 0);
    assert_int_equal(carry_over(), 4);
    assert_string_equal(spell_load(0), "RegExp:a+b:0");
    assert_string_equal(spell_load(1), "inner:3 " OUTER("*", 7));
    assert_string_equal(sample(fake->regexp, 3), "RegExp:a+b:0");
    assert_string_equal(sample(fake->wasm, 63), "JS:add-7-turbofan:0");
    assert_string_equal(sample(fake->turbofan, 29), OUTER("*", 6));
    assert_int_equal(v8->reader.source.events.count, 4);

    fake_set(fake, fake->turbofan - 32, 0);
    v8_forget_freed(v8); // It ran a moment ago.
    assert_int_equal(v8->reader.source.events.count, 4);
    assert_int_equal(carry_over(), 3);
    assert_int_equal(v8->functions.count, 1);
    assert_string_equal(sample_bytecode(3), OUTER("~", 7));

    fake_set(fake, fake->bytecode - 1, 0);
    assert_int_equal(carry_over(), 2);
    assert_int_equal(v8->functions.count + v8->scripts.count + v8->bytecodes.count, 0);
    assert_int_equal(v8->codes.count, 2);
    assert_int_equal(v8->strings.strings.count, 2);
}

#define FRESH(test) cmocka_unit_test_setup_teardown(test, start, finish)

int main(void)
{
    const struct CMUnitTest tests[] = {
        FRESH(bytecode_and_sparkplug_have_lines),
        FRESH(a_table_that_does_not_fit_the_bytecode_gives_no_lines),
        FRESH(turbofan_has_inlined_frames_and_a_slow_path_has_the_line_of_its_jump),
        FRESH(maglev_has_what_its_checks_and_calls_agree_on),
        FRESH(patterns_and_webassembly_have_names),
        FRESH(a_closure_is_followed_and_must_have_the_frames_bytecode),
        FRESH(a_name_that_cannot_be_read_is_not_taken_for_none),
        FRESH(optimized_code_that_is_read_late_needs_its_closure),
        FRESH(freed_code_is_believed_in_only_for_its_closure_or_a_moment),
        FRESH(the_survey_loads_unsampled_code_once),
        FRESH(what_v8_has_freed_is_forgotten_and_the_rest_keeps_its_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
