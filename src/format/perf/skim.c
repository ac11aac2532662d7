#include "format/perf/skim.h"

#include "base/parallel.h"
#include "format/perf/layout.h"

enum { LANES = 16, CHECKED_RECORDS = 4, MIN_RUNS_PER_THREAD = 4 * LANES };

struct job {
    const struct mapped_file *file;
    size_t from, end, run_bytes;
    struct sample_run *runs; // all of them; one that failed has no `last_sample`
    size_t first_run, end_run;
};

// 0 for a record that the first pass has to read, or that does not fit.
static size_t plain_size(const struct job *job, size_t at)
{
    if (job->end - at < RECORD_HEADER_BYTES)
        return 0;
    uint32_t type = load_u32(job->file->data + at, false);
    size_t size = perf_record_size(job->file->data + at, false);
    bool is_plain = type == PERF_RECORD_SAMPLE || type == RECORD_FINISHED_ROUND;
    return is_plain && size >= RECORD_HEADER_BYTES && size <= job->end - at ? size : 0;
}

// The first place in [from, limit) where a row of plain records seems to start; else `limit`.
static size_t guess_start(const struct job *job, size_t from, size_t limit)
{
    for (; from < limit; from += 8) {
        size_t at = from, seen = 0;
        for (size_t size; seen < CHECKED_RECORDS && (size = plain_size(job, at)) && size % 8 == 0;
             seen++)
            at += size;
        if (seen == CHECKED_RECORDS)
            return from;
    }
    return limit;
}

// False once the run has ended.
static bool extend(const struct job *job, struct sample_run *run, size_t limit)
{
    size_t size = run->end < limit ? plain_size(job, run->end) : 0;
    if (!size)
        return false;
    struct perf_record record = perf_record_at(job->file->data + run->end, false);
    if (record.type == PERF_RECORD_SAMPLE) {
        run->last_sample = run->end;
        run->has_kernel_samples |= perf_record_is_of_kernel(&record);
    }
    run->end += size;
    run->record_count++;
    __builtin_prefetch(job->file->data + run->end);
    return true;
}

static void skim_lanes(const struct job *job, size_t first_run, size_t count)
{
    struct sample_run *runs = job->runs + first_run;
    size_t from = job->from + first_run * job->run_bytes, limits[LANES];
    for (size_t i = 0; i < count; i++) {
        limits[i] = from + (i + 1) * job->run_bytes;
        runs[i].start = runs[i].end = guess_start(job, from + i * job->run_bytes, limits[i]);
    }
    for (bool goes_on = true; goes_on;) {
        goes_on = false;
        for (size_t i = 0; i < count; i++)
            goes_on |= extend(job, &runs[i], limits[i]);
    }
    mapped_file_release(job->file, from, from + count * job->run_bytes);
}

static void run_job(void *argument)
{
    const struct job *job = argument;
    for (size_t run = job->first_run; run < job->end_run; run += LANES)
        skim_lanes(job, run, MIN(job->end_run - run, LANES));
}

void skim_samples(const struct mapped_file *file, size_t from, size_t end, size_t run_bytes,
                  sample_run_vec *ret)
{
    size_t count = (end - from) / run_bytes;
    size_t job_count = MAX(MIN(parallel_width(), count / MIN_RUNS_PER_THREAD), 1);
    AUTO_FREE struct sample_run *runs = xcalloc(count, sizeof *runs);
    AUTO_FREE struct job *jobs = xcalloc(job_count, sizeof *jobs);
    for (size_t i = 0; i < job_count; i++)
        jobs[i] = (struct job){
            file, from, end, run_bytes, runs, count * i / job_count, count * (i + 1) / job_count};
    parallel_run(jobs, job_count, sizeof *jobs, run_job);
    for (size_t i = 0; i < count; i++)
        if (runs[i].last_sample)
            vec_push(ret, runs[i]);
}
