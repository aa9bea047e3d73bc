/* From a model's prediction and the user's target to what each kind of loss compares. */
#include "compile/losses/losses.h"
#include "compile/losses/prediction.h"
#include "ir/widening.h"
#include "ops/shape/shape.h"
#include <inttypes.h>

/* ---- Shapes ---- */

static Shape without_ones(Shape shape) {
    Shape kept = {0};
    for (int i = 0; i < shape.rank; i++)
        if (shape.dims[i] != 1)
            kept.dims[kept.rank++] = shape.dims[i];
    return kept;
}

static bool fits(Shape given, Shape wanted) {
    Shape a = without_ones(given), b = without_ones(wanted);
    return shape_equal(&a, &b);
}

/* Axes of 1 may differ, and a scalar stands for every sample. Broadcasting [n] against [n,1] would silently
 * compare each sample with all the others. */
static Value *fit_target(Builder *b, Value *target, Shape wanted, const Value *prediction) {
    if (target->shape.rank == 0)
        return op_expand(b, target, wanted);
    if (!fits(target->shape, wanted))
        return build_fail(b, "the target is %s, but a prediction of %s needs %s",
                          shape_text(&target->shape).text, shape_text(&prediction->shape).text,
                          shape_text(&wanted).text);
    return op_reshape(b, target, wanted);
}

static Shape without_axis(Shape shape, int axis) {
    memmove(shape.dims + axis, shape.dims + axis + 1, (size_t)(--shape.rank - axis) * sizeof *shape.dims);
    return shape;
}

/* The last axis, or axis 1 as in PyTorch. The labels' shape tells which; if both fit, or neither, then the
 * model's last layer does. */
static int class_axis(const Value *in_model, const Value *scores, const Value *labels) {
    int rank = scores->shape.rank, of_layer = layer_class_axis(in_model, rank);
    const int axes[] = {of_layer > 0 ? of_layer : rank - 1, rank - 1, 1};
    for (size_t i = 0; i < COUNT(axes) && rank > 2; i++)
        if (value_dim(scores, axes[i]) > 1 && fits(labels->shape, without_axis(scores->shape, axes[i])))
            return axes[i];
    return axes[0];
}

static Value *moved_to_last(Builder *b, Value *x, int axis) {
    int rank = x->shape.rank;
    int64_t order[MAX_RANK];
    for (int i = 0; i < rank; i++)
        order[i] = i + 1 == rank ? axis : i + (i >= axis);
    return axis == rank - 1 ? x : op_transpose(b, x, (Ints){order, rank});
}

Value *weights_like(Builder *b, const Value *like, WeftLossWeights weights, int64_t count, const char *what) {
    if ((int64_t)weights.count != count)
        return build_fail(b, "%zu %s are given, but the prediction needs %" PRId64, weights.count, what,
                          count);
    return op_cast(b, constant(b, WEFT_FLOAT64, SHAPE(count), weights.values), like->type);
}

/* ---- Targets ---- */

/* Labels of -1 and 1, or of 1 and 2, would train without complaint, towards an infinite logit. */
static Value *checked_shares(Builder *b, const LossTerm *term, Value *shares) {
    if (!term->is_fed) /* the model's own, through which a gradient may flow */
        return shares;
    Value *from_0 = op_binary(b, "GreaterOrEqual", shares, scalar_like(b, shares, 0));
    Value *to_1 = op_binary(b, "LessOrEqual", shares, scalar_like(b, shares, 1.001)); /* a sum may round up */
    return op_require(b, shares, op_binary(b, "And", from_0, to_1), "a target must be from 0 to 1");
}

static Value *whole_labels(Builder *b, Value *labels) {
    if (type_in(labels->type, TYPES_FLOAT))
        labels = op_require(b, labels, op_binary(b, "Equal", op_unary(b, "Floor", labels), labels),
                            "a label must be a whole number, unless the target has the prediction's shape");
    return op_cast(b, labels, WEFT_INT64);
}

/* ---- The kinds ---- */

const Node *hidden_activation(const LossDef *def, const Value *prediction) {
    const Node *node = prediction->producer;
    while (keeps_elements(node))
        node = node->in[0]->producer;
    if (def->kind == WEFT_LOSS_OF_CLASSES)
        return node_is(node, "Softmax") || node_is(node, "LogSoftmax") ? node : NULL;
    return def->kind == WEFT_LOSS_OF_FLAGS && node_is(node, "Sigmoid") ? node : NULL;
}

