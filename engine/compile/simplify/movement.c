#include "compile/passes.h"
#include "ops/shape/shape.h"

static bool all_equal(const int64_t numbers[], int count, int64_t wanted) {
    for (int i = 0; i < count; i++)
        if (numbers[i] != wanted)
            return false;
    return true;
}

/* An index that may be out of range must still be looked at. */
static bool picks_the_only_slice(const Node *gather) {
    double index;
    return value_dim(gather->in[0], axis_of(gather)) == 1 && is_uniform(gather->in[1], &index) &&
           (index == 0 || index == -1);
}

/* Whether the one output has the bytes of the first input, under whatever shape. */
static bool keeps_bytes(const Node *node) {
    if (node->n_out != 1 || !node_input(node, 0) ||
        value_elements(node->in[0]) != value_elements(node->out[0]))
        return false;
    int rank = node->in[0]->shape.rank;
    if (node_is(node, "Transpose"))
        return transpose_is_view(node);
    if (node_is(node, "Slice"))
        return all_equal(slice_params(node)->steps, rank, 1);
    if (node_is(node, "Pad"))
        return all_equal(pad_params(node)->before, rank, 0) && all_equal(pad_params(node)->after, rank, 0);
    if (node_is(node, "Gather"))
        return picks_the_only_slice(node);
    return node_is(node, "Reshape") || node_is(node, "Identity") || node_is(node, "Expand") ||
           node_is(node, "Tile") || node_is(node, "Concat") || node_is(node, "Split");
}

bool moves_nothing(const Node *node) {
    return keeps_bytes(node) && shape_equal(&node->in[0]->shape, &node->out[0]->shape);
}

/* A result keeps a node of its own, and so does a value that the user has marked for recomputation. */
static Value *drop_idle_move(Builder *b, const Node *node) {
    bool is_idle = moves_nothing(node) && !node->out[0]->n_results;
    return is_idle && node->placement.recompute == RECOMPUTE_UNDEFINED ? node->in[0] : NULL;
}

/* Reshape(Reshape(x, s), t) = Reshape(x, t) */
static Value *merge_reshapes(Builder *b, const Node *outer) {
    const Node *inner = producer_if(outer->in[0], "Reshape");
    return inner ? op_reshape(b, inner->in[0], outer->out[0]->shape) : NULL;
}

/* Transpose(Transpose(x, p), q) = Transpose(x, r), where r[i] = p[q[i]] */
static Value *merge_transposes(Builder *b, const Node *outer) {
    const Node *inner = producer_if(outer->in[0], "Transpose");
    if (!inner)
        return NULL;
    Ints p = permutation_of(inner), q = permutation_of(outer);
    int64_t r[MAX_RANK];
    for (int i = 0; i < q.count; i++)
        r[i] = p.items[q.items[i]];
    return op_transpose(b, inner->in[0], (Ints){r, q.count});
}

/* Concat(Split(x)) = x, if all parts come back in order along the same axis. */
static Value *rejoin_split(Builder *b, const Node *concat) {
    const Node *split = producer_if(concat->in[0], "Split");
    if (!split || split->n_out != concat->n_in || axis_of(split) != axis_of(concat) ||
        memcmp(split->out, concat->in, concat->n_in * sizeof *concat->in))
        return NULL;
    return op_unary(b, "Identity", split->in[0]);
}

static const Rule rules[] = {
    {"drop-idle-move", NULL, drop_idle_move},
    {"merge-reshapes", "Reshape", merge_reshapes},
    {"merge-transposes", "Transpose", merge_transposes},
    {"rejoin-split", "Concat", rejoin_split},
    {0},
};

void simplify_movement(Compilation *c) {
    apply_rules(&c->builder, rules);
}
