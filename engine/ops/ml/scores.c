/* From a predictor's raw scores to its outputs; and the linear predictors,
 * which are little more than that. */
#include "ops/ml/ml.h"
#include <math.h>

Value *as_samples(Builder *b, Value *x, WeftType type) {
    if (!build_require(b, x->shape.rank == 1 || x->shape.rank == 2, "it needs rows of features, not %s",
                       shape_text(&x->shape).text))
        return x;
    return op_cast(b, op_reshape(b, x, SHAPE(value_dim(x, -2), value_dim(x, -1))), type);
}

PostTransform post_transform_of(Builder *b, const Node *node) {
    static const char *const names[] = {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT", NULL};
    return (PostTransform)checked_choice(b, node, "post_transform", names);
}

/* A score of zero stays zero, and the others share the whole. */
static Value *softmax_zero(Builder *b, Value *scores) {
    Value *counts = op_with(b, "Greater", op_unary(b, "Abs", scores), 1e-7);
    Value *shares = op_unary(b, "Softmax", op_where(b, counts, scores, scalar_like(b, scores, -INFINITY)));
    return op_only_where(b, counts, shares);
}

/* sqrt(2) erfinv(2p - 1), by Winitzki's approximation, as in ONNX's reference implementation. */
static Value *probit(Builder *b, Value *p) {
    const double a = 0.147;
    Value *x = op_plus(b, op_times(b, p, 2), -1);
    Value *logarithm = op_unary(b, "Log1p", op_neg(b, op_square(b, x)));
    Value *v = op_plus(b, op_times(b, logarithm, 0.5), 2 / (M_PI * a));
    Value *root = op_unary(b, "Sqrt", op_sub(b, op_square(b, v), op_times(b, logarithm, 1 / a)));
    Value *magnitude = op_unary(b, "Sqrt", op_times(b, op_unary(b, "Relu", op_sub(b, root, v)), 2));
    return op_mul(b, op_unary(b, "Sign", x), magnitude);
}

Value *transform_scores(Builder *b, Value *scores, PostTransform transform) {
    switch (transform) {
    case SOFTMAX:
        return op_unary(b, "Softmax", scores);
    case LOGISTIC:
        return op_unary(b, "Sigmoid", scores);
    case SOFTMAX_ZERO:
        return softmax_zero(b, scores);
    case PROBIT: /* its two large terms nearly cancel */
        return op_cast(b, probit(b, op_cast(b, scores, WEFT_FLOAT64)), scores->type);
    default:
        return scores;
    }
}

Value *beside_negated(Builder *b, Value *score) {
    return op_concat(b, INPUTS(op_neg(b, score), score), 1);
}

Value *best_labels(Builder *b, Value *labels, Value *scores) {
    if (!build_require(b, value_elements(labels) == value_dim(scores, 1),
                       "it has %lld labels for %lld classes", (long long)value_elements(labels),
                       (long long)value_dim(scores, 1)))
        return labels;
    Value *best = build(b, "ArgMax", INPUTS(scores), ATTRS(int_attr("axis", 1), int_attr("keepdims", 0)));
    return op_gather(b, labels, best, 0);
}

/* x coefficients' + intercepts */
static Value *linear_scores(Builder *b, const Node *node, int64_t targets) {
    Value *x = as_samples(b, node->in[0], WEFT_FLOAT32);
    Value *weights = listed_matrix(b, node, "coefficients", WEFT_FLOAT32, targets, value_dim(x, 1));
    return by_column(b, "Add", op_matmul(b, x, op_swap_axes(b, weights, 0, 1)), node, "intercepts");
}

static void linear_regressor_expand(Builder *b, const Node *node, Value *out[]) {
    Value *scores = linear_scores(b, node, MAX(attr_int(node, "targets", 1), 0));
    out[0] = transform_scores(b, scores, post_transform_of(b, node));
}

/* 'multi_class' tells how the model was fitted; 'post_transform' says all that follows from it. */
static void linear_classifier_expand(Builder *b, const Node *node, Value *out[]) {
    Value *labels = needed_list(b, node, "classlabels_"), *scores = linear_scores(b, node, -1);
    if (value_dim(scores, 1) == 1 && value_elements(labels) == 2)
        scores = beside_negated(b, scores);
    out[0] = best_labels(b, labels, scores);
    if (node->n_out > 1)
        out[1] = transform_scores(b, scores, post_transform_of(b, node));
}

/* weft has no maps. The matrix holds the same numbers, with a column for each key. */
static void zip_map_expand(Builder *b, const Node *node, Value *out[]) {
    int64_t keys = value_elements(needed_list(b, node, "classlabels_"));
    out[0] = as_samples(b, node->in[0], WEFT_FLOAT32);
    if (value_dim(out[0], 1) != keys)
        build_fail(b, "it has %lld labels for %lld columns", (long long)keys,
                   (long long)value_dim(out[0], 1));
}

const OpDef score_ops[] = {
    {"LinearRegressor", DOMAIN_ML, 1, .inputs = {1}, .types = TYPES_NUMBER,
     .attributes = "coefficients:floats intercepts:floats targets:i post_transform:s",
     .expand = linear_regressor_expand},
    {"LinearClassifier", DOMAIN_ML, 1, .inputs = {1}, .outputs = 2, .types = TYPES_NUMBER,
     .attributes = "coefficients:floats intercepts:floats multi_class:i post_transform:s "
                   "classlabels_ints:ints classlabels_strings:texts",
     .expand = linear_classifier_expand},
    {"ZipMap", DOMAIN_ML, 1, ONE_FLOAT, .attributes = "classlabels_int64s:ints classlabels_strings:texts",
     .expand = zip_map_expand},
    {0},
};
