#include "testing.h"

#include "live/objects.h"
#include "sampler/hooks/entries.h"

#include <sys/mman.h>

// The pace, on a clock of the test's own, which also seeds its random numbers.
static uint64_t clock_ns = 1;
#define timer_now_ns() clock_ns
#include "hooks/pace.c" // NOLINT

bool hooks_want(enum hook_event event)
{
    return event == HOOK_ALLOC;
}

// Sizes in a fixed cycle, from far below the mean to far above it, while the mean grows.
TEST(every_size_is_estimated_without_bias)
{
    static const struct {
        uint64_t size, repeats;
    } cycle[] = {{1000, 2000}, {100000, 20}, {2000000, 1}};
    enum { CYCLES = 5000, BYTES_OF_EACH = 2000000 };
    uint64_t estimates[COUNT_OF(cycle)] = {0}, samples = 0;
    struct countdown countdown = {0};
    for (int round = 0; round < CYCLES; round++, clock_ns += 10 * NS_PER_MS)
        for (size_t i = 0; i < COUNT_OF(cycle); i++)
            for (uint64_t j = 0; j < cycle[i].repeats; j++) {
                uint64_t weight = count_down(&countdown, HOOK_ALLOC, cycle[i].size);
                estimates[i] += weight;
                samples += weight != 0;
                pace_charge(HOOK_ALLOC, weight != 0);
            }
    for (size_t i = 0; i < COUNT_OF(cycle); i++)
        assert_in_range(estimates[i] / CYCLES, BYTES_OF_EACH * 0.95, BYTES_OF_EACH * 1.05);
    // 250 a second, where the least mean would give three times as many.
    assert_in_range(samples, 12500, 16000);
}

struct tally {
    uint64_t weights[2], typed;
};

static void count_sample(void *context, const struct sample_event *sample)
{
    struct tally *tally = context;
    tally->weights[sample->type] += sample->period;
    tally->typed += sample->object_type != 0;
}

static void allocate(struct objects *objects, uint64_t object, uint64_t time_ns, int flags)
{
    objects_take_sample(objects, &(struct raw_sample){.sample = {time_ns, object, .pid = 7},
                                                      .hook = {.flags = flags, .object = object}});
}

// Each object weighs its id, so the sums tell which were counted.
TEST(only_what_is_known_to_live_survives)
{
    CLEANUP(event_log_free) struct event_log log = {0};
    vec_push(&log.types, hooked_event_type(ALLOC_EVENT));
    vec_push(&log.types, hooked_event_type(LIVE_EVENT));
    struct tally tally = {0};
    struct objects *objects = objects_create(&log, (struct sample_sink){count_sample, &tally});
    allocate(objects, 1, 10, 0);
    allocate(objects, 2, 10, TYPE_FOLLOWS);
    allocate(objects, 4, 10, IS_COLLECTED | TYPE_FOLLOWS);
    assert_int_equal(tally.weights[0], 1);
    objects_take_change(objects, &(struct heap_change){OBJECT_FREED, 7, .object = 2});
    objects_take_change(objects, &(struct heap_change){OBJECT_FREED, 8, .object = 1});
    objects_take_change(objects, &(struct heap_change){OBJECT_TYPED, 7, .object = 4, .text = "T"});
    objects_take_change(objects, &(struct heap_change){HEAP_COLLECTED, 7, .flags = FINDS_GARBAGE,
                                                       .time_ns = 30, .start_ns = 20});
    allocate(objects, 8, 40, IS_COLLECTED | TYPE_FOLLOWS);
    objects_end_round(objects, NS_PER_SECOND);
    assert_int_equal(tally.weights[0], 1 + 2 + 4 + 8);
    objects_give_survivors(objects, 7);
    objects_give_survivors(objects, NO_ID);
    assert_int_equal(tally.weights[1], 1 + 4);
    assert_int_equal(tally.typed, 2);
    assert_int_equal(log.markers.count, 1);
    objects_destroy(objects);
}

static void check_event(void *context, const struct sampler_event *event)
{
    if (event->kind != EVENT_SAMPLE)
        return;
    const struct sample_event *sample = &event->raw.sample;
    ++*(unsigned *)context;
    assert_int_equal(sample->type, 0);
    assert_int_equal(sample->pid, 7);
    assert_in_range(sample->stack_bytes + 8 * sample->chain.count, 0, LARGE_SLOT_BYTES);
    assert_true(!event->raw.hook.type || strlen(event->raw.hook.type) <= MOST_HOOK_TEXT_BYTES);
}

TEST(damaged_entries_stay_within_bounds)
{
    struct mailbox box = {.bytes = mailbox_usual_bytes()};
    box.header = mmap(NULL, box.bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    struct hooked_process process = {.timer = {box, .mappings = {7, 7}}};
    unsigned samples = 0;
    uint64_t seed = 1;
    struct hook_output output = {.sink = {check_event, &samples},
                                 .types = {0, NO_ID},
                                 .register_mask = 0xff,
                                 .entry = xmalloc(LARGE_SLOT_BYTES)};
    for (int i = 0; i < 20000; i++) {
        size_t size = random_word(&seed) % 700;
        struct timer_entry *entry =
            mailbox_claim(box, random_word(&seed) % (ENTRY_WARNING + 2), size);
        for (size_t j = 0; j < size; j++)
            entry->tail[j] = (uint8_t)random_word(&seed);
        entry->hook = (struct hook_fields){.weight = random_word(&seed) >> random_word(&seed) % 64,
                                           .event = random_word(&seed) % 3,
                                           .text_bytes = random_word(&seed) % 400};
        mailbox_publish(box, entry);
        hooked_process_drain(&process, &output);
    }
    assert_true(samples > 100);
    timer_process_free(&process.timer);
    pool_free(&output.texts);
    id_map_free(&output.known_texts);
    free(output.entry);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_size_is_estimated_without_bias),
                                       cmocka_unit_test(only_what_is_known_to_live_survives),
                                       cmocka_unit_test(damaged_entries_stay_within_bounds)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
