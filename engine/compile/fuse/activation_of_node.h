/* Which nodes an epilogue can take over. */
#pragma once

#include "ir/builder.h"
#include "kernels/activation.h"

/* Whether `node` is a float32 activation of its first input, and which. `node` may be NULL. */
bool activation_of_node(const Node *node, Activation *activation);
