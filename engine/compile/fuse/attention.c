/* Makes one node of attention, and one of its gradient. The gradient goes first: once it no longer reads the
 * weights, nothing keeps the forward pieces apart. */
#include "compile/fuse/attention_pattern.h"
#include "compile/passes.h"
#include "ops/linear/linear.h"
#include "ops/shape/params.h"

/* Has the new nodes stand for all that leads from `y` to its destination. */
static void absorb_path(Builder *b, const Value *y, const Destination *destination) {
    builder_absorb(b, y->producer);
    for (; y != destination->value; y = sole_consumer(y)->out[0])
        builder_absorb(b, sole_consumer(y));
}

static void fuse_forward(Builder *b, Node *product) {
    Value *y = product->out[0], *in[ATTENTION_INPUTS] = {0};
    Match m;
    if (product->in[1]->shape.rank < 2 || !value_elements(y) || !match_weights(&m, product->in[0]) ||
        value_elements(m.product->out[0]) != value_elements(y) / value_dim(y, -1) * m.keys)
        return;
    GrowingAxis values;
    if (m.growing.extent) { /* the padding of the values is then never read */
        if (!is_padded(product->in[1], -2, 0, &values) || values.offset != m.growing.offset)
            return;
        node_set_input(product, 1, product->in[1]->producer->in[0]);
    }
    builder_replace(b, product);
    Destination result = find_destination(y, true);
    Attention a = {build_scores(b, &m, in), value_dim(y, -1), .y = result.stack};
    View v = trace_operand(product, 1, &a.v);
    in[ATTENTION_V] = v.base;
    a.value_scale = (float)(v.scale * result.scale);
    absorb_path(b, y, &result);
    Value *fused = build(
        b, "FusedAttention", (Values){in, ATTENTION_INPUTS},
        ATTRS(bytes_attr("attention", &a, sizeof a), ints_attr("shape", shape_dims(&result.value->shape))));
    if (!build_failed(b))
        value_replace(b->graph, result.value, fused);
}

void fuse_attention(Compilation *c) {
    EACH_NODE (node, c->graph)
        if (node_is(node, "MatMul") && !node->is_ordered && !node_is_constant(node))
            fuse_forward(&c->builder, node);
}

/* ---- What autodiff makes of it, where w are the weights and ' is a transpose:
 *
 *     dv = w' dy      dw = dy v'      ds = factor SoftmaxBackward(dw, w)      dq = ds k'      dk = q' ds */

typedef struct {
    Match forward;
    const Node *weights_gradient, *products[ATTENTION_GRADIENTS];
    double factor;
} Gradients;

static bool is_free_product(const Node *node) {
    return node_is(node, "MatMul") && !node->is_ordered && node->in[0]->shape.rank > 1 &&
           node->in[1]->shape.rank > 1 && value_elements(node->out[0]);
}

static bool swaps_last_axes(const Node *transpose) {
    Ints permutation = permutation_of(transpose);
    for (int axis = 0; axis < permutation.count - 2; axis++)
        if (permutation.items[axis] != axis)
            return false;
    return permutation.items[permutation.count - 1] == permutation.count - 2;
}

/* The product that takes the transpose of `weights` from the left. */
static const Node *transposed_reader(const Value *weights) {
    EACH_USE (use, weights) {
        const Node *product = node_is(use->node, "Transpose") ? sole_consumer(use->node->out[0]) : NULL;
        if (!is_free_product(product) || product->in[0] != use->node->out[0])
            continue;
        Shape batch = batch_shape(product->out[0]), own = batch_shape(weights);
        if (shape_equal(&batch, &own) && swaps_last_axes(use->node))
            return product;
    }
    return NULL;
}

static const Value *guarded_weights(const Value *weights) {
    EACH_USE (use, weights)
        if (zeroed_where_nan(use->node, weights) == weights)
            return use->node->out[0];
    return weights;
}

