/* TreeEnsemble, whose forks and leaves are in separate lists and refer to each other by position. */
#include "ir/axes.h"
#include "ops/ml/forest.h"
#include <math.h>

/* In the forest, the leaves come after the forks. */
static void read_branches(Builder *b, const Node *node, Forest *f, size_t n_forks, bool answer) {
    const int64_t *next =
        forest_column(b, node, answer ? "nodes_truenodeids" : "nodes_falsenodeids", n_forks, false);
    const int64_t *is_leaf =
        forest_column(b, node, answer ? "nodes_trueleafs" : "nodes_falseleafs", n_forks, false);
    for (size_t i = 0; i < n_forks && !build_failed(b); i++) {
        if (!is_index(next[i], is_leaf[i] ? f->n_nodes - n_forks : n_forks))
            build_fail(b, "node %zu has a branch that leads nowhere", i);
        f->nodes[i].next[answer] = (uint32_t)((size_t)next[i] + (is_leaf[i] ? n_forks : 0));
    }
}

/* Each MEMBER takes the next run of 'membership_values'. */
static void read_members(Builder *b, const Node *node, Forest *f) {
    Numbers listed = listed_numbers(b, node, "membership_values");
    double *members = BUILD_NEW(b, double, (size_t)listed.count + 1);
    if (build_failed(b))
        return;
    copy_bytes(members, listed.items, (size_t)listed.count * sizeof *members);
    members[listed.count] = NAN;
    int64_t used = 0;
    for (size_t i = 0; i < f->n_nodes; i++) {
        f->nodes[i].members = members + used;
        while (f->nodes[i].comparison == MEMBER && used < listed.count && !isnan(members[used++]))
            continue;
    }
}

static void read_forks(Builder *b, const Node *node, Forest *f, Numbers splits) {
    size_t count = (size_t)splits.count;
    Numbers modes = listed_numbers(b, node, "nodes_modes");
    const int64_t *features = forest_column(b, node, "nodes_featureids", count, false);
    const int64_t *if_missing = forest_column(b, node, "nodes_missing_value_tracks_true", count, true);
    if (!build_require(b, modes.count == splits.count, "each node needs a mode and a split"))
        return;
    for (size_t i = 0; i < count; i++) {
        if (!build_require(b, modes.items[i] >= AT_MOST && modes.items[i] <= MEMBER,
                           "node %zu has an unknown mode", i))
            return;
        f->nodes[i] = fork_on(b, node->in[0], features[i], (Comparison)modes.items[i], splits.items[i]);
        f->nodes[i].if_missing = if_missing[i];
    }
    read_branches(b, node, f, count, false);
    read_branches(b, node, f, count, true);
    read_members(b, node, f);
}

static void read_leaves(Builder *b, const Node *node, Forest *f, Numbers weights) {
    const int64_t *targets = forest_column(b, node, "leaf_targetids", (size_t)weights.count, false);
    TreeNode *leaves = f->nodes + f->n_nodes - weights.count;
    for (uint32_t i = 0; i < weights.count && !build_failed(b); i++) {
        if (!is_index(targets[i], f->targets))
            build_fail(b, "leaf %u has none of the targets", i);
        leaves[i] = (TreeNode){.first_vote = i, .n_votes = 1, .comparison = LEAF};
        f->votes[i] = (Vote){(size_t)targets[i], weights.items[i]};
    }
}

static void indexed_forest_infer(Builder *b, Node *node) {
    int64_t targets = attr_int(node, "n_targets", 0), aggregate = attr_int(node, "aggregate_function", SUM);
    Numbers splits = listed_numbers(b, node, "nodes_splits"),
            weights = listed_numbers(b, node, "leaf_weights");
    Ints roots = attr_ints(node, "tree_roots");
    size_t n_nodes = (size_t)(splits.count + weights.count);
    Forest f = {
        .nodes = BUILD_NEW(b, TreeNode, n_nodes),
        .votes = BUILD_NEW(b, Vote, (size_t)weights.count),
        .roots = BUILD_NEW(b, uint32_t, (size_t)roots.count),
        .n_nodes = n_nodes,
        .n_trees = (size_t)roots.count,
        .targets = (size_t)targets,
        .aggregate = (Aggregate)aggregate,
    };
    if (!build_require(b, targets > 0 && roots.count, "it needs 'n_targets' and 'tree_roots'") ||
        !build_require(b, is_index(aggregate, MAXIMUM + 1), "'aggregate_function' must be 0 to 3"))
        return;
    for (int i = 0; i < roots.count; i++)
        if (build_require(b, is_index(roots.items[i], (size_t)splits.count),
                          "each tree needs a root among the nodes"))
            f.roots[i] = (uint32_t)roots.items[i];
    read_forks(b, node, &f, splits);
    read_leaves(b, node, &f, weights);
    infer_forest(b, node, f);
}

static void tree_ensemble_expand(Builder *b, const Node *node, Value *out[]) {
    int64_t transform = attr_int(node, "post_transform", AS_IS);
    Value *scores =
        build(b, "IndexedForest", INPUTS(as_samples(b, node->in[0], node->in[0]->type)), node->attrs);
    if (build_require(b, is_index(transform, PROBIT + 1), "'post_transform' must be 0 to 4"))
        out[0] = transform_scores(b, scores, (PostTransform)transform);
}

const OpDef tree_ops[] = {
    {"TreeEnsemble", DOMAIN_ML, 5, ONE_FLOAT,
     .attributes = "aggregate_function:i post_transform:i n_targets:i tree_roots:ints leaf_targetids:ints "
                   "leaf_weights:t membership_values:t nodes_featureids:ints nodes_modes:t nodes_splits:t "
                   "nodes_hitrates:t nodes_missing_value_tracks_true:ints nodes_trueleafs:ints "
                   "nodes_truenodeids:ints nodes_falseleafs:ints nodes_falsenodeids:ints",
     .expand = tree_ensemble_expand},
    {"IndexedForest", DOMAIN_WEFT, 1, ONE_FLOAT, .infer = indexed_forest_infer, .lower = forest_lower,
     .no_grad = INPUT_BIT(0), .carry_axis = carry_first_axis},
    {0},
};
