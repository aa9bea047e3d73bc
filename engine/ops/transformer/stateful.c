/* Layers that carry a state of fixed size along a sequence: LinearAttention and CausalConvWithState. */
#include "ops/transformer/heads.h"

enum { MOST_STEPS = 1 << 14 }; /* each is a dozen nodes */

enum { Q, K, V, PAST_STATE, DECAY, BETA, LINEAR_INPUTS };

/* All as heads, with as many as the state has. The queries of one state follow each other along the depth. */
typedef struct {
    Value *q, *k, *v, *decay, *beta;
} Sequences;

static Value *repeat_heads(Builder *b, Value *x, int64_t heads) {
    Shape copies = SHAPE(value_dim(x, 0), value_dim(x, 1), heads / MAX(value_dim(x, 1), 1), value_dim(x, 2),
                         value_dim(x, 3));
    return op_reshape(b, op_expand(b, op_unsqueeze(b, x, 2), copies),
                      SHAPE(value_dim(x, 0), heads, value_dim(x, 2), value_dim(x, 3)));
}

static Sequences read_sequences(Builder *b, const Node *node) {
    enum { GATED_DELTA, GATED, DELTA };
    int rule = checked_choice(b, node, "update_rule",
                              (const char *const[]){"gated_delta", "gated", "delta", "linear", NULL});
    Value *decay = node_input(node, DECAY), *beta = node_input(node, BETA);
    int64_t keys = attr_int(node, "kv_num_heads", 0), queries = attr_int(node, "q_num_heads", 0);
    int64_t states = attr_int(node, "v_num_heads", 0) ? attr_int(node, "v_num_heads", 0) : keys;
    if (!decay == (rule == GATED_DELTA || rule == GATED) || !beta == (rule == GATED_DELTA || rule == DELTA))
        build_fail(b, "decay goes with the gated rules, and beta with the delta rules");
    if (keys <= 0 || queries % keys || states % keys || (states != keys && queries != keys))
        build_fail(b, "q_num_heads or v_num_heads must be a multiple of kv_num_heads");
    return (Sequences){
        repeat_heads(b, split_heads(b, node->in[Q], keys), states),
        repeat_heads(b, split_heads(b, node->in[K], keys), states),
        split_heads(b, node->in[V], states),
        decay ? op_unary(b, "Exp", split_heads(b, decay, states)) : NULL,
        beta ? split_heads(b, beta, value_dim(beta, 2)) : NULL,
    };
}

static Value *row_at(Builder *b, Value *x, int64_t step) {
    return op_slice(b, x, 2, step, step + 1);
}

static Value *column_at(Builder *b, Value *x, int64_t step) {
    return op_swap_axes(b, row_at(b, x, step), 2, 3);
}

/* state = decay state + k' beta (v - k decay state) */
static Value *next_state(Builder *b, const Sequences *s, Value *state, int64_t step) {
    Value *v = row_at(b, s->v, step);
    if (s->decay)
        state = op_mul(b, state, column_at(b, s->decay, step));
    if (s->beta)
        v = op_mul(b, row_at(b, s->beta, step), op_sub(b, v, op_matmul(b, row_at(b, s->k, step), state)));
    return op_add(b, state, op_mul(b, column_at(b, s->k, step), v));
}

/* The parts of all steps, along the second axis of `whole`. */
static Value *stack_steps(Builder *b, Value *parts[], int64_t steps, WeftType type, Shape whole) {
    Shape one = whole;
    one.dims[1] = 1;
    for (int64_t step = 0; step < steps; step++)
        parts[step] = op_reshape(b, parts[step], one);
    return steps ? op_cast(b, op_concat(b, (Values){parts, (int)steps}, 1), type)
                 : op_full(b, type, whole, 0);
}

/* ONNX Runtime's versions can also keep the states of several positions, for a speculative decoder. */
static void refuse_state_window(Builder *b, const Node *node) {
    if (attr_int(node, "state_window", 0))
        build_unsupported(b, "state_window is not supported");
}