static void as_classes(Builder *b, const LossTerm *term, const Value *in_model, Operands *x) {
    Value *scores = x->prediction;
    int axis = class_axis(in_model, scores, x->target);
    int of_softmax = term->activation ? layer_class_axis(in_model, scores->shape.rank) : -1;
    if (!build_require(b, axis >= 0 && value_dim(scores, axis) > 1,
                       "%s needs two or more classes, but '%s' is %s; bce takes one logit", term->def->name,
                       term->prediction, shape_text(&scores->shape).text) ||
        !build_require(b, of_softmax < 0 || of_softmax == axis,
                       "the labels put the classes on axis %d, but the final softmax has another", axis))
        return;
    x->prediction =
        moved_to_last(b, holds_probabilities(in_model) ? logits_of(b, scores, axis) : scores, axis);
    if (fits(x->target->shape, scores->shape)) {
        Value *shares = op_reshape(b, op_cast(b, x->target, x->prediction->type), scores->shape);
        x->target = moved_to_last(b, checked_shares(b, term, shares), axis);
        return;
    }
    x->labels = whole_labels(b, fit_target(b, x->target, without_axis(scores->shape, axis), scores));
    x->target = NULL;
}

static void as_numbers(Builder *b, Operands *x) {
    x->target =
        fit_target(b, op_cast(b, x->target, x->prediction->type), x->prediction->shape, x->prediction);
}

static void as_flags(Builder *b, const LossTerm *term, const Value *in_model, Operands *x) {
    int rank = x->prediction->shape.rank, axis = layer_class_axis(in_model, rank);
    if (holds_probabilities(in_model) || holds_sigmoids(in_model))
        x->prediction = op_widened(b, log_odds_of(b, x->prediction));
    as_numbers(b, x);
    x->target = checked_shares(b, term, x->target);
    if (axis > 0 && !build_failed(b)) {
        x->prediction = moved_to_last(b, x->prediction, axis);
        x->target = moved_to_last(b, x->target, axis);
    }
}

/* The model has seen the two of each pair as neighbouring rows: see pair_rows(). */
static void as_pairs(Builder *b, const LossTerm *term, Operands *x) {
    const Shape *shape = &x->prediction->shape;
    if (!build_require(
            b, shape->rank == 2 && shape->dims[0] % 2 == 0,
            "%s needs one vector for each of a pair, but '%s' is %s: `weft edit --head mean` pools tokens",
            term->def->name, term->prediction, shape_text(shape).text))
        return;
    int64_t width = shape->dims[1];
    Value *pairs = op_reshape(b, x->prediction, SHAPE(shape->dims[0] / 2, 2 * width));
    x->prediction = op_slice(b, pairs, 1, 0, width);
    x->target = op_slice(b, pairs, 1, width, 2 * width);
}

Operands bind_operands(Builder *b, const WeftProgram *program, const LossTerm *term) {
    const Value *in_model = graph_find(program->model->graph, term->prediction);
    Operands x = {
        .prediction = graph_find(b->graph, term->prediction),
        .target = term->target ? graph_find(b->graph, term->target) : NULL,
        .ignore_index = program->train->ignore_index,
        .settings = program->options.train.loss_settings,
    };
    if (term != program->train->terms.items) /* other outputs have other classes */
        x.settings.class_weights = x.settings.positive_weights = (WeftLossWeights){0};
    if (!build_require(b, x.prediction && type_in(x.prediction->type, TYPES_FLOAT),
                       "the prediction '%s' is not a floating-point tensor", term->prediction) ||
        !build_require(b, x.target || !term->target, "the target '%s' is not a tensor", term->target))
        return x;
    x.prediction = op_widened(b, x.prediction);
    if (term->def->kind == WEFT_LOSS_OF_CLASSES)
        as_classes(b, term, in_model, &x);
    else if (term->def->kind == WEFT_LOSS_OF_FLAGS)
        as_flags(b, term, in_model, &x);
    else if (term->def->kind == WEFT_LOSS_OF_PAIRS)
        as_pairs(b, term, &x);
    else
        as_numbers(b, &x);
    return x;
}
