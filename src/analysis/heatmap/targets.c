#include "analysis/heatmap/targets.h"

#include "analysis/heatmap/loads.h"
#include "base/map.h"
#include "base/text.h"
#include "space/reader.h"

enum { MAX_LISTED = 8 };

bool heat_target_of(const struct profile *profile, const struct thread *thread,
                    const struct location *location, struct heat_target *ret)
{
    if (location->module)
        *ret = (struct heat_target){.library = module_identity(location->module)->path,
                                    .module = location->module};
    else if (location->kind == LOCATION_MEMORY)
        *ret = (struct heat_target){
            .library = JIT_LIBRARY, .process = thread->process, .pid = thread->pid};
    else
        *ret = (struct heat_target){.library =
                                        frame_function(profile, location->first_frame)->library};
    return location->module || (location->address && location->kind != LOCATION_UNMAPPED &&
                                !is_made_up_address(location->address));
}

uint64_t heat_target_key(const struct heat_target *target)
{
    if (target->process)
        return key_of_pair(process_number(target->process), target->pid) | UINT64_C(1) << 63;
    return target->module ? (uintptr_t)target->module : (uintptr_t)target->library;
}

bool heat_targets_equal(const struct heat_target *a, const struct heat_target *b)
{
    return heat_target_key(a) == heat_target_key(b);
}

bool heat_target_address(const struct profile *profile, const struct heat_target *target,
                         const struct thread *thread, const struct location *location,
                         uint64_t *ret)
{
    struct heat_target own;
    *ret = location->module ? location->svma : location->address;
    return heat_target_of(profile, thread, location, &own) && heat_targets_equal(&own, target);
}

static int hottest_first(const void *left, const void *right)
{
    const struct heat_target *a = left, *b = right;
    if (a->amount.weight != b->amount.weight)
        return COMPARE(b->amount.weight, a->amount.weight);
    return a->pid != b->pid ? COMPARE(a->pid, b->pid) : strcmp(a->library, b->library);
}

void heat_targets(const struct profile *profile, heat_target_vec *ret)
{
    CLEANUP(id_map_free) struct id_map numbers = {0};
    vec_each (sample, &profile->tables.samples) {
        struct heat_target target;
        if (!heat_target_of(profile, &profile->tables.threads.items[sample->thread],
                            sample_leaf(profile, sample), &target))
            continue;
        size_t index = id_map_number(&numbers, heat_target_key(&target));
        while (index >= ret->count)
            vec_push(ret, target);
        amount_add(&ret->items[index].amount, sample);
    }
    vec_sort(ret, hottest_first);
}

// A binary that no sample fell in may still have branches, and has a base and a size.
static void add_unsampled(const struct profile *profile, heat_target_vec *targets)
{
    CLEANUP(id_map_free) struct id_map seen = {0};
    vec_each (target, targets)
        *id_map_slot(&seen, heat_target_key(target)) = 0;
    vec_each (change, &profile->log->changes) {
        struct module *module = module_mapped_by(profile, change);
        if (!module || id_map_get(&seen, (uintptr_t)module) != NO_ID)
            continue;
        *id_map_slot(&seen, (uintptr_t)module) = 0;
        vec_push(targets,
                 (struct heat_target){.library = module_identity(module)->path, .module = module});
    }
}

enum fit { FIT_NONE, FIT_PART, FIT_SAMPLED_PART, FIT_NAME, FIT_PATH };

static enum fit fit_of(const struct heat_target *target, const char *wanted, const char *real_path)
{
    if (text_equal(target->library, wanted) || (target->process && text_equal(wanted, "jit")) ||
        (real_path && text_equal(target->library, real_path)))
        return FIT_PATH;
    if (text_equal(path_basename(target->library), wanted))
        return FIT_NAME;
    if (text_equal(wanted, "jit") || !strstr(target->library, wanted))
        return FIT_NONE;
    return target->amount.count ? FIT_SAMPLED_PART : FIT_PART;
}

// Leaves those that fit best, one for each path. If none fits, that is all of them.
static enum fit keep_best(heat_target_vec *targets, const char *wanted)
{
    AUTO_FREE char *real_path = strchr(wanted, '/') ? realpath(wanted, NULL) : NULL;
    enum fit best = FIT_NONE;
    vec_each (target, targets)
        best = MAX(best, fit_of(target, wanted, real_path));
    CLEANUP(pool_free) struct string_pool paths = {0};
    size_t kept = 0;
    vec_each (target, targets)
        if (fit_of(target, wanted, real_path) == best &&
            pool_id(&paths, target->library, strlen(target->library)) == kept)
            targets->items[kept++] = *target;
    targets->count = kept;
    return best;
}

bool heat_target_find(const struct profile *profile, const char *library, struct heat_target *ret,
                      struct error *err)
{
    AUTO_VEC heat_target_vec targets = {0};
    heat_targets(profile, &targets);
    const char *name = profile->replay.source->name;
    if (library)
        add_unsampled(profile, &targets);
    if (!targets.count)
        return fail(err, ERR_ABSENT, "%s: %s", name,
                    profile->sample_count
                        ? "its samples have no addresses in a binary or in JIT code"
                    : profile->is_filtered ? "no samples pass the filters"
                                           : "there are no samples");
    enum fit fit = library ? keep_best(&targets, library) : FIT_NONE;
    *ret = targets.items[0];
    if (!library || (fit && targets.count == 1))
        return true;
    CLEANUP(buffer_free) struct buffer list = {0};
    for (size_t i = 0; i < MIN(targets.count, MAX_LISTED); i++)
        buffer_format(&list, "%s%s", i ? ", " : "", targets.items[i].library);
    return fail(err, ERR_ABSENT, "%s: %s '%s'; choose from: %s%s", name,
                fit ? "several libraries match" : "no library matches", library, buffer_text(&list),
                targets.count > MAX_LISTED ? ", ..." : "");
}
