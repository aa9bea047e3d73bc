/* Which nodes an epilogue can take over. */
#pragma once

#include "ir/builder.h"
#include "kernels/activation.h"

/* Whether `node` is a float32 activation of its first input, and which. `node` may be NULL. */
bool activation_of_node(const Node *node, Activation *activation);

/* Whether it is a literal such as the 1e-38 that guards a logarithm. Inside a product or a convolution that
 * would count as zero, so it must stay outside. */
bool is_denormal_literal(const Value *value);
