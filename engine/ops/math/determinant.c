/* Det, and the matrix of cofactors that is its gradient. */
#include "ir/axes.h"
#include "ops/math/elementwise.h"
#include <math.h>

typedef struct {
    WeftType type;
    size_t order, matrices, matrices_per_tile;
    bool wants_cofactors;
} DeterminantArgs;

/* Moves the row with the largest element of column k, from row k on, to row k. True if that was another. */
static bool raise_pivot(double *m, size_t order, size_t width, size_t k) {
    size_t best = k;
    for (size_t row = k + 1; row < order; row++)
        best = fabs(m[row * width + k]) > fabs(m[best * width + k]) ? row : best;
    for (size_t column = 0; column < width; column++)
        SWAP(m[k * width + column], m[best * width + column]);
    return best != k;
}

/* Gauss-Jordan elimination of `order` rows. Columns past the square are multiplied by its inverse, and for
 * their sake a singular matrix is nudged: its determinant times its inverse then still
 * gives the cofactors. */
static double eliminate(double *m, size_t order, size_t width) {
    double determinant = 1;
    for (size_t k = 0; k < order; k++) {
        determinant *= raise_pivot(m, order, width, k) ? -1 : 1;
        double *top = m + k * width, pivot = top[k];
        if (pivot == 0 && width == order)
            return 0;
        pivot = pivot == 0 ? 0x1p-100 : pivot;
        determinant *= pivot;
        for (size_t column = k + 1; column < width; column++)
            top[column] /= pivot;
        for (size_t row = 0; row < order; row++)
            for (size_t column = k + 1; row != k && column < width; column++)
                m[row * width + column] -= m[row * width + k] * top[column];
    }
    return determinant;
}

static void determinant_tile(const Tile *tile) {
    const DeterminantArgs *a = tile->args;
    size_t n = a->order, width = a->wants_cofactors ? 2 * n : n;
    double *m = tile->scratch;
    Range matrices = tile_range(tile->index, a->matrices_per_tile, a->matrices);
    for (size_t i = matrices.first; i < matrices.end; i++) {
        for (size_t row = 0; row < n; row++) {
            load_doubles(a->type, tile->in[0], (i * n + row) * n, n, m + row * width);
            for (size_t column = n; column < width; column++)
                m[row * width + column] = column - n == row;
        }
        double determinant = eliminate(m, n, width);
        if (!a->wants_cofactors)
            store_double(a->type, tile->out[0], i, determinant);
        for (size_t at = 0; a->wants_cofactors && at < n * n; at++)
            store_double(a->type, tile->out[0], i * n * n + at, determinant * m[at % n * width + n + at / n]);
    }
}

static WeftStatus determinant_lower(Lowering *l, const Node *node) {
    const Value *x = node->in[0];
    size_t n = (size_t)value_dim(x, -1);
    DeterminantArgs args = {x->type, n, (size_t)shape_product(&x->shape, 0, x->shape.rank - 2),
                            items_per_tile(n * n * n), node_is(node, "Cofactors")};
    return emit(l, (Task){determinant_tile, CEIL_DIV(args.matrices, args.matrices_per_tile), ARGS(args),
                          .scratch_bytes = 2 * n * n * sizeof(double),
                          .flops = (double)value_elements(x) * (double)n});
}

static void det_infer(Builder *b, Node *node) {
    const Value *x = node->in[0];
    Shape shape = x->shape;
    shape.rank -= 2;
    if (build_require(b, shape.rank >= 0 && value_dim(x, -1) == value_dim(x, -2),
                      "it needs square matrices, not %s", shape_text(&x->shape).text))
        set_output(node, 0, x->type, shape);
}

static Value *det_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return op_mul(b, aligned_at(b, dy[0], 0, node->in[0]->shape.rank), op_unary(b, "Cofactors", node->in[0]));
}

static int det_axis(const Node *node, const AxisQuestion *q) {
    return q->axis < node->out[0]->shape.rank ? q->axis : AXIS_MIXED;
}

const OpDef determinant_ops[] = {
    {"Det", .since = 11, ONE_FLOAT, .infer = det_infer, .lower = determinant_lower, .grad = det_grad,
     .carry_axis = det_axis, .widens = true},
    {"Cofactors", DOMAIN_WEFT, 1, ONE_FLOAT, .infer = infer_like_input, .lower = determinant_lower},
    {0},
};
