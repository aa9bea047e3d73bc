#include "ops/signal/fft.h"
#include <math.h>

enum { LARGEST_RADIX = 31 }; /* a length with a larger prime factor becomes a convolution */

struct Fft {
    size_t length;
    Complex *roots; /* exp(-2 pi i k / length) */

    /* For Bluestein's convolution. */
    const Fft *padded;
    Complex *chirp;  /* exp(-pi i k^2 / length) */
    Complex *filter; /* the transform of the chirp's conjugate, over the padded length */
};

/* C's own product also mends infinities, which makes it several times slower. */
static inline Complex times(Complex a, Complex b) {
    return complex_of(creal(a) * creal(b) - cimag(a) * cimag(b), creal(a) * cimag(b) + cimag(a) * creal(b));
}

static Complex clockwise(size_t part, size_t whole) {
    double angle = 2 * M_PI * (double)part / (double)whole;
    return complex_of(cos(angle), -sin(angle));
}

/* 0 if there is no small factor. */
static size_t next_radix(size_t length) {
    if (length % 4 == 0)
        return 4;
    for (size_t radix = 2; radix <= LARGEST_RADIX; radix++)
        if (length % radix == 0)
            return radix;
    return 0;
}

/* The transform of `radix` numbers that lie `step` apart. */
static inline void butterfly(const Fft *fft, size_t radix, const Complex *x, size_t step, Complex *y) {
    if (radix == 4) {
        Complex even = x[0] + x[2 * step], odd = x[step] + x[3 * step];
        Complex across = x[0] - x[2 * step], turned = x[step] - x[3 * step];
        turned = complex_of(cimag(turned), -creal(turned));
        y[0] = even + odd;
        y[1] = across + turned;
        y[2] = even - odd;
        y[3] = across - turned;
        return;
    }
    for (size_t k = 0; k < radix; k++) {
        y[k] = x[0];
        for (size_t j = 1, root = 0; j < radix; j++) {
            root += k * step;
            root -= root >= fft->length ? fft->length : 0;
            y[k] += times(x[j * step], fft->roots[root]);
        }
    }
}

/* Stockham's scheme: each pass splits `done` interleaved transforms into `radix` times as many, and leaves
 * them in order, so that no bits need reversing. */
static Complex *run_passes(const Fft *fft, Complex *from, Complex *to) {
    for (size_t done = 1, radix; done < fft->length; done *= radix) {
        radix = next_radix(fft->length / done);
        size_t step = fft->length / radix;
        for (size_t first = 0; first < step; first += done) {
            for (size_t i = 0; i < done; i++) {
                Complex y[LARGEST_RADIX];
                butterfly(fft, radix, from + first + i, step, y);
                for (size_t k = 0; k < radix; k++)
                    to[first * radix + k * done + i] = times(y[k], fft->roots[first * k]);
            }
        }
        SWAP(from, to);
    }
    return from;
}

Complex *fft_run(const Fft *fft, Complex *room) {
    if (!fft->padded)
        return run_passes(fft, room, room + fft->length);
    size_t padded = fft->padded->length;
    for (size_t k = 0; k < padded; k++)
        room[k] = k < fft->length ? times(room[k], fft->chirp[k]) : 0;
    const Complex *y = fft_run(fft->padded, room);
    for (size_t k = 0; k < padded; k++)
        room[k] = conj(times(y[k], fft->filter[k]));
    y = fft_run(fft->padded, room); /* between conjugates, this is the inverse */
    for (size_t k = 0; k < fft->length; k++)
        room[k] = times(conj(y[k]), fft->chirp[k]) / (double)padded;
    return room;
}

size_t fft_room(const Fft *fft) {
    return 2 * (fft->padded ? fft->padded : fft)->length;
}

static const Fft *plan_convolution(Arena *arena, Fft *fft) {
    size_t padded = 1;
    while (padded < 2 * fft->length)
        padded *= 2;
    fft->padded = fft_plan(arena, padded);
    fft->chirp = ARENA_NEW(arena, Complex, fft->length);
    Complex *room = ARENA_NEW(arena, Complex, 2 * padded);
    if (!fft->padded || !fft->chirp || !room)
        return NULL;
    for (size_t k = 0; k < fft->length; k++) {
        fft->chirp[k] = clockwise(k * k % (2 * fft->length), 2 * fft->length);
        room[k] = room[(padded - k) % padded] = conj(fft->chirp[k]);
    }
    fft->filter = fft_run(fft->padded, room);
    return fft;
}

const Fft *fft_plan(Arena *arena, size_t length) {
    Fft *fft = ARENA_NEW(arena, Fft, 1);
    if (!fft)
        return NULL;
    fft->length = length;
    size_t rest = length;
    while (next_radix(rest))
        rest /= next_radix(rest);
    if (rest > 1)
        return plan_convolution(arena, fft);
    fft->roots = ARENA_NEW(arena, Complex, length);
    for (size_t k = 0; fft->roots && k < length; k++)
        fft->roots[k] = clockwise(k, length);
    return fft->roots ? fft : NULL;
}