static bool match_gradients(Gradients *g, const Node *softmax_backward) {
    Value *dw = softmax_backward->in[0], *weights = softmax_backward->in[1], *ds = softmax_backward->out[0];
    *g = (Gradients){.factor = 1};
    Value *unguarded = zeroed_where_nan(dw->producer, weights);
    g->forward.zeroes_nan = unguarded;
    g->weights_gradient = (unguarded ? unguarded : dw)->producer;
    g->products[ATTENTION_V] = transposed_reader(unguarded ? guarded_weights(weights) : weights);
    for (double factor; scaled_operand(sole_consumer(ds), &factor); ds = sole_consumer(ds)->out[0])
        g->factor *= factor;
    EACH_USE (use, ds)
        if (is_free_product(use->node) && use->node->out[0]->shape.rank == ds->shape.rank)
            g->products[use->index == 0 ? ATTENTION_Q : ATTENTION_K] = use->node;
    return ds->n_uses == 2 && !ds->n_results && g->products[ATTENTION_Q] && g->products[ATTENTION_K] &&
           g->products[ATTENTION_V] && is_free_product(g->weights_gradient) &&
           match_softmax(&g->forward, weights->producer);
}

/* The factor by which an operand of `product` is `stack` within `base`; 0 if it is something else. */
static double factor_of(const Node *product, int input, const Value *base, Stack stack) {
    Stack found;
    View view = trace_operand(product, input, &found);
    return view.base == base && !memcmp(&found, &stack, sizeof stack) ? view.scale : 0;
}

static void fuse_backward(Builder *b, Node *softmax_backward) {
    Gradients g;
    if (!match_gradients(&g, softmax_backward))
        return;
    builder_replace(b, softmax_backward);
    Value *in[ATTENTION_INPUTS], *out[ATTENTION_GRADIENTS];
    Attention a = {build_scores(b, &g.forward, in), value_dim(g.weights_gradient->in[0], -1)};
    View dy = trace_operand(g.weights_gradient, 0, &a.y), v = trace_operand(g.weights_gradient, 1, &a.v);
    in[ATTENTION_DY] = dy.base;
    in[ATTENTION_V] = v.base;
    a.v = stack_transposed(a.v);
    a.value_scale = (float)(dy.scale * v.scale * g.factor);
    const double factors[] = {
        factor_of(g.products[ATTENTION_Q], 1, in[ATTENTION_K], stack_transposed(a.scores.k)),
        factor_of(g.products[ATTENTION_K], 0, in[ATTENTION_Q], stack_transposed(a.scores.q)),
        factor_of(g.products[ATTENTION_V], 1, dy.base, a.y),
    };
    Attr attrs[ATTENTION_GRADIENTS + 1] = {[ATTENTION_GRADIENTS] = bytes_attr("attention", &a, sizeof a)};
    Destination results[ATTENTION_GRADIENTS];
    for (int i = 0; i < ATTENTION_GRADIENTS; i++) {
        if (factors[i] == 0)
            return;
        results[i] = find_destination(g.products[i]->out[0], i == ATTENTION_Q);
        a.gradients[i] = results[i].stack;
        a.gradient_scales[i] = (float)(factors[i] * results[i].scale);
        attrs[i] = ints_attr(gradient_shape_name(i), shape_dims(&results[i].value->shape));
        absorb_path(b, g.products[i]->out[0], &results[i]);
    }
    build_many(b, "FusedAttentionBackward", (Values){in, ATTENTION_INPUTS}, (Attrs){attrs, COUNT(attrs)},
               ATTENTION_GRADIENTS, out);
    for (int i = 0; i < ATTENTION_GRADIENTS && !build_failed(b); i++)
        value_replace(b->graph, results[i].value, out[i]);
}

void fuse_attention_gradients(Compilation *c) {
    EACH_NODE (node, c->graph)
        if (node_is(node, "SoftmaxBackward") && !node->is_ordered)
            fuse_backward(&c->builder, node);
}
