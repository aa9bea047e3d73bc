/* Walking the trees. A tile takes all its samples through one tree before the next, and several at a time, so
 * that a tree is fetched once and the walks hide each other's waits. */
#include "ops/ml/forest.h"

#include "ir/lowering/lower.h"
#include "ir/numbers.h"
#include <math.h>

enum { TILE_SAMPLES = 128, ABREAST = 8 };

typedef struct {
    Forest forest;
    WeftType type;
    size_t samples, features;
} ForestArgs;

const int64_t *forest_column(Builder *b, const Node *node, const char *name, size_t count, bool is_optional) {
    Ints list = attr_ints(node, name);
    if (!list.count && is_optional)
        return BUILD_NEW(b, int64_t, count);
    if ((size_t)list.count != count)
        build_fail(b, "'%s' must have %zu entries, not %d", name, count, list.count);
    return list.items;
}

TreeNode fork_on(Builder *b, const Value *x, int64_t feature, Comparison comparison, double split) {
    if (!is_index(feature, MIN((size_t)value_dim(x, 1), UINT32_MAX)))
        build_fail(b, "a node reads feature %lld, but the input has %lld", (long long)feature,
                   (long long)value_dim(x, 1));
    return (TreeNode){split, (uint32_t)feature, .comparison = comparison};
}

/* Removes nodes that nothing leads to, until none is left or only a cycle is. */
static bool has_cycle(Builder *b, const Forest *f) {
    uint32_t *parents = BUILD_NEW(b, uint32_t, f->n_nodes), *removed = BUILD_NEW(b, uint32_t, f->n_nodes);
    if (build_failed(b))
        return false;
    size_t n_removed = 0;
    for (const TreeNode *node = f->nodes; node < f->nodes + f->n_nodes; node++)
        for (int answer = 0; answer < 2 && node->comparison != LEAF; answer++)
            parents[node->next[answer]]++;
    for (uint32_t i = 0; i < f->n_nodes; i++)
        if (!parents[i])
            removed[n_removed++] = i;
    for (size_t i = 0; i < n_removed; i++) {
        const TreeNode *node = &f->nodes[removed[i]];
        for (int answer = 0; answer < 2 && node->comparison != LEAF; answer++)
            if (--parents[node->next[answer]] == 0)
                removed[n_removed++] = node->next[answer];
    }
    return n_removed < f->n_nodes;
}

void infer_forest(Builder *b, Node *node, Forest forest) {
    const Value *x = node->in[0];
    ForestArgs *args = node->params = BUILD_NEW(b, ForestArgs, 1);
    if (!build_require(b, !has_cycle(b, &forest), "a tree has a cycle") || !args)
        return;
    *args = (ForestArgs){forest, x->type, (size_t)value_dim(x, 0), (size_t)value_dim(x, 1)};
    set_output(node, 0, x->type, SHAPE(value_dim(x, 0), (int64_t)forest.targets));
}

static bool is_member(const double *members, double x) {
    while (!isnan(*members) && *members != x)
        members++;
    return *members == x;
}

static bool answer_of(const TreeNode *node, double x) {
    enum { LESS = 1, SAME = 2, MORE = 4 };
    static const uint8_t true_when[] = {[AT_MOST] = LESS | SAME, [BELOW] = LESS, [AT_LEAST] = SAME | MORE,
                                        [ABOVE] = MORE,          [EQUAL] = SAME, [UNEQUAL] = LESS | MORE};
    if (isnan(x))
        return node->if_missing;
    if (node->comparison == MEMBER)
        return is_member(node->members, x);
    return true_when[node->comparison] >> ((x >= node->split) + (x > node->split)) & 1;
}

static void descend(const ForestArgs *a, const double *samples, size_t count, const TreeNode *at[]) {
    for (bool has_moved = true; has_moved;) {
        has_moved = false;
        for (size_t i = 0; i < count; i++) {
            if (at[i]->comparison == LEAF)
                continue;
            at[i] =
                &a->forest.nodes[at[i]->next[answer_of(at[i], samples[i * a->features + at[i]->feature])]];
            has_moved = true;
        }
    }
}

static void count_votes(const Forest *f, const TreeNode *leaf, double scores[]) {
    for (uint32_t i = 0; i < leaf->n_votes; i++) {
        const Vote *vote = &f->votes[leaf->first_vote + i];
        double *score = &scores[vote->target];
        *score = f->aggregate <= SUM ? *score + vote->weight
                                     : (f->aggregate == MINIMUM ? fmin : fmax)(*score, vote->weight);
    }
}

static void forest_tile(const Tile *tile) {
    const ForestArgs *a = tile->args;
    const Forest *f = &a->forest;
    Range range = tile_range(tile->index, TILE_SAMPLES, a->samples);
    size_t count = range.end - range.first;
    double *samples = tile->scratch, *scores = samples + count * a->features;
    load_doubles(a->type, tile->in[0], range.first * a->features, count * a->features, samples);
    for (size_t i = 0; i < count * f->targets; i++)
        scores[i] = f->aggregate <= SUM ? 0 : NAN; /* which fmin() and fmax() pass over */
    for (size_t tree = 0; tree < f->n_trees; tree++)
        for (size_t first = 0; first < count; first += ABREAST) {
            const TreeNode *at[ABREAST];
            size_t abreast = MIN(ABREAST, count - first);
            for (size_t i = 0; i < abreast; i++)
                at[i] = &f->nodes[f->roots[tree]];
            descend(a, samples + first * a->features, abreast, at);
            for (size_t i = 0; i < abreast; i++)
                count_votes(f, at[i], scores + (first + i) * f->targets);
        }
    for (size_t i = 0; i < count * f->targets && f->aggregate != SUM; i++)
        scores[i] = f->aggregate == AVERAGE ? scores[i] / (double)f->n_trees
                    : isnan(scores[i])      ? 0
                                            : scores[i];
    store_doubles(a->type, tile->out[0], range.first * f->targets, count * f->targets, scores);
}

WeftStatus forest_lower(Lowering *l, const Node *node) {
    const ForestArgs *a = node->params;
    size_t numbers = MIN(a->samples, TILE_SAMPLES) * (a->features + a->forest.targets);
    return emit(l, (Task){forest_tile, CEIL_DIV(a->samples, TILE_SAMPLES), ARGS(*a),
                          .scratch_bytes = numbers * sizeof(double)});
}
