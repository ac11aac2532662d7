#include "analysis/overview.h"

#include "runtime/runtimes.h"

bool names_program(const struct profile *profile)
{
    if (!profile->has_runtime)
        return false;
    vec_each (location, &profile->tables.locations) {
        if (!location->is_program || !is_program_code(profile, location))
            continue;
        const struct function *function =
            &profile->functions.items[outermost_function(profile, location)];
        if (!runtime_of_interpreter(function->name))
            return true;
    }
    return false;
}

void amounts_by_activity(const struct profile *profile, struct amount ret[static ACTIVITY_COUNT])
{
    memset(ret, 0, ACTIVITY_COUNT * sizeof *ret);
    vec_each (sample, &profile->tables.samples)
        amount_add(&ret[sample->activity], sample);
}

static int heaviest_first(const void *left, const void *right)
{
    const struct native_row *a = left, *b = right;
    int order = COMPARE(b->self.weight, a->self.weight);
    return order ? order : COMPARE(a->function, b->function);
}

static void find_natives(struct overview *overview, const struct profile *profile)
{
    struct weights {
        uint64_t of[ACTIVITY_COUNT];
    };
    AUTO_VEC VEC(struct weights) weights = {0};
    AUTO_FREE uint32_t *row_of = xcalloc(profile->functions.count, sizeof *row_of); // from 1
    vec_each (sample, &profile->tables.samples) {
        prefetch_later_leaf(profile, sample);
        const struct location *leaf = sample_leaf(profile, sample);
        if (leaf->is_program)
            continue;
        uint32_t function = profile->frames.items[leaf->first_frame].function;
        if (!row_of[function]) {
            vec_push(&overview->natives, (struct native_row){function, sample->activity});
            vec_push(&weights, (struct weights){0});
            row_of[function] = (uint32_t)weights.count;
        }
        struct native_row *row = &overview->natives.items[row_of[function] - 1];
        uint64_t *of = weights.items[row_of[function] - 1].of;
        amount_add(&row->self, sample);
        of[sample->activity] = add_saturating(of[sample->activity], sample->weight);
        if (of[sample->activity] > of[row->activity])
            row->activity = sample->activity;
    }
    vec_sort(&overview->natives, heaviest_first);
}

void overview_init(struct overview *overview, const struct profile *profile)
{
    *overview = (struct overview){0};
    amounts_by_activity(profile, overview->activities);
    program_report_init(&overview->program, profile, DEFAULT_KEYS);
    find_natives(overview, profile);
}

void overview_free(struct overview *overview)
{
    flat_report_free(&overview->program);
    vec_free(&overview->natives);
}
