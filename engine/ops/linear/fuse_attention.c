/* Finds attention in the pieces that exporters write, from its second product backwards:
 *
 *     MatMul(q, k) -> factors and masks, in any order -> Softmax -> [NaN to zero] -> MatMul(.., v) */
#include "ir/formulas.h"
#include "ops/linear/attention.h"
#include "ops/linear/linear.h"

enum { MOST_PIECES = 12 };

/* A term that is added to the scores, or a Where that hides some. */
typedef struct {
    const Node *node;
    int scores_input;
    double factor;
} Mask;

typedef struct {
    int64_t queries, keys;
    const Node *pieces[MOST_PIECES], *product;
    int n_pieces;
    Mask masks[MOST_PIECES];
    int n_masks;
    double scale;
    bool zeroes_nan;
} Match;

/* The producer of a matrix of scores that has `readers` uses, all within the pattern. It joins the match. */
static const Node *take_producer(Match *m, const Value *value, int readers) {
    const Node *node = value->producer;
    if (!node || node->is_ordered || value->n_uses != readers || value->n_results || value->shape.rank < 2 ||
        value_is_constant(value) || value_dim(value, -2) != m->queries || value_dim(value, -1) != m->keys ||
        m->n_pieces == MOST_PIECES)
        return NULL;
    return m->pieces[m->n_pieces++] = node;
}

static bool keeps_elements(const Node *node) {
    return node_is(node, "Reshape") || node_is(node, "Identity");
}

/* So low that adding it to a score gives the same as replacing the score by it. */
static bool is_hiding_number(const Value *value) {
    double number;
    return is_uniform(value, &number) && number < -1e20;
}

static bool match_scores(Match *m, Value *scores);

static bool match_masked(Match *m, const Node *node, int input) {
    const Value *other = node->in[node_is(node, "Add") ? 1 - input : 0];
    if (value_elements(node->in[input]) != value_elements(node->out[0]) || value_dim(other, -1) != m->keys ||
        (m->n_masks && !shape_equal(&node->out[0]->shape, &m->masks[0].node->out[0]->shape)))
        return false;
    Match longer = *m;
    longer.masks[longer.n_masks++] = (Mask){node, input, m->scale};
    if (!match_scores(&longer, node->in[input]))
        return false;
    *m = longer;
    return true;
}

static bool match_scores(Match *m, Value *scores) {
    const Node *node = take_producer(m, scores, 1);
    double factor;
    Value *unscaled = scaled_operand(node, &factor);
    if (unscaled || keeps_elements(node)) {
        m->scale *= unscaled ? factor : 1;
        return match_scores(m, unscaled ? unscaled : node->in[0]);
    }
    if (node_is(node, "Add"))
        return match_masked(m, node, 0) || match_masked(m, node, 1);
    if (node_is(node, "Where"))
        return (is_hiding_number(node->in[2]) && match_masked(m, node, 1)) ||
               (is_hiding_number(node->in[1]) && match_masked(m, node, 2));
    m->product = node;
    return node_is(node, "MatMul") && node->in[0]->shape.rank > 1 && node->in[1]->shape.rank > 1;
}

/* Where(IsNaN(x), 0, x) */
static bool zeroes_nan(const Node *node) {
    const Node *test = node_is(node, "Where") ? producer_if(node->in[0], "IsNaN") : NULL;
    double number;
    return test && sole_consumer(test->out[0]) && test->in[0] == node->in[2] &&
           is_uniform(node->in[1], &number) && number == 0;
}

static bool match_weights(Match *m, const Value *weights) {
    const Node *node = take_producer(m, weights, 1);
    while (keeps_elements(node))
        node = take_producer(m, node->in[0], 1);
    m->zeroes_nan = zeroes_nan(node);
    if (m->zeroes_nan)
        node = take_producer(m, node->in[2], 2);
    return node_is(node, "Softmax") && softmax_axis(node) == node->in[0]->shape.rank - 1 &&
           match_scores(m, node->in[0]);
}

