/* TreeEnsemble. */
#include "ops/math/elementwise.h"
#include "ops/math/module.h"
#include <math.h>

typedef enum { AT_MOST, BELOW, AT_LEAST, ABOVE, EQUAL, UNEQUAL, MEMBER } Comparison;
typedef enum { AVERAGE, SUM, MINIMUM, MAXIMUM } Aggregate;
typedef enum { AS_IS, SOFTMAX, LOGISTIC } PostTransform;

typedef struct {
    Comparison comparison;
    bool missing_is_true, is_leaf[2]; /* for a false and a true answer */
    size_t feature, next[2];
    double split;
    const double *members;
    size_t n_members;
} Fork;

typedef struct {
    Fork *forks;
    size_t n_forks;
    Ints roots, leaf_targets;
    const double *leaf_weights;
    Aggregate aggregate;
    WeftType type;
    size_t samples, features, targets;
} Forest;

/* A tensor attribute's numbers; `*count` is 0 if there is none. */
static const double *attr_numbers(Builder *b, const Node *node, const char *name, int64_t *count) {
    const Attr *attr = attrs_find(node->attrs, name, ATTR_TENSOR);
    *count = attr ? shape_elements(&attr->tensor->shape) : 0;
    return attr ? known_numbers(b, constant_stored(b, attr->tensor)) : NULL;
}

static bool is_index(int64_t index, size_t count) {
    return index >= 0 && (size_t)index < count;
}

static bool are_indices(Ints list, size_t count) {
    for (int i = 0; i < list.count; i++)
        if (!is_index(list.items[i], count))
            return false;
    return true;
}

static void read_branches(Builder *b, const Node *node, Forest *f, bool answer) {
    Ints next = attr_ints(node, answer ? "nodes_truenodeids" : "nodes_falsenodeids");
    Ints is_leaf = attr_ints(node, answer ? "nodes_trueleafs" : "nodes_falseleafs");
    if (!build_require(b, (size_t)next.count == f->n_forks && is_leaf.count == next.count,
                       "the lists of branches must have an entry for each node"))
        return;
    for (size_t i = 0; i < f->n_forks; i++) {
        f->forks[i].is_leaf[answer] = is_leaf.items[i];
        f->forks[i].next[answer] = (size_t)next.items[i];
        if (!is_index(next.items[i], is_leaf.items[i] ? (size_t)f->leaf_targets.count : f->n_forks))
            build_fail(b, "node %zu has a branch that leads nowhere", i);
    }
}

static void read_forks(Builder *b, const Node *node, Forest *f) {
    int64_t n_modes, n_splits, n_members, used = 0;
    const double *modes = attr_numbers(b, node, "nodes_modes", &n_modes),
                 *splits = attr_numbers(b, node, "nodes_splits", &n_splits);
    const double *members = attr_numbers(b, node, "membership_values", &n_members);
    Ints features = attr_ints(node, "nodes_featureids"),
         missing = attr_ints(node, "nodes_missing_value_tracks_true");
    f->n_forks = (size_t)features.count;
    f->forks = BUILD_NEW(b, Fork, f->n_forks);
    if (!build_require(b,
                       n_modes == features.count && n_splits == n_modes &&
                           (!missing.count || missing.count == n_modes),
                       "the lists of nodes must be equally long") ||
        !build_require(b, are_indices(features, f->features), "a node reads a feature that the input lacks"))
        return;
    for (size_t i = 0; i < f->n_forks && build_require(b, modes[i] >= AT_MOST && modes[i] <= MEMBER,
                                                       "node %zu has an unknown mode", i);
         i++) {
        Fork *fork = &f->forks[i];
        *fork = (Fork){(Comparison)modes[i], missing.count && missing.items[i],
                       .feature = (size_t)features.items[i], .split = splits[i]};
        if (fork->comparison != MEMBER || used == n_members)
            continue;
        fork->members = members + used;
        while (used < n_members && !isnan(members[used++]))
            fork->n_members++;
    }
    read_branches(b, node, f, false);
    read_branches(b, node, f, true);
}

static void forest_infer(Builder *b, Node *node) {
    const Value *x = node->in[0];
    int64_t n_weights, targets = attr_int(node, "n_targets", 0),
                       aggregate = attr_int(node, "aggregate_function", SUM);
    Forest *f = node->params = BUILD_NEW(b, Forest, 1);
    if (!build_require(b, x->shape.rank == 2 && targets > 0, "it needs a matrix, and 'n_targets'") ||
        !build_require(b, is_index(aggregate, MAXIMUM + 1), "'aggregate_function' must be 0 to 3"))
        return;
    *f = (Forest){.roots = attr_ints(node, "tree_roots"),
                  .leaf_targets = attr_ints(node, "leaf_targetids"),
                  .leaf_weights = attr_numbers(b, node, "leaf_weights", &n_weights),
                  .aggregate = (Aggregate)aggregate,
                  .type = x->type,
                  .samples = (size_t)value_dim(x, 0),
                  .features = (size_t)value_dim(x, 1),
                  .targets = (size_t)targets};
    read_forks(b, node, f);
    if (build_require(b, n_weights == f->leaf_targets.count && are_indices(f->leaf_targets, f->targets),
                      "each leaf needs a weight and one of the targets") &&
        build_require(b, f->roots.count && are_indices(f->roots, f->n_forks),
                      "each tree needs a root among the nodes"))
        set_output(node, 0, x->type, SHAPE(value_dim(x, 0), targets));
}

