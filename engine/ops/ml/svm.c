/* Support vector machines, as libsvm defines them. Kernels are computed in float64, since distances come from
 * the difference of large products. */
#include "ir/axes.h"
#include "ir/lowering/lower.h"
#include "ops/ml/ml.h"
#include <math.h>

/* ---- CouplePairs(r): the probability of each class, from the odds of each pair (0,1), (0,2), .. (1,2), ..
 * ---- */

typedef struct {
    size_t samples, classes;
} CoupleArgs;

/* Minimises p'Qp over probabilities p, one class at a time: the second method of Wu, Lin and Weng (2004). It
 * stops where libsvm does, since scikit-learn's results are no more exact than that. */
static void minimise(size_t n, const double *q, double *p, double *qp) {
    for (size_t i = 0; i < n; i++)
        p[i] = 1 / (double)n;
    for (size_t round = 0; round < MAX(100, n); round++) {
        double pqp = 0, worst = 0;
        for (size_t i = 0; i < n; i++) {
            qp[i] = 0;
            for (size_t j = 0; j < n; j++)
                qp[i] += q[i * n + j] * p[j];
            pqp += p[i] * qp[i];
        }
        for (size_t i = 0; i < n; i++)
            worst = fmax(worst, fabs(qp[i] - pqp));
        if (worst < 0.005 / (double)n)
            return;
        for (size_t i = 0; i < n; i++) {
            double step = (pqp - qp[i]) / q[i * n + i], total = 1 + step;
            p[i] += step;
            pqp = (pqp + step * (step * q[i * n + i] + 2 * qp[i])) / (total * total);
            for (size_t j = 0; j < n; j++) {
                qp[j] = (qp[j] + step * q[i * n + j]) / total;
                p[j] /= total;
            }
        }
    }
}

static size_t couples_per_tile(const CoupleArgs *a) {
    return items_per_tile(8 * a->classes * a->classes);
}

static void couple_tile(const Tile *tile) {
    const CoupleArgs *a = tile->args;
    size_t n = a->classes;
    Range samples = tile_range(tile->index, couples_per_tile(a), a->samples);
    const double *odds = (const double *)tile->in[0] + samples.first * (n * (n - 1) / 2);
    double *q = tile->scratch;
    for (size_t sample = samples.first; sample < samples.end; sample++) {
        memset(q, 0, n * n * sizeof *q);
        for (size_t i = 0; i < n; i++)
            for (size_t j = i + 1; j < n; j++) {
                double wins = *odds++, loses = 1 - wins;
                q[i * n + i] += loses * loses;
                q[j * n + j] += wins * wins;
                q[i * n + j] = q[j * n + i] = -wins * loses;
            }
        minimise(n, q, (double *)tile->out[0] + sample * n, q + n * n);
    }
}

static void couple_infer(Builder *b, Node *node) {
    set_output(node, 0, WEFT_FLOAT64, SHAPE(value_dim(node->in[0], 0), attr_int(node, "classes", 0)));
}

static WeftStatus couple_lower(Lowering *l, const Node *node) {
    CoupleArgs args = {(size_t)value_dim(node->out[0], 0), (size_t)value_dim(node->out[0], 1)};
    return emit(l, (Task){couple_tile, CEIL_DIV(args.samples, couples_per_tile(&args)), ARGS(args),
                          .scratch_bytes = (args.classes + 1) * args.classes * sizeof(double)});
}

/* ---- The machines ---- */

static Value *squared_lengths(Builder *b, Value *x, int axis) {
    return op_reduce(b, "ReduceSumSquare", x, INTS(axis), true);
}

static Value *ones(Builder *b, const Value *like, int64_t rows, int64_t columns) {
    return op_full(b, like->type, SHAPE(rows, columns), 1);
}

/* Degrees are small, and products far quicker than a Pow. */
static Value *power(Builder *b, Value *x, double degree) {
    if (!(degree >= 1 && degree <= 16) || degree != floor(degree))
        return op_with(b, "Pow", x, degree);
    if (degree == 1)
        return x;
    Value *half = power(b, x, floor(degree / 2)), *even = op_mul(b, half, half);
    return (int)degree % 2 ? op_mul(b, even, x) : even;
}

