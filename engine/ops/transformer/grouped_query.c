/* ONNX Runtime's GroupQueryAttention. The plan is tied to the lengths of the sequences, so the work covers
 * only as much of a cache as is filled. */
#include "ops/transformer/grouped_query.h"

#include "ir/binding.h"
#include "ir/options/options.h"
#include "ops/transformer/heads.h"

/* Sequences of the batch that have the same length. */
typedef struct {
    int64_t first, end;
    int64_t past, capacity; /* positions: before the new ones, and in the cache that is given out */
    int64_t length;         /* with the new ones, but for their padding */
    int64_t evicted;        /* how many a full cache drops at a time; 0 if it keeps all */
} Run;

/* A cache that is shorter than the window cannot slide, and a growing state need not. */
static int64_t evicted_at_a_time(Builder *b, const Node *node) {
    const Value *cache = node->in[PAST_K];
    int64_t window = attr_int(node, "local_window_size", -1);
    if (!attr_int(node, "sliding_window_cache", 0) ||
        !build_require(b, window > 0, "sliding_window_cache needs a local_window_size") || !cache)
        return 0;
    for (size_t i = 0; b->options && i < b->options->state.ports.count; i++) {
        const StatePort *port = &b->options->state.ports.items[i];
        if (port->axis >= 0 && same_text(port->input, cache->name))
            return 0;
    }
    return MAX(value_dim(cache, 2) - window + 1, 0);
}

/* How many of a sequence's last positions the cache holds, from its first row on. */
static int64_t held_of(Run run, int64_t length) {
    return run.evicted && length > run.capacity ? length - ROUND_UP(length - run.capacity, run.evicted)
                                                : length;
}

static Value *rows_of(Builder *b, Value *x, Run run) {
    return x && value_dim(x, 0) != 1 ? op_slice(b, x, 0, run.first, run.end) : x;
}

/* Without keys and values, the first input has the heads of all three. */
static Value *heads_of(Builder *b, const Node *node, int which) {
    int64_t own = attr_int(node, "num_heads", 0), shared = attr_int(node, "kv_num_heads", 0);
    if (!build_require(b, shared > 0 && shared <= own && own <= INT32_MAX && !node->in[K] == !node->in[V],
                       "it needs num_heads and kv_num_heads, and both or neither of key and value"))
        return build_nothing(b);
    if (node->in[K])
        return split_heads(b, node->in[which], which == Q ? own : shared);
    int64_t end = own + which * shared;
    return op_slice(b, split_heads(b, node->in[Q], own + 2 * shared), 1, which == Q ? 0 : end - shared, end);
}

static Value *rotated(Builder *b, const Node *node, Value *x, Run run) {
    if (!attr_int(node, "do_rotary", 0) ||
        !build_require(b, node_input(node, COSINES) && node_input(node, SINES),
                       "do_rotary needs both caches"))
        return x;
    Value *positions = rows_of(b, node_input(node, POSITIONS), run);
    if (!positions)
        positions = op_add(b, op_iota(b, value_dim(x, 2)), scalar_int(b, run.past));
    return op_rotate(b, x, op_gather(b, node->in[COSINES], positions, 0),
                     op_gather(b, node->in[SINES], positions, 0), attr_int(node, "rotary_interleaved", 0));
}

static Value *with_past(Builder *b, Value *cache, Value *fresh, Run run) {
    if (!run.past)
        return fresh;
    int64_t held = held_of(run, run.past);
    if (!cache || value_dim(cache, 2) < held)
        return build_fail(b, "seqlens_k speaks of %lld past positions, more than the cache has",
                          (long long)run.past);
    return append_positions(b, op_slice(b, rows_of(b, cache, run), 2, 0, held), fresh);
}

/* `all` starts at position `first`. */
static Value *as_cache(Builder *b, Value *all, int64_t first, Run run) {
    if (run.evicted)
        all = op_slice(b, all, 2, run.length - held_of(run, run.length) - first, run.length - first);
    return op_pad(b, all, 2, 0, run.capacity - value_dim(all, 2));
}

