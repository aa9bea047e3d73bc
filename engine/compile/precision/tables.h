/* A function of one byte is a table of 256. */
#pragma once

#include "ir/builder.h"

/* A rule on Quantize: Quantize(f(Dequantize(q))) = ByteLookUp(q, table), where f is any element-wise work on
 * that one tensor and single numbers. The table is the same nodes run on every byte, so the bits are theirs.
 */
Value *tabulate(Builder *b, const Node *quantize);
