/* ConvInteger and QLinearConv. They are integer matrix products, but for depthwise ones: those have so few
 * terms that float32 is exact. */
#include "ops/vision/conv.h"
#include "ir/formulas.h"
#include "ir/layout.h"
#include "ops/quantized/levels.h"
#include "ops/vision/walk.h"
#include <float.h>

/* One number, or else one for each output channel, along the first axis of a tensor of that rank. */
static Value *per_filter(Builder *b, const Convolution *conv, Value *numbers, int rank, const char *name) {
    int64_t count = value_elements(numbers), filters = conv->groups * conv->outputs;
    if (count != 1 && count != filters)
        return build_fail(b, "%s has %lld numbers for %lld output channels", name, (long long)count,
                          (long long)filters);
    return op_per_channel(b, numbers, rank + 1);
}

static Value *single(Builder *b, Value *number, const char *name) {
    if (value_elements(number) != 1)
        return build_fail(b, "%s must be one number, not %s", name, shape_text(&number->shape).text);
    return op_reshape(b, number, SCALAR_SHAPE);
}

/* ---- UnfoldBytes: a channels-last image as [groups, pixels, taps * inputs], padded with its zero ---- */

typedef struct {
    Convolution conv;
    StripWalk walk;
} UnfoldArgs;

static void unfold_strip(const Tile *tile, const Strip *strip, size_t group) {
    const Convolution *conv = &((const UnfoldArgs *)tile->args)->conv;
    size_t taps = window_size(&conv->window), inputs = conv->inputs, channels = conv->groups * inputs;
    size_t first_row = group * conv->window.batch * window_outputs(&conv->window);
    for (size_t r = 0; r < strip->rows; r++) {
        const uint8_t *x = (const uint8_t *)tile->in[0] + strip->in[r] * channels + group * inputs;
        uint8_t *row = (uint8_t *)tile->out[0] + (first_row + strip->out[r]) * taps * inputs;
        if (strip->n_taps * strip->run < taps)
            memset(row, *(const uint8_t *)tile->in[1], taps * inputs);
        for (const Tap *tap = strip->taps; tap < strip->taps + strip->n_taps; tap++)
            memcpy(row + tap->index * inputs, x + tap->pixel * channels, strip->run * inputs);
    }
}

static void unfold_tile(const Tile *tile) {
    const UnfoldArgs *args = tile->args;
    Strips strips = walk_box(&args->walk, tile->index, tile->scratch);
    for (int64_t group = 0; group < args->conv.groups; group++)
        for (size_t i = 0; i < strips.count; i++)
            unfold_strip(tile, &strips.items[i], group);
}

static WeftStatus unfold_lower(Lowering *l, const Node *node) {
    UnfoldArgs args = {*(const Convolution *)attr_bytes(node, "conv")};
    const Convolution *conv = &args.conv;
    size_t pixel_bytes = conv->groups * conv->inputs * window_size(&conv->window);
    TRY(walk_plan(l, &conv->window, 8 * items_per_tile(pixel_bytes), &args.walk));
    args.walk.merges_taps = conv->groups == 1;
    return emit(l,
                (Task){unfold_tile, args.walk.n_boxes, ARGS(args), .scratch_bytes = args.walk.scratch_bytes});
}

static void unfold_infer(Builder *b, Node *node) {
    const Convolution *conv = attr_bytes(node, "conv");
    const Window *window = &conv->window;
    set_output(
        node, 0, node->in[0]->type,
        SHAPE(conv->groups, window->batch * window_outputs(window), window_size(window) * conv->inputs));
}

/* ---- Exact sums ---- */

/* A tensor of bytes and its zero point, which may be NULL. */
typedef struct {
    Value *bytes, *zero;
} Quantized;

static Value *centered(Builder *b, Quantized q) {
    Value *numbers = op_cast(b, q.bytes, WEFT_FLOAT32);
    return q.zero ? op_sub(b, numbers, op_cast(b, q.zero, WEFT_FLOAT32)) : numbers;
}

