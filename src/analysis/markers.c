#include "analysis/markers.h"

#include "base/search.h"
#include "base/sort.h"

// A sample under one of the two owners that a span can have: its thread, or its whole process.
struct owned_sample {
    uint64_t owner, time_ns;
    uint32_t sample;
};

struct span {
    uint64_t row, owner, start_ns, end_ns;
};

struct tally {
    const struct profile *profile;
    VEC(struct span) spans;           // by row, owner and start
    VEC(struct owned_sample) samples; // by owner and time
    uint32_t *last_row_of_sample;     // plus one
    VEC(struct hot_function) hottest; // of the row at hand
    uint32_t *place_of_function;      // in that, plus one
};

struct text_numbers {
    struct string_pool pool;
    struct id_map by_address; // spares reading a schema's name for each of its markers
};

static uint32_t text_number(struct text_numbers *texts, const char *text)
{
    uint32_t *number = id_map_slot(&texts->by_address, (uintptr_t)text);
    if (*number == NO_ID)
        *number = pool_id(&texts->pool, text, strlen(text));
    return *number;
}

static uint32_t row_of(struct marker_report *report, struct id_map *rows,
                       struct text_numbers *texts, const struct marker_event *marker)
{
    uint32_t row = id_map_number(
        rows, key_of_pair(text_number(texts, marker->name), text_number(texts, marker->category)));
    if (row == report->rows.count)
        vec_push(&report->rows, (struct marker_row){marker->name, marker->category});
    return row;
}

static void list_spans(struct marker_report *report, struct tally *tally)
{
    CLEANUP(id_map_free) struct id_map rows = {0};
    struct text_numbers texts = {0};
    vec_each (marker, &report->profile->log->markers) {
        uint32_t row = row_of(report, &rows, &texts, marker);
        if (marker->is_instant) {
            report->rows.items[row].instant_count++;
            continue;
        }
        report->rows.items[row].span_count++;
        vec_push(&tally->spans, (struct span){row, key_of_pair(marker->pid, marker->tid),
                                              marker->start_ns, marker->end_ns});
    }
    pool_free(&texts.pool);
    id_map_free(&texts.by_address);
    vec_sort_by(&tally->spans, start_ns);
    vec_sort_by(&tally->spans, owner);
    vec_sort_by(&tally->spans, row);
}

static void list_samples(struct tally *tally)
{
    CLEANUP(id_map_free) struct id_map marked = {0};
    vec_each (span, &tally->spans)
        id_map_number(&marked, span->owner);
    const struct sample_tables *tables = &tally->profile->tables;
    for (uint32_t id = 0; id < tables->samples.count; id++) {
        const struct sample *sample = &tables->samples.items[id];
        const struct thread *thread = &tables->threads.items[sample->thread];
        const uint64_t owners[] = {key_of_pair(thread->pid, thread->tid),
                                   key_of_pair(thread->pid, MARKER_ANY_THREAD)};
        for (size_t i = 0; i < COUNT_OF(owners); i++)
            if (id_map_get(&marked, owners[i]) != NO_ID)
                vec_push(&tally->samples, (struct owned_sample){owners[i], sample->time_ns, id});
    }
    vec_sort_by(&tally->samples, time_ns);
    vec_sort_by(&tally->samples, owner);
}

static size_t first_sample_from(const struct tally *tally, uint64_t owner, uint64_t time_ns)
{
    const struct owned_sample *all = tally->samples.items;
    return count_before(i, tally->samples.count,
                        all[i].owner < owner ||
                            (all[i].owner == owner && all[i].time_ns < time_ns));
}

static void count_sample(struct tally *tally, struct marker_row *row, const struct sample *sample)
{
    const struct profile *profile = tally->profile;
    uint32_t function = profile->frames.items[sample_leaf(profile, sample)->first_frame].function;
    uint32_t *place = &tally->place_of_function[function];
    if (!*place) {
        vec_push(&tally->hottest, (struct hot_function){function});
        *place = (uint32_t)tally->hottest.count;
    }
    amount_add(&tally->hottest.items[*place - 1].self, sample);
    amount_add(&row->inside, sample);
}

static void find_hottest(struct tally *tally, struct marker_row *row, size_t max_functions)
{
    const struct span *spans = &tally->spans.items[row->first_span];
    tally->hottest.count = 0;
    size_t next = 0; // Spans that overlap do not go over the same samples again.
    for (const struct span *span = spans; span < spans + row->span_count; span++) {
        size_t first = first_sample_from(tally, span->owner, span->start_ns);
        size_t end = first_sample_from(tally, span->owner, span->end_ns);
        for (next = MAX(next, first); next < end; next++) {
            uint32_t id = tally->samples.items[next].sample;
            if (tally->last_row_of_sample[id] != span->row + 1)
                count_sample(tally, row, &tally->profile->tables.samples.items[id]);
            tally->last_row_of_sample[id] = (uint32_t)span->row + 1;
        }
    }
    vec_each (hot, &tally->hottest)
        tally->place_of_function[hot->function] = 0;
    vec_sort(&tally->hottest, compare_hot_functions);
    vec_append(&row->hottest, tally->hottest.items, MIN(tally->hottest.count, max_functions));
}

static void measure_spans(struct marker_row *row, const struct span *spans)
{
    size_t count = row->span_count;
    AUTO_FREE uint64_t *lengths_ns = xcalloc(count, sizeof *lengths_ns);
    for (size_t i = 0; i < count; i++) {
        lengths_ns[i] = subtract_saturating(spans[i].end_ns, spans[i].start_ns);
        row->total_ns = add_saturating(row->total_ns, lengths_ns[i]);
    }
    sort_items(lengths_ns, sizeof *lengths_ns, count, 0);
    row->median_ns = lengths_ns[(count - 1) / 2];
    row->p99_ns = lengths_ns[(count * 99 - 1) / 100];
    row->max_ns = lengths_ns[count - 1];
}

static int by_falling_time(const void *left, const void *right)
{
    const struct marker_row *a = left, *b = right;
    if (a->total_ns != b->total_ns)
        return COMPARE(b->total_ns, a->total_ns);
    if (a->instant_count != b->instant_count)
        return COMPARE(b->instant_count, a->instant_count);
    int order = strcmp(a->name, b->name);
    return order ? order : strcmp(a->category, b->category);
}

void marker_report_init(struct marker_report *report, const struct profile *profile,
                        size_t max_rows, size_t max_functions)
{
    *report = (struct marker_report){.profile = profile};
    struct tally tally = {
        .profile = profile,
        .last_row_of_sample = xcalloc(profile->tables.samples.count, sizeof(uint32_t)),
        .place_of_function = xcalloc(profile->functions.count, sizeof(uint32_t)),
    };
    list_spans(report, &tally);
    list_samples(&tally);
    for (size_t first = 0; first < tally.spans.count;) {
        struct marker_row *row = &report->rows.items[tally.spans.items[first].row];
        row->first_span = first;
        measure_spans(row, &tally.spans.items[first]);
        first += row->span_count;
    }
    vec_sort(&report->rows, by_falling_time);
    for (size_t i = 0; i < MIN(report->rows.count, max_rows); i++)
        if (report->rows.items[i].span_count)
            find_hottest(&tally, &report->rows.items[i], max_functions);
    vec_free(&tally.hottest);
    vec_free(&tally.spans);
    vec_free(&tally.samples);
    free(tally.last_row_of_sample);
    free(tally.place_of_function);
}

void marker_report_free(struct marker_report *report)
{
    vec_each (row, &report->rows)
        vec_free(&row->hottest);
    vec_free(&report->rows);
}
