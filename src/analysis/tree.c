// The samples are split among a node's children one level at a time, so that branches too light to
// be shown are never walked. From the root, samples with the same callers go down as one bundle.
#include "analysis/tree.h"

enum { PREFETCH_ITEMS = 16 };

struct item {
    struct frame_walk walk; // of a bundle: without the leaf
    struct amount amount;
    uint32_t sample, sample_count; // more than one in a bundle
    uint64_t origin;
    uint32_t group; // during a split: of its next frame, or NO_ID if its stack ends here
};

struct branch {
    struct tree_node node;
    uint32_t count; // of its items
};

struct builder {
    struct call_tree *tree;
    const struct profile *profile;
    const struct tree_options *options;
    uint64_t min_weight;
    VEC(struct branch) pending;    // a stack: the next to be shown is last
    VEC(struct item) items, spare; // those of each pending branch in turn
    u32_vec branch_of_group;       // NO_ID between splits
};

static int by_rising_weight(const void *left, const void *right)
{
    const struct row *a = &((const struct branch *)left)->node.row;
    const struct row *b = &((const struct branch *)right)->node.row;
    return a->total.weight != b->total.weight ? COMPARE(a->total.weight, b->total.weight)
                                              : COMPARE(b->group, a->group);
}

// Without functions, a call from a library into itself would only repeat the parent's row.
static bool joins_repeats(const struct builder *builder)
{
    key_set keys = builder->options->keys;
    return !has_key(keys, KEY_FUNCTION) && !has_key(keys, KEY_LINE);
}

static void skip_frames_of_group(struct builder *builder, struct item *item)
{
    for (struct frame_walk ahead = item->walk;
         next_frame(builder->profile, &ahead) &&
         group_of(&builder->tree->grouping, ahead.frame, item->origin) == item->group;)
        item->walk = ahead;
}

static struct item item_of(const struct builder *builder, uint32_t id)
{
    const struct sample *sample = &builder->profile->tables.samples.items[id];
    struct frame_walk walk = builder->options->is_inverted
                                 ? frames_from_leaf(builder->profile, sample->stack)
                                 : frames_from_root(builder->profile, sample->stack);
    return (struct item){walk, amount_of(sample), id, 1,
                         origin_of(&builder->tree->grouping, sample)};
}

static void add_leaves(struct builder *builder, uint32_t first_sample, uint32_t count)
{
    for (uint32_t id = first_sample; id < first_sample + count; id++) {
        struct item item = item_of(builder, id);
        item.walk.from_leaf = 0;
        item.walk.locations_left = 1;
        vec_push(&builder->items, item);
    }
}

static struct branch *branch_of(struct builder *builder, uint32_t group, uint32_t depth)
{
    while (builder->branch_of_group.count <= group)
        vec_push(&builder->branch_of_group, NO_ID);
    uint32_t *index = &builder->branch_of_group.items[group];
    if (*index == NO_ID) {
        *index = (uint32_t)builder->pending.count;
        vec_push(&builder->pending,
                 (struct branch){.node = {.row = {group, NO_ID}, .depth = depth}});
    }
    return &builder->pending.items[*index];
}

// May add items.
static void assign_branch(struct builder *builder, struct item *item, uint32_t depth)
{
    bool is_bundle = item->sample_count > 1;
    item->group = NO_ID;
    if (!next_frame(builder->profile, &item->walk)) {
        if (is_bundle)
            add_leaves(builder, item->sample, item->sample_count);
        return;
    }
    item->group = group_of(&builder->tree->grouping, item->walk.frame, item->origin);
    if (joins_repeats(builder))
        skip_frames_of_group(builder, item);
    struct branch *branch = branch_of(builder, item->group, depth);
    branch->count++;
    bool is_leaf = builder->options->is_inverted
                       ? !depth
                       : !is_bundle && !item->walk.frames_left && !item->walk.locations_left;
    row_add(&branch->node.row, &builder->tree->shares, item->walk.location,
            is_leaf ? item->amount : (struct amount){0}, item->amount);
}

static void prune_children(struct builder *builder, size_t first_child)
{
    struct branch *children = builder->pending.items + first_child;
    size_t count = builder->pending.count - first_child, kept = 0;
    for (size_t i = 0; i < count; i++) {
        builder->branch_of_group.items[children[i].node.row.group] = NO_ID;
        if (children[i].node.row.total.weight >= builder->min_weight)
            children[kept++] = children[i];
    }
    qsort(children, kept, sizeof *children, by_rising_weight);
    size_t limit = builder->options->max_children;
    if (limit && kept > limit) {
        memmove(children, children + kept - limit, limit * sizeof *children);
        kept = limit;
    }
    builder->tree->is_pruned |= kept < count;
    builder->pending.count = first_child + kept;
    if (kept) {
        children[0].node.is_last_child = true;
        children[0].node.is_only_child = kept == 1;
    }
}

