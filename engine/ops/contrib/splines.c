/* The two halves of SplineCNN's convolution (Fey et al., 2018). Each edge of a graph has coordinates in 0 ..
 * 1, which choose a few knots of a grid of weight matrices, and a B-spline blends those. */
#include "ops/shape/shape.h"

enum { HIGHEST_DEGREE = 3, TERMS = HIGHEST_DEGREE + 1 };

/* The uniform B-splines: [degree][power of the fraction][knot]. */
static const double coefficients[TERMS][TERMS][TERMS] = {
    {{1}},
    {{1, 0}, {-1, 1}},
    {{0.5, 0.5, 0}, {-1, 1, 0}, {0.5, -1, 0.5}},
    {{1.0 / 6, 4.0 / 6, 1.0 / 6, 0}, {-0.5, 0, 0.5, 0}, {0.5, -1, 0.5, 0}, {-1.0 / 6, 0.5, -0.5, 1.0 / 6}},
};

/* [edges, 1] gives [edges, degree + 1]. */
static Value *knot_weights(Builder *b, Value *fraction, int64_t degree) {
    Value *sum = scalar_like(b, fraction, 0);
    for (int64_t power = degree; power >= 0; power--) {
        Value *row = constant(b, WEFT_FLOAT64, SHAPE(degree + 1), coefficients[degree][power]);
        sum = op_add(b, op_mul(b, sum, fraction), op_cast(b, row, fraction->type));
    }
    return sum;
}

/* Every pair of a column of `next` and one of `so_far`, which changes faster. */
static Value *paired(Builder *b, const char *op, Value *next, Value *so_far) {
    Value *pairs = op_binary(b, op, op_unsqueeze(b, next, 2), op_unsqueeze(b, so_far, 1));
    return op_reshape(b, pairs, SHAPE(value_dim(pairs, 0), value_dim(pairs, 1) * value_dim(pairs, 2)));
}

static void basis_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0];
    int64_t degree = attr_int(node, "degree", 0), edges = value_dim(x, 0), axes = value_dim(x, 1);
    if (!require_rank(b, x, 2, 2) ||
        !build_require(b, degree >= 0 && degree <= HIGHEST_DEGREE, "the degree must be 0 to 3") ||
        !build_require(b, value_elements(node->in[1]) == axes && value_elements(node->in[2]) == axes,
                       "it needs a kernel size and an open flag for each of %lld axes", (long long)axes))
        return;
    Value *sizes = op_reshape(b, op_cast(b, node->in[1], WEFT_INT64), SHAPE(axes));
    Value *is_open = op_reshape(b, op_cast(b, node->in[2], WEFT_INT64), SHAPE(axes));
    Value *places = op_mul(b, x, op_cast(b, op_sub(b, sizes, op_times(b, is_open, (double)degree)), x->type));
    Value *firsts = op_unary(b, "Floor", places), *fractions = op_sub(b, places, firsts);
    firsts = op_cast(b, firsts, WEFT_INT64);

    Value *basis = op_full(b, x->type, SHAPE(edges, 1), 1),
          *index = op_full(b, WEFT_INT64, SHAPE(edges, 1), 0);
    Value *stride = scalar_int(b, 1);
    for (int64_t axis = 0; axis < axes && !build_failed(b); axis++) {
        Value *size = op_slice(b, sizes, 0, axis, axis + 1);
        Value *knots = op_add(b, op_slice(b, firsts, 1, axis, axis + 1), op_iota(b, degree + 1));
        index = paired(b, "Add", op_mul(b, op_binary(b, "Mod", knots, size), stride), index);
        basis = paired(b, "Mul", knot_weights(b, op_slice(b, fractions, 1, axis, axis + 1), degree), basis);
        stride = op_mul(b, stride, size);
    }
    out[0] = basis;
    if (node->n_out > 1)
        out[1] = op_cast(b, index, WEFT_INT32);
}

/* y[e] = the sum over s of basis[e, s] x[e] weights[index[e, s]] */
static void weighting_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0], *weights = node->in[1], *basis = node->in[2], *index = node->in[3];
    if (!require_rank(b, x, 2, 2) || !require_rank(b, weights, 3, 3) || !require_rank(b, basis, 2, 2) ||
        !build_require(b, shape_equal(&basis->shape, &index->shape) && value_dim(basis, 0) == value_dim(x, 0),
                       "the basis and its indices must have one shape, with a row for each edge"))
        return;
    Value *by_knot = op_swap_axes(b, op_matmul(b, x, weights), 0, 1);
    Value *chosen = build(b, "GatherND", INPUTS(by_knot, op_unsqueeze(b, op_cast(b, index, WEFT_INT64), 2)),
                          ATTRS(int_attr("batch_dims", 1)));
    out[0] = op_reduce(b, "ReduceSum", op_mul(b, chosen, op_unsqueeze(b, basis, 2)), INTS(1), false);
}

const OpDef spline_ops[] = {
    {"SplineBasis", DOMAIN_GRAPHCORE, 1, .inputs = {3}, .outputs = 2, .types = TYPES_FLOAT,
     .attributes = "degree:i", .expand = basis_expand, .widens = true},
    {"SplineWeighting", DOMAIN_GRAPHCORE, 1, .inputs = {4}, .types = TYPES_FLOAT, .expand = weighting_expand,
     .widens = true},
    {0},
};
