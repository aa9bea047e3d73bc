/* Rules that merge or drop data movement. */
#include "compile/passes.h"
#include "ir/formulas.h"
#include "ops/shape/indexing.h"
#include "ops/shape/shape.h"
#include <stdlib.h>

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

/* The one axis along which the value is the gradient of a Slice, and has no other reader; or -1. */
static int padded_axis(const Value *value) {
    const Node *pad = producer_if(value, "Pad");
    if (!pad || !sole_consumer(value) || pad->is_ordered || pad_params(pad)->mode != PAD_CONSTANT ||
        pad_filler(pad))
        return -1;
    int axis = -1;
    for (int i = 0; i < value->shape.rank; i++) {
        int64_t before = pad_params(pad)->before[i], after = pad_params(pad)->after[i];
        if (before < 0 || after < 0 || (axis >= 0 && (before || after)))
            return -1;
        axis = before || after ? i : axis;
    }
    return axis;
}

static int64_t start_of_padded(const Value *value) {
    return pad_params(value->producer)->before[padded_axis(value)];
}

static int earlier_first(const void *a, const void *b) {
    int64_t first = start_of_padded(*(Value *const *)a), second = start_of_padded(*(Value *const *)b);
    return (first > second) - (first < second);
}

/* Pad(a) + Pad(b) = Concat(a, b), if they fill each other's zeros: the gradient of a tensor that is used in
 * slices. A model's own sum stays, since it turns -0 into 0. */
static Value *join_padded(Builder *b, const Node *sum) {
    Value **parts =
        sum->placement.role == ROLE_BACKWARD ? BUILD_NEW(b, Value *, 2 * (size_t)sum->n_in) : NULL;
    if (!parts)
        return NULL;
    Value **terms = parts + sum->n_in;
    int axis = -1, n_parts = 0, n_terms = 0;
    for (int i = 0; i < sum->n_in; i++) {
        int own = shape_equal(&sum->in[i]->shape, &sum->out[0]->shape) ? padded_axis(sum->in[i]) : -1;
        axis = axis < 0 ? own : axis;
        *(own >= 0 && own == axis ? &parts[n_parts++] : &terms[n_terms++]) = sum->in[i];
    }
    qsort(parts, (size_t)n_parts, sizeof *parts, earlier_first);
    int64_t end = 0;
    for (int i = 0; i < n_parts; i++) {
        if (start_of_padded(parts[i]) != end)
            return NULL;
        parts[i] = parts[i]->producer->in[0];
        end += value_dim(parts[i], axis);
    }
    if (n_parts < 2 || end != value_dim(sum->out[0], axis))
        return NULL;
    terms[n_terms++] = op_concat(b, (Values){parts, n_parts}, axis);
    return n_terms == 1 ? terms[0]
                        : build(b, n_terms == 2 ? "Add" : "Sum", (Values){terms, n_terms}, NO_ATTRS);
}

static const Rule rules[] = {
    {"drop-idle-move", NULL, drop_idle_move},
    {"merge-reshapes", "Reshape", merge_reshapes},
    {"merge-transposes", "Transpose", merge_transposes},
    {"rejoin-split", "Concat", rejoin_split},
    {"merge-scatters", "Sum", merge_scatters},
    {"merge-scatters", "Add", merge_scatters},
    {"join-padded", "Sum", join_padded},
    {"join-padded", "Add", join_padded},
    {0},
};

void simplify_movement(Compilation *c) {
    apply_rules(&c->builder, rules);
}
