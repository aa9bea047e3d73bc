#include "ops/transformer/heads.h"

#include "ir/binding.h"
#include <math.h>

Value *split_heads(Builder *b, Value *x, int64_t heads) {
    int64_t width = value_dim(x, 2);
    if (!require_rank(b, x, 3, 3) ||
        !build_require(b, heads > 0 && width % heads == 0, "a width of %lld does not make %lld heads",
                       (long long)width, (long long)heads))
        return build_nothing(b);
    return op_swap_axes(b, op_reshape(b, x, SHAPE(value_dim(x, 0), value_dim(x, 1), heads, width / heads)), 1,
                        2);
}

Value *merge_heads(Builder *b, Value *x) {
    Shape merged = SHAPE(value_dim(x, 0), value_dim(x, 2), value_dim(x, 1) * value_dim(x, 3));
    return op_reshape(b, op_swap_axes(b, x, 1, 2), merged);
}

Value *append_positions(Builder *b, Value *past, Value *fresh) {
    return past ? op_concat(b, INPUTS(past, fresh), 2) : fresh;
}

double score_scale(const Node *node, const Value *q) {
    double scale = attr_float(node, "scale", 0);
    return scale != 0 ? scale : 1 / sqrt((double)MAX(value_dim(q, -1), 1));
}

/* A product of heads, where each of `shared` serves a run of those of `own`. */
static Value *grouped_product(Builder *b, Value *own, Value *shared) {
    int64_t batch = value_dim(own, 0), heads = value_dim(own, 1), groups = value_dim(shared, 1);
    if (!require_rank(b, own, 4, 4) || !require_rank(b, shared, 4, 4))
        return build_nothing(b);
    if (heads == groups)
        return op_matmul(b, own, shared);
    if (!groups || heads % groups)
        return build_fail(b, "%lld heads of queries cannot share %lld of keys and values", (long long)heads,
                          (long long)groups);
    int64_t rows = value_dim(own, 2), inner = value_dim(shared, 2), columns = value_dim(shared, 3);
    if (b->binding && binder_needs_one_graph(b)) { /* gradients fuse only where the scores keep one shape */
        shared =
            op_expand(b, op_unsqueeze(b, shared, 2), SHAPE(batch, groups, heads / groups, inner, columns));
        return op_matmul(b, own, op_reshape(b, shared, SHAPE(batch, heads, inner, columns)));
    }
    own = op_reshape(b, own, SHAPE(batch, groups, heads / groups, rows, value_dim(own, 3)));
    Value *y = op_matmul(b, own, op_unsqueeze(b, shared, 2));
    return op_reshape(b, y, SHAPE(batch, heads, rows, columns));
}

Value *op_scores(Builder *b, Value *q, Value *k, double scale) {
    return op_times(b, grouped_product(b, q, op_swap_axes(b, k, -2, -1)), scale);
}

Value *cap_scores(Builder *b, const Node *node, Value *scores) {
    double cap = attr_float(node, "softcap", 0);
    return cap > 0 ? op_times(b, op_unary(b, "Tanh", op_times(b, scores, 1 / cap)), cap) : scores;
}

Value *op_weigh(Builder *b, Value *weights, Value *v) {
    return grouped_product(b, weights, v);
}

Value *mask_term(Builder *b, const Value *scores, Value *is_seen, double hidden) {
    return op_where(b, is_seen, scalar_like(b, scores, 0), scalar_like(b, scores, hidden));
}

Value *join_terms(Builder *b, Value *x, Value *y) {
    return x ? plus_optional(b, x, y) : y;
}

Value *reach_term(Builder *b, const Value *scores, Value *first, Reach reach) {
    int64_t queries = value_dim(scores, -2), keys = value_dim(scores, -1);
    double position;
    if (is_uniform(first, &position) && position + (double)reach.after >= (double)keys - 1)
        reach.after = -1; /* as in each step of decoding */
    if (reach.before < 0 && reach.after < 0)
        return NULL;
    Value *own = op_add(b, op_unsqueeze(b, op_iota(b, queries), 1), first);
    Value *ahead = op_sub(b, op_iota(b, keys), own);
    Value *early = op_binary(b, "Less", ahead, scalar_int(b, reach.before < 0 ? INT64_MIN : -reach.before));
    Value *late = op_binary(b, "Greater", ahead, scalar_int(b, reach.after < 0 ? INT64_MAX : reach.after));
    return mask_term(b, scores, op_unary(b, "Not", op_binary(b, "Or", early, late)), -INFINITY);
}

Value *keys_before(Builder *b, const Value *scores, Value *ends) {
    ends = op_reshape(b, op_cast(b, ends, WEFT_INT64), SHAPE(value_dim(scores, 0), 1, 1, 1));
    return op_binary(b, "Less", op_iota(b, value_dim(scores, -1)), ends);
}
