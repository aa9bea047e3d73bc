/* The loss of a program: one of the model's tensors, or a built-in loss between a prediction and a target. */
#include "compile/autodiff/prediction.h"
#include "compile/passes.h"
#include "compile/training.h"
#include "ops/loss/losses.h"

static const char *const built_in_names[] = {
    [LOSS_CROSS_ENTROPY] = "cross-entropy", [LOSS_MSE] = "mse", [LOSS_L1] = "l1"};

/* ---- Preparing ---- */

static LossKind built_in_kind(const char *name) {
    for (size_t kind = 0; kind < COUNT(built_in_names); kind++)
        if (same_text(name, built_in_names[kind]))
            return (LossKind)kind;
    return LOSS_OF_MODEL;
}

static const Node *final_softmax(const Value *prediction) {
    const Node *node = prediction->producer;
    while (node_is(node, "Identity") || node_is(node, "Cast") || node_is(node, "Reshape") ||
           node_is(node, "Flatten") || node_is(node, "Squeeze") || node_is(node, "Unsqueeze"))
        node = node->in[0]->producer;
    return node_is(node, "Softmax") || node_is(node, "LogSoftmax") ? node : NULL;
}

static WeftStatus prepare_built_in(WeftProgram *program, WeftError *error) {
    const Graph *graph = program->model->graph;
    const TrainOptions *options = &program->options.train;
    TrainState *train = program->train;
    if (!options->prediction && !graph->results.count)
        return error_set(error, WEFT_INVALID,
                         "the model has no output, so the loss needs a named prediction");
    train->prediction = options->prediction ? options->prediction : graph->results.items[0].name;
    const Value *prediction = graph_find(graph, train->prediction);
    if (!prediction)
        return error_set(error, WEFT_INVALID, "the prediction '%s' is no tensor of the model",
                         train->prediction);

    bool takes_labels = train->loss_kind == LOSS_CROSS_ENTROPY;
    train->softmax = takes_labels ? final_softmax(prediction) : NULL;
    train->ignore_index = options->has_ignore_index ? options->ignore_index : -100;
    train->loss = graph_find(graph, "loss") ? LOSS_PREFIX "loss" : "loss";
    train->target = weft_model_target_name(program->model);
    WeftPort target = {train->target, takes_labels ? WEFT_INT64 : prediction->type, {.rank = -1}};
    return ARRAY_PUSH(&program->arena, &program->inputs, target) ? WEFT_OK
                                                                 : arena_error(&program->arena, error);
}

WeftStatus prepare_loss(WeftProgram *program, WeftError *error) {
    const TrainOptions *options = &program->options.train;
    TrainState *train = program->train;
    bool is_in_model = graph_find(program->model->graph, options->loss);
    train->loss_kind = is_in_model && !options->prediction ? LOSS_OF_MODEL : built_in_kind(options->loss);
    if (options->has_ignore_index && train->loss_kind != LOSS_CROSS_ENTROPY)
        return error_set(error, WEFT_INVALID, "only the built-in cross-entropy takes an index to ignore");
    if (train->loss_kind != LOSS_OF_MODEL)
        return prepare_built_in(program, error);
    if (!is_in_model)
        return error_set(error, WEFT_INVALID,
                         "the loss '%s' is neither a tensor of the model nor cross-entropy, mse or l1",
                         options->loss);
    if (options->prediction)
        return error_set(error, WEFT_INVALID, "only a built-in loss takes a prediction");
    train->loss = options->loss;
    return WEFT_OK;
}

const char *weft_model_target_name(const WeftModel *model) {
    return graph_find(model->graph, "target") ? LOSS_PREFIX "target" : "target";
}

const char *weft_program_loss_name(const WeftProgram *program) {
    return program->train ? program->train->loss : NULL;
}

const char *weft_program_target_name(const WeftProgram *program) {
    return program->train ? program->train->target : NULL;
}

const char *weft_program_hidden_logits(const WeftProgram *program) {
    return program->train && program->train->softmax ? program->train->softmax->in[0]->name : NULL;
}

/* ---- Attaching ---- */

static Shape without_ones(Shape shape) {
    Shape kept = {0};
    for (int i = 0; i < shape.rank; i++)
        if (shape.dims[i] != 1)
            kept.dims[kept.rank++] = shape.dims[i];
    return kept;
}

/* Axes of 1 may differ, and a scalar stands for every sample. Broadcasting [n] against [n,1] would silently
 * compare each sample with all the others. */
static Value *fit_target(Builder *b, Value *target, Shape wanted, const Value *prediction) {
    if (target->shape.rank == 0)
        return op_expand(b, target, wanted);
    Shape got = without_ones(target->shape), needed = without_ones(wanted);
    if (!shape_equal(&got, &needed))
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
    Shape given = without_ones(labels->shape);
    for (size_t i = 0; i < COUNT(axes) && rank > 2; i++) {
        Shape needed = without_ones(without_axis(scores->shape, axes[i]));
        if (value_dim(scores, axes[i]) > 1 && shape_equal(&given, &needed))
            return axes[i];
    }
    return axes[0];
}

static Value *moved_to_last(Builder *b, Value *x, int axis) {
    int rank = x->shape.rank;
    int64_t order[MAX_RANK];
    for (int i = 0; i < rank; i++)
        order[i] = i + 1 == rank ? axis : i + (i >= axis);
    return axis == rank - 1 ? x : op_transpose(b, x, (Ints){order, rank});
}

