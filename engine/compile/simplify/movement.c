/* Rules that merge or drop data movement. */
#include "compile/passes.h"
#include "ir/formulas.h"
#include "ops/shape/indexing.h"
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

/* The axis along which the value is the gradient of a Gather, and has no other reader; or -1. */
static int scattered_axis(const Value *value) {
    const Node *scatter = producer_if(value, "ScatterSum");
    bool fits =
        scatter && sole_consumer(value) && !scatter->is_ordered && attr_int(scatter, "kind", 0) == BY_AXIS;
    return fits ? (int)attr_int(scatter, "axis", 0) : -1;
}

static bool scatters_merge(const Node *sum, int axis) {
    size_t picked_bytes = 0;
    for (int i = 0; i < sum->n_in; i++) {
        if (scattered_axis(sum->in[i]) != axis || !shape_equal(&sum->in[i]->shape, &sum->out[0]->shape))
            return false;
        picked_bytes += value_bytes(sum->in[i]->producer->in[0]);
    }
    return picked_bytes > 0 && picked_bytes <= (size_t)(sum->n_in - 1) * value_bytes(sum->out[0]);
}

/* Scatter(a, i) + Scatter(b, j) = Scatter(Concat(a, b), Concat(i, j)). A table that is looked up many times,
 * or a sequence that is taken step by step, would otherwise get a whole gradient for each. */
static Value *merge_scatters(Builder *b, const Node *sum) {
    int axis = scattered_axis(sum->in[0]), count = sum->n_in;
    Value **picks = axis >= 0 && scatters_merge(sum, axis) ? BUILD_NEW(b, Value *, 2 * (size_t)count) : NULL;
    if (!picks)
        return NULL;
    Value **indices = picks + count;
    for (int i = 0; i < count; i++) {
        const Node *scatter = sum->in[i]->producer;
        Shape listed = sum->out[0]->shape;
        listed.dims[axis] = value_elements(scatter->in[1]);
        picks[i] = op_reshape(b, scatter->in[0], listed);
        indices[i] = op_cast(b, op_reshape(b, scatter->in[1], SHAPE(listed.dims[axis])), WEFT_INT64);
    }
    return op_scatter_sum(b, BY_AXIS, op_concat(b, (Values){picks, count}, axis),
                          op_concat(b, (Values){indices, count}, 0), axis, sum->out[0]->shape);
}

static const Rule rules[] = {
    {"drop-idle-move", NULL, drop_idle_move},
    {"merge-reshapes", "Reshape", merge_reshapes},
    {"merge-transposes", "Transpose", merge_transposes},
    {"rejoin-split", "Concat", rejoin_split},
    {"merge-scatters", "Sum", merge_scatters},
    {"merge-scatters", "Add", merge_scatters},
    {0},
};

void simplify_movement(Compilation *c) {
    apply_rules(&c->builder, rules);
}
