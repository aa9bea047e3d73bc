/* Resample: a sparse matrix applied along one axis. Every mode of Resize is one, and so is its gradient. */
#include "ops/sampling/sampling.h"

#include "ir/axes.h"
#include "ir/layout.h"
#include "ir/lowering/lower.h"
#include "ir/numbers.h"
#include "kernels/blend.h"

bool taps_new(Builder *b, int64_t length, int64_t width, Taps *taps) {
    Shape shape = checked_shape(b, INTS(length, width));
    size_t count = (size_t)shape_elements(&shape);
    *taps = (Taps){length, width, BUILD_NEW(b, int64_t, count), BUILD_NEW(b, double, count)};
    if (!build_failed(b))
        memset(taps->sources, -1, count * sizeof(int64_t));
    return !build_failed(b);
}

Value *op_resample(Builder *b, Value *x, int axis, const Taps *taps) {
    Shape shape = SHAPE(taps->length, taps->width);
    Value *sources = constant(b, WEFT_INT64, shape, taps->sources);
    Value *weights = op_cast(b, constant(b, WEFT_FLOAT64, shape, taps->weights), x->type);
    return build(b, "Resample", INPUTS(x, sources, weights), ATTRS(int_attr("axis", axis)));
}

static void resample_infer(Builder *b, Node *node) {
    Shape shape = node->in[0]->shape;
    shape.dims[attr_int(node, "axis", 0)] = value_dim(node->in[1], 0);
    set_output(node, 0, node->in[0]->type, shape);
}

typedef struct {
    const BlendKernels *kernels; /* NULL for float64 */
    size_t from, to, width, inner;
    size_t rows, per_tile; /* of the output, each `inner` long */
} Resampling;

static void blend_doubles(const double *x, const int64_t *sources, const double *weights, size_t length,
                          size_t width, size_t count, double *y) {
    memset(y, 0, length * count * sizeof *y);
    for (size_t tap = 0; tap < length * width; tap++)
        for (size_t i = 0; sources[tap] >= 0 && i < count; i++)
            y[tap / width * count + i] += weights[tap] * x[(size_t)sources[tap] * count + i];
}

static void resample_tile(const Tile *tile) {
    const Resampling *r = tile->args;
    Range range = tile_range(tile->index, r->per_tile, r->rows);
    for (size_t row = range.first, length; row < range.end; row += length) {
        size_t at = row % r->to, x = row / r->to * r->from * r->inner, y = row * r->inner,
               tap = at * r->width;
        const int64_t *sources = (const int64_t *)tile->in[1] + tap;
        length = MIN(r->to - at, range.end - row);
        if (r->kernels)
            r->kernels->blend((const float *)tile->in[0] + x, sources, (const float *)tile->in[2] + tap,
                              length, r->width, r->inner, (float *)tile->out[0] + y);
        else
            blend_doubles((const double *)tile->in[0] + x, sources, (const double *)tile->in[2] + tap, length,
                          r->width, r->inner, (double *)tile->out[0] + y);
    }
}

static WeftStatus resample_lower(Lowering *l, const Node *node) {
    const Shape *shape = &node->out[0]->shape;
    int axis = (int)attr_int(node, "axis", 0);
    Resampling r = {
        .kernels = node->in[0]->type == WEFT_FLOAT32 ? PICK_KERNELS(blend_kernels, l->isa) : NULL,
        .from = (size_t)value_dim(node->in[0], axis),
        .to = (size_t)shape->dims[axis],
        .width = (size_t)value_dim(node->in[1], 1),
        .inner = (size_t)shape_product(shape, axis + 1, shape->rank),
        .rows = (size_t)shape_product(shape, 0, axis + 1),
    };
    r.per_tile = items_per_tile(r.inner);
    return emit(l, (Task){resample_tile, CEIL_DIV(r.rows, r.per_tile), ARGS(r),
                          .flops = 2.0 * (double)(r.rows * r.inner * r.width)});
}

/* The transposed matrix. */
static Value *resample_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    int axis = (int)attr_int(node, "axis", 0);
    int64_t from = value_dim(node->in[0], axis), width = value_dim(node->in[1], 1), widest = 1;
    Ints sources = known_ints(b, node->in[1]);
    const double *weights = known_numbers(b, node->in[2]);
    int64_t *counts = BUILD_NEW(b, int64_t, 2 * (size_t)from);
    if (build_failed(b))
        return NULL;
    for (int tap = 0; tap < sources.count; tap++) {
        int64_t count = sources.items[tap] < 0 ? 0 : ++counts[from + sources.items[tap]];
        widest = MAX(widest, count);
    }
    Taps taps;
    if (!taps_new(b, from, widest, &taps))
        return NULL;
    for (int tap = 0; tap < sources.count; tap++) {
        int64_t source = sources.items[tap];
        if (source < 0)
            continue;
        int64_t at = source * widest + counts[source]++;
        taps.sources[at] = tap / width;
        taps.weights[at] = weights[tap];
    }
    return op_resample(b, dy[0], axis, &taps);
}

static Value *resample_last(Builder *b, const Node *node) {
    Value *x = node->in[0];
    if (!is_restored(x))
        return NULL;
    int axis = axis_when_last(attr_int(node, "axis", 0), x->shape.rank);
    return op_channels_first(b, build(b, "Resample", INPUTS(op_channels_last(b, x), node->in[1], node->in[2]),
                                      ATTRS(int_attr("axis", axis))));
}

static int resample_axis(const Node *node, const AxisQuestion *q) {
    return carry_all_but(q, (int)attr_int(node, "axis", 0));
}

const OpDef resample_ops[] = {
    {"Resample", DOMAIN_WEFT, .inputs = {3}, .types = TYPES_FLOAT, .attributes = "axis:i",
     .infer = resample_infer, .lower = resample_lower, .grad = resample_grad, .no_grad = INPUT_BIT(2),
     .channels_last = resample_last, .carry_axis = resample_axis},
    {0},
};
