#include "analysis/annotate/private.h"
#include "base/search.h"
#include "base/sort.h"
#include "base/text.h"
#include "format/text/event_types.h"

#include <linux/perf_event.h>

// What is known of one frame.
struct site {
    struct heat heat;
    uint32_t callee;        // in the heaviest stack that goes on from here
    uint64_t callee_weight; // of that stack
};

struct annotator {
    const struct profile *profile;
    bool is_att, takes_every_site;
    struct site *sites;     // by frame
    uint64_t *leaf_samples; // by location
    // Each function with each location where it has a frame, in the order of both.
    VEC(struct sort_entry) places;
};

static void count_at(struct site *site, struct amount amount, uint32_t callee)
{
    amount_join(callee == NO_ID ? &site->heat.self : &site->heat.called, amount);
    if (callee != NO_ID && amount.weight >= site->callee_weight) {
        site->callee = callee;
        site->callee_weight = amount.weight;
    }
}

// `last_stack` tells, for each function, the last stack in which it was counted, plus one.
static void count_stack(struct annotator *annotator, uint32_t id, struct amount amount,
                        const uint32_t *frame_of_stack, uint32_t *last_stack)
{
    const struct profile *profile = annotator->profile;
    const struct stack *stack = &profile->tables.stacks.items[id];
    annotator->leaf_samples[stack->leaf] += amount.count;
    uint32_t callee = NO_ID;
    for (uint32_t depth = 0; depth < stack->count; depth++) {
        const struct location *location = stack_location(profile, stack, depth);
        for (uint32_t i = 0, frame = location->first_frame; i < location->frame_count;
             i++, frame++) {
            uint32_t *last = &last_stack[profile->frames.items[frame].function];
            if (*last == id + 1 || (frame_of_stack && frame != frame_of_stack[id]))
                continue;
            *last = id + 1;
            count_at(&annotator->sites[frame], amount, callee);
        }
        callee = outermost_function(profile, location);
    }
}

static void list_places(struct annotator *annotator)
{
    const struct profile *profile = annotator->profile;
    AUTO_FREE uint32_t *listed_until = xcalloc(profile->functions.count, sizeof *listed_until);
    for (uint32_t id = 0; id < profile->tables.locations.count; id++) {
        const struct location *location = &profile->tables.locations.items[id];
        for (uint32_t i = 0; i < location->frame_count; i++) {
            uint32_t function = profile->frames.items[location->first_frame + i].function;
            if (listed_until[function] <= id)
                vec_push(&annotator->places, (struct sort_entry){function, id});
            listed_until[function] = id + 1;
        }
    }
    sort_by_key(annotator->places.items, annotator->places.count);
}

static size_t first_place(const struct annotator *annotator, uint64_t function)
{
    return count_before(i, annotator->places.count, annotator->places.items[i].key < function);
}

u32_vec annotator_host_locations(const struct annotator *annotator, uint32_t function)
{
    const struct profile *profile = annotator->profile;
    u32_vec ids = {0};
    size_t end = first_place(annotator, (uint64_t)function + 1);
    for (size_t i = first_place(annotator, function); i < end; i++) {
        uint32_t id = annotator->places.items[i].id;
        if (outermost_function(profile, &profile->tables.locations.items[id]) == function)
            vec_push(&ids, id);
    }
    return ids;
}

struct annotator *annotator_create(const struct profile *profile, struct annotator_options options)
{
    struct annotator *annotator = xmalloc(sizeof *annotator);
    *annotator = (struct annotator){
        .profile = profile,
        .is_att = options.is_att,
        .takes_every_site = options.frame_of_stack != NULL,
        .sites = xcalloc(profile->frames.count, sizeof *annotator->sites),
        .leaf_samples = xcalloc(profile->tables.locations.count, sizeof *annotator->leaf_samples),
    };
    AUTO_FREE struct amount *amounts = amounts_by_stack(profile);
    AUTO_FREE uint32_t *last_stack = xcalloc(profile->functions.count, sizeof *last_stack);
    for (uint32_t id = 0; id < profile->tables.stacks.count; id++)
        if (amounts[id].count)
            count_stack(annotator, id, amounts[id], options.frame_of_stack, last_stack);
    list_places(annotator);
    return annotator;
}

