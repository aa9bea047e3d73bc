/* The pooling operators, their gradients and their generic kernel. */
#include "ops/vision/pool.h"
#include "ir/axes.h"
#include "ir/formulas.h"
#include "ir/numbers.h"
#include "ops/vision/conv_slices.h"
#include "ops/vision/layout.h"
#include <math.h>

void build_pool(Builder *b, const Pooling *pooling, Values inputs, int n_out, Value *out[]) {
    build_many(b, "Pool", inputs, ATTRS(bytes_attr("pooling", pooling, sizeof *pooling)), n_out, out);
}

/* ---- Shapes ---- */

static PoolKind kind_of(const Node *node) {
    if (node_is(node, "AveragePool"))
        return attr_int(node, "count_include_pad", 0) ? POOL_PADDED_MEAN : POOL_MEAN;
    return node_is(node, "MaxPool") ? POOL_MAX : POOL_SUM;
}

static void pool_infer(Builder *b, Node *node) {
    const Value *x = node->in[0];
    const Pooling *given = attr_bytes(node, "pooling");
    Pooling *pooling = node->params = BUILD_NEW(b, Pooling, 1);
    if (!pooling)
        return;
    *pooling = given ? *given : (Pooling){.kind = kind_of(node)};
    if (!given && !window_of_node(b, node, attr_ints(node, "kernel_shape"), &pooling->window))
        return;
    bool last = pooling->channels_last;
    Shape shape = window_output_shape(&pooling->window, value_dim(x, last ? -1 : 1), last);
    set_output(node, 0, x->type, shape);
    set_output(node, 1, given ? WEFT_INT32 : WEFT_INT64, shape);
}

/* ---- The generic kernel ---- */

typedef enum { WINNER_NONE, WINNER_TAP, WINNER_ROW_MAJOR, WINNER_COLUMN_MAJOR } WinnerFormat;

typedef struct {
    Pooling pooling;
    WeftType type;
    WinnerFormat format;
    size_t planes, planes_per_tile;
} PoolArgs;

static void store_winner(const Tile *tile, size_t plane, size_t at, Tap tap) {
    const PoolArgs *args = tile->args;
    const WindowAxis *axes = args->pooling.window.axes;
    if (args->format == WINNER_TAP) {
        ((int32_t *)tile->out[1])[at] = tap.index;
        return;
    }
    if (args->format == WINNER_COLUMN_MAJOR && tap.pixel) {
        size_t line = tap.pixel / axes[2].in, column = tap.pixel % axes[2].in;
        tap.pixel = (column * axes[1].in + line % axes[1].in) * axes[0].in + line / axes[1].in;
    }
    ((int64_t *)tile->out[1])[at] = plane * window_inputs(&args->pooling.window) + tap.pixel;
}

static double pool_window(const Tile *tile, size_t plane, const Tap *taps, size_t n_taps, Tap *winner) {
    const PoolArgs *args = tile->args;
    PoolKind kind = args->pooling.kind;
    size_t first = plane * window_inputs(&args->pooling.window);
    double result = kind == POOL_MAX ? -INFINITY : 0;
    *winner = n_taps ? taps[0] : (Tap){0};
    for (const Tap *tap = taps; tap < taps + n_taps; tap++) {
        double x = load_double(args->type, tile->in[0], first + tap->pixel);
        if (kind == POOL_ROUTE && ((const uint32_t *)tile->in[1])[first + tap->pixel] != tap->index)
            continue;
        if (kind != POOL_MAX) {
            result += x;
        } else if (x > result || isnan(x)) {
            result = x;
            *winner = *tap;
        }
    }
    return result;
}

static void pool_tile(const Tile *tile) {
    const PoolArgs *args = tile->args;
    const Window *window = &args->pooling.window;
    PoolKind kind = args->pooling.kind;
    Range planes = tile_range(tile->index, args->planes_per_tile, args->planes);
    for (int64_t pixel = 0, pixels = window_outputs(window); pixel < pixels; pixel++) {
        size_t n_taps = window_taps(window, pixel, tile->scratch);
        bool divides = kind == POOL_MEAN || kind == POOL_PADDED_MEAN;
        double divisor = divides ? window_divisor(window, pixel, kind == POOL_PADDED_MEAN) : 1;
        for (size_t plane = planes.first; plane < planes.end; plane++) {
            Tap winner;
            double result = pool_window(tile, plane, tile->scratch, n_taps, &winner);
            store_double(args->type, tile->out[0], plane * pixels + pixel, result / divisor);
            if (args->format)
                store_winner(tile, plane, plane * pixels + pixel, winner);
        }
    }
}

static WeftStatus pool_lower(Lowering *l, const Node *node) {
    const Pooling *pooling = node->params;
    if (pooling->channels_last)
        return lower_channels_last_pool(l, node);
    const Value *x = node->in[0];
    PoolArgs args = {*pooling, x->type, .planes = shape_product(&x->shape, 0, 2),
                     .planes_per_tile = MAX(items_per_tile(window_inputs(&pooling->window)), 8)};
    if (node_output(node, 1))
        args.format = node_is(node, "Pool")                ? WINNER_TAP
                      : attr_int(node, "storage_order", 0) ? WINNER_COLUMN_MAJOR
                                                           : WINNER_ROW_MAJOR;
    return emit(l, (Task){pool_tile, CEIL_DIV(args.planes, args.planes_per_tile), ARGS(args),
                          .scratch_bytes = window_most_taps(&pooling->window) * sizeof(Tap)});
}

const Pooling *pooling_of(const Node *node) {
    return node && node->op->lower == pool_lower ? node->params : NULL;
}

