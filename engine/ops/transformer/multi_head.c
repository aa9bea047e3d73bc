/* ONNX Runtime's Attention, QAttention and MultiHeadAttention. */
#include "ops/transformer/heads.h"

enum { Q, K, V };

typedef struct {
    Value *heads[3];
    Value *past[3]; /* of K and V, or NULL */
    Value *mask, *bias;
} Layer;

/* A mask is [B,keys] or [B,queries,keys] flags, [B] ends, or [2B] ends and then starts. */
static Value *seen_keys(Builder *b, Value *mask, const Value *scores) {
    int64_t batch = value_dim(scores, 0), length = value_dim(mask, 0);
    if (mask->shape.rank == 2 || mask->shape.rank == 3) {
        Value *is_seen = op_binary(b, "Greater", mask, scalar_like(b, mask, 0));
        return op_reshape(
            b, is_seen,
            SHAPE(length, 1, mask->shape.rank == 3 ? value_dim(mask, 1) : 1, value_dim(mask, -1)));
    }
    if (mask->shape.rank != 1 || (length != batch && length != 2 * batch))
        return build_unsupported(b, "a mask of shape %s is not supported", shape_text(&mask->shape).text);
    Value *is_seen = keys_before(b, scores, op_slice(b, mask, 0, 0, batch));
    if (length == batch)
        return is_seen;
    Value *is_early = keys_before(b, scores, op_slice(b, mask, 0, batch, length));
    return op_binary(b, "And", is_seen, op_unary(b, "Not", is_early));
}

/* Leaves the keys and values, with their past, in `layer`. */
static Value *attend(Builder *b, const Node *node, Layer *layer) {
    Value **heads = layer->heads;
    for (int i = K; i <= V; i++)
        heads[i] = append_positions(b, layer->past[i], heads[i]);
    Value *scores = op_scores(b, heads[Q], heads[K], score_scale(node, heads[Q])), *term = layer->bias;
    if (layer->mask)
        term = join_terms(b, term,
                          mask_term(b, scores, seen_keys(b, layer->mask, scores),
                                    attr_float(node, "mask_filter_value", -10000)));
    if (attr_int(node, "unidirectional", 0) && value_dim(scores, -2) > 1) {
        Value *first = scalar_int(b, layer->past[K] ? value_dim(layer->past[K], 2) : 0);
        term = join_terms(b, term, reach_term(b, scores, first, (Reach){-1, 0}));
    }
    return merge_heads(b, op_weigh(b, op_unary(b, "Softmax", plus_optional(b, scores, term)), heads[V]));
}

/* ---- With the projection inside ---- */

static void attend_to_projection(Builder *b, const Node *node, Value *projected, Layer layer, Value *past,
                                 Value *out[]) {
    int64_t third = value_dim(projected, -1) / 3, start = 0;
    Ints widths =
        has_attr(node, "qkv_hidden_sizes") ? attr_ints(node, "qkv_hidden_sizes") : INTS(third, third, third);
    if (attr_int(node, "do_rotary", 0) || attr_int(node, "past_present_share_buffer", 0))
        build_unsupported(b, "do_rotary and past_present_share_buffer are not supported");
    if (!build_require(b, widths.count == 3, "qkv_hidden_sizes must have three entries"))
        return;
    for (int i = Q; i <= V; i++) {
        int64_t end = size_sum(start, widths.items[i]);
        layer.heads[i] =
            split_heads(b, op_slice(b, projected, -1, start, end), attr_int(node, "num_heads", 0));
        layer.past[i] = past && i != Q ? op_squeeze(b, op_slice(b, past, 0, i - K, i - K + 1), 0) : NULL;
        start = end;
    }
    if (!build_require(b, start == value_dim(projected, -1),
                       "the weights do not hold queries, keys and values"))
        return;
    out[0] = attend(b, node, &layer);
    if (node->n_out > 1)
        out[1] =
            op_concat(b, INPUTS(op_unsqueeze(b, layer.heads[K], 0), op_unsqueeze(b, layer.heads[V], 0)), 0);
}

