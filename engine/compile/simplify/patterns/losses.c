/* Patterns around losses and their gradients. */
#include "ops/loss/losses.h"
#include "compile/simplify/patterns/rewrites.h"
#include "ops/gradient/gradient_node.h"

/* Nll(LogSoftmax(x), labels) = CrossEntropy(x, labels) */
Value *join_log_softmax_and_nll(Builder *b, const Node *nll) {
    const Node *softmax = producer_if(nll->in[0], "LogSoftmax");
    if (!softmax || !sole_consumer(nll->in[0]) || !attr_int(nll, "inputIsLogProbability", 0) ||
        !is_over_last_axis(softmax, nll->in[0]->shape.rank))
        return NULL;
    int64_t ignored = attr_int(nll, "ignoreIndex", NO_IGNORE_INDEX);
    builder_absorb(b, softmax);
    Value *each = op_cross_entropy(b, softmax->in[0], nll->in[1], ignored);
    LossReduction reduction = loss_reduction(b, nll);
    return reduction == REDUCTION_NONE  ? each
           : reduction == REDUCTION_SUM ? op_reduce_all(b, "ReduceSum", each)
                                        : op_mean_of_labelled(b, each, nll->in[1], ignored);
}

/* SoftmaxGrad(NllGrad(p, labels, dy)) = dy (p - one_hot(labels)), which never divides by a tiny p. */
Value *join_softmax_and_nll_gradients(Builder *b, const Node *node) {
    const Node *softmax = gradient_forward(node), *nll_gradient = producer_if(node->in[1], "NllGrad");
    const Node *nll = gradient_forward(nll_gradient);
    Value *p = node->in[2];
    if (!nll || nll_gradient->in[0] != p || !sole_consumer(node->in[1]) ||
        attr_int(nll, "inputIsLogProbability", 0) || !is_over_last_axis(softmax, p->shape.rank))
        return NULL;
    builder_absorb(b, nll_gradient);
    Value *at_labels = build(b, "NllBackward", INPUTS(p, nll_gradient->in[1], nll_gradient->in[2]),
                             ATTRS(text_attr("reduction", attr_text(nll, "reduction", "Mean")),
                                   int_attr("ignoreIndex", attr_int(nll, "ignoreIndex", NO_IGNORE_INDEX)),
                                   int_attr("inputIsLogProbability", 1)));
    return op_sub(b, at_labels,
                  op_mul(b, p, op_reduce(b, "ReduceSum", at_labels, INTS(p->shape.rank - 1), true)));
}

bool has_cast_loss_gradient(const Node *node) {
    if (!node_is(node, "NllGrad") && !node_is(node, "L1Grad"))
        return false;
    const Value *dy = node->in[gradient_forward(node)->n_in];
    const Node *cast = producer_if(dy, "Cast");
    return cast && dy->type == WEFT_FLOAT16 && value_elements(dy) == 1 && !dy->n_results &&
           type_in(cast->in[0]->type, TYPES_FLOAT);
}

/* These gradients take the loss scale in its own type, where it may be larger than float16 allows. */
Value *skip_cast_of_loss_gradient(Builder *b, const Node *node) {
    if (!has_cast_loss_gradient(node))
        return NULL;
    Node forward = gradient_forward_now(node);
    Value *dy = node->in[forward.n_in]->producer->in[0];
    return build_gradient_node(b, &forward, &dy, 0);
}
