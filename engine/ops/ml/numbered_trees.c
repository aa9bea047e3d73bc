/* TreeEnsembleRegressor and TreeEnsembleClassifier, which name each node by a tree's id and its own. */
#include "ir/axes.h"
#include "ops/ml/forest.h"
#include <stdlib.h>

typedef struct {
    int64_t tree, id;
    uint32_t position;
} NodeName;

/* The names of all nodes, sorted. */
typedef struct {
    NodeName *items;
    size_t count;
} Directory;

static int by_tree_and_id(const void *left, const void *right) {
    const NodeName *a = left, *b = right;
    return a->tree != b->tree ? (a->tree > b->tree) - (a->tree < b->tree) : (a->id > b->id) - (a->id < b->id);
}

static uint32_t position_of(Builder *b, Directory names, int64_t tree, int64_t id) {
    const NodeName *found =
        bsearch(&(NodeName){tree, id}, names.items, names.count, sizeof *found, by_tree_and_id);
    if (!found)
        build_fail(b, "tree %lld has no node %lld", (long long)tree, (long long)id);
    return found ? found->position : 0;
}

/* A tree's root is the first of its nodes in the lists. */
static void find_roots(Builder *b, Directory names, Forest *f) {
    for (const NodeName *name = names.items; name < names.items + names.count; name++) {
        if (name == names.items || name->tree != name[-1].tree)
            f->roots[f->n_trees++] = name->position;
        else if (name->id == name[-1].id)
            build_fail(b, "tree %lld has two nodes %lld", (long long)name->tree, (long long)name->id);
        f->roots[f->n_trees - 1] = MIN(f->roots[f->n_trees - 1], name->position);
    }
}

static Comparison comparison_named(Builder *b, const char *mode) {
    static const char *const names[] = {
        [AT_MOST] = "BRANCH_LEQ", [BELOW] = "BRANCH_LT", [AT_LEAST] = "BRANCH_GTE",
        [ABOVE] = "BRANCH_GT",    [EQUAL] = "BRANCH_EQ", [UNEQUAL] = "BRANCH_NEQ",
        [LEAF] = "LEAF"};
    for (Comparison comparison = AT_MOST; comparison <= LEAF; comparison++)
        if (same_text(mode, names[comparison]))
            return comparison;
    build_fail(b, "a node has the unknown mode '%.100s'", mode);
    return LEAF;
}

static void read_nodes(Builder *b, const Node *node, Directory names, Forest *f) {
    size_t count = f->n_nodes;
    const Attr *modes = attrs_find(node->attrs, "nodes_modes", ATTR_TEXTS);
    Numbers splits = listed_numbers(b, node, "nodes_values");
    const int64_t *trees = attr_ints(node, "nodes_treeids").items;
    const int64_t *ids = forest_column(b, node, "nodes_nodeids", count, false);
    const int64_t *features = forest_column(b, node, "nodes_featureids", count, false);
    const int64_t *if_missing = forest_column(b, node, "nodes_missing_value_tracks_true", count, true);
    const int64_t *next[] = {forest_column(b, node, "nodes_falsenodeids", count, false),
                             forest_column(b, node, "nodes_truenodeids", count, false)};
    if (!build_require(b, modes && (size_t)modes->count == count && (size_t)splits.count == count,
                       "each node needs a mode and a value"))
        return;
    for (uint32_t i = 0; i < count; i++)
        names.items[i] = (NodeName){trees[i], ids[i], i};
    qsort(names.items, count, sizeof *names.items, by_tree_and_id);
    find_roots(b, names, f);
    for (size_t i = 0; i < count; i++) {
        Comparison comparison = comparison_named(b, modes->texts[i]);
        f->nodes[i].comparison = comparison;
        if (comparison == LEAF)
            continue;
        f->nodes[i] = fork_on(b, node->in[0], features[i], comparison, splits.items[i]);
        f->nodes[i].if_missing = if_missing[i] || comparison == UNEQUAL;
        for (int answer = 0; answer < 2; answer++)
            f->nodes[i].next[answer] = position_of(b, names, trees[i], next[answer][i]);
    }
}

/* The attributes that list the votes. */
typedef struct {
    const char *trees, *nodes, *targets, *weights;
} VoteLists;

static const VoteLists for_targets = {"target_treeids", "target_nodeids", "target_ids", "target_weights"};
static const VoteLists for_classes = {"class_treeids", "class_nodeids", "class_ids", "class_weights"};

/* Puts the votes of each leaf together. Old converters also list some for forks, which never count. */
static void read_votes(Builder *b, const Node *node, const VoteLists *lists, Directory names, Forest *f) {
    Numbers weights = listed_numbers(b, node, lists->weights);
    size_t count = (size_t)weights.count;
    const int64_t *trees = forest_column(b, node, lists->trees, count, false);
    const int64_t *ids = forest_column(b, node, lists->nodes, count, false);
    const int64_t *targets = forest_column(b, node, lists->targets, count, false);
    TreeNode **voters = BUILD_NEW(b, TreeNode *, count);
    f->votes = BUILD_NEW(b, Vote, count);
    for (size_t i = 0; i < count && !build_failed(b); i++) {
        voters[i] = &f->nodes[position_of(b, names, trees[i], ids[i])];
        if (voters[i]->comparison == LEAF)
            voters[i]->n_votes++;
        if (!is_index(targets[i], f->targets))
            build_fail(b, "'%s' has %lld, outside 0 .. %zu", lists->targets, (long long)targets[i],
                       f->targets - 1);
    }
    if (build_failed(b))
        return;
    uint32_t end = 0;
    for (TreeNode *leaf = f->nodes; leaf < f->nodes + f->n_nodes; leaf++)
        if (leaf->comparison == LEAF)
            leaf->first_vote = end += leaf->n_votes;
    for (size_t i = count; i-- > 0;)
        if (voters[i]->comparison == LEAF)
            f->votes[--voters[i]->first_vote] = (Vote){(size_t)targets[i], weights.items[i]};
}

