/* The losses that are written in terms of others. */
#include "ops/loss/losses.h"
#include "ir/axes.h"
#include "ir/numbers.h"
#include "ir/widening.h"
#include <inttypes.h>
#include <strings.h>

LossReduction loss_reduction(Builder *b, const Node *node) {
    static const char *const names[] = {"none", "sum", "mean"};
    const char *name = attr_text(node, "reduction", "mean");
    for (size_t i = 0; i < COUNT(names); i++)
        if (!strcasecmp(name, names[i]))
            return (LossReduction)i;
    build_fail(b, "the reduction '%s' is not none, sum or mean", name);
    return REDUCTION_NONE;
}

bool is_over_last_axis(const Node *softmax, int rank) {
    int64_t axis = attr_int(softmax, "axis", softmax->version < 13 ? 1 : -1);
    return axis == -1 || axis == rank - 1;
}

Value *op_is_labelled(Builder *b, Value *labels, int64_t ignore_index, WeftType type) {
    Value *is_ignored = op_binary(b, "Equal", op_cast(b, labels, WEFT_INT64), scalar_int(b, ignore_index));
    return op_where(b, is_ignored, scalar(b, type, 0), scalar(b, type, 1));
}

Value *op_mean_of_labelled(Builder *b, Value *each, Value *labels, int64_t ignore_index) {
    Value *count = op_reduce_all(b, "ReduceSum", op_is_labelled(b, labels, ignore_index, each->type));
    return op_div(b, op_reduce_all(b, "ReduceSum", each),
                  op_binary(b, "Max", count, scalar_like(b, count, 1)));
}

Labelled labelled_rows(const Node *node) {
    return (Labelled){node->in[0]->type, node->in[1]->type, (size_t)value_elements(node->in[1]),
                      (size_t)value_dim(node->in[0], -1), attr_int(node, "ignoreIndex", NO_IGNORE_INDEX)};
}

bool check_labels(Builder *b, const Node *node) {
    const Value *scores = node->in[0], *labels = node->in[1];
    Shape rows = scores->shape;
    rows.rank--;
    return build_require(b, type_in(labels->type, TYPES_INTEGER), "labels must be integers, not %s",
                         weft_type_name(labels->type)) &&
           build_require(b, rows.rank >= 0 && shape_equal(&rows, &labels->shape),
                         "labels of %s do not fit scores of %s", shape_text(&labels->shape).text,
                         shape_text(&scores->shape).text);
}

bool read_label(const Tile *tile, const Labelled *rows, size_t row, size_t *label) {
    int64_t number = load_int(rows->label_type, tile->in[1], row);
    if (number == rows->ignore_index)
        return false;
    *label = (size_t)number;
    if (*label >= rows->classes)
        tile_fail(tile, "the label %" PRId64 " is not one of the %zu classes, which count from 0", number,
                  rows->classes);
    return *label < rows->classes;
}

Value *reduce_loss(Builder *b, Value *each, LossReduction reduction) {
    if (reduction == REDUCTION_NONE)
        return op_unary(b, "Identity", each);
    return op_reduce_all(b, reduction == REDUCTION_SUM ? "ReduceSum" : "ReduceMean", each);
}

/* ---- ONNX's two, which have classes on axis 1 and may weigh them ---- */

static Value *classes_last(Builder *b, Value *scores) {
    int rank = scores->shape.rank;
    if (rank < 2)
        return build_fail(b, "scores of %s have no axis of classes", shape_text(&scores->shape).text);
    int64_t order[MAX_RANK] = {0};
    for (int i = 1; i < rank; i++)
        order[i] = i + 1 < rank ? i + 1 : 1;
    return op_widened(b, rank == 2 ? scores : op_transpose(b, scores, (Ints){order, rank}));
}

static int64_t ignore_index_of(const Node *node) {
    return attr_int(node, "ignore_index", NO_IGNORE_INDEX);
}

static Value *weigh_and_reduce(Builder *b, const Node *node, Value *each) {
    Value *labels = node->in[1], *of_class = node_input(node, 2);
    Value *weights = op_is_labelled(b, labels, ignore_index_of(node), each->type);
    if (of_class) {
        Value *valid = op_mul(b, labels, op_is_labelled(b, labels, ignore_index_of(node), labels->type));
        weights = op_mul(b, weights, op_gather(b, op_cast(b, of_class, each->type), valid, 0));
        each = op_mul(b, each, weights);
    }
    LossReduction reduction = loss_reduction(b, node);
    if (reduction != REDUCTION_NONE)
        each = op_reduce_all(b, "ReduceSum", each);
    if (reduction == REDUCTION_MEAN)
        each = op_div(b, each, op_reduce_all(b, "ReduceSum", weights));
    return op_cast(b, each, node->in[0]->type);
}

