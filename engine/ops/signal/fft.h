/* The fast Fourier transform of any length, in double precision. */
#pragma once

#include "base/arena.h"
#include <complex.h>

typedef double complex Complex;
typedef struct Fft Fft;

/* CMPLX, which glibc gives only to GCC. */
static inline Complex complex_of(double real, double imaginary) {
    return __builtin_complex(real, imaginary);
}

/* NULL if memory ran out. */
const Fft *fft_plan(Arena *arena, size_t length);

/* How many numbers fft_run() needs room for. */
size_t fft_room(const Fft *fft);

/* The forward transform, unscaled, of the numbers at the start of `room`.
 * Returns where in it the result is. */
Complex *fft_run(const Fft *fft, Complex *room);
