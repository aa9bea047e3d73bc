/* What the losses share. Classes are on the last axis, and labels have the other axes. */
#pragma once

#include "ir/formulas.h"
#include "ir/lowering/lower.h"

/* -log softmax(logits)[label] for each label, and 0 for one that is ignored. */
Value *op_cross_entropy(Builder *b, Value *logits, Value *labels, int64_t ignore_index);

/* 1 or 0 of that type, for each label. */
Value *op_is_labelled(Builder *b, Value *labels, int64_t ignore_index, WeftType type);

/* The sum of `each` over the count of labels that are not ignored; 0 if all are. */
Value *op_mean_of_labelled(Builder *b, Value *each, Value *labels, int64_t ignore_index);

/* Of a Softmax or LogSoftmax, in any version, whose input has that rank. */
bool is_over_last_axis(const Node *softmax, int rank);

/* Stands for "none", as no label can have it. */
#define NO_IGNORE_INDEX INT64_MIN

typedef enum { REDUCTION_NONE, REDUCTION_SUM, REDUCTION_MEAN } LossReduction;

/* The `reduction` attribute, as ONNX or ai.graphcore spell it. The default is the mean. */
LossReduction loss_reduction(Builder *b, const Node *node);
Value *reduce_loss(Builder *b, Value *each, LossReduction reduction);

/* A node's scores (input 0) and labels (input 1), as its kernels see them. */
typedef struct {
    WeftType type, label_type;
    size_t rows, classes;
    int64_t ignore_index;
} Labelled;

Labelled labelled_rows(const Node *node);
bool check_labels(Builder *b, const Node *node);

/* False if the row is ignored, or if its label is no class, which fails the tile. */
bool read_label(const Tile *tile, const Labelled *rows, size_t row, size_t *label);

/* The rewrite that turns L1 and LambSquare, which have no kernel, into reductions. */
Value *spell_out_reduction(Builder *b, const Node *node);
