#include "compile/losses/prediction.h"
#include "ir/widening.h"
#include <float.h>

enum { FURTHEST = 256 }; /* nodes that a search visits */

static bool is_any(const Node *node, const char *const types[]) {
    while (*types && !node_is(node, *types))
        types++;
    return *types;
}

#define IS_ANY(node, ...) is_any(node, (const char *const[]){__VA_ARGS__, NULL})

bool keeps_elements(const Node *node) {
    return node_is(node, "Cast") || (node && node->op && node->op->is_view && node->op->only_moves);
}

/* Narrower than `only_moves`: padding, repeating or joining would add classes. */
static bool moves_first_input(const Node *node) {
    return keeps_elements(node) || IS_ANY(node, "Transpose", "Slice", "Gather");
}

static bool is_computed(const Value *value) {
    while (value && moves_first_input(value->producer))
        value = value->producer->in[0];
    return value && !value->stored && !producer_if(value, "Constant");
}

static int softmax_axis_of(const Node *softmax, int rank) {
    int64_t axis = attr_int(softmax, "axis", softmax->version < 13 ? 1 : -1);
    return (int)(axis < 0 ? axis + rank : axis);
}

/* ---- Probabilities ---- */

/* x / sum(x), however the sum is guarded or reshaped. */
static bool divides_by_own_sum(const Node *division) {
    bool is_summed = false;
    for (const Node *node = division->in[1]->producer; node; node = node->in[0]->producer) {
        is_summed |= IS_ANY(node, "ReduceSum", "ReduceL1");
        if (!moves_first_input(node) &&
            !IS_ANY(node, "ReduceSum", "ReduceL1", "Abs", "Add", "Max", "Clip", "Expand"))
            return false;
        if (node->in[0] == division->in[0])
            return is_summed;
    }
    return false;
}

/* [1 - p, p] */
static bool joins_complements(const Node *concat) {
    for (int i = 0; i < 2 && concat->n_in == 2; i++) {
        const Node *rest = producer_if(concat->in[i], "Sub");
        if (rest && rest->in[1] == concat->in[!i] && !is_computed(rest->in[0]))
            return true;
    }
    return false;
}

/* The leaves of a random forest are shares of the classes; those of boosted trees are margins. */
static bool leaves_are_shares(const Node *forest) {
    const Attr *weights = attrs_find(forest->attrs, "class_weights", ATTR_FLOATS);
    for (int i = 0; weights && i < weights->count; i++)
        if (weights->floats[i] < 0)
            return false;
    return weights;
}

static bool predicts_probabilities(const Node *predictor) {
    enum { SOFTMAX = 1, SOFTMAX_ZERO = 3 }; /* TreeEnsemble numbers them, with LOGISTIC in between */
    int64_t number = attr_int(predictor, "post_transform", 0);
    const char *name = attr_text(predictor, "post_transform", "NONE");
    if (same_text(name, "NONE") && !number)
        return has_attr(predictor, "prob_a") || leaves_are_shares(predictor);
    return starts_with(name, "SOFTMAX") || same_text(name, "LOGISTIC") ||
           (number >= SOFTMAX && number <= SOFTMAX_ZERO);
}

static bool undoes_log_softmax(const Node *exp) {
    const Node *source = exp->in[0]->producer;
    while (moves_first_input(source))
        source = source->in[0]->producer;
    return node_is(source, "LogSoftmax");
}

static bool are_probabilities(const Value *value, int *budget);

/* An ensemble's mixture: all that is computed in it must be probabilities. */
static bool mixes_probabilities(const Node *node, int *budget) {
    int found = 0;
    for (int i = 0; i < node->n_in; i++) {
        if (!is_computed(node->in[i]))
            continue;
        if (!are_probabilities(node->in[i], budget))
            return false;
        found++;
    }
    return found > 0;
}

static bool are_probabilities(const Value *value, int *budget) {
    const Node *node = value->producer;
    if (!node || !node_input(node, 0) || --*budget < 0)
        return false;
    if (IS_ANY(node, "Softmax", "QLinearSoftmax"))
        return true;
    if (IS_ANY(node, "LinearClassifier", "SVMClassifier", "TreeEnsembleClassifier", "TreeEnsemble"))
        return predicts_probabilities(node);
    if (node_is(node, "Normalizer"))
        return same_text(attr_text(node, "norm", "MAX"), "L1");
    if (node_is(node, "LpNormalization"))
        return attr_int(node, "p", 2) == 1;
    if (node_is(node, "Exp"))
        return undoes_log_softmax(node);
    if (node_is(node, "Div"))
        return divides_by_own_sum(node) || (!is_computed(node->in[1]) && mixes_probabilities(node, budget));
    if (node_is(node, "Concat") && joins_complements(node))
        return true;
    if (IS_ANY(node, "Add", "Sum", "Mean", "Mul", "Concat"))
        return mixes_probabilities(node, budget);
    bool keeps_them = moves_first_input(node) ||
                      IS_ANY(node, "ZipMap", "ReduceMean", "ReduceSum", "GlobalAveragePool", "AveragePool",
                             "Resize", "Upsample", "Clip", "QuantizeLinear", "DequantizeLinear");
    return keeps_them && are_probabilities(node->in[0], budget);
}

