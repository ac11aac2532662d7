#include "testing.h"

#include "event/deopt.h"
#include "runtime/v8/deopt/bailouts.h"

// A call at 5, a jump of 128, and two exits at 135 and 139, with the modes of V8 13.6 and 14.6.
static struct buffer two_exits(void)
{
    enum { OFFSET = 17 << 2 | 3, INLINING = OFFSET + 4, REASON = OFFSET + 8, JUMP = 22 << 2 | 3 };
    // clang-format off
    static const uint8_t forwards[] = {
        5 << 2 | 1, JUMP, 2,
        OFFSET, 2, 44, 1, 0, 0, INLINING, 0, 255, 255, 255, 255, REASON, 0, 7,
        OFFSET, 4, 90, 0, 0, 0, INLINING, 0, 3, 0, 0, 0, REASON, 0, 9};
    // clang-format on
    struct buffer bytes = {0};
    for (size_t i = sizeof forwards; i--;)
        buffer_u8(&bytes, forwards[i]);
    return bytes;
}

TEST(an_exit_has_only_its_own_record)
{
    CLEANUP(buffer_free) struct buffer bytes = two_exits();
    struct exit_record record;
    assert_true(v8_find_exit_record(v8_release_of(13, 6), &bytes, 135, &record));
    assert_int_equal(record.reason, 7);
    assert_int_equal(record.position.source, 300);
    assert_int_equal(record.position.scope, NO_ID);
    assert_true(v8_find_exit_record(v8_release_of(14, 6), &bytes, 135, &record));
    assert_int_equal(record.reason, 9);
    assert_int_equal(record.position.scope, 3);
    assert_false(v8_find_exit_record(v8_release_of(13, 6), &bytes, 143, &record));
    assert_false(v8_find_exit_record(v8_release_of(10, 2), &bytes, 135, &record));
}

TEST(a_record_that_is_cut_short_gives_no_reason)
{
    CLEANUP(buffer_free) struct buffer bytes = two_exits();
    for (size_t cut = 1; cut <= bytes.count; cut++) {
        struct buffer rest = {.items = bytes.items + cut, .count = bytes.count - cut};
        assert_false(
            v8_find_exit_record(v8_release_of(13, 6), &rest, 139, &(struct exit_record){0}));
    }
}

TEST(a_programs_marker_of_that_name_is_none)
{
    struct event_log log = {0};
    struct deopt_values values = {0};
    struct deopt_event deopt = {.function.name = "score", .line = 6}, read;
    deopt_add_marker(&deopt, &values, &log);
    struct marker_event marker = log.markers.items[0];
    assert_true(deopt_from_marker(&marker, &read));
    assert_int_equal(read.line, 6);
    assert_null(read.reason);

    struct marker_field numbers[32] = {{.name = "function"}};
    marker.schema = &(struct marker_schema){DEOPT_MARKER, numbers, marker.schema->field_count};
    assert_false(deopt_from_marker(&marker, &read));
    deopt_values_free(&values);
    event_log_free(&log);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_exit_has_only_its_own_record),
                                       cmocka_unit_test(a_record_that_is_cut_short_gives_no_reason),
                                       cmocka_unit_test(a_programs_marker_of_that_name_is_none)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
