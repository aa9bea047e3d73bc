/* Most language models are trained and published in bfloat16, and an export to float32 only adds zeros to
 * each number. A step of a program with state has few rows, so its time goes with the bytes of its weights.
 * There, such a tensor is held without the zeros. */
#pragma once

#include "compile/program.h"

/* Reads each large float32 initializer, up to its first number that needs more than 16 bits. */
WeftStatus find_halved_weights(WeftProgram *program, WeftError *error);

/* Whether `value` is one of those, or only moves one. `b` is the builder of a pass. */
bool can_be_halved(const Builder *b, const Value *value);