/* Not `widens`: the state may be of another type than the rest. */
static void linear_attention_expand(Builder *b, const Node *narrow, Value *out[]) {
    Value *in[LINEAR_INPUTS] = {0};
    refuse_state_window(b, narrow);
    for (int i = 0; i < narrow->n_in; i++)
        in[i] = narrow->in[i] ? op_cast(b, narrow->in[i], WEFT_FLOAT32) : NULL;
    const Node *node = &(Node){.in = in, .n_in = LINEAR_INPUTS, .attrs = narrow->attrs};
    Sequences s = read_sequences(b, node);
    int64_t batch = value_dim(s.k, 0), heads = value_dim(s.k, 1), steps = value_dim(s.k, 2);
    int64_t depth = value_dim(s.k, 3), width = value_dim(s.v, 3);
    if (steps > MOST_STEPS)
        build_unsupported(b, "%lld steps are above the limit of %d", (long long)steps, MOST_STEPS);
    Shape held = SHAPE(batch, heads, depth, width);
    if (!require_shape(b, in[PAST_STATE], "past_state", held) ||
        !build_require(b, value_dim(s.q, 2) == steps && value_dim(s.v, 2) == steps,
                       "the sequences differ in length"))
        return;

    int64_t group = attr_int(node, "q_num_heads", 0) / attr_int(node, "kv_num_heads", 0);
    Value *state = in[PAST_STATE] ? in[PAST_STATE] : op_full(b, WEFT_FLOAT32, held, 0);
    Value *q = op_times(b, s.q, score_scale(node, s.k));
    Value **reads = BUILD_NEW(b, Value *, (size_t)steps), **states = BUILD_NEW(b, Value *, (size_t)steps);
    for (int64_t step = 0; step < steps && !build_failed(b); step++) {
        state = states[step] = next_state(b, &s, state, step);
        reads[step] =
            op_matmul(b, op_reshape(b, row_at(b, q, step), SHAPE(batch, heads, group, depth)), state);
    }
    if (build_failed(b))
        return;
    WeftType type = narrow->in[Q]->type, state_type = in[PAST_STATE] ? narrow->in[PAST_STATE]->type : type;
    Value *y = stack_steps(b, reads, steps, type, SHAPE(batch, steps, size_product(heads * width, group)));
    give_outputs(narrow, out, INPUTS(y, op_cast(b, state, state_type)));
    if (narrow->n_out > 2)
        out[2] = stack_steps(b, states, steps, state_type, SHAPE(batch, steps, heads, depth, width));
}

static void causal_conv_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0], *weights = node->in[1], *past = node_input(node, 3);
    int64_t channels = value_dim(x, 1), length = value_dim(x, 2), dilation = attr_int(node, "dilation", 1);
    int64_t history = size_product(value_dim(weights, 2) - 1, dilation);
    bool has_swish =
        checked_choice(b, node, "activation", (const char *const[]){"none", "silu", "swish", NULL});
    Shape held = SHAPE(value_dim(x, 0), channels, history);
    refuse_state_window(b, node);
    if (attr_int(node, "ndim", 1) != 1)
        build_unsupported(b, "only an ndim of 1 is supported");
    if (!require_rank(b, x, 3, 3) || !require_shape(b, past, "past_state", held))
        return;
    Value *all = op_concat(b, INPUTS(past ? past : op_full(b, x->type, held, 0), x), 2), *y = x;
    if (length)
        y = build(b, "Conv", INPUTS(all, weights, node_input(node, 2)),
                  ATTRS(int_attr("group", channels), ints_attr("dilations", INTS(dilation))));
    give_outputs(node, out,
                 INPUTS(has_swish ? op_unary(b, "Swish", y) : y, op_slice(b, all, 2, length, INT64_MAX)));
}

const OpDef stateful_ops[] = {
    /* chunk_size is a hint for parallel kernels, and changes no result. */
    {"LinearAttention", .since = 27, .inputs = {3, LINEAR_INPUTS}, .outputs = 3,
     .types = TYPES_HALF | TYPE_BIT(WEFT_FLOAT32),
     .attributes = "chunk_size:i kv_num_heads:i q_num_heads:i v_num_heads:i scale:f update_rule:s",
     .expand = linear_attention_expand},
    {"CausalConvWithState", .since = 27, .inputs = {2, 4}, .outputs = 2, FLOAT_LAYER,
     .attributes = "activation:s dilation:i", .expand = causal_conv_expand},
    {"LinearAttention", DOMAIN_MICROSOFT, 1, .inputs = {3, LINEAR_INPUTS}, .outputs = 2,
     .types = TYPES_HALF | TYPE_BIT(WEFT_FLOAT32),
     .attributes = "chunk_size:i kv_num_heads:i q_num_heads:i scale:f state_window:i update_rule:s",
     .expand = linear_attention_expand},
    {"CausalConvWithState", DOMAIN_MICROSOFT, 1, .inputs = {2, 4}, .outputs = 2, FLOAT_LAYER,
     .attributes = "activation:s dilation:i ndim:i state_window:i", .expand = causal_conv_expand},
    {0},
};
