/* The steps that every kind of attention shares, in the form that the fused kernel recognises.
 * Heads are [batch, heads, positions, depth]. */
#pragma once

#include "ops/transformer/layers.h"

/* [B, S, heads * D] as heads, and back. */
Value *split_heads(Builder *b, Value *x, int64_t heads);
Value *merge_heads(Builder *b, Value *x);

/* `past`, which may be NULL, followed by `fresh`. */
Value *append_positions(Builder *b, Value *past, Value *fresh);

/* The node's "scale", or if that is absent or 0, one over the root of the depth. */
double score_scale(const Node *node, const Value *q);

/* scale q k', as [B, heads, queries, keys]. Several heads of `q` may share one of `k`. */
Value *op_scores(Builder *b, Value *q, Value *k, double scale);

/* cap tanh(scores / cap), if the node has a "softcap". */
Value *cap_scores(Builder *b, const Node *node, Value *scores);

/* weights v. Several heads of `weights` may share one of `v`. */
Value *op_weigh(Builder *b, Value *weights, Value *v);

/* A term for `scores` that is 0 where `is_seen`, and else `hidden`. */
Value *mask_term(Builder *b, const Value *scores, Value *is_seen, double hidden);

/* The sum of two such terms, either of which may be NULL. */
Value *join_terms(Builder *b, Value *x, Value *y);

/* How many keys a query sees on each side of its own position; -1 is all. */
typedef struct {
    int64_t before, after;
} Reach;

/* The term that hides keys out of reach, or NULL if there are none. The first query is at position `first`,
 * a scalar or [B,1,1,1]. */
Value *reach_term(Builder *b, const Value *scores, Value *first, Reach reach);

/* Whether each key comes before `ends`[B], as [B,1,1,keys]. */
Value *keys_before(Builder *b, const Value *scores, Value *ends);
