/* The passes of convolutional networks, in the order in which they run. */
#pragma once

#include "passes/pass.h"

/* Folds scales, shifts and zero padding into convolutions and normalisations. */
void fold_into_convolutions(Compilation *c);

/* Gives float32 convolutions and pools their channels-last form, each between two transposes. */
void put_channels_last(Compilation *c);

/* Moves those transposes through whatever lies between them, until they meet and cancel. */
void carry_channels_last(Compilation *c);

/* The two transposes. The carrying pass knows the second for one of its own, whoever builds it. */
Value *op_channels_last(Builder *b, Value *x);
Value *op_channels_first(Builder *b, Value *x);

/* Has convolutions and normalisations add, activate and gate their results before storing them. */
void fuse_epilogues(Compilation *c);