// Drops the items from `first` on that belong to no child, and orders the others as the children.
static void arrange_items(struct builder *builder, size_t first, size_t first_child)
{
    const struct branch *children = builder->pending.items + first_child;
    size_t child_count = builder->pending.count - first_child, count = builder->items.count - first;
    if (child_count == 1 && children[0].count == count)
        return;
    uint32_t *next_place = builder->branch_of_group.items, kept = 0;
    for (size_t i = 0; i < child_count; i++) {
        next_place[children[i].node.row.group] = kept;
        kept += children[i].count;
    }
    // An only child's items keep their order, so none is overwritten before it has moved.
    struct item *items = builder->items.items + first, *arranged = items;
    if (child_count > 1) {
        vec_reserve(&builder->spare, kept);
        arranged = builder->spare.items;
    }
    for (size_t i = 0; kept && i < count; i++)
        if (items[i].group != NO_ID && next_place[items[i].group] != NO_ID)
            arranged[next_place[items[i].group]++] = items[i];
    if (arranged != items)
        memcpy(items, arranged, kept * sizeof *items);
    builder->items.count = first + kept;
    for (size_t i = 0; i < child_count; i++)
        next_place[children[i].node.row.group] = NO_ID;
}

// Of the last `count` items.
static void split(struct builder *builder, size_t count, uint32_t depth)
{
    size_t first = builder->items.count - count, first_child = builder->pending.count;
    for (size_t i = first; i < builder->items.count; i++) {
        const struct item *later =
            &builder->items.items[MIN(i + PREFETCH_ITEMS, builder->items.count - 1)];
        if (later->walk.locations_left)
            __builtin_prefetch(next_location_id(builder->profile, &later->walk));
        assign_branch(builder, &builder->items.items[i], depth);
    }
    prune_children(builder, first_child);
    arrange_items(builder, first, first_child);
}

// The bundle ends with the sample before this one.
static bool fits_bundle(const struct builder *builder, const struct item *bundle,
                        const struct sample *sample)
{
    const struct stack *stacks = builder->profile->tables.stacks.items;
    return have_same_callers(&stacks[sample[-1].stack], &stacks[sample->stack]) &&
           (!builder->tree->grouping.class_of_thread ||
            bundle->origin == origin_of(&builder->tree->grouping, sample));
}

static void add_all_samples(struct builder *builder)
{
    bool bundles = !builder->options->is_inverted && !joins_repeats(builder);
    for (uint32_t id = 0; id < builder->profile->tables.samples.count; id++) {
        const struct sample *sample = &builder->profile->tables.samples.items[id];
        struct item *last = bundles && id ? &vec_last(&builder->items) : NULL;
        if (last && fits_bundle(builder, last, sample)) {
            last->walk.locations_left -= last->sample_count++ == 1;
            amount_add(&last->amount, sample);
        } else {
            vec_push(&builder->items, item_of(builder, id));
        }
    }
}

void call_tree_init(struct call_tree *tree, const struct profile *profile,
                    const struct tree_options *options)
{
    *tree = (struct call_tree){0};
    grouping_init(&tree->grouping, profile, options->keys);
    struct builder builder = {
        .tree = tree,
        .profile = profile,
        .options = options,
        .min_weight = (uint64_t)MIN((double)profile->total_weight * options->min_share, 1e19),
    };
    vec_reserve(&builder.pending, 1);
    vec_reserve(&builder.items, profile->tables.samples.count);
    add_all_samples(&builder);
    split(&builder, builder.items.count, 0);
    while (builder.pending.count) {
        struct branch branch = builder.pending.items[--builder.pending.count];
        vec_push(&tree->nodes, branch.node);
        split(&builder, branch.count, branch.node.depth + 1);
    }
    vec_free(&builder.items);
    vec_free(&builder.spare);
    vec_free(&builder.pending);
    vec_free(&builder.branch_of_group);
}

void call_tree_free(struct call_tree *tree)
{
    grouping_free(&tree->grouping);
    vec_free(&tree->nodes);
    vec_free(&tree->shares);
}
