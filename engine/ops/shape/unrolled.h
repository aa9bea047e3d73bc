/* Sequences in a graph that may not be cut, such as one that is trained. There a sequence is only a list that
 * binding keeps of its elements, so that gradients pass through it.
 * Elsewhere these leave the node as it is. */
#pragma once

#include "ir/builder.h"

void unroll_construct(Builder *b, const Node *node, Value *out[]);
void unroll_at(Builder *b, const Node *node, Value *out[]);
void unroll_insert(Builder *b, const Node *node, Value *out[]);
void unroll_erase(Builder *b, const Node *node, Value *out[]);
void unroll_split(Builder *b, const Node *node, Value *out[]);
void unroll_concat(Builder *b, const Node *node, Value *out[]);

/* For "SequenceOf", the node that holds such a list. */
void sequence_of_infer(Builder *b, Node *node);
