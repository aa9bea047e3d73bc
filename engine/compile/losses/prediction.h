/* What a classifier's prediction means: which axis has the classes, and whether it holds probabilities. */
#pragma once

#include "ir/formulas.h"

/* Whether a node, which may be NULL, changes only the shape or the type of its first input. */
bool keeps_elements(const Node *node);

/* Whether a value of the model's graph holds probabilities of classes, judged by how it is computed. */
bool holds_probabilities(const Value *value);

/* Whether it is the result of a Sigmoid, perhaps moved. */
bool holds_sigmoids(const Value *value);

/* The axis that the model's last layer gives its classes to, or -1 if the graph does not show it. */
int layer_class_axis(const Value *value, int rank);

/* Logits whose softmax along `axis` is the bound value `probabilities`. */
Value *logits_of(Builder *b, Value *probabilities, int axis);

/* Logits whose sigmoids are the bound value `probabilities`. */
Value *log_odds_of(Builder *b, Value *probabilities);
