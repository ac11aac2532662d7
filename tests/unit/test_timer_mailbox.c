#include "base/memory.h"
#include "timer/mailbox.h"

#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { WRITERS = 3, ENTRIES_EACH = 3000 };

struct shared {
    struct mailbox box;
    struct timer_entry *copy;
    atomic_uint next_writer;
    unsigned taken;
    bool was_taken[WRITERS * ENTRIES_EACH];
};

static int set_up(void **state)
{
    struct shared *shared = *state = xcalloc(1, sizeof *shared);
    shared->box = (struct mailbox){xcalloc(1, mailbox_usual_bytes()), mailbox_usual_bytes()};
    shared->copy = xmalloc(LARGE_SLOT_BYTES);
    return 0;
}

static int tear_down(void **state)
{
    struct shared *shared = *state;
    free(shared->box.header);
    free(shared->copy);
    free(shared);
    return 0;
}

// Both sizes of slot.
static size_t size_for(uint64_t number)
{
    return number * 7919 % (number % 2 ? SMALL_SLOT_BYTES : 5000);
}

static void fill(struct mailbox box, struct timer_entry *entry, uint64_t number)
{
    entry->period_ns = number;
    memset(entry->tail, (uint8_t)number, size_for(number));
    mailbox_publish(box, entry);
}

static void *write_entries(void *argument)
{
    struct shared *shared = argument;
    uint64_t first = (uint64_t)shared->next_writer++ * ENTRIES_EACH;
    for (uint64_t number = first; number < first + ENTRIES_EACH; number++) {
        struct timer_entry *entry;
        while (!(entry = mailbox_claim(shared->box, ENTRY_SAMPLE, size_for(number))))
            sched_yield();
        fill(shared->box, entry, number);
    }
    return NULL;
}

static void check_entry(void *context, struct timer_entry *entry)
{
    struct shared *shared = context;
    assert_in_range(entry->period_ns, 0, COUNT_OF(shared->was_taken) - 1);
    assert_false(shared->was_taken[entry->period_ns]);
    assert_int_equal(entry->tail_bytes, size_for(entry->period_ns));
    for (size_t i = 0; i < entry->tail_bytes; i++)
        assert_int_equal(entry->tail[i], (uint8_t)entry->period_ns);
    shared->was_taken[entry->period_ns] = true;
    shared->taken++;
}

static void each_entry_arrives_once_and_whole(void **state)
{
    struct shared *shared = *state;
    pthread_t writers[WRITERS];
    for (int i = 0; i < WRITERS; i++)
        assert_int_equal(pthread_create(&writers[i], NULL, write_entries, shared), 0);
    while (shared->taken < COUNT_OF(shared->was_taken)) {
        mailbox_drain(shared->box, shared->copy, check_entry, shared);
        sched_yield();
    }
    for (int i = 0; i < WRITERS; i++)
        pthread_join(writers[i], NULL);
}

static void a_dead_or_lying_writer_holds_up_nobody(void **state)
{
    struct shared *shared = *state;
    assert_non_null(mailbox_claim(shared->box, ENTRY_SAMPLE, 0));
    struct timer_entry *liar = mailbox_claim(shared->box, ENTRY_SAMPLE, 0);
    liar->tail_bytes = SMALL_SLOT_BYTES;
    mailbox_publish(shared->box, liar);
    fill(shared->box, mailbox_claim(shared->box, ENTRY_SAMPLE, size_for(1)), 1);
    mailbox_drain(shared->box, shared->copy, check_entry, shared);
    assert_int_equal(shared->taken, 1);
}

static void samples_cannot_crowd_out_mappings(void **state)
{
    struct shared *shared = *state;
    assert_null(mailbox_claim(shared->box, ENTRY_SAMPLE, LARGE_SLOT_BYTES));
    assert_false(mailbox_is_piling_up(shared->box));
    while (mailbox_claim(shared->box, ENTRY_SAMPLE, sizeof(struct timer_state))) {
    }
    assert_true(mailbox_is_piling_up(shared->box));
    assert_non_null(mailbox_claim(shared->box, ENTRY_MAPPING, sizeof "/usr/lib/libc.so.6"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(each_entry_arrives_once_and_whole, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_dead_or_lying_writer_holds_up_nobody, set_up, tear_down),
        cmocka_unit_test_setup_teardown(samples_cannot_crowd_out_mappings, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
