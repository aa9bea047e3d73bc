#include "kernels/training.h"
#include "kernels/vec_math.h"

/* ---- Optimizers ---- */

typedef struct {
    float p, q, r, s;
} Coefficients;

INLINE Vec step_vector(StepKind kind, Coefficients c, Vec a, Vec x) {
    switch (kind) {
    case STEP_LINEAR:
        return c.p * a + c.q * x;
    case STEP_SQUARE:
        return c.p * a + c.q * x * x;
    case STEP_LARGEST:
        return vec_max(c.p * a, vec_abs(x) + c.s);
    case STEP_OVER:
        return c.p * a / (x + c.s);
    case STEP_OVER_ROOT:
        return c.p * a / (vec_sqrt(c.q * x + c.r) + c.s);
    case STEP_TIMES_ROOT:
        return a * vec_sqrt(x + c.r);
    default:
        return (Vec){0};
    }
}

INLINE void step_block(StepKind kind, Coefficients c, const float *a, const float *x, float *out) {
    UNROLL for (size_t i = 0; i < STEP_BLOCK; i += LANES)
        vec_store(out + i, step_vector(kind, c, vec_load(a + i), vec_load(x + i)));
}

static void step_tail(StepKind kind, Coefficients c, const float *a, const float *x, float *out,
                      size_t count) {
    for (size_t i = 0; i < count; i += LANES) {
        size_t n = MIN(count - i, LANES);
        vec_store_part(out + i, step_vector(kind, c, vec_load_part(a + i, n), vec_load_part(x + i, n)), n);
    }
}

INLINE float *block_of(Register r, size_t first) {
    return r.data + (r.is_temporary ? 0 : first);
}

static void run_steps(const Step *steps, int n_steps, const Register *registers, size_t count) {
    for (size_t first = 0; first < count; first += STEP_BLOCK)
        for (const Step *step = steps; step < steps + n_steps; step++) {
            const float *a = block_of(registers[step->a], first), *x = block_of(registers[step->x], first);
            float *out = block_of(registers[step->out], first);
            Coefficients c = {(float)step->p, (float)step->q, (float)step->r, (float)step->s};
            bool is_whole = count - first >= STEP_BLOCK;
            if (is_whole && step->kind == STEP_LINEAR)
                step_block(STEP_LINEAR, c, a, x, out);
            else if (is_whole && step->kind == STEP_SQUARE)
                step_block(STEP_SQUARE, c, a, x, out);
            else if (is_whole && step->kind == STEP_OVER_ROOT)
                step_block(STEP_OVER_ROOT, c, a, x, out);
            else
                step_tail(step->kind, c, a, x, out, MIN(count - first, STEP_BLOCK));
        }
}

/* ---- Cross-entropy ---- */

INLINE Vec load_padded(const float *x, size_t count) {
    Vec v = vec_splat(-INFINITY);
    memcpy(&v, x, count * sizeof *x);
    return v;
}

static float sum_lesser_exps(const float *x, size_t count, float *largest) {
    size_t whole = count - count % LANES;
    Vec tail = load_padded(x + whole, count - whole), most = tail, sum = {0}, ties = {0};
    for (size_t i = 0; i < whole; i += LANES)
        most = vec_max(most, vec_load(x + i));
    most = vec_splat(*largest = vec_largest(most));
    for (size_t i = 0; i <= whole; i += LANES) {
        Vec below = (i < whole ? vec_load(x + i) : tail) - most;
        sum += vec_select(below == 0, (Vec){0}, vec_exp(below));
        ties += vec_select(below == 0, vec_splat(1), (Vec){0});
    }
    return vec_sum(sum) + (vec_sum(ties) - 1);
}

static void scaled_exp(const float *x, float shift, float scale, float *y, size_t count) {
    size_t whole = count - count % LANES;
    for (size_t i = 0; i < whole; i += LANES)
        vec_store(y + i, scale * vec_exp(vec_load(x + i) - shift));
    vec_store_part(y + whole, scale * vec_exp(vec_load_part(x + whole, count - whole) - shift),
                   count - whole);
}

const TrainKernels KERNELS(train_kernels) = {run_steps, sum_lesser_exps, scaled_exp};
