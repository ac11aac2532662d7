// The timeline against a model that keeps one owner for each address and moment.
#include "testing.h"

#include "space/timeline.h"

enum { ADDRESSES = 600, MOMENTS = 400 };

struct model {
    uint32_t owner[MOMENTS][ADDRESSES];
};

static void model_change(uint32_t *now, uint64_t start, uint64_t end, enum overlap overlap,
                         uint32_t value)
{
    for (uint64_t at = start; at < end; at++) {
        uint32_t ended = now[at];
        for (size_t other = 0; overlap == OVERLAP_ENDS_WHOLE && ended != NO_ID && other < ADDRESSES;
             other++)
            if (now[other] == ended)
                now[other] = NO_ID;
    }
    for (uint64_t at = start; at < end; at++)
        now[at] = value;
}

static void fill(struct timeline *timeline, struct model *model, uint64_t base,
                 enum overlap overlap, uint64_t *seed)
{
    memset(model->owner[0], 0xff, sizeof model->owner[0]);
    uint64_t largest = random_below(seed, 2) ? 3 : 80;
    for (uint32_t time = 1, value = 0; time < MOMENTS; time++) {
        memcpy(model->owner[time], model->owner[time - 1], sizeof model->owner[0]);
        for (uint64_t changes = random_below(seed, 4); changes; changes--, value++) {
            uint64_t size = 1 + random_below(seed, largest),
                     start = random_below(seed, ADDRESSES - size + 1);
            bool is_unload = overlap == OVERLAP_ENDS_WHOLE && !random_below(seed, 5);
            model_change(model->owner[time], start, start + size, overlap,
                         is_unload ? NO_ID : value);
            if (is_unload)
                timeline_end(timeline, base + start, base + start + size, moment_at(time));
            else
                timeline_add(timeline, base + start, base + start + size, moment_at(time), overlap,
                             value);
        }
    }
}

static void check_answers(const struct timeline *timeline, const struct model *model, uint64_t base,
                          uint64_t *seed)
{
    for (int question = 0; question < 5000; question++) {
        uint64_t address = random_below(seed, ADDRESSES), time = random_below(seed, MOMENTS);
        struct validity validity = {0, FOR_EVER};
        struct timeline_hit hit = timeline_at(timeline, base + address, time, &validity);
        assert_null(hit.rival);
        assert_in_range(time, validity.from_ns, validity.until_ns - 1);
        for (uint64_t then = validity.from_ns; then < MIN(validity.until_ns, MOMENTS); then++)
            assert_int_equal(hit.span ? hit.span->value : NO_ID, model->owner[then][address]);
    }
}

TEST(answers_and_their_validity_agree_with_the_model)
{
    static const uint64_t bases[] = {0, 0x7f0000000000 - 300, UINT64_MAX - ADDRESSES};
    static struct model model;
    uint64_t seed = 3;
    for (int round = 0; round < 36; round++) {
        struct timeline timeline = {0};
        fill(&timeline, &model, bases[round % 3],
             round % 2 ? OVERLAP_ENDS_WHOLE : OVERLAP_KEEPS_REST, &seed);
        check_answers(&timeline, &model, bases[round % 3], &seed);
        timeline_free(&timeline);
    }
}

static void add_labelled(struct timeline *timeline, uint64_t start, uint64_t end,
                         struct moment when, uint32_t label)
{
    uint32_t span = timeline_add(timeline, start, end, when, OVERLAP_ENDS_WHOLE, label);
    timeline->spans.items[span].label = label;
}

TEST(an_uncertain_change_has_a_rival_only_while_it_is_uncertain)
{
    struct timeline timeline = {0};
    struct validity validity = {0, FOR_EVER};
    add_labelled(&timeline, 100, 200, moment_at(10), 1);
    add_labelled(&timeline, 150, 250, (struct moment){20, 30}, 2);
    struct timeline_hit before = timeline_at(&timeline, 160, 15, &validity);
    struct timeline_hit during = timeline_at(&timeline, 160, 25, &validity);
    struct timeline_hit after = timeline_at(&timeline, 160, 30, &validity);
    assert_true(before.span->value == 1 && !before.rival);
    assert_true(during.span->value == 2 && during.rival->value == 1);
    assert_true(after.span->value == 2 && !after.rival);
    assert_null(timeline_at(&timeline, 110, 25, &validity).rival);
    assert_null(timeline_at(&timeline, 110, 30, &validity).span);
    timeline_free(&timeline);
}

TEST(the_next_owner_is_found_only_within_patience)
{
    struct timeline timeline = {0};
    add_labelled(&timeline, 120, 130, moment_at(50), 1); // of the same pivot, but not the address
    add_labelled(&timeline, 100, 200, moment_at(90), 2);
    struct validity validity = {0, FOR_EVER};
    assert_int_equal(timeline_next(&timeline, 110, 40, 50, &validity), 90);
    validity = (struct validity){0, FOR_EVER};
    assert_int_equal(timeline_next(&timeline, 110, 39, 50, &validity), FOR_EVER);
    assert_int_equal(validity.until_ns, 40);
    timeline_free(&timeline);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(answers_and_their_validity_agree_with_the_model),
        cmocka_unit_test(an_uncertain_change_has_a_rival_only_while_it_is_uncertain),
        cmocka_unit_test(the_next_owner_is_found_only_within_patience),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
