/* Rules that merge or drop data movement. */
#include "compile/passes.h"
#include "ops/shape/shape.h"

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
