/* Finds the weights of attention in the pieces that exporters write:
 *
 *     MatMul(q, k) -> factors and masks, in any order -> Softmax -> [NaN to zero] */
#pragma once

#include "ops/linear/attention.h"
#include "ops/shape/growing.h"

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
    GrowingAxis growing; /* of the keys, if it has an extent */
} Match;

/* From the operand of the second product, if nothing else reads any of the pieces. */
bool match_weights(Match *m, const Value *weights);

/* From the Softmax itself, whatever reads it. */
bool match_softmax(Match *m, const Node *softmax);

/* The x of Where(IsNaN(tested), 0, x), or NULL. */
Value *zeroed_where_nan(const Node *where, const Value *tested);

/* Builds the mask, fills the first inputs of the fused node, and has that node stand for the pieces. */
Scores build_scores(Builder *b, const Match *m, Value *in[ATTENTION_INPUTS]);

/* The view of an operand of `product`, and its matrices. */
View trace_operand(const Node *product, int input, Stack *stack);
