// The samples are split among a node's children one level at a time, so that branches too light to
// be shown are never walked.
#include "analysis/tree.h"

struct item {
    struct frame_walk walk;
    uint32_t sample;
    uint32_t child; // during a split: the index of its branch, or NO_ID if its stack ends here
};

struct branch {
    struct tree_node node;
    uint32_t first, count; // its items
};

struct builder {
    struct call_tree *tree;
    const struct profile *profile;
    const struct tree_options *options;
    uint64_t min_weight;
    struct item *items, *spare;
    VEC(struct branch) pending; // a stack: the next to be shown is last
    u32_vec branch_of_group;    // NO_ID between splits
};

static int by_rising_weight(const void *left, const void *right)
{
    const struct row *a = &((const struct branch *)left)->node.row;
    const struct row *b = &((const struct branch *)right)->node.row;
    return a->total.weight != b->total.weight ? COMPARE(a->total.weight, b->total.weight)
                                              : COMPARE(b->group, a->group);
}

// Without functions, a call from a library into itself would only repeat the parent's row.
static void skip_frames_of_group(struct builder *builder, struct item *item, uint32_t group,
                                 uint32_t thread)
{
    key_set keys = builder->options->keys;
    if (has_key(keys, KEY_FUNCTION) || has_key(keys, KEY_LINE))
        return;
    for (struct frame_walk ahead = item->walk;
         next_frame(builder->profile, &ahead) &&
         group_of(&builder->tree->grouping, ahead.frame, thread) == group;)
        item->walk = ahead;
}

static void assign_branch(struct builder *builder, struct item *item, uint32_t depth)
{
    item->child = NO_ID;
    if (!next_frame(builder->profile, &item->walk))
        return;
    const struct sample *sample = &builder->profile->tables.samples.items[item->sample];
    uint32_t group = group_of(&builder->tree->grouping, item->walk.frame, sample->thread);
    skip_frames_of_group(builder, item, group, sample->thread);
    while (builder->branch_of_group.count <= group)
        vec_push(&builder->branch_of_group, NO_ID);
    uint32_t *child = &builder->branch_of_group.items[group];
    if (*child == NO_ID) {
        *child = (uint32_t)builder->pending.count;
        vec_push(&builder->pending,
                 (struct branch){.node = {.row = {group, NO_ID}, .depth = depth}});
    }
    item->child = *child;
    struct branch *branch = &builder->pending.items[*child];
    branch->count++;
    bool is_leaf = builder->options->is_inverted
                       ? !depth
                       : !item->walk.frames_left && !item->walk.locations_left;
    row_add(&branch->node.row, &builder->tree->shares, item->walk.location,
            is_leaf ? amount_of(sample) : (struct amount){0}, amount_of(sample));
}

static void gather_items(struct builder *builder, uint32_t first, uint32_t count,
                         size_t first_child)
{
    struct branch *branches = builder->pending.items;
    uint32_t next = first;
    for (size_t i = first_child; i < builder->pending.count; i++) {
        builder->branch_of_group.items[branches[i].node.row.group] = NO_ID;
        branches[i].first = next;
        next += branches[i].count;
        if (branches[i].count == count)
            return;
        branches[i].count = 0;
    }
    for (const struct item *item = builder->items + first; item < builder->items + first + count;
         item++)
        if (item->child != NO_ID)
            builder->spare[branches[item->child].first + branches[item->child].count++] = *item;
    memcpy(builder->items + first, builder->spare + first, (next - first) * sizeof *builder->items);
}

static void prune_children(struct builder *builder, size_t first_child)
{
    struct branch *children = builder->pending.items + first_child;
    size_t count = builder->pending.count - first_child, kept = 0;
    for (size_t i = 0; i < count; i++)
        if (children[i].node.row.total.weight >= builder->min_weight)
            children[kept++] = children[i];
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

static void split(struct builder *builder, uint32_t first, uint32_t count, uint32_t depth)
{
    size_t first_child = builder->pending.count;
    for (uint32_t i = first; i < first + count; i++)
        assign_branch(builder, &builder->items[i], depth);
    if (builder->pending.count == first_child)
        return;
    gather_items(builder, first, count, first_child);
    prune_children(builder, first_child);
}

void call_tree_init(struct call_tree *tree, const struct profile *profile,
                    const struct tree_options *options)
{
    *tree = (struct call_tree){0};
    grouping_init(&tree->grouping, profile, options->keys);
    uint32_t count = (uint32_t)profile->tables.samples.count;
    struct builder builder = {
        .tree = tree,
        .profile = profile,
        .options = options,
        .min_weight = (uint64_t)MIN((double)profile->total_weight * options->min_share, 1e19),
        .items = xcalloc(count, sizeof *builder.items),
        .spare = xcalloc(count, sizeof *builder.spare),
    };
    for (uint32_t id = 0; id < count; id++) {
        uint32_t stack = profile->tables.samples.items[id].stack;
        builder.items[id].sample = id;
        builder.items[id].walk = options->is_inverted ? frames_from_leaf(profile, stack)
                                                      : frames_from_root(profile, stack);
    }
    split(&builder, 0, count, 0);
    while (builder.pending.count) {
        struct branch branch = builder.pending.items[--builder.pending.count];
        vec_push(&tree->nodes, branch.node);
        split(&builder, branch.first, branch.count, branch.node.depth + 1);
    }
    free(builder.items);
    free(builder.spare);
    vec_free(&builder.pending);
    vec_free(&builder.branch_of_group);
}

void call_tree_free(struct call_tree *tree)
{
    grouping_free(&tree->grouping);
    vec_free(&tree->nodes);
    vec_free(&tree->shares);
}
