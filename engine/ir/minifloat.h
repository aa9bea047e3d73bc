/* Floating-point types of 16 bits and fewer, coded and decoded with integer arithmetic, so that the result
 * does not depend on the thread's floating-point mode. */
#pragma once

#include "ir/numbers.h"

typedef struct Minifloat Minifloat;

/* NULL for any other type. */
const Minifloat *minifloat_of(WeftType type);

double minifloat_decode(const Minifloat *format, uint32_t code);

/* To the nearest, and ties to even. */
uint32_t minifloat_encode(const Minifloat *format, CastMode mode, double number);
