// Skimming guesses where records start. Whatever they hold, a run at a true start must be true.
#include "base/search.h"
#include "format/perf/layout.h"
#include "format/perf/skim.h"
#include "testing.h"

#include <sys/mman.h>

enum { FILE_BYTES = 1 << 20, RUN_BYTES = 2048 };

static void put_header(uint8_t *at, uint32_t type, uint16_t size)
{
    struct perf_event_header header = {type, PERF_RECORD_MISC_USER, size};
    memcpy(at, &header, sizeof header);
}

// Some records are full of what looks like the headers of small samples.
static size_t put_record(uint8_t *at, uint64_t *seed)
{
    uint64_t kind = random_below(seed, 100);
    uint16_t size = (uint16_t)(8 * (1 + random_below(seed, 60)));
    for (size_t word = 8; kind % 4 == 0 && word < size; word += 8)
        put_header(at + word, PERF_RECORD_SAMPLE, 8);
    put_header(at,
               kind < 2   ? PERF_RECORD_MMAP
               : kind < 9 ? RECORD_FINISHED_ROUND
                          : PERF_RECORD_SAMPLE,
               size);
    return size;
}

static void check_run(const uint8_t *bytes, const u64_vec *starts, size_t first,
                      const struct sample_run *run)
{
    size_t last_sample = 0;
    for (size_t i = first; i < first + run->record_count; i++) {
        uint32_t type = load_u32(bytes + starts->items[i], false);
        assert_int_not_equal(type, PERF_RECORD_MMAP);
        last_sample = type == PERF_RECORD_SAMPLE ? starts->items[i] : last_sample;
    }
    assert_int_equal(run->end, starts->items[first + run->record_count]);
    assert_int_equal(run->last_sample, last_sample);
}

TEST(runs_at_true_starts_are_true)
{
    // Shared, so that its pages survive being given back.
    uint8_t *bytes =
        mmap(NULL, FILE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    uint64_t seed = 1;
    u64_vec starts = {0};
    size_t end = 8;
    for (; end < FILE_BYTES - 512; end += put_record(bytes + end, &seed))
        vec_push(&starts, end);
    vec_push(&starts, end);

    sample_run_vec runs = {0};
    skim_samples(&(struct mapped_file){bytes, end}, 8, end, RUN_BYTES, &runs);
    size_t true_runs = 0;
    vec_each (run, &runs) {
        size_t first = count_before(i, starts.count, starts.items[i] < run->start);
        if (starts.items[first] == run->start) {
            check_run(bytes, &starts, first, run);
            true_runs++;
        }
    }
    assert_in_range(true_runs, FILE_BYTES / RUN_BYTES / 2, runs.count - 1);
    vec_free(&runs);
    vec_free(&starts);
    munmap(bytes, FILE_BYTES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(runs_at_true_starts_are_true)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