void annotator_destroy(struct annotator *annotator)
{
    free(annotator->sites);
    free(annotator->leaf_samples);
    vec_free(&annotator->places);
    free(annotator);
}

// The hits of one compilation.
struct hit_group {
    uint32_t host, code;
    uint64_t start;
    enum tier tier; // of named frames, whose compilations may differ in nothing else
    hit_vec hits;
};

struct hit_groups {
    VEC(struct hit_group) groups;
    struct hash_index index;
    struct id_map hosts; // the functions that have a group
};

// The location's group, or NULL if it has none and none may be made.
static struct hit_group *find_group(struct hit_groups *all, const struct profile *profile,
                                    struct hit *hit, bool may_add)
{
    uint32_t host = outermost_function(profile, hit->location);
    struct code_place place = place_of_location(profile, hit->location);
    hit->offset = place.offset;
    uint32_t code = hit->location->is_in_code ? hit->location->code : NO_ID;
    enum tier tier = hit->location->named_frame ? hit->location->tier : TIER_JIT;
    uint64_t hash = hash_pair(key_of_pair(host, code), place.start);
    index_each (id, &all->index, hash) {
        struct hit_group *group = &all->groups.items[id];
        if (group->host == host && group->code == code && group->start == place.start &&
            group->tier == tier)
            return group;
    }
    if (!may_add)
        return NULL;
    id_map_number(&all->hosts, host);
    index_add(&all->index, hash, (uint32_t)all->groups.count);
    vec_push(&all->groups, (struct hit_group){host, code, place.start, tier});
    return &vec_last(&all->groups);
}

static struct hit hit_at(const struct annotator *annotator, uint32_t id, uint32_t function)
{
    const struct profile *profile = annotator->profile;
    const struct location *location = &profile->tables.locations.items[id];
    struct hit hit = {.location = location, .frame = NO_ID, .callee = NO_ID};
    for (uint32_t i = 0, frame = location->first_frame; i < location->frame_count; i++, frame++) {
        const struct site *site = &annotator->sites[frame];
        if (!heat_total(site->heat).count ||
            !(annotator->takes_every_site || profile->frames.items[frame].function == function))
            continue;
        hit.frame = frame;
        hit.heat = site->heat;
        hit.callee = site->heat.called.count ? site->callee : NO_ID;
        break;
    }
    hit.host_samples = annotator->leaf_samples[id] - hit.heat.self.count;
    return hit;
}

static void take_hit(const struct annotator *annotator, uint32_t location, uint32_t function,
                     bool as_own, struct hit_groups *all)
{
    struct hit hit = hit_at(annotator, location, function);
    if (as_own ? hit.frame == NO_ID : hit.frame != NO_ID || !hit.host_samples)
        return;
    struct hit_group *group = find_group(all, annotator->profile, &hit, as_own);
    if (group)
        vec_push(&group->hits, hit);
}

// The function's own hits decide which compilations there are; then their hosts' hits join them.
static void gather_hits(const struct annotator *annotator, uint32_t function,
                        struct hit_groups *all)
{
    if (annotator->takes_every_site) {
        for (uint32_t id = 0; id < annotator->profile->tables.locations.count; id++)
            take_hit(annotator, id, function, true, all);
    } else {
        size_t end = first_place(annotator, (uint64_t)function + 1);
        for (size_t i = first_place(annotator, function); i < end; i++)
            take_hit(annotator, annotator->places.items[i].id, function, true, all);
    }
    vec_each (host, &all->hosts.entries) {
        AUTO_VEC u32_vec locations = annotator_host_locations(annotator, (uint32_t)host->key);
        vec_each (id, &locations)
            take_hit(annotator, *id, function, false, all);
    }
}

