/* The passes of convolutional networks, in the order in which they run. */
#pragma once

#include "compile/passes.h"

/* The two transposes. The carrying pass knows the second for one of its own, whoever builds it. */
Value *op_channels_last(Builder *b, Value *x);
Value *op_channels_first(Builder *b, Value *x);