static void softmax_loss_expand(Builder *b, const Node *node, Value *out[]) {
    Value *each = op_cross_entropy(b, classes_last(b, node->in[0]), node->in[1], ignore_index_of(node));
    out[0] = weigh_and_reduce(b, node, each);
    if (node->n_out > 1)
        out[1] = build(b, "LogSoftmax", INPUTS(node->in[0]), ATTRS(int_attr("axis", 1)));
}

static void likelihood_loss_expand(Builder *b, const Node *node, Value *out[]) {
    Attrs attrs = ATTRS(text_attr("reduction", "None"), int_attr("inputIsLogProbability", 1),
                        int_attr("ignoreIndex", ignore_index_of(node)));
    out[0] =
        weigh_and_reduce(b, node, build(b, "Nll", INPUTS(classes_last(b, node->in[0]), node->in[1]), attrs));
}

/* ---- ai.graphcore's ---- */

static void identity_loss_expand(Builder *b, const Node *node, Value *out[]) {
    out[0] = reduce_loss(b, node->in[0], loss_reduction(b, node));
}

Value *spell_out_reduction(Builder *b, const Node *node) {
    Value *x = op_widened(b, node->in[0]);
    if (node_is(node, "LambSquare"))
        return op_cast(b, op_reduce_all(b, "ReduceSumSquare", x), WEFT_FLOAT32);
    Value *total = reduce_loss(b, op_unary(b, "Abs", x), loss_reduction(b, node));
    return op_cast(b, op_times(b, total, attr_float(node, "lambda", 1)), node->in[0]->type);
}

/* L1 stays whole until its gradient is built, unless there is nothing to differentiate. */
static void l1_expand(Builder *b, const Node *node, Value *out[]) {
    if (value_is_constant(node->in[0]))
        out[0] = spell_out_reduction(b, node);
}

static void l1_infer(Builder *b, Node *node) {
    const Value *x = node->in[0];
    if (build_require(b, x->shape.rank > 0, "the input is a scalar"))
        set_output(node, 0, x->type, loss_reduction(b, node) == REDUCTION_NONE ? x->shape : SCALAR_SHAPE);
}

/* dy may be wider than x, so that a large loss scale does not overflow before the mean brings it down. */
static Value *l1_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    Value *x = node->in[0];
    double count = loss_reduction(b, node) == REDUCTION_MEAN ? (double)value_elements(x) : 1;
    Value *slope = op_times(b, op_widened(b, dy[0]), attr_float(node, "lambda", 1) / count);
    return op_mul(b, op_unary(b, "Sign", x), op_cast(b, slope, x->type));
}

static int l1_axis(const Node *node, const AxisQuestion *q) {
    LossReduction reduction = loss_reduction(&(Builder){0}, node); /* `infer` has checked it */
    return reduction == REDUCTION_NONE ? q->axis : reduction == REDUCTION_SUM ? AXIS_SUMMED : AXIS_AVERAGED;
}

const OpDef loss_ops[] = {
    {"SoftmaxCrossEntropyLoss", .since = 12, .inputs = {2, 3}, .outputs = 2, .types = TYPES_FLOAT,
     .attributes = "reduction:s ignore_index:i", .expand = softmax_loss_expand,
     .no_grad = INPUT_BIT(1) | INPUT_BIT(2), .operands = {[2] = OPERAND_SETTING}},
    {"NegativeLogLikelihoodLoss", .since = 12, .inputs = {2, 3}, .types = TYPES_FLOAT,
     .attributes = "reduction:s ignore_index:i", .expand = likelihood_loss_expand,
     .no_grad = INPUT_BIT(1) | INPUT_BIT(2), .operands = {[2] = OPERAND_SETTING}},
    {"IdentityLoss", DOMAIN_GRAPHCORE, .since = 1, .inputs = {1}, .types = TYPES_FLOAT,
     .attributes = "reduction:s", .expand = identity_loss_expand},
    {"L1", DOMAIN_GRAPHCORE, .since = 1, .inputs = {1}, .types = TYPES_FLOAT,
     .attributes = "lambda:f reduction:s", .infer = l1_infer, .grad = l1_grad, .expand = l1_expand,
     .spell_out = spell_out_reduction, .carry_axis = l1_axis},
    {0},
};
