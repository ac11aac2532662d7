#include "testing.h"

#include "base/file.h"
#include "live/process_table.h"
#include "os/cpu_list.h"
#include "os/scratch_folder.h"
#include "sampler/off_cpu.h"
#include "sampler/perf/cpu.h"
#include "sampler/unsampled.h"

#include <fcntl.h>
#include <sys/stat.h>

enum { THREADS = 40, PERIOD_NS = 1000000 };

struct weights {
    uint64_t known_ns[THREADS], unknown_ns[THREADS];
};

static void weigh(void *context, const struct sample_event *sample)
{
    struct weights *weights = context;
    assert_true(sample->ip == BLOCKED_ADDRESS || sample->ip == sample->tid);
    (sample->ip == BLOCKED_ADDRESS ? weights->unknown_ns : weights->known_ns)[sample->tid] +=
        sample->period;
}

// Odd threads have samples of their switches, and even ones have no stacks.
TEST(weights_add_up_to_the_blocked_time)
{
    struct weights weights = {0};
    struct off_cpu *off = off_cpu_create(PERIOD_NS, (struct sample_sink){weigh, &weights});
    uint64_t seed = 7, now_ns = 1, blocked_ns[THREADS] = {0};
    bool is_blocked[THREADS] = {0};
    for (int step = 0; step < 20000; step++) {
        uint64_t passed_ns = random_below(&seed, random_below(&seed, 50) ? 50000 : 50000000);
        now_ns += passed_ns;
        for (size_t tid = 0; tid < THREADS; tid++)
            blocked_ns[tid] += is_blocked[tid] ? passed_ns : 0;
        uint32_t tid = (uint32_t)random_below(&seed, THREADS);
        if (!is_blocked[tid] && tid % 2)
            off_cpu_stack(
                off, &(struct raw_sample){{.pid = 1, .tid = tid, .ip = tid}, SAMPLED_AT_SWITCH});
        is_blocked[tid] = !is_blocked[tid] && random_below(&seed, 4);
        off_cpu_switch(off,
                       (struct thread_switch){1, tid, now_ns,
                                              is_blocked[tid] ? THREAD_BLOCKS : THREAD_PREEMPTED});
        if (!random_below(&seed, 20))
            off_cpu_advance(off, now_ns, false);
    }
    off_cpu_advance(off, now_ns, true);
    for (size_t tid = 0; tid < THREADS; tid++) {
        assert_in_range((tid % 2 ? weights.known_ns : weights.unknown_ns)[tid],
                        blocked_ns[tid] - PERIOD_NS, blocked_ns[tid]);
        assert_int_equal((tid % 2 ? weights.unknown_ns : weights.known_ns)[tid], 0);
    }
    off_cpu_destroy(off);
}

TEST(a_probe_from_an_earlier_sleep_is_not_used)
{
    struct weights weights = {0};
    struct off_cpu *off = off_cpu_create(1, (struct sample_sink){weigh, &weights});
    struct raw_sample probe = {
        {.time_ns = 110, .pid = 1, .tid = 1, .ip = 1}, SAMPLED_BY_PROBE, .probe_start_ns = 90};
    off_cpu_switch(off, (struct thread_switch){1, 1, 100, THREAD_BLOCKS});
    off_cpu_stack(off, &probe);
    off_cpu_switch(off, (struct thread_switch){1, 1, 200, THREAD_RUNS});
    assert_int_equal(weights.unknown_ns[1], 100);
    off_cpu_destroy(off);
}

static bool note(struct process_table *table, enum space_change change, uint32_t tid)
{
    return process_table_note(table, &(struct space_event){change, 10, tid, .parent = {10, 10}});
}

TEST(a_process_ends_with_its_last_thread_however_often_that_was_listed)
{
    struct process_table table = {0};
    assert_false(note(&table, SPACE_FORK, 11));
    assert_false(note(&table, SPACE_FORK, 11));
    assert_false(note(&table, SPACE_EXIT, 12));
    assert_false(note(&table, SPACE_EXIT, 10));
    process_table_forget_the_dead(&table);
    assert_int_equal(process_table_pid_of_thread(&table, 11), 10);
    assert_true(note(&table, SPACE_EXIT, 11));
    assert_false(process_table_has_process(&table, 10));
    process_table_free(&table);
}

static bool is_duplicate(struct perf_cpu *cpu, uint64_t id, uint32_t tid)
{
    struct {
        struct perf_event_header header;
        uint64_t id, ip;
        uint32_t pid, tid;
    } sample = {{PERF_RECORD_SAMPLE, 0, sizeof sample}, id, 0, 1, tid};
    return perf_cpu_is_duplicate(cpu, (const uint8_t *)&sample);
}

TEST(a_thread_with_two_events_of_a_type_is_heard_through_one)
{
    struct perf_cpu cpu = {.main.fd = -1, .backup.fd = -1, .may_have_duplicates = true};
    *id_map_slot(&cpu.type_of_id, 100) = 0;
    *id_map_slot(&cpu.type_of_id, 101) = 1;
    *id_map_slot(&cpu.type_of_id, 200) = 0;
    assert_false(is_duplicate(&cpu, 100, 5));
    assert_true(is_duplicate(&cpu, 200, 5));
    assert_false(is_duplicate(&cpu, 101, 5));
    assert_false(is_duplicate(&cpu, 200, 6));
    perf_cpu_forget_thread(&cpu, 5, 2);
    assert_false(is_duplicate(&cpu, 200, 5));
    perf_cpu_close(&cpu);
}

static void put_file(int folder_fd, const char *path, const char *text)
{
    AUTO_CLOSE int fd = openat(folder_fd, path, O_WRONLY | O_CREAT, 0600);
    assert_true(write_all(fd, text, strlen(text)));
}

