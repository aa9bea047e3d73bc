/* Cross-entropy as PyTorch has it. With class weights w, smoothing e, C classes and log-probabilities q:
 *
 *     labels y:  sum of ((1 - e) w[y] (-q[y]) + e / C sum_c w[c] (-q[c])), over the sum of w[y]
 *     shares t:  mean of sum_c w[c] ((1 - e) t[c] + e / C) (-q[c])
 */
#include "compile/losses/losses.h"
#include "ops/loss/losses.h"

/* sum_c shares[c] w[c] (-q[c]) for each row. `weights` may be NULL. */
static Value *against_shares(Builder *b, Value *logits, Value *shares, Value *weights) {
    Value *q = build(b, "LogSoftmax", INPUTS(logits), ATTRS(int_attr("axis", -1)));
    Value *each = op_mul(b, q, weights ? op_mul(b, shares, weights) : shares);
    return op_neg(b, op_reduce(b, "ReduceSum", each, INTS(logits->shape.rank - 1), false));
}

Value *cross_entropy_loss(Builder *b, const Operands *x) {
    Value *logits = x->prediction, *weights = NULL;
    int64_t classes = value_dim(logits, -1);
    double smoothing = x->settings.label_smoothing, floor = smoothing / (double)classes;
    if (x->settings.class_weights.count)
        weights = weights_like(b, logits, x->settings.class_weights, classes, "class weights");
    if (!x->labels) {
        Value *shares = smoothing ? op_plus(b, op_times(b, x->target, 1 - smoothing), floor) : x->target;
        return op_reduce_all(b, "ReduceMean", against_shares(b, logits, shares, weights));
    }

    Value *each = op_cross_entropy(b, logits, x->labels, x->ignore_index);
    if (!weights && !smoothing)
        return op_mean_of_labelled(b, each, x->labels, x->ignore_index);
    Value *is_labelled = op_is_labelled(b, x->labels, x->ignore_index, logits->type), *counts = is_labelled;
    if (weights) { /* a label that is no class is ignored, or else is CrossEntropy's to report */
        Value *valid =
            op_binary(b, "Min", op_binary(b, "Max", x->labels, scalar_int(b, 0)), scalar_int(b, classes - 1));
        counts = op_mul(b, is_labelled, op_gather(b, weights, valid, 0));
        each = op_mul(b, each, counts);
    }
    if (smoothing) {
        Value *spread = against_shares(b, logits, scalar_like(b, logits, floor), weights);
        each = op_add(b, op_times(b, each, 1 - smoothing), op_mul(b, spread, is_labelled));
    }
    Value *count = op_reduce_all(b, "ReduceSum", counts);
    return op_div(b, op_reduce_all(b, "ReduceSum", each),
                  op_binary(b, "Max", count, scalar_like(b, count, 1e-20)));
}
