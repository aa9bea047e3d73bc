#include "compile/fuse/attention_pattern.h"
#include "ir/formulas.h"
#include "ops/linear/linear.h"
#include <math.h>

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

bool match_softmax(Match *m, const Node *softmax) {
    if (!node_is(softmax, "Softmax"))
        return false;
    Value *scores = softmax->in[0];
    m->queries = value_dim(scores, -2);
    m->keys = value_dim(scores, -1);
    m->scale = 1;
    GrowingAxis keys; /* one that may be empty is left to the separate operators */
    if (m->growing.extent) {
        if (!is_padded(scores, -1, -INFINITY, &keys) || keys.offset != m->growing.offset || keys.offset < 1 ||
            !take_producer(m, scores, 1))
            return false;
        scores = scores->producer->in[0];
    }
    return scores->type == WEFT_FLOAT32 && value_elements(scores) &&
           softmax_axis(softmax) == scores->shape.rank - 1 && match_scores(m, scores) &&
           value_elements(m->product->in[0]);
}

Value *zeroed_where_nan(const Node *where, const Value *tested) {
    const Node *test = node_is(where, "Where") ? producer_if(where->in[0], "IsNaN") : NULL;
    double number;
    bool zeroes = test && test->in[0] == tested && is_uniform(where->in[1], &number) && number == 0 &&
                  shape_equal(&where->out[0]->shape, &where->in[2]->shape);
    return zeroes ? where->in[2] : NULL;
}

bool match_weights(Match *m, const Value *weights) {
    *m = (Match){value_dim(weights, -2), value_dim(weights, -1)};
    const Node *node = take_producer(m, weights, 1);
    if (node && is_padded(weights, -1, 0, &m->growing))
        node = take_producer(m, node->in[0], 1);
    while (keeps_elements(node))
        node = take_producer(m, node->in[0], 1);
    m->zeroes_nan =
        node_is(node, "Where") && zeroed_where_nan(node, node->in[2]) && sole_consumer(node->in[0]);
    return match_softmax(m, m->zeroes_nan ? take_producer(m, node->in[2], 2) : node);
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

View trace_operand(const Node *product, int input, Stack *stack) {
    Value *operand = product->in[input];
    return trace_stack(operand, batch_shape(operand), batch_shape(product->out[0]), value_dim(operand, -2),
                       value_dim(operand, -1), stack);
}

Scores build_scores(Builder *b, const Match *m, Value *in[ATTENTION_INPUTS]) {
    Scores s = {value_elements(m->product->out[0]) / m->queries / m->keys,
                m->queries,
                m->keys,
                value_dim(m->product->in[0], -1),
                m->growing.offset,
                .zeroes_nan = m->zeroes_nan};
    for (int i = 0; i < m->n_pieces; i++)
        builder_absorb(b, m->pieces[i]);
    View q = trace_operand(m->product, 0, &s.q), k = trace_operand(m->product, 1, &s.k);
    s.scale = (float)(m->scale * q.scale * k.scale);
    in[ATTENTION_Q] = q.base;
    in[ATTENTION_K] = k.base;
    in[ATTENTION_EXTENT] = m->growing.extent;
    in[ATTENTION_MASK] = m->n_masks ? build_mask(b, m, &s.mask) : NULL;
    return s;
}