bool holds_probabilities(const Value *value) {
    int budget = FURTHEST;
    return are_probabilities(value, &budget);
}

bool holds_sigmoids(const Value *value) {
    const Node *node = value->producer;
    while (moves_first_input(node))
        node = node->in[0]->producer;
    return node_is(node, "Sigmoid");
}

/* ---- The axis of the classes ---- */

static const Node *first_computed_source(const Node *node) {
    for (int i = 0; i < node->n_in; i++)
        if (is_computed(node->in[i]))
            return node->in[i]->producer;
    return NULL;
}

int layer_class_axis(const Value *value, int rank) {
    int place[MAX_RANK]; /* where each axis of the node's output is in `value` */
    for (int axis = 0; axis < rank; axis++)
        place[axis] = axis;
    for (const Node *node = value->producer; node && rank > 1; node = first_computed_source(node)) {
        int axis = IS_ANY(node, "Softmax", "LogSoftmax") ? softmax_axis_of(node, rank)
                   : IS_ANY(node, "Conv", "ConvTranspose", "ConvInteger", "QLinearConv") ? 1
                   : IS_ANY(node, "MatMul", "Gemm", "MatMulInteger", "QLinearMatMul")    ? rank - 1
                                                                                         : -1;
        if (axis >= 0 && axis < rank)
            return place[axis];
        if (IS_ANY(node, "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Gather", "Einsum"))
            break;
        if (!node_is(node, "Transpose"))
            continue;
        Ints order = attr_ints(node, "perm");
        int after[MAX_RANK];
        memcpy(after, place, sizeof after);
        for (int i = 0; i < rank; i++) {
            int64_t from = order.count == rank ? order.items[i] : rank - 1 - i;
            if (from >= 0 && from < rank)
                place[from] = after[i];
        }
    }
    return -1;
}

/* ---- Logits ---- */

static bool moves_floats(const Node *node) {
    return moves_first_input(node) && type_in(node->in[0]->type, TYPES_FLOAT) && node->n_in <= 5;
}

/* Moves `x` as the node moves its first input. */
static Value *moved_like(Builder *b, const Node *node, Value *x) {
    Value *in[5];
    copy_bytes(in, node->in, (size_t)node->n_in * sizeof *in);
    in[0] = x;
    if (!node_is(node, "Cast"))
        build_like(b, node, (Values){in, node->n_in}, &x);
    return x;
}

/* From before the softmax where there is one, since a tiny probability has lost its digits. */
static Value *logarithm_of(Builder *b, Value *p) {
    const Node *node = p->producer;
    if (node_is(node, "Softmax"))
        return build(b, "LogSoftmax", INPUTS(node->in[0]),
                     ATTRS(int_attr("axis", softmax_axis_of(node, p->shape.rank))));
    if (moves_floats(node))
        return moved_like(b, node, logarithm_of(b, node->in[0]));
    /* A class that the model rules out costs what it does in scikit-learn's log loss, and not infinity. */
    p = op_widened(b, p);
    Value *is_ruled_out = op_binary(b, "Less", p, scalar_like(b, p, FLT_MIN));
    return op_unary(b, "Log", op_where(b, is_ruled_out, scalar_like(b, p, FLT_EPSILON), p));
}

Value *logits_of(Builder *b, Value *probabilities, int axis) {
    Value *logits = logarithm_of(b, probabilities);
    const Node *last = producer_if(logits, "LogSoftmax");
    return last && softmax_axis_of(last, logits->shape.rank) == axis ? last->in[0] : logits;
}

Value *log_odds_of(Builder *b, Value *probabilities) {
    const Node *node = probabilities->producer;
    if (node_is(node, "Sigmoid"))
        return node->in[0];
    if (moves_floats(node))
        return moved_like(b, node, log_odds_of(b, node->in[0]));
    Value *p = op_widened(b, probabilities);
    return op_sub(b, op_widened(b, logarithm_of(b, probabilities)), logarithm_of(b, op_minus_from(b, 1, p)));
}
