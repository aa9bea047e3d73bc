/* The float32 loops of training. */
#pragma once

#include "kernels/isa.h"

/* Every optimizer is a short sequence of these. */
typedef enum {
    STEP_LINEAR,     /* out = p a + q x */
    STEP_SQUARE,     /* out = p a + q x^2 */
    STEP_LARGEST,    /* out = max(p a, |x| + s) */
    STEP_OVER,       /* out = p a / (x + s) */
    STEP_OVER_ROOT,  /* out = p a / (sqrt(q x + r) + s) */
    STEP_TIMES_ROOT, /* out = a sqrt(x + r) */
    STEP_CLEAR,      /* out = 0 */
} StepKind;

typedef struct {
    StepKind kind;
    int out, a, x; /* registers */
    double p, q, r, s;
} Step;

/* Steps take turns on blocks of this many elements, so that each tensor passes through the cache once, and
 * the processor overlaps one block's divisions with the next one's loads. */
enum { STEP_BLOCK = 128 };

typedef struct {
    float *data;
    bool is_temporary; /* it holds one block, rather than all elements */
} Register;

typedef struct {
    void (*run_steps)(const Step *steps, int n_steps, const Register *registers, size_t count);

    /* The sum of exp(x - largest) over all elements but one that is the largest. Leaving out that 1 keeps a
     * tiny loss from being rounded away. */
    float (*sum_lesser_exps)(const float *x, size_t count, float *largest);

    /* y = scale * exp(x - shift); `y` may be `x`. */
    void (*scaled_exp)(const float *x, float shift, float scale, float *y, size_t count);
} TrainKernels;

DECLARE_KERNELS(TrainKernels, train_kernels);