/* Whatever scales or shifts the products goes into their factors, which are far smaller than the result:
 *
 *     gamma x.v + offset = [x, 1] . [gamma v, offset]
 *     -gamma |x - v|^2   = [x, 1, |x|^2] . gamma [2 v, -|v|^2, -1]
 *
 * [samples, vectors]: the kernel of each sample with each support vector. */
static Value *kernel_matrix(Builder *b, const Node *node, Value *x, int64_t n_vectors) {
    enum { LINEAR, POLYNOMIAL, RADIAL, SIGMOID };
    int kind = checked_choice(b, node, "kernel_type",
                              (const char *const[]){"LINEAR", "POLY", "RBF", "SIGMOID", NULL});
    Value *vectors =
        op_swap_axes(b, listed_matrix(b, node, "support_vectors", x->type, n_vectors, value_dim(x, 1)), 0, 1);
    Numbers parameters = listed_numbers(b, node, "kernel_params");
    if (kind == LINEAR ||
        !build_require(b, parameters.count == 3, "'kernel_params' must be gamma, coef0 and degree"))
        return op_matmul(b, x, vectors);
    double gamma = parameters.items[0], offset = parameters.items[1], degree = parameters.items[2];
    Value *column = ones(b, x, value_dim(x, 0), 1), *row = ones(b, x, 1, n_vectors);
    if (kind == RADIAL) {
        Value *left = op_concat(b, INPUTS(x, column, squared_lengths(b, x, 1)), 1);
        Value *right = op_concat(
            b, INPUTS(op_times(b, vectors, 2), op_neg(b, squared_lengths(b, vectors, 0)), op_neg(b, row)), 0);
        return op_unary(b, "Exp", op_matmul(b, left, op_times(b, right, gamma)));
    }
    Value *affine = op_matmul(b, op_concat(b, INPUTS(x, column), 1),
                              op_concat(b, INPUTS(op_times(b, vectors, gamma), op_times(b, row, offset)), 0));
    return kind == SIGMOID ? op_unary(b, "Tanh", affine) : power(b, affine, degree);
}

/* features weights' + rho, with a row of 'coefficients' for each of `scores`. */
static Value *decisions(Builder *b, const Node *node, Value *features, int64_t scores) {
    Value *weights = listed_matrix(b, node, "coefficients", features->type, scores, value_dim(features, 1));
    return by_column(b, "Add", op_matmul(b, features, op_swap_axes(b, weights, 0, 1)), node, "rho");
}

static void svm_regressor_expand(Builder *b, const Node *node, Value *out[]) {
    int64_t n_vectors = attr_int(node, "n_supports", 0);
    Value *x = as_samples(b, node->in[0], WEFT_FLOAT64);
    Value *y = decisions(b, node, n_vectors > 0 ? kernel_matrix(b, node, x, n_vectors) : x, 1);
    if (attr_int(node, "one_class", 0))
        y = op_where(b, op_with(b, "Greater", y, 0), scalar_like(b, y, 1), scalar_like(b, y, -1));
    out[0] = transform_scores(b, op_cast(b, y, WEFT_FLOAT32), post_transform_of(b, node));
}

/* [samples, pairs]: positive where the first class of the pair wins. The vectors of each class have a row of
 * coefficients for each of the other classes. */
static Value *duels(Builder *b, const Node *node, Value *x, Ints per_class) {
    int n = per_class.count;
    int64_t n_vectors = 0;
    for (int i = 0; i < n && build_require(b, per_class.items[i] >= 0 && per_class.items[i] < MANY,
                                           "'vectors_per_class' must be counts");
         i++)
        n_vectors += per_class.items[i];
    Value *kernels = kernel_matrix(b, node, x, n_vectors);
    Value *weights = op_swap_axes(b, listed_matrix(b, node, "coefficients", x->type, n - 1, n_vectors), 0, 1);
    int64_t n_pairs = value_elements(listed_matrix(b, node, "rho", x->type, 1, (int64_t)n * (n - 1) / 2));
    Value **against = BUILD_NEW(b, Value *, (size_t)n);
    int64_t *places = BUILD_NEW(b, int64_t, 2 * (size_t)n_pairs), first = 0, *place = places;
    if (build_failed(b))
        return x;
    for (int i = 0; i < n; first += per_class.items[i++]) {
        int64_t end = first + per_class.items[i];
        against[i] = op_matmul(b, op_slice(b, kernels, 1, first, end), op_slice(b, weights, 0, first, end));
        for (int j = i + 1; j < n; j++) {
            *place++ = (int64_t)i * (n - 1) + j - 1;
            *place++ = (int64_t)j * (n - 1) + i;
        }
    }
    Value *sides = op_gather(b, op_concat(b, (Values){against, n}, 1),
                             constant(b, WEFT_INT64, SHAPE(n_pairs, 2), places), 1);
    return by_column(b, "Add", op_reduce(b, "ReduceSum", sides, INTS(2), false), node, "rho");
}