/* ---- Gradients ---- */

/* What each output pixel of a mean was divided by. */
static Value *divisors(Builder *b, const Pooling *pooling, WeftType type) {
    Shape shape = window_output_shape(&pooling->window, 1, false);
    shape.dims[0] = 1;
    int64_t pixels = window_outputs(&pooling->window);
    void *data = build_alloc(b, pixels, weft_type_size(type));
    for (int64_t i = 0; data && i < pixels; i++)
        store_double(type, data, i, window_divisor(&pooling->window, i, pooling->kind == POOL_PADDED_MEAN));
    return constant(b, type, shape, data);
}

static Value *pool_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    const Pooling *pooling = node->params;
    Pooling back = {window_transposed(pooling->window), pooling->kind == POOL_MAX ? POOL_ROUTE : POOL_SUM};
    Value *share = dy[0], *forward[2] = {0}, *dx;
    if (pooling->kind == POOL_MAX) /* the layout pass has the forward pool use this one's first output */
        build_pool(b, pooling, INPUTS(node->in[0]), 2, forward);
    else if (pooling->kind != POOL_SUM)
        share = op_div(b, share, divisors(b, pooling, share->type));
    build_pool(b, &back, INPUTS(share, forward[1]), 1, &dx);
    return dx;
}

/* ---- Composites ---- */

static double exponent_of(Builder *b, const Node *node) {
    double p = attr_int(node, "p", 2);
    if (p < 1)
        build_fail(b, "p is %g, but must be at least 1", p);
    return p;
}

static Value *absolute_power(Builder *b, Value *x, double p) {
    return p == 2 ? op_mul(b, x, x) : op_binary(b, "Pow", op_unary(b, "Abs", x), scalar_like(b, x, p));
}

/* A sum of zero is kept away from Pow, whose gradient is infinite there. */
static Value *root(Builder *b, Value *sum, double p) {
    Value *zero = scalar_like(b, sum, 0), *is_zero = op_binary(b, "Equal", sum, zero);
    Value *positive = op_where(b, is_zero, scalar_like(b, sum, 1), sum);
    return op_where(b, is_zero, zero, op_binary(b, "Pow", positive, scalar_like(b, sum, 1 / p)));
}

static void lp_pool_expand(Builder *b, const Node *node, Value *y[]) {
    double p = exponent_of(b, node);
    y[0] = root(b, build(b, "SumPool", INPUTS(absolute_power(b, node->in[0], p)), node->attrs), p);
}

static Value *reduce_image(Builder *b, const char *op, Value *x) {
    int64_t axes[MAX_RANK];
    if (x->shape.rank < 2)
        return build_fail(b, "the input %s is not a batch of images", shape_text(&x->shape).text);
    for (int axis = 2; axis < x->shape.rank; axis++)
        axes[axis - 2] = axis;
    return op_reduce(b, op, x, (Ints){axes, x->shape.rank - 2}, true);
}

static void global_pool_expand(Builder *b, const Node *node, Value *y[]) {
    y[0] = reduce_image(b, node->op->data, node->in[0]);
}

static void global_lp_pool_expand(Builder *b, const Node *node, Value *y[]) {
    double p = exponent_of(b, node);
    y[0] = root(b, reduce_image(b, "ReduceSum", absolute_power(b, node->in[0], p)), p);
}

#define POOL_ATTRIBUTES "auto_pad:s ceil_mode:i dilations:ints kernel_shape:ints pads:ints strides:ints"

const OpDef pool_ops[] = {
    {"MaxPool", .since = 1, .inputs = {1}, .outputs = 2, .types = TYPES_FLOAT | TYPES_BYTE,
     .attributes = POOL_ATTRIBUTES " storage_order:i", .infer = pool_infer, .lower = pool_lower,
     .grad = pool_grad, .widens = true, CHANNELS_LAST(pool_last), .carry_axis = carry_first_axis},
    {"AveragePool", .since = 1, .inputs = {1}, .types = TYPES_FLOAT,
     .attributes = POOL_ATTRIBUTES " count_include_pad:i", .infer = pool_infer, .lower = pool_lower,
     .grad = pool_grad, .widens = true, CHANNELS_LAST(pool_last), .carry_axis = carry_first_axis},
    {"LpPool", .since = 2, .inputs = {1}, .types = TYPES_FLOAT, .attributes = POOL_ATTRIBUTES " p:i",
     .expand = lp_pool_expand, .widens = true},
    {"GlobalAveragePool", .since = 1, .inputs = {1}, .types = TYPES_FLOAT, .expand = global_pool_expand,
     .data = "ReduceMean"},
    {"GlobalMaxPool", .since = 1, .inputs = {1}, .types = TYPES_FLOAT, .expand = global_pool_expand,
     .data = "ReduceMax"},
    {"GlobalLpPool", .since = 2, .inputs = {1}, .types = TYPES_FLOAT, .attributes = "p:i",
     .expand = global_lp_pool_expand, .widens = true},

    {"SumPool", DOMAIN_WEFT, .inputs = {1}, .infer = pool_infer, .lower = pool_lower, .grad = pool_grad,
     CHANNELS_LAST(pool_last), .carry_axis = carry_first_axis},

    /* Any pool, with a Pooling for its attributes. */
    {"Pool", DOMAIN_WEFT, .inputs = {1, 2}, .outputs = 2, .infer = pool_infer, .lower = pool_lower,
     CHANNELS_LAST(pool_last), .carry_axis = carry_first_axis, .slicing = &pool_slicing},
    {0},
};