/* The prediction as logits, with the classes on the last axis. */
static Value *class_logits(Builder *b, const WeftProgram *program, Value *prediction, const Value *labels) {
    const TrainState *train = program->train;
    const Value *in_model = graph_find(program->model->graph, train->prediction);
    int axis = class_axis(in_model, prediction, labels);
    if (axis < 0 || value_dim(prediction, axis) < 2)
        return build_fail(b, "cross-entropy needs two or more classes, but '%s' is %s", train->prediction,
                          shape_text(&prediction->shape).text);
    int of_softmax = train->softmax ? layer_class_axis(in_model, prediction->shape.rank) : -1;
    if (of_softmax >= 0 && of_softmax != axis)
        return build_fail(b, "the labels put the classes on axis %d, but the final %s has another", axis,
                          train->softmax->type);
    if (holds_probabilities(in_model))
        prediction = logits_of(b, prediction, axis);
    return moved_to_last(b, prediction, axis);
}

static Value *cross_entropy(Builder *b, const TrainState *train, Value *logits, Value *target) {
    if (build_failed(b))
        return logits;
    Shape rows = without_axis(logits->shape, logits->shape.rank - 1);
    Value *labels = fit_target(b, target, rows, graph_find(b->graph, train->prediction));
    Value *each = op_cross_entropy(b, logits, labels, train->ignore_index);
    return op_mean_of_labelled(b, each, labels, train->ignore_index);
}

static Value *built_in_loss(Builder *b, const WeftProgram *program) {
    const TrainState *train = program->train;
    Value *prediction = graph_find(b->graph, train->prediction),
          *target = graph_find(b->graph, train->target);
    if (!prediction || !type_in(prediction->type, TYPES_FLOAT))
        return build_fail(b, "the prediction '%s' is not a floating-point tensor", train->prediction);
    if (type_in(prediction->type, TYPES_HALF))
        prediction = op_cast(b, prediction, WEFT_FLOAT32);
    if (train->loss_kind == LOSS_CROSS_ENTROPY)
        return cross_entropy(b, train, class_logits(b, program, prediction, target), target);
    target = fit_target(b, op_cast(b, target, prediction->type), prediction->shape, prediction);
    Value *miss = op_sub(b, prediction, target);
    return op_reduce_all(b, "ReduceMean", op_unary(b, train->loss_kind == LOSS_MSE ? "Square" : "Abs", miss));
}

static Value *as_rows(Builder *b, Value *x) {
    if (build_failed(b))
        return x;
    int64_t width = x->shape.rank > 1 ? MAX(value_dim(x, -1), 1) : 1;
    return op_reshape(b, op_cast(b, x, WEFT_FLOAT32), SHAPE(value_elements(x) / width, width));
}

/* The labels of the last cross-entropy, -1 where they are ignored, the classes that it would choose, and its
 * logits. Or else the prediction and the target of a built-in loss. */
static void add_scores(Builder *b, const TrainState *train) {
    enum { MOST_LOGITS = 1 << 22 }; /* those of a language model would take more memory than its step */
    Value *values = op_full(b, WEFT_FLOAT32, SHAPE(0, 0), 0),
          *targets = op_full(b, WEFT_FLOAT32, SHAPE(0, 0), 0);
    bool compares_values = train->target && train->loss_kind != LOSS_CROSS_ENTROPY;
    if (compares_values) {
        Value *prediction = graph_find(b->graph, train->prediction);
        values = as_rows(b, prediction);
        targets =
            as_rows(b, fit_target(b, graph_find(b->graph, train->target), prediction->shape, prediction));
    }
    Value *labels = op_full(b, WEFT_INT64, SHAPE(0), 0), *predictions = op_full(b, WEFT_INT64, SHAPE(0), 0);
    EACH_NODE_REVERSED (node, b->graph) {
        if (compares_values || (!node_is(node, "CrossEntropy") && !node_is(node, "Nll")))
            continue;
        labels = op_cast(b, node->in[1], WEFT_INT64);
        Value *ignored = scalar_int(b, attr_int(node, "ignoreIndex", -1));
        labels = op_where(b, op_binary(b, "Equal", labels, ignored), scalar_int(b, -1), labels);
        predictions = build(b, "ArgMax", INPUTS(node->in[0]), ATTRS(int_attr("axis", -1)));
        values = node->in[0]->shape.rank > 1 && value_elements(node->in[0]) <= MOST_LOGITS
                     ? as_rows(b, node->in[0])
                     : op_full(b, WEFT_FLOAT32, SHAPE(0, value_dim(node->in[0], -1)), 0);
        break;
    }
    name_value(b, labels, SCORED_LABELS);
    name_value(b, predictions, SCORED_PREDICTIONS);
    name_value(b, values, SCORED_VALUES);
    name_value(b, targets, SCORED_TARGETS);
}

void attach_loss(Compilation *c) {
    const TrainState *train = c->program->train;
    Builder *b = &c->builder;
    if (!train || !c->is_whole)
        return;
    builder_append(b, ROLE_FORWARD);
    b->name = train->loss;
    Value *loss =
        train->loss_kind == LOSS_OF_MODEL ? graph_find(c->graph, train->loss) : built_in_loss(b, c->program);
    if (!build_require(b, loss && type_in(loss->type, TYPES_FLOAT),
                       "the loss '%s' is not a floating-point tensor", train->loss) ||
        !build_require(b, value_elements(loss) == 1, "the loss '%s' must have one element, but is %s",
                       train->loss, shape_text(&loss->shape).text))
        return;
    name_value(b, loss, train->loss);
    if (c->options->train.is_scoring)
        add_scores(b, train);
}