static void attention_expand(Builder *b, const Node *node, Value *out[]) {
    enum { X, WEIGHTS, BIAS, MASK, PAST, SCORE_BIAS };
    Value *projected = plus_optional(b, op_matmul(b, node->in[X], node->in[WEIGHTS]), node_input(node, BIAS));
    Layer layer = {.mask = node_input(node, MASK), .bias = node_input(node, SCORE_BIAS)};
    attend_to_projection(b, node, projected, layer, node_input(node, PAST), out);
}

static void quantized_expand(Builder *b, const Node *node, Value *out[]) {
    enum { X, WEIGHTS, BIAS, X_SCALE, WEIGHT_SCALE, MASK, X_ZERO, WEIGHT_ZERO, PAST };
    Value *x[] = {node->in[X], node->in[X_SCALE], node_input(node, X_ZERO)};
    Value *weights[] = {node->in[WEIGHTS], node->in[WEIGHT_SCALE], node_input(node, WEIGHT_ZERO)};
    Value *projected = op_add(b, op_integer_product(b, x, weights), node->in[BIAS]);
    attend_to_projection(b, node, projected, (Layer){.mask = node_input(node, MASK)}, node_input(node, PAST),
                         out);
}

/* ---- MultiHeadAttention ---- */

/* Part `index` of [B, S, heads, parts, D], as [B, S, heads * D]. */
static Value *unpack(Builder *b, Value *packed, int index) {
    Shape shape =
        SHAPE(value_dim(packed, 0), value_dim(packed, 1), value_dim(packed, 2) * value_dim(packed, 4));
    return op_reshape(b, op_slice(b, packed, 3, index, index + 1), shape);
}

static Value *projection(Builder *b, const Node *node, int which) {
    Value *own = node_input(node, which), *keys = node_input(node, K);
    if (node->in[Q]->shape.rank == 5)
        return unpack(b, node->in[Q], which);
    if (which != Q && keys && keys->shape.rank == 5)
        return unpack(b, keys, which - K);
    return own ? own : build_fail(b, "it lacks its keys or values");
}

static void multi_head_expand(Builder *b, const Node *node, Value *out[]) {
    enum { BIAS = V + 1, MASK, SCORE_BIAS, PAST_K, PAST_V, PAST_LENGTH };
    Layer layer = {.past = {NULL, node_input(node, PAST_K), node_input(node, PAST_V)},
                   node_input(node, MASK),
                   node_input(node, SCORE_BIAS)};
    if (node->n_in > PAST_LENGTH)
        build_unsupported(b, "past_sequence_length and cache_indirection are not supported");
    Value *bias = node_input(node, BIAS);
    int64_t start = 0;
    for (int i = Q; i <= V; i++) {
        Value *x = projection(b, node, i);
        if (x->shape.rank != 4) { /* heads that come ready, from a cache, have their bias */
            x = bias ? op_add(b, x, op_slice(b, bias, 0, start, start + value_dim(x, -1))) : x;
            start += value_dim(x, -1);
            x = split_heads(b, x, attr_int(node, "num_heads", 0));
        }
        layer.heads[i] = x;
    }
    Value *y = attend(b, node, &layer);
    give_outputs(node, out, INPUTS(y, layer.heads[K], layer.heads[V]));
}

#define SHARED "num_heads:i scale:f mask_filter_value:f unidirectional:i"
#define PROJECTING SHARED " do_rotary:i past_present_share_buffer:i"

const OpDef multi_head_ops[] = {
    {"Attention", DOMAIN_MICROSOFT, 1, .inputs = {2, 7}, .outputs = 2, FLOAT_LAYER,
     .attributes = PROJECTING " qkv_hidden_sizes:ints rotary_embedding_dim:i", .expand = attention_expand,
     .operands = {[1] = OPERAND_WEIGHT, OPERAND_BIAS}},
    {"QAttention", DOMAIN_MICROSOFT, 1, .inputs = {5, 9}, .outputs = 2, .attributes = PROJECTING,
     .expand = quantized_expand, .widens = true},
    {"MultiHeadAttention", DOMAIN_MICROSOFT, 1, .inputs = {1, 10}, .outputs = 3, FLOAT_LAYER,
     .attributes = SHARED, .expand = multi_head_expand},
    {0},
};
