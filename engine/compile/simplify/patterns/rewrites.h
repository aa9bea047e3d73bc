/* The rewrites behind the named patterns. */
#pragma once

#include "ir/formulas.h"

Value *drop_copy_and_its_input(Builder *b, const Node *node);
Value *drop_copy(Builder *b, const Node *node);
Value *idle_to_identity(Builder *b, const Node *node);
Value *scale_to_negation(Builder *b, const Node *scale);
Value *sum_to_add(Builder *b, const Node *sum);
Value *sum_of_pads_to_concat(Builder *b, const Node *sum);
Value *cast_before_expanding(Builder *b, const Node *cast);

Value *join_softmax_and_nll_gradients(Builder *b, const Node *node);
Value *join_log_softmax_and_nll(Builder *b, const Node *nll);
Value *skip_cast_of_loss_gradient(Builder *b, const Node *node);

/* Whether that last one applies. */
bool has_cast_loss_gradient(const Node *node);
