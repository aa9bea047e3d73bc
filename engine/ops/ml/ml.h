/* What the operators of ai.onnx.ml share. Samples are rows, and so are their scores. */
#pragma once

#include "ops/math/elementwise.h"
#include "ops/shape/shape.h"

#define DOMAIN_ML "ai.onnx.ml"
#define TYPES_LABEL (TYPES_NUMBER | TYPE_BIT(WEFT_STRING))

/* ---- Attributes ---- */

/* The first list that is not empty among the attributes whose names start so, whatever its type. Without one,
 * find_list() gives NULL and needed_list() fails. */
Value *find_list(Builder *b, const Node *node, const char *prefix);
Value *needed_list(Builder *b, const Node *node, const char *prefix);

/* That list as a matrix of `type`. A `rows` of -1 is as many as it fills. */
Value *listed_matrix(Builder *b, const Node *node, const char *prefix, WeftType type, int64_t rows,
                     int64_t columns);

typedef struct {
    const double *items;
    int64_t count;
} Numbers;

/* That list's numbers, of which there may be none. */
Numbers listed_numbers(Builder *b, const Node *node, const char *prefix);

/* ---- Samples and scores ---- */

/* A matrix; a vector is one sample. */
Value *as_samples(Builder *b, Value *x, WeftType type);

/* x `op` the list of that name, which has one number or one for each column. Without the list, x. */
Value *by_column(Builder *b, const char *op, Value *x, const Node *node, const char *prefix);

/* In the order of TreeEnsemble's numbers for them. */
typedef enum { AS_IS, SOFTMAX, LOGISTIC, SOFTMAX_ZERO, PROBIT } PostTransform;

/* The attribute 'post_transform', where it is a word. */
PostTransform post_transform_of(Builder *b, const Node *node);
Value *transform_scores(Builder *b, Value *scores, PostTransform transform);

/* -score beside score: both classes of a classifier that gives one number. */
Value *beside_negated(Builder *b, Value *score);

/* Of each row, the label of its first largest column. */
Value *best_labels(Builder *b, Value *labels, Value *scores);
