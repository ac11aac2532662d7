// Prints what the library costs, in nanoseconds a call, as one JSON object.
// Usage: library_cost FOLDER. It leaves some 80 MB of files there.
#include <jitsight/jit.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { ROUNDS = 5, MARKERS_PER_ROUND = 100000, LOADS_PER_ROUND = 10000 };

static uint32_t schema;

static double now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void read_clock(void)
{
    now_ns(CLOCK_MONOTONIC);
}

static void mark_instant(void)
{
    jitsight_mark_instant(JITSIGHT_SCHEMA_GENERIC, "deoptimize", "jit", NULL);
}

// With both readings of the clock, and two fields.
static void mark_span(void)
{
    const union jitsight_value values[] = {{.natural = 4096}, {.text = "young"}};
    jitsight_mark_span(schema, NULL, "gc", jitsight_now(), 0, values);
}

static void load_code(void)
{
    static const uint8_t bytes[256];
    static const struct jitsight_line lines[] = {
        {0, 1, .file = "a.js"}, {64, 2, .file = "a.js"}, {128, 3, .file = "a.js"}};
    jitsight_code_load(&(struct jitsight_code){.struct_size = sizeof(struct jitsight_code),
                                               .name = "a_function_name",
                                               .address = bytes,
                                               .size = sizeof bytes,
                                               .lines = lines,
                                               .line_count = sizeof lines / sizeof *lines,
                                               .tier = JITSIGHT_TIER_BASELINE});
}

static int compare_costs(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// The median of several rounds, in CPU time, which includes page faults and system calls.
static double cost_ns(void (*call)(void), int count)
{
    double costs[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        double start = now_ns(CLOCK_THREAD_CPUTIME_ID);
        for (int i = 0; i < count; i++)
            call();
        costs[round] = (now_ns(CLOCK_THREAD_CPUTIME_ID) - start) / count;
    }
    qsort(costs, ROUNDS, sizeof *costs, compare_costs);
    return costs[ROUNDS / 2];
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: library_cost FOLDER\n", stderr);
        return 2;
    }
    static const struct jitsight_field fields[] = {{"bytes", JITSIGHT_FIELD_UNSIGNED},
                                                   {"generation", JITSIGHT_FIELD_TEXT}};
    schema = jitsight_schema_register(
        &(struct jitsight_schema){sizeof(struct jitsight_schema), "Collect", fields, 2});

    double idle = cost_ns(mark_instant, MARKERS_PER_ROUND);
    jitsight_start(&(struct jitsight_options){sizeof(struct jitsight_options), argv[1]});
    double clock = cost_ns(read_clock, MARKERS_PER_ROUND);
    double instant = cost_ns(mark_instant, MARKERS_PER_ROUND);
    double span = cost_ns(mark_span, MARKERS_PER_ROUND);
    double load = cost_ns(load_code, LOADS_PER_ROUND);
    if (jitsight_error()) {
        fprintf(stderr, "library_cost: %s: %s\n", argv[1], strerror(jitsight_error()));
        return 1;
    }
    printf("{\"clock_gettime_ns\": %.1f, \"marker_ns\": %.1f, \"span_ns\": %.1f, "
           "\"idle_marker_ns\": %.1f, \"code_load_ns\": %.1f}\n",
           clock, instant, span, idle, load);
    return 0;
}