/* [samples, classes]: how many duels each class has won. */
static Value *votes(Builder *b, Value *scores, int classes) {
    int64_t n_pairs = value_dim(scores, 1), pair = 0;
    int64_t *firsts = BUILD_NEW(b, int64_t, (size_t)n_pairs),
            *seconds = BUILD_NEW(b, int64_t, (size_t)n_pairs);
    if (build_failed(b))
        return scores;
    for (int i = 0; i < classes; i++)
        for (int j = i + 1; j < classes; j++, pair++) {
            firsts[pair] = i;
            seconds[pair] = j;
        }
    Value *winners =
        op_where(b, op_with(b, "Greater", scores, 0), constant_ints(b, (Ints){firsts, (int)n_pairs}),
                 constant_ints(b, (Ints){seconds, (int)n_pairs}));
    Value *none = op_full(b, WEFT_FLOAT32, SHAPE(value_dim(scores, 0), classes), 0);
    return build(b, "ScatterElements", INPUTS(none, winners, op_full(b, WEFT_FLOAT32, winners->shape, 1)),
                 ATTRS(int_attr("axis", 1), text_attr("reduction", "add")));
}

/* Platt's sigmoid gives the odds of each duel. */
static Value *probabilities(Builder *b, const Node *node, Value *scores, int classes) {
    const double least = 1e-7;
    Value *exponents = by_column(b, "Add", by_column(b, "Mul", scores, node, "prob_a"), node, "prob_b");
    Value *odds = op_unary(b, "Sigmoid", op_neg(b, exponents));
    odds = op_with(b, "Min", op_with(b, "Max", odds, least), 1 - least);
    return build(b, "CouplePairs", INPUTS(odds), ATTRS(int_attr("classes", classes)));
}

static void svm_classifier_expand(Builder *b, const Node *node, Value *out[]) {
    Ints per_class = attr_ints(node, "vectors_per_class");
    Value *labels = needed_list(b, node, "classlabels_"), *x = as_samples(b, node->in[0], WEFT_FLOAT64);
    Value *scores =
        per_class.count ? duels(b, node, x, per_class) : decisions(b, node, x, value_elements(labels));
    out[0] = best_labels(b, labels, per_class.count ? votes(b, scores, per_class.count) : scores);
    if (per_class.count && find_list(b, node, "prob_a"))
        scores = probabilities(b, node, scores, per_class.count);
    else if (per_class.count == 2)
        scores = beside_negated(b, scores);
    if (node->n_out > 1)
        out[1] = transform_scores(b, op_cast(b, scores, WEFT_FLOAT32), post_transform_of(b, node));
}

#define MACHINE                                                                                              \
    "coefficients:floats kernel_params:floats kernel_type:s post_transform:s rho:floats support_vectors:floats "

const OpDef svm_ops[] = {
    {"SVMRegressor", DOMAIN_ML, 1, .inputs = {1}, .types = TYPES_NUMBER,
     .attributes = MACHINE "n_supports:i one_class:i", .expand = svm_regressor_expand},
    {"SVMClassifier", DOMAIN_ML, 1, .inputs = {1}, .outputs = 2, .types = TYPES_NUMBER,
     .attributes = MACHINE "vectors_per_class:ints prob_a:floats prob_b:floats classlabels_ints:ints "
                           "classlabels_strings:texts",
     .expand = svm_classifier_expand},
    {"CouplePairs", DOMAIN_WEFT, 1, .inputs = {1}, .types = TYPE_BIT(WEFT_FLOAT64), .attributes = "classes:i",
     .infer = couple_infer, .lower = couple_lower, .carry_axis = carry_first_axis},
    {0},
};
