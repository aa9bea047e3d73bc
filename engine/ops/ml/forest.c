/* Walking the trees. A tile takes all its samples through one tree before the next, and several at a time, so
 * that a tree is fetched once and the walks hide each other's waits. */
#include "ops/ml/forest.h"

#include "ir/lowering/lower.h"
#include "ir/numbers.h"
#include <math.h>

enum { TILE_SAMPLES = 128, ABREAST = 8 };

/* A node for walks without branches: every order is "at most", and a leaf leads to itself. */
typedef struct {
    double split;
    uint32_t feature;
    uint32_t next[3]; /* above the split, at most, and NaN */
} Turn;

typedef struct {
    Forest forest;
    const Turn *turns;      /* by node. NULL if one tests for equality or membership */
    const uint32_t *depths; /* by node: the longest way to a leaf */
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

/* Removes nodes that nothing leads to, until none is left. NULL if a cycle is. */
static const uint32_t *find_depths(Builder *b, const Forest *f) {
    uint32_t *parents = BUILD_NEW(b, uint32_t, f->n_nodes), *removed = BUILD_NEW(b, uint32_t, f->n_nodes);
    if (build_failed(b))
        return NULL;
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
    if (!build_require(b, n_removed == f->n_nodes, "a tree has a cycle"))
        return NULL;
    uint32_t *depths = parents; /* which are all 0 again */
    while (n_removed--) {
        const TreeNode *node = &f->nodes[removed[n_removed]];
        if (node->comparison != LEAF)
            depths[removed[n_removed]] = 1 + MAX(depths[node->next[0]], depths[node->next[1]]);
    }
    return depths;
}

/* x < s is x <= the number before s, and the other two orders are the opposites of these. */
static const Turn *find_turns(Builder *b, const Forest *f) {
    Turn *turns = BUILD_NEW(b, Turn, f->n_nodes);
    for (uint32_t i = 0; i < f->n_nodes && !build_failed(b); i++) {
        const TreeNode *node = &f->nodes[i];
        if (node->comparison == LEAF) {
            turns[i] = (Turn){.next = {i, i, i}};
            continue;
        }
        if (node->comparison > ABOVE || isnan(node->split))
            return NULL;
        bool is_strict = node->comparison == BELOW || node->comparison == AT_LEAST;
        bool is_opposite = node->comparison == AT_LEAST || node->comparison == ABOVE;
        double before = node->split == -INFINITY ? NAN : nextafter(node->split, -INFINITY);
        turns[i] = (Turn){is_strict ? before : node->split,
                          node->feature,
                          {node->next[is_opposite], node->next[!is_opposite], node->next[node->if_missing]}};
    }
    return turns;
}

void infer_forest(Builder *b, Node *node, Forest forest) {
    const Value *x = node->in[0];
    ForestArgs *args = node->params = BUILD_NEW(b, ForestArgs, 1);
    const uint32_t *depths = find_depths(b, &forest);
    if (build_failed(b))
        return;
    *args = (ForestArgs){.forest = forest,
                         .turns = find_turns(b, &forest),
                         .depths = depths,
                         .type = x->type,
                         .samples = (size_t)value_dim(x, 0),
                         .features = (size_t)value_dim(x, 1)};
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

static void descend_slowly(const Forest *f, const double *sample, uint32_t *at) {
    for (const TreeNode *node; (node = &f->nodes[*at])->comparison != LEAF;)
        *at = node->next[answer_of(node, sample[node->feature])];
}

/* Takes each of `at` to its leaf, for samples that lie `stride` apart. */
static inline void descend(const ForestArgs *a, const double *samples, size_t stride, uint32_t depth,
                           uint32_t at[ABREAST]) {
    for (size_t i = 0; !a->turns && i < ABREAST; i++)
        descend_slowly(&a->forest, samples + i * stride, &at[i]);
    for (uint32_t moves = 1; a->turns && moves && depth; depth--) {
        moves = 0;
#pragma GCC unroll 8
        for (size_t i = 0; i < ABREAST; i++) {
            const Turn *turn = &a->turns[at[i]];
            double x = samples[i * stride + turn->feature];
            uint32_t next = turn->next[(x <= turn->split) + 2 * isunordered(x, x)];
            moves |= next ^ at[i];
            at[i] = next;
        }
    }
}

static inline void count_votes(const Forest *f, uint32_t leaf, double scores[]) {
    const Vote *vote = &f->votes[f->nodes[leaf].first_vote], *end = vote + f->nodes[leaf].n_votes;
    for (; vote < end && f->aggregate <= SUM; vote++)
        scores[vote->target] += vote->weight;
    for (; vote < end; vote++)
        scores[vote->target] = (f->aggregate == MINIMUM ? fmin : fmax)(scores[vote->target], vote->weight);
}

/* `count` is a multiple of ABREAST. */
static void walk_samples_abreast(const ForestArgs *a, const double *samples, size_t count, double *scores) {
    const Forest *f = &a->forest;
    for (const uint32_t *root = f->roots; count && root < f->roots + f->n_trees; root++)
        for (size_t first = 0; first < count; first += ABREAST) {
            uint32_t at[ABREAST];
            for (size_t i = 0; i < ABREAST; i++)
                at[i] = *root;
            descend(a, samples + first * a->features, a->features, a->depths[*root], at);
            for (size_t i = 0; i < ABREAST; i++)
                count_votes(f, at[i], scores + (first + i) * f->targets);
        }
}

static void walk_trees_abreast(const ForestArgs *a, const double *sample, double *scores) {
    const Forest *f = &a->forest;
    for (size_t first = 0; first < f->n_trees; first += ABREAST) {
        uint32_t at[ABREAST], depth = 0;
        for (size_t i = 0; i < ABREAST; i++) {
            at[i] = f->roots[MIN(first + i, f->n_trees - 1)];
            depth = MAX(depth, a->depths[at[i]]);
        }
        descend(a, sample, 0, depth, at);
        for (size_t i = 0; i < MIN(ABREAST, f->n_trees - first); i++)
            count_votes(f, at[i], scores);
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
    walk_samples_abreast(a, samples, count - count % ABREAST, scores);
    for (size_t i = count - count % ABREAST; i < count; i++)
        walk_trees_abreast(a, samples + i * a->features, scores + i * f->targets);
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