static void add_compilation(const struct annotator *annotator, struct hit_group *group,
                            struct annotation *annotation)
{
    const struct profile *profile = annotator->profile;
    const struct hit first = group->hits.items[0];
    struct machine_code code;
    machine_code_load(&code, profile, first.location);
    struct compilation compilation = {
        .host = group->host,
        .is_inlined = group->host != profile->frames.items[first.frame].function,
        .tier = first.location->tier,
        .tier_word = first.location->tier_word,
        .architecture = code.architecture,
        .address = code.address,
        .size = code.size,
        .code = group->code,
    };
    vec_each (hit, &group->hits) {
        heat_merge(&compilation.heat, hit->heat);
        const struct frame *frame = hit->frame == NO_ID ? NULL : &profile->frames.items[hit->frame];
        if (frame && frame->line)
            vec_push(&annotation->lines,
                     (struct annotated_line){frame->file, frame->line, hit->heat});
    }
    vec_sort_by(&group->hits, offset);
    list_instructions(&code, &group->hits, annotator->is_att, &annotation->strings, &compilation);
    heat_merge(&annotation->heat, compilation.heat);
    vec_push(&annotation->compilations, compilation);
    arena_free(&code.arena);
}

static int compare_compilations(const void *a, const void *b)
{
    const struct compilation *x = a, *y = b;
    uint64_t x_weight = heat_total(x->heat).weight, y_weight = heat_total(y->heat).weight;
    if (x_weight != y_weight)
        return COMPARE(y_weight, x_weight);
    return x->code != y->code ? COMPARE(x->code, y->code) : COMPARE(x->address, y->address);
}

static int compare_lines(const void *a, const void *b)
{
    const struct annotated_line *x = a, *y = b;
    return x->file != y->file ? compare_text(x->file, y->file) : COMPARE(x->line, y->line);
}

static void merge_lines(struct annotation *annotation)
{
    vec_sort(&annotation->lines, compare_lines);
    struct annotated_line *lines = annotation->lines.items;
    size_t kept = 0;
    vec_each (line, &annotation->lines) {
        if (kept && compare_lines(&lines[kept - 1], line) == 0)
            heat_merge(&lines[kept - 1].heat, line->heat);
        else
            lines[kept++] = *line;
    }
    annotation->lines.count = kept;
}

void annotate(struct annotator *annotator, uint32_t function, struct annotation *ret)
{
    *ret = (struct annotation){.profile = annotator->profile, .function = function};
    struct hit_groups all = {0};
    gather_hits(annotator, function, &all);
    vec_each (group, &all.groups) {
        add_compilation(annotator, group, ret);
        vec_free(&group->hits);
    }
    vec_sort(&ret->compilations, compare_compilations);
    merge_lines(ret);
    vec_free(&all.groups);
    index_free(&all.index);
    id_map_free(&all.hosts);
}

void annotation_free(struct annotation *annotation)
{
    vec_each (compilation, &annotation->compilations)
        vec_free(&compilation->instructions);
    vec_free(&annotation->compilations);
    vec_free(&annotation->lines);
    pool_free(&annotation->strings);
}

static const char *skid_of_event(const struct event_type *type)
{
    if (text_equal(type->name, UNTOLD_EVENT))
        return "The input does not name its event, so samples may have skidded past their cause.";
    if (event_unit(type) == WEIGHT_NANOSECONDS)
        return "A timer's sample lands on the next instruction to run, so the slow one is often "
               "just before the hot one.";
    if (type->perf_type == PERF_TYPE_SOFTWARE || type->perf_type == PERF_TYPE_TRACEPOINT ||
        type->precision >= 2)
        return NULL;
    if (type->precision == 1)
        return "This event's samples land a fixed distance after their cause; record with "
               "-e EVENT:pp for the very instruction.";
    return "This event is imprecise: samples may have skidded many instructions past their cause. "
           "Record with -e EVENT:pp where the processor allows.";
}

const char *skid_note(const struct profile *profile)
{
    const char *note = NULL;
    for (uint32_t i = 0; !note && i < profile->log->types.count; i++)
        if (profile->shown_type == i ||
            (profile->shown_type == NO_ID && profile->samples_of_type.items[i]))
            note = skid_of_event(&profile->log->types.items[i]);
    return note;
}