TEST(each_kind_of_core_has_its_own_counters)
{
    struct scratch_folder devices;
    struct error err;
    assert_true(scratch_folder_create(&devices, (const char *const[]){"/tmp", NULL}, 0700, &err));
    struct id_map types = {0};
    mkdirat(devices.fd, "cpu_core", 0700);
    put_file(devices.fd, "cpu_core/type", "4\n");
    put_file(devices.fd, "cpu_core/cpus", "0-1\n");
    cpu_counter_types(devices.path, &types);
    assert_int_equal(types.entries.count, 0);
    mkdirat(devices.fd, "cpu_atom", 0700);
    put_file(devices.fd, "cpu_atom/type", "10\n");
    put_file(devices.fd, "cpu_atom/cpus", "4,6\n");
    cpu_counter_types(devices.path, &types);
    assert_int_equal(id_map_get(&types, 1), 4);
    assert_int_equal(id_map_get(&types, 5), NO_ID);
    assert_int_equal(id_map_get(&types, 6), 10);
    id_map_free(&types);
    scratch_folder_remove(&devices);
}

static void add_weight(void *context, const struct sample_event *sample)
{
    assert_int_equal(sample->ip, UNSAMPLED_ADDRESS);
    *(uint64_t *)context += sample->period;
}

TEST(sampled_and_unsampled_time_add_up_to_the_cpu_time)
{
    for (uint64_t seed = 1; seed < 50; seed++) {
        uint64_t random = seed, interval_ns = 1000 + random_below(&random, NS_PER_MS);
        uint64_t weight = 0, cpu_ns = 0;
        struct unsampled unsampled = {
            .clock = {.interval_ns = interval_ns, .most_missed_ns = UINT32_MAX * interval_ns},
            .sink = {add_weight, &weight}};
        struct thread_time threads[20] = {0};
        for (int step = 0; step < 2000 + 20; step++) {
            uint32_t tid = (uint32_t)(step < 2000 ? random_below(&random, 20) : step - 2000u);
            struct thread_time *thread = &threads[tid];
            thread->tid = tid;
            if (step < 2000 && random_below(&random, 3)) {
                unsampled_note_sample(&unsampled,
                                      &(struct sample_event){.tid = tid, .period = interval_ns});
                thread->cpu_ns += interval_ns;
                weight += interval_ns;
                continue;
            }
            thread->cpu_ns += random_below(&random, (step % 100 ? 2 : 5000) * interval_ns);
            unsampled_end_thread(&unsampled, thread);
            cpu_ns += thread->cpu_ns;
            thread->cpu_ns = 0;
        }
        assert_in_range(weight, cpu_ns - interval_ns + 1, cpu_ns);
        unsampled_free(&unsampled);
    }
}

TEST(sampled_and_unsampled_time_add_up_to_the_time_between_switches)
{
    for (uint64_t seed = 1; seed < 50; seed++) {
        uint64_t random = seed, weight = 0, running_ns = 0, now_ns = 1;
        struct off_cpu *off = off_cpu_create(PERIOD_NS, (struct sample_sink){add_weight, &weight});
        for (int turn = 0; turn < 500; turn++) {
            uint32_t tid = (uint32_t)random_below(&random, THREADS);
            off_cpu_switch(off, (struct thread_switch){1, tid, now_ns, THREAD_RUNS});
            uint64_t turn_ns = random_below(&random, (turn % 10 ? 2 : 50) * PERIOD_NS);
            for (uint64_t at_ns = PERIOD_NS; at_ns < turn_ns; at_ns += PERIOD_NS) {
                if (random_below(&random, 2))
                    continue;
                off_cpu_sample(
                    off, &(struct sample_event){
                             .time_ns = now_ns + at_ns, .period = PERIOD_NS, .pid = 1, .tid = tid});
                weight += PERIOD_NS;
            }
            now_ns += turn_ns;
            running_ns += turn_ns;
            if (random_below(&random, 4))
                off_cpu_switch(off, (struct thread_switch){1, tid, now_ns, THREAD_PREEMPTED});
            else
                off_cpu_change(off, &(struct space_event){SPACE_EXIT, 1, tid, now_ns});
            now_ns += random_below(&random, 9 * PERIOD_NS);
            off_cpu_advance(off, now_ns, turn == 499);
        }
        assert_in_range(weight, running_ns - PERIOD_NS + 1, running_ns);
        off_cpu_destroy(off);
    }
}

TEST(the_old_id_of_a_thread_that_called_exec_runs_no_more)
{
    uint64_t weight = 0;
    struct off_cpu *off = off_cpu_create(10, (struct sample_sink){add_weight, &weight});
    off_cpu_switch(off, (struct thread_switch){1, 2, 100, THREAD_RUNS});
    off_cpu_change(off, &(struct space_event){SPACE_EXEC, 1, 1, 200});
    off_cpu_advance(off, 1100, true);
    assert_int_equal(weight, 1000);
    off_cpu_destroy(off);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weights_add_up_to_the_blocked_time),
        cmocka_unit_test(sampled_and_unsampled_time_add_up_to_the_cpu_time),
        cmocka_unit_test(sampled_and_unsampled_time_add_up_to_the_time_between_switches),
        cmocka_unit_test(the_old_id_of_a_thread_that_called_exec_runs_no_more),
        cmocka_unit_test(a_probe_from_an_earlier_sleep_is_not_used),
        cmocka_unit_test(a_process_ends_with_its_last_thread_however_often_that_was_listed),
        cmocka_unit_test(a_thread_with_two_events_of_a_type_is_heard_through_one),
        cmocka_unit_test(each_kind_of_core_has_its_own_counters)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