static Value *mask_as_term(Builder *b, const Mask *mask) {
    const Node *node = mask->node;
    Value *term;
    if (node_is(node, "Add")) {
        term = node->in[1 - mask->scores_input];
    } else {
        double number;
        is_uniform(node->in[3 - mask->scores_input], &number);
        Value *zero = scalar(b, WEFT_FLOAT32, 0), *low = scalar(b, WEFT_FLOAT32, number);
        term = op_where(b, node->in[0], mask->scores_input == 1 ? zero : low,
                        mask->scores_input == 1 ? low : zero);
    }
    return mask->factor == 1 ? term : op_times(b, term, mask->factor);
}

static Value *build_mask(Builder *b, const Match *m, Stack *stack) {
    Value *mask = mask_as_term(b, &m->masks[0]);
    for (int i = 1; i < m->n_masks; i++)
        mask = op_add(b, mask_as_term(b, &m->masks[i]), mask);
    if (build_failed(b))
        return mask;
    Shape own = batch_shape(mask), batch = batch_shape(m->masks[0].node->out[0]);
    int64_t rows = value_dim(mask, -2);
    View view = trace_stack(mask, own, batch, rows, m->keys, stack);
    if (view.scale != 1 || stack->column_stride != 1) {
        view = view_whole(mask);
        view_as_stack(&view, own, batch, rows, m->keys, stack);
    }
    stack->row_stride = rows == 1 ? 0 : stack->row_stride;
    return view.base;
}

static View trace_operand(Value *operand, const Value *product, Stack *stack) {
    return trace_stack(operand, batch_shape(operand), batch_shape(product), value_dim(operand, -2),
                       value_dim(operand, -1), stack);
}

/* Lays out the result. Returns the value that it will be: `y`, or what a transpose makes of it, as when the
 * heads of each query are put side by side again. */
static Value *place_result(Value *y, Stack *stack) {
    int64_t rows = value_dim(y, -2), columns = value_dim(y, -1);
    Value *heads = y;
    const Node *reader = sole_reader_past_reshapes(&heads);
    if (node_is(reader, "Transpose") && stack_within_transpose(reader, rows, columns, stack))
        return reader->out[0];
    View whole = view_whole(y);
    view_as_stack(&whole, batch_shape(y), batch_shape(y), rows, columns, stack);
    return y;
}

static Value *build_attention(Builder *b, const Match *m, const Node *node) {
    Value *y = node->out[0];
    Attention a = {shape_product(&y->shape, 0, y->shape.rank - 2),
                   m->queries,
                   m->keys,
                   value_dim(m->product->in[0], -1),
                   value_dim(y, -1),
                   .zeroes_nan = m->zeroes_nan};
    View q = trace_operand(m->product->in[0], m->product->out[0], &a.q);
    View k = trace_operand(m->product->in[1], m->product->out[0], &a.k),
         v = trace_operand(node->in[1], y, &a.v);
    Value *mask = m->n_masks ? build_mask(b, m, &a.mask) : NULL;
    a.scale = (float)(m->scale * q.scale * k.scale);
    a.value_scale = (float)v.scale;

    Value *result = place_result(y, &a.y);
    builder_absorb(b, result->producer);
    Value *fused =
        build(b, "FusedAttention", INPUTS(q.base, k.base, v.base, mask),
              ATTRS(bytes_attr("attention", &a, sizeof a), ints_attr("shape", shape_dims(&result->shape))));
    if (result == y || build_failed(b))
        return fused;
    value_replace(b->graph, result, fused);
    return op_reshape(b, fused, y->shape); /* only the transpose reads this, and that is now dead */
}

static Value *rewrite_attention(Builder *b, const Node *node) {
    const Value *weights = node->in[0], *y = node->out[0];
    Match m = {value_dim(weights, -2), value_dim(weights, -1), .scale = 1};
    if (y->type != WEFT_FLOAT32 || node->in[1]->shape.rank < 2 || !value_elements(y) || !m.keys ||
        !match_weights(&m, weights) || !value_dim(m.product->in[0], -1) ||
        value_elements(m.product->out[0]) != value_elements(y) / value_dim(y, -1) * m.keys)
        return NULL;
    for (int i = 0; i < m.n_pieces; i++)
        builder_absorb(b, m.pieces[i]);
    return build_attention(b, &m, node);
}

void fuse_attention(Compilation *c) {
    apply_rules(&c->builder, (const Rule[]){{"fuse-attention", "MatMul", rewrite_attention}, {0}});
}
