#pragma once

#include "ir/slicing.h"

/* Of PackedConv, Pool and PartialWeightGradient. */
extern const Slicing conv_slicing, pool_slicing, weight_gradient_slicing;