static bool answer_of(const Fork *fork, double x) {
    if (isnan(x))
        return fork->missing_is_true;
    for (size_t i = 0; i < fork->n_members; i++)
        if (x == fork->members[i])
            return true;
    const bool answers[] = {[AT_MOST] = x <= fork->split,
                            [BELOW] = x<fork->split, [AT_LEAST] = x >= fork->split, [ABOVE] = x> fork->split,
                            [EQUAL] = x == fork->split,
                            [UNEQUAL] = x != fork->split,
                            [MEMBER] = false};
    return answers[fork->comparison];
}

/* False if the way leads round in a circle. */
static bool find_leaf(const Forest *f, size_t root, const double *sample, size_t *leaf) {
    *leaf = root;
    for (size_t depth = 0; depth < f->n_forks; depth++) {
        const Fork *fork = &f->forks[*leaf];
        bool answer = answer_of(fork, sample[fork->feature]);
        *leaf = fork->next[answer];
        if (fork->is_leaf[answer])
            return true;
    }
    return false;
}

static void forest_tile(const Tile *tile) {
    const Forest *f = tile->args;
    double *sample = tile->scratch, *scores = sample + f->features;
    bool *has_score = (bool *)(scores + f->targets);
    Range samples = tile_range(tile->index, items_per_tile(8 * (size_t)f->roots.count), f->samples);
    for (size_t i = samples.first; i < samples.end; i++) {
        load_doubles(f->type, tile->in[0], i * f->features, f->features, sample);
        memset(scores, 0, f->targets * (sizeof *scores + sizeof *has_score));
        for (int tree = 0; tree < f->roots.count; tree++) {
            size_t leaf;
            if (!find_leaf(f, (size_t)f->roots.items[tree], sample, &leaf)) {
                tile_fail(tile, "tree %d has a cycle", tree);
                return;
            }
            int64_t target = f->leaf_targets.items[leaf];
            double weight = f->leaf_weights[leaf] / (f->aggregate == AVERAGE ? f->roots.count : 1);
            if (f->aggregate <= SUM || !has_score[target])
                scores[target] += weight;
            else
                scores[target] = (f->aggregate == MINIMUM ? fmin : fmax)(scores[target], weight);
            has_score[target] = true;
        }
        store_doubles(f->type, tile->out[0], i * f->targets, f->targets, scores);
    }
}

static WeftStatus forest_lower(Lowering *l, const Node *node) {
    const Forest *f = node->params;
    return emit(l, (Task){forest_tile, CEIL_DIV(f->samples, items_per_tile(8 * (size_t)f->roots.count)),
                          ARGS(*f), .scratch_bytes = (f->features + 2 * f->targets) * sizeof(double)});
}

static void tree_ensemble_expand(Builder *b, const Node *node, Value *out[]) {
    int64_t transform = attr_int(node, "post_transform", AS_IS);
    out[0] = build(b, "Forest", node_inputs(node), node->attrs);
    if (transform == SOFTMAX || transform == LOGISTIC)
        out[0] = op_unary(b, transform == SOFTMAX ? "Softmax" : "Sigmoid", out[0]);
    else if (transform != AS_IS)
        build_unsupported(b, "weft does not have 'post_transform' %lld", (long long)transform);
}

const OpDef tree_ops[] = {
    {"TreeEnsemble", DOMAIN_ML, 5, ONE_FLOAT,
     .attributes = "aggregate_function:i post_transform:i n_targets:i tree_roots:ints leaf_targetids:ints "
                   "leaf_weights:t membership_values:t nodes_featureids:ints nodes_modes:t nodes_splits:t "
                   "nodes_hitrates:t nodes_missing_value_tracks_true:ints nodes_trueleafs:ints "
                   "nodes_truenodeids:ints nodes_falseleafs:ints nodes_falsenodeids:ints",
     .expand = tree_ensemble_expand},
    {"Forest", DOMAIN_WEFT, 1, ONE_FLOAT, .infer = forest_infer, .lower = forest_lower,
     .no_grad = INPUT_BIT(0)},
    {0},
};
