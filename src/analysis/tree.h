// The call tree, from the roots down or from the leaves up.
#pragma once

#include "analysis/rows.h"

struct tree_options {
    key_set keys;
    bool is_inverted;    // a node's children are its callers
    double min_share;    // of the whole weight; lighter nodes are left out
    size_t max_children; // 0: no limit
};

struct tree_node {
    struct row row; // in an inverted tree only the top nodes have samples of their own
    uint32_t depth;
    bool is_last_child, is_only_child;
};

struct call_tree {
    struct grouping grouping;
    VEC(struct tree_node) nodes; // each followed by its children, heaviest first
    tier_share_vec shares;
    bool is_pruned;
};

void call_tree_init(struct call_tree *tree, const struct profile *profile,
                    const struct tree_options *options);
void call_tree_free(struct call_tree *tree);