static void numbered_forest_infer(Builder *b, Node *node) {
    static const char *const words[] = {"SUM", "AVERAGE", "MIN", "MAX", NULL};
    static const Aggregate aggregates[] = {SUM, AVERAGE, MINIMUM, MAXIMUM};
    const Value *labels = find_list(b, node, "classlabels_");
    int64_t targets = labels ? value_elements(labels) : attr_int(node, "n_targets", 0);
    size_t count = (size_t)attr_ints(node, "nodes_treeids").count;
    Directory names = {BUILD_NEW(b, NodeName, count), count};
    Forest f = {BUILD_NEW(b, TreeNode, count), .roots = BUILD_NEW(b, uint32_t, count), .n_nodes = count,
                .targets = (size_t)targets,
                .aggregate = aggregates[checked_choice(b, node, "aggregate_function", words)]};
    if (!build_require(b, count && targets > 0, "it needs nodes, and 'n_targets' or labels"))
        return;
    read_nodes(b, node, names, &f);
    read_votes(b, node, labels ? &for_classes : &for_targets, names, &f);
    infer_forest(b, node, f);
}

/* Integers go to float64, which keeps them apart. */
static Value *forest_scores(Builder *b, const Node *node) {
    WeftType type = node->in[0]->type == WEFT_FLOAT32 ? WEFT_FLOAT32 : WEFT_FLOAT64;
    return build(b, "NumberedForest", INPUTS(as_samples(b, node->in[0], type)), node->attrs);
}

static void tree_regressor_expand(Builder *b, const Node *node, Value *out[]) {
    Value *scores = by_column(b, "Add", forest_scores(b, node), node, "base_values");
    out[0] = op_cast(b, transform_scores(b, scores, post_transform_of(b, node)), WEFT_FLOAT32);
}

static bool all_alike(Ints list) {
    for (int i = 1; i < list.count; i++)
        if (list.items[i] != list.items[0])
            return false;
    return list.count > 0;
}

static bool none_negative(Numbers list) {
    for (int64_t i = 0; i < list.count; i++)
        if (list.items[i] < 0)
            return false;
    return true;
}

/* With two classes, exporters give all votes to one column, which then speaks for the second class: as its
 * probability, where it can be one, and otherwise as a margin. */
static Value *both_classes(Builder *b, const Node *node, Value *scores, int64_t column) {
    Value *score = op_slice(b, by_column(b, "Add", scores, node, "base_values"), 1, column, column + 1);
    PostTransform transform = post_transform_of(b, node);
    if ((transform == AS_IS || transform == PROBIT) &&
        none_negative(listed_numbers(b, node, "class_weights")))
        return op_concat(b, INPUTS(op_minus_from(b, 1, score), score), 1);
    return beside_negated(b, score);
}

static void tree_classifier_expand(Builder *b, const Node *node, Value *out[]) {
    Value *labels = needed_list(b, node, "classlabels_"), *scores = forest_scores(b, node);
    Ints classes = attr_ints(node, "class_ids");
    if (build_failed(b))
        return;
    scores = value_elements(labels) == 2 && all_alike(classes)
                 ? both_classes(b, node, scores, classes.items[0])
                 : by_column(b, "Add", scores, node, "base_values");
    out[0] = best_labels(b, labels, scores);
    if (node->n_out > 1)
        out[1] = op_cast(b, transform_scores(b, scores, post_transform_of(b, node)), WEFT_FLOAT32);
}

/* Hit rates are a hint for laying out the nodes. */
#define NODES                                                                                                \
    "nodes_treeids:ints nodes_nodeids:ints nodes_featureids:ints nodes_modes:texts nodes_values:floats "     \
    "nodes_values_as_tensor:t nodes_truenodeids:ints nodes_falsenodeids:ints nodes_hitrates:floats "         \
    "nodes_hitrates_as_tensor:t nodes_missing_value_tracks_true:ints base_values:floats "                    \
    "base_values_as_tensor:t post_transform:s "

const OpDef numbered_tree_ops[] = {
    {"TreeEnsembleRegressor", DOMAIN_ML, 1, .inputs = {1}, .types = TYPES_NUMBER,
     .attributes = NODES "aggregate_function:s n_targets:i target_treeids:ints target_nodeids:ints "
                         "target_ids:ints target_weights:floats target_weights_as_tensor:t",
     .expand = tree_regressor_expand},
    {"TreeEnsembleClassifier", DOMAIN_ML, 1, .inputs = {1}, .outputs = 2, .types = TYPES_NUMBER,
     .attributes = NODES "classlabels_int64s:ints classlabels_strings:texts class_treeids:ints "
                         "class_nodeids:ints class_ids:ints class_weights:floats class_weights_as_tensor:t",
     .expand = tree_classifier_expand},
    {"NumberedForest", DOMAIN_WEFT, 1, ONE_FLOAT, .infer = numbered_forest_infer, .lower = forest_lower,
     .no_grad = INPUT_BIT(0), .carry_axis = carry_first_axis},
    {0},
};
