/* The generic node that stands for the gradient of one input of a forward node. Its type is "<Op>Grad", or
 * "<Op>Arg<i>Grad" where several inputs could have one. It reads the forward node's inputs, then the
 * gradients of its outputs, then its outputs. Of a node that only joins its inputs, it reads just its own. */
#pragma once

#include "ir/builder.h"

Value *build_gradient_node(Builder *b, const Node *forward, Value *const dy[], int input);

/* The forward node, as it was when it was differentiated; NULL if `node` is no generic gradient. */
const Node *gradient_forward(const Node *node);

/* The same on today's operands: patterns may have replaced them, and only the gradient's links followed. */
Node gradient_forward_now(const Node *node);

/* The rewrite that turns a generic gradient node into what its operator's `grad` builds. */
Value *expand_gradient(Builder *b, const Node *node);