/* A sink is one more score, whose weight goes to no value. */
static Value *weights_of(Builder *b, const Node *node, Value *scores) {
    Value *sinks = node_input(node, SINKS);
    if (!sinks && attr_int(node, "smooth_softmax", 0) != 1)
        return op_unary(b, "Softmax", scores);
    sinks = op_expand(b, sinks ? op_surround(b, sinks, 0, 2) : scalar_like(b, scores, 0),
                      SHAPE(value_dim(scores, 0), value_dim(scores, 1), value_dim(scores, 2), 1));
    Value *weights = op_unary(b, "Softmax", op_concat(b, INPUTS(scores, sinks), 3));
    return op_slice(b, weights, 3, 0, value_dim(scores, 3));
}

static void attend(Builder *b, const Node *node, Run run, Value *out[3]) {
    Value *q = rotated(b, node, rows_of(b, heads_of(b, node, Q), run), run);
    Value *k =
        with_past(b, node->in[PAST_K], rotated(b, node, rows_of(b, heads_of(b, node, K), run), run), run);
    Value *v = with_past(b, node->in[PAST_V], rows_of(b, heads_of(b, node, V), run), run);
    Value *scores = cap_scores(b, node, op_scores(b, q, k, score_scale(node, q)));
    int64_t window = attr_int(node, "local_window_size", -1), held = held_of(run, run.past);
    int64_t first = run.past - held;
    Value *term = reach_term(b, scores, scalar_int(b, held), (Reach){window > 0 ? window - 1 : -1, 0});
    Value *bias = rows_of(b, node_input(node, SCORE_BIAS), run);
    term = join_terms(b, term, bias ? op_slice(b, bias, -1, first, first + value_dim(k, 2)) : NULL);
    out[0] = merge_heads(b, op_weigh(b, weights_of(b, node, plus_optional(b, scores, term)), v));
    out[1] = as_cache(b, k, first, run);
    out[2] = as_cache(b, v, first, run);
}

static void grouped_query_expand(Builder *b, const Node *node, Value *out[]) {
    int64_t batch = value_dim(node->in[Q], 0), fresh = value_dim(node->in[Q], 1);
    if (node->n_in > GROUPED_INPUTS)
        build_unsupported(b, "quantized caches, norm weights and query_seqlens are not supported");
    if (!build_require(b, node_input(node, LAST_KEYS) && node_input(node, TOTAL),
                       "it needs seqlens_k and total_sequence_length"))
        return;
    int64_t total = known_int(b, node->in[TOTAL], 0);
    /* Shorter sequences of a prompt are padded at their ends, so their lengths change nothing. A loss, whose
     * graph cannot be cut, then does without them. */
    bool is_prompt = fresh == total, skips_lengths = is_prompt && b->binding && binder_needs_one_graph(b);
    Ints last = skips_lengths ? (Ints){0} : known_ints(b, node->in[LAST_KEYS]);
    if (!build_require(b, batch > 0 && value_elements(node->in[LAST_KEYS]) == batch,
                       "seqlens_k needs one entry for each sequence"))
        return;

    Run run = {.evicted = evicted_at_a_time(b, node)};
    run.capacity = MAX(run.evicted ? 0 : total, node->in[PAST_K] ? value_dim(node->in[PAST_K], 2) : 0);
    bool are_alike = skips_lengths || (is_prompt && !run.evicted);
    for (; run.first < batch && !build_failed(b); run.first = run.end) {
        int64_t length = skips_lengths ? total : size_sum(last.items[run.first], 1);
        if (!build_require(b, length <= total && (is_prompt || length >= fresh),
                           "seqlens_k does not fit the new positions and total_sequence_length"))
            return;
        while (run.end < batch && (are_alike || last.items[run.end] == last.items[run.first]))
            run.end++;
        run.past = is_prompt ? 0 : length - fresh;
        run.length = MAX(length, 0);
        Value *results[3];
        attend(b, node, run, results);
        for (int i = 0; i < node->n_out; i++)
            out[i] = run.first ? op_concat(b, INPUTS(out[i], results[i]), 0) : results[i];
    }
}

const OpDef grouped_query_ops[] = {
    {"GroupQueryAttention", DOMAIN_MICROSOFT, 1, .inputs = {1, 17}, .outputs = 3, FLOAT_LAYER,
     .attributes = "num_heads:i kv_num_heads:i scale:f softcap:f local_window_size:i do_rotary:i "
                   "rotary_interleaved:i smooth_softmax:i sliding_window_cache:i",
     .expand = grouped_query_expand},
    {0},
};
