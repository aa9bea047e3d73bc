/* Each multiplier on one panel, against sums in double. */
#include "helpers.h"
#include "ops/linear/product.h"
#include <math.h>
#include <stdlib.h>

enum { MOST_ROWS = 70, MOST_COLUMNS = 64 };

typedef struct {
    size_t rows, columns, depth;
    float a[MOST_ROWS * MOST_DEPTH], b[MOST_DEPTH * MOST_COLUMNS], c[MOST_ROWS * MOST_COLUMNS + 1];
    Matrix left, right;
} Problem;

static float *element(Matrix m, size_t row, size_t column) {
    return (float *)matrix_from(m, row, column).data;
}

static Problem *random_problem(const Multiplier *m, size_t depth, uint64_t *seed) {
    Problem *p = calloc(1, sizeof *p);
    ck_assert(p);
    p->rows = 1 + test_random_below(seed, MOST_ROWS);
    p->columns =
        m->panel_columns - test_random_below(seed, 2) * test_random_below(seed, (int)m->panel_columns);
    p->depth = depth;
    p->left = test_random_below(seed, 2) ? (Matrix){p->a, depth, 1} : (Matrix){p->a, 1, p->rows};
    p->right = test_random_below(seed, 2) ? (Matrix){p->b, p->columns, 1} : (Matrix){p->b, 1, depth};
    for (size_t i = 0; i < p->rows * depth; i++)
        p->a[i] = (float)test_random_between(seed, 0, 1);
    for (size_t i = 0; i < depth * p->columns; i++)
        p->b[i] = (float)test_random_between(seed, -1, 1);
    return p;
}

static void solve(const Multiplier *m, Problem *p) {
    void *rows = malloc(m->rows_bytes(p->rows, p->depth)),
         *panel = malloc(m->panels_bytes(p->depth, p->columns));
    ck_assert(rows && panel);
    m->pack_rows(rows, p->left, p->rows, p->depth);
    m->pack_panel(panel, p->right, p->depth, p->columns);
    m->multiply(
        &(PanelProduct){p->rows, p->columns, p->depth, rows, .panel = panel, .out = {p->c, p->columns}});
    ck_assert_float_eq(p->c[p->rows * p->columns], 0);
    free(rows);
    free(panel);
}

/* To 8 significant bits, ties to even. */
static double as_bfloat16(double x) {
    int exponent;
    double fraction = frexp(x, &exponent);
    return ldexp(nearbyint(fraction * 256), exponent - 8);
}

/* Each error is small beside the sum of the magnitudes of the terms, and so zero where they all are. */
static void check_solution(const Problem *p, Method method, const char *what) {
    for (size_t r = 0; r < p->rows; r++)
        for (size_t n = 0; n < p->columns; n++) {
            double sum = 0, size = 0;
            for (size_t k = 0; k < p->depth; k++) {
                double a = *element(p->left, r, k), b = *element(p->right, k, n);
                double term = method == METHOD_BFLOAT16 ? as_bfloat16(a) * as_bfloat16(b) : a * b;
                sum += term;
                size += fabs(term);
            }
            if (!(fabs(p->c[r * p->columns + n] - sum) <= 2e-6 * size))
                ck_abort_msg("%s, method %d, depth %zu: (%zu, %zu) is %g, not %g", what, method, p->depth, r,
                             n, p->c[r * p->columns + n], sum);
        }
}

static float spread(uint64_t *seed, double decades) {
    return (float)pow(10, test_random_between(seed, -decades, decades));
}

static void leave_alone(Problem *p, uint64_t *seed) {}

static void scale_rows_and_columns(Problem *p, uint64_t *seed) {
    for (size_t r = 0; r < p->rows; r++) {
        float factor = r == 1 ? 0 : spread(seed, 22);
        for (size_t k = 0; k < p->depth; k++)
            *element(p->left, r, k) *= factor;
    }
    for (size_t n = 0; n < p->columns; n++) {
        float factor = n == 1 ? 0 : spread(seed, 8);
        for (size_t k = 0; k < p->depth; k++)
            *element(p->right, k, n) *= factor;
    }
}

/* As with raw features, such as an age and a price, and weights that make up for their units. */
static void mix_units(Problem *p, uint64_t *seed) {
    for (size_t k = 0; k < p->depth; k++) {
        float unit = spread(seed, 10);
        for (size_t r = 0; r < p->rows; r++)
            *element(p->left, r, k) *= unit;
        for (size_t n = 0; n < p->columns; n++)
            *element(p->right, k, n) *= k == 3 ? 0 : 1 / unit;
    }
}

static const struct {
    const char *name;
    void (*distort)(Problem *p, uint64_t *seed);
} distortions[] = {
    {"even sizes", leave_alone},
    {"rows and columns of all sizes", scale_rows_and_columns},
    {"features in different units", mix_units},
};

TEST_EACH(products_are_accurate, distortions) {
    static const size_t depths[] = {31, 96, 97, 98, 143, 160, MOST_DEPTH};
    uint64_t seed = 1 + row;
    for (Isa isa = 0; isa < ISA_COUNT; isa++)
        for (Method method = 0; method <= METHOD_BFLOAT16 && isa_available(isa); method++) {
            const Multiplier *m = multiplier_for(method, isa);
            for (size_t i = 0; i < 2 * COUNT(depths); i++) {
                Problem *p = random_problem(m, depths[i / 2], &seed);
                distortions[row].distort(p, &seed);
                solve(m, p);
                check_solution(p, method, distortions[row].name);
                free(p);
            }
        }
}

TEST(what_is_not_finite_stays_in_its_row_or_column) {
    uint64_t seed = 7;
    for (Method method = 0; method <= METHOD_BFLOAT16; method++) {
        const Multiplier *m = multiplier_for(method, ISA_WIDE);
        Problem *p = random_problem(m, 100, &seed);
        *element(p->left, 0, 5) = NAN;
        *element(p->right, 9, 0) = INFINITY;
        solve(m, p);
        for (size_t i = 0; i < p->rows * p->columns; i++)
            ck_assert_int_eq(!isfinite(p->c[i]), i < p->columns || i % p->columns == 0);
        free(p);
    }
}