static Value *sums_by_product(Builder *b, const Convolution *conv, Quantized x, Quantized w) {
    int64_t groups = conv->groups, taps = window_size(&conv->window), depth = taps * conv->inputs;
    Value *rows = op_channels_last(b, x.bytes);
    if (groups == 1 && window_is_pointwise(&conv->window))
        rows = op_reshape(b, rows, SHAPE(1, -1, depth));
    else
        rows = build(b, "UnfoldBytes", INPUTS(rows, x.zero ? x.zero : scalar_like(b, rows, 0)),
                     ATTRS(bytes_attr("conv", conv, sizeof *conv)));
    Value *filters = op_reshape(b, w.bytes, SHAPE(groups, conv->outputs, conv->inputs, taps));
    filters = op_reshape(b, op_transpose(b, filters, INTS(0, 3, 2, 1)), SHAPE(groups, depth, conv->outputs));
    if (w.zero && value_elements(w.zero) > 1)
        w.zero = op_reshape(b, w.zero, groups > 1 ? SHAPE(groups, 1, conv->outputs) : SHAPE(conv->outputs));
    Value *sums = build(b, "MatMulInteger", INPUTS(rows, filters, x.zero, w.zero), NO_ATTRS);
    Shape shape = window_output_shape(&conv->window, groups * conv->outputs, true);
    return op_channels_first(b, op_reshape(b, op_swap_axes(b, sums, 0, 1), shape));
}

static Value *integer_sums(Builder *b, const Node *node, const Convolution *conv, Quantized x, Quantized w) {
    enum { EXACT_TAPS = (1 << FLT_MANT_DIG) / (UINT8_MAX * UINT8_MAX) };
    if (!type_in(w.bytes->type, TYPES_BYTE) || (x.zero && x.zero->type != x.bytes->type) ||
        (w.zero && w.zero->type != w.bytes->type))
        return build_fail(b, "a tensor and its zero point must both be int8, or both uint8");
    x.zero = x.zero ? single(b, x.zero, "x_zero_point") : NULL;
    w.zero = w.zero ? per_filter(b, conv, w.zero, w.bytes->shape.rank, "w_zero_point") : NULL;
    if (build_failed(b))
        return x.bytes;
    bool is_depthwise = conv->inputs == 1 && conv->outputs == 1 && window_size(&conv->window) <= EXACT_TAPS;
    Value *sums = is_depthwise || !value_elements(x.bytes) || !value_elements(w.bytes)
                      ? op_cast(b, op_convolve(b, conv, centered(b, x), centered(b, w), NULL), WEFT_INT32)
                      : sums_by_product(b, conv, x, w);
    if (!builds_gradients(b))
        return sums;
    return op_straight_through(b, sums,
                               build(b, "Conv", INPUTS(centered(b, x), centered(b, w)), node->attrs));
}

/* ---- The operators ---- */

static void conv_integer_expand(Builder *b, const Node *node, Value *y[]) {
    Convolution conv;
    if (convolution_from(b, node, node->in[1], false, &conv))
        y[0] = integer_sums(b, node, &conv, (Quantized){node->in[0], node_input(node, 2)},
                            (Quantized){node->in[1], node_input(node, 3)});
}

static void qlinear_conv_expand(Builder *b, const Node *node, Value *y[]) {
    enum { X, X_SCALE, X_ZERO, W, W_SCALE, W_ZERO, Y_SCALE, Y_ZERO, BIAS };
    Value *const *in = node->in;
    Convolution conv;
    if (!convolution_from(b, node, in[W], false, &conv))
        return;
    int rank = in[X]->shape.rank - 1;
    Value *sums =
        integer_sums(b, node, &conv, (Quantized){in[X], in[X_ZERO]}, (Quantized){in[W], in[W_ZERO]});
    if (node_input(node, BIAS))
        sums = op_add(b, sums, per_filter(b, &conv, in[BIAS], rank, "the bias"));
    Value *scale =
        op_mul(b, single(b, in[X_SCALE], "x_scale"), per_filter(b, &conv, in[W_SCALE], rank, "w_scale"));
    scale = op_div(b, scale, single(b, in[Y_SCALE], "y_scale"));
    Value *real = op_mul(b, op_cast(b, sums, WEFT_FLOAT32), scale);
    Value *zero = op_cast(b, single(b, in[Y_ZERO], "y_zero_point"), WEFT_FLOAT32);
    y[0] = op_nearest_level(b, real, zero, in[Y_ZERO]->type, true);
}

const OpDef quantized_conv_ops[] = {
    {"ConvInteger", .since = 10, .inputs = {2, 4}, .types = TYPES_BYTE, .attributes = CONV_ATTRIBUTES,
     .expand = conv_integer_expand},
    {"QLinearConv", .since = 10, .inputs = {8, 9}, .types = TYPES_BYTE, .attributes = CONV_ATTRIBUTES,
     .expand = qlinear_conv_expand},
    {"UnfoldBytes", DOMAIN_WEFT, .inputs = {2}, .infer = unfold_infer, .lower = unfold_lower},
    {0},
};
