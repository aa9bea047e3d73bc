/* ONNX's Attention and FlexAttention. */
#include "ir/widening.h"
#include "ops/control/control.h"
#include "ops/transformer/heads.h"
#include <math.h>

enum { IN_Q, IN_K, IN_V, IN_MASK, IN_PAST_K, IN_PAST_V, IN_LENGTHS, ATTENTION_INPUTS };

static Value *as_heads(Builder *b, const Node *node, int input) {
    const char *count = input == IN_Q ? "q_num_heads" : "kv_num_heads";
    Value *x = node->in[input];
    return node->in[IN_Q]->shape.rank == 3 ? split_heads(b, x, attr_int(node, count, 0)) : x;
}

/* A mask that is too short hides the remaining keys. */
static Value *given_term(Builder *b, Value *mask, const Value *scores) {
    mask = mask->type == WEFT_BOOL ? mask_term(b, scores, mask, -INFINITY) : op_cast(b, mask, scores->type);
    Shape rest = mask->shape;
    if (!rest.rank || value_dim(mask, -1) >= value_dim(scores, -1))
        return mask;
    rest.dims[rest.rank - 1] = value_dim(scores, -1) - value_dim(mask, -1);
    return op_concat(b, INPUTS(mask, op_full(b, mask->type, rest, -INFINITY)), -1);
}

/* All that is added to the scores; NULL for nothing. */
static Value *attention_term(Builder *b, const Node *node, const Value *scores) {
    Value *mask = node_input(node, IN_MASK), *lengths = node_input(node, IN_LENGTHS);
    Value *past = node_input(node, IN_PAST_K), *first = scalar_int(b, past ? value_dim(past, 2) : 0);
    Value *term = mask ? given_term(b, mask, scores) : NULL;
    if (lengths) {
        term = join_terms(b, term, mask_term(b, scores, keys_before(b, scores, lengths), -INFINITY));
        first = op_surround(b, op_sub(b, lengths, scalar_int(b, value_dim(scores, -2))), 0, 3);
    }
    Reach reach = {attr_int(node, "left_window_size", -1), attr_int(node, "right_window_size", -1)};
    if (reach.before < -1 || reach.after < -1)
        build_fail(b, "a window's size must be -1 or more");
    reach.after = attr_int(node, "is_causal", 0) ? 0 : reach.after;
    return join_terms(b, term, reach_term(b, scores, first, reach));
}

/* Which queries see no key at all; NULL if each is sure to see one. */
static Value *blind_queries(Builder *b, const Node *node, Value *term) {
    bool has_window = attr_int(node, "left_window_size", -1) >= 0;
    if (!term || !(node_input(node, IN_MASK) || node_input(node, IN_LENGTHS) || has_window))
        return NULL;
    Value *best = term->shape.rank ? op_reduce(b, "ReduceMax", term, INTS(-1), true) : term;
    return op_binary(b, "Equal", best, scalar_like(b, term, -INFINITY));
}

static Value *zero_where(Builder *b, Value *condition, Value *x) {
    return condition ? op_where(b, condition, scalar_like(b, x, 0), x) : x;
}

static WeftType softmax_type(Builder *b, const Node *node, const Value *scores) {
    int64_t type = attr_int(node, "softmax_precision", scores->type);
    bool is_float = type > 0 && type < 64 && type_in(type, TYPES_FLOAT);
    return build_require(b, is_float, "softmax_precision must be a float type") ? type : scores->type;
}

static void attention_expand(Builder *b, const Node *node, Value *out[]) {
    if (expand_widened(b, node, out)) { /* output 2 holds the values, which have a type of their own */
        for (int i = 0; i < node->n_out; i++)
            out[i] = op_cast(b, out[i], node->in[i == 2 ? IN_V : IN_Q]->type);
        return;
    }
    Value *past_k = node_input(node, IN_PAST_K), *past_v = node_input(node, IN_PAST_V);
    int64_t shown = attr_int(node, "qk_matmul_output_mode", 0);
    if (!build_require(b, !past_k == !past_v, "past_key and past_value go together") ||
        !build_require(b, !past_k || !node_input(node, IN_LENGTHS),
                       "nonpad_kv_seqlen cannot be combined with past_key") ||
        !build_require(b, shown >= 0 && shown <= 3, "qk_matmul_output_mode must be 0 to 3"))
        return;
    Value *q = as_heads(b, node, IN_Q);
    Value *k = append_positions(b, past_k, as_heads(b, node, IN_K));
    Value *v = append_positions(b, past_v, as_heads(b, node, IN_V));

    Value *scores = op_scores(b, q, k, attr_float(node, "scale", score_scale(node, q)));
    Value *capped = cap_scores(b, node, scores), *term = attention_term(b, node, scores);
    /* A blind query attends to all and is cleared afterwards, so that no NaN arises, even in gradients. */
    Value *is_blind = blind_queries(b, node, term);
    Value *masked = plus_optional(b, capped, zero_where(b, is_blind, term));
    Value *weights = op_unary(b, "Softmax", op_cast(b, masked, softmax_type(b, node, scores)));
    weights = op_cast(b, weights, v->type);
    Value *y = zero_where(b, is_blind, op_weigh(b, weights, v));

    give_outputs(node, out, INPUTS(node->in[IN_Q]->shape.rank == 3 ? merge_heads(b, y) : y, k, v));
    if (node->n_out > 3)
        out[3] = shown == 0   ? scores
                 : shown == 1 ? capped
                 : shown == 2 ? plus_optional(b, capped, term)
                              : zero_where(b, is_blind, weights);
}

/* `x` after the graph of that name, if the node has one. */
static Value *modified(Builder *b, const Node *node, const char *name, Value *x) {
    const Graph *body = body_of(node, name);
    if (!body || !build_require(b, body->results.count == 1, "its %s must give one output", name))
        return x;
    Value *y = x;
    if (!bind_body(b, body, INPUTS(x), node_inputs(node), &y))
        return build_unsupported(b, "the shapes in its %s depend on data", name);
    return require_shape(b, y, name, x->shape) ? op_cast(b, y, x->type) : x;
}

/* Not `widens`, since the bodies must see outer values in their own types. */
static void flex_expand(Builder *b, const Node *node, Value *out[]) {
    Value *q = op_widened(b, node->in[IN_Q]), *k = op_widened(b, node->in[IN_K]),
          *v = op_widened(b, node->in[IN_V]);
    Value *scores = op_scores(b, q, k, attr_float(node, "scale", score_scale(node, q)));
    scores = modified(b, node, "score_mod", op_cast(b, scores, softmax_type(b, node, scores)));
    Value *weights = modified(b, node, "prob_mod", op_unary(b, "Softmax", scores));
    out[0] = op_cast(b, op_weigh(b, op_cast(b, weights, v->type), v), node->in[IN_V]->type);
}

const OpDef onnx_attention_ops[] = {
    {"Attention", .since = 23, .inputs = {3, ATTENTION_INPUTS}, .outputs = 4, .types = TYPES_FLOAT,
     .attributes = "is_causal:i kv_num_heads:i q_num_heads:i qk_matmul_output_mode:i scale:f softcap:f "
                   "softmax_precision:i left_window_size:i right_window_size:i",
     .expand = attention_expand, .operands = {[3] = OPERAND_SETTING}},
    {"FlexAttention", "ai.onnx.preview", 1, .inputs = {3}, .types = TYPES_FLOAT,
     .attributes = "scale:f score_mod:g prob_mod:g softmax_precision:i", .expand = flex_expand},
    {0},
};
