/* Looking up the vectors of tokens where they already lie. */
#pragma once

#include "ops/linear/product.h"

/* The columns `indices` of a plain, row-major factor, each as a row. `matrix` is that, or its packed form. */
Value *op_gather_columns(Builder *b, Value *matrix, Value *indices, const Factor *factor, bool is_packed);
