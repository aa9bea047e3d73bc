/* Between floats and bytes. byte_ops.h lists the operators. */
#include "ir/axes.h"
#include "ir/layout.h"
#include "ir/lowering/cutting.h"
#include "ir/options/options.h"
#include "ops/math/formula.h"
#include "ops/quantized/byte_ops.h"
#include "ops/quantized/levels.h"

enum { TILE_ELEMENTS = 1 << 14 };

bool keeps_bytes_together(const Builder *b) {
    return b->options->optimize && !builds_gradients(b);
}

static Levels levels_with(const Node *node, float scale, uint8_t zero) {
    int32_t flip = flip_of(node->in[2]->type);
    return (Levels){scale, zero ^ flip, (int32_t)attr_int(node, "low", 0),
                    (int32_t)attr_int(node, "high", UINT8_MAX), flip};
}

bool levels_of(const Node *node, Levels *levels) {
    /* So that no product or quotient of three scales leaves float32's range. */
    static const double LEAST_SCALE = 1e-12, MOST_SCALE = 1e12;
    double scale, zero;
    if (!(node_is(node, "Quantize") || node_is(node, "Dequantize")) || !is_uniform(node->in[1], &scale) ||
        !is_uniform(node->in[2], &zero) || !(scale >= LEAST_SCALE && scale <= MOST_SCALE))
        return false;
    *levels = levels_with(node, (float)scale, (uint8_t)(int)zero);
    return true;
}

Value *op_quantize_to(Builder *b, Value *x, Levels levels) {
    Value *zero = scalar(b, levels.flip ? WEFT_INT8 : WEFT_UINT8, levels.zero - levels.flip);
    return build(b, "Quantize", INPUTS(x, scalar(b, WEFT_FLOAT32, levels.scale), zero),
                 ATTRS(int_attr("low", levels.low), int_attr("high", levels.high)));
}

Value *spell_out_levels(Builder *b, const Node *node, Value *x) {
    Value *scale = node->in[1], *zero = op_cast(b, node->in[2], WEFT_FLOAT32);
    double number;
    bool has_zero = !is_uniform(zero, &number) || number != 0;
    if (node_is(node, "Dequantize")) {
        x = op_cast(b, x, WEFT_FLOAT32);
        return op_mul(b, has_zero ? op_sub(b, x, zero) : x, scale);
    }
    Levels bounds = levels_with(node, 0, 0);
    x = op_unary(b, "Round", op_div(b, x, scale));
    x = build(b, "Clip",
              INPUTS(has_zero ? op_add(b, x, zero) : x, scalar_like(b, x, bounds.low - bounds.flip),
                     scalar_like(b, x, bounds.high - bounds.flip)),
              NO_ATTRS);
    return op_cast(b, x, node->in[2]->type);
}

/* ---- Quantize and Dequantize ---- */

typedef struct {
    const ByteMapKernels *kernels;
    size_t count;
    Levels levels;
} Args;

static void quantize_tile(const Tile *tile) {
    const Args *args = tile->args;
    Range range = tile_range(tile->index, TILE_ELEMENTS, args->count);
    Levels levels = args->levels;
    levels.scale = *(const float *)tile->in[1];
    levels.zero = *(const uint8_t *)tile->in[2] ^ levels.flip;
    args->kernels->quantize((uint8_t *)tile->out[0] + range.first, (const float *)tile->in[0] + range.first,
                            range.end - range.first, levels);
}

static void quantize_touches(const void *args, size_t index, Range in[], Range out[]) {
    out[0] = tile_range(index, TILE_ELEMENTS, ((const Args *)args)->count);
    in[0] = range_times(out[0], sizeof(float));
}

static void quantize_infer(Builder *b, Node *node) {
    set_output(node, 0, node->in[2]->type, node->in[0]->shape);
}

static WeftStatus quantize_lower(Lowering *l, const Node *node) {
    Args args = {PICK_KERNELS(byte_map_kernels, l->isa), value_elements(node->in[0]),
                 levels_with(node, 0, 0)};
    return emit(l, (Task){quantize_tile, CEIL_DIV(args.count, TILE_ELEMENTS), ARGS(args),
                          .touches = quantize_touches});
}

static void dequantize_infer(Builder *b, Node *node) {
    set_output(node, 0, WEFT_FLOAT32, node->in[0]->shape);
}

static WeftStatus dequantize_lower(Lowering *l, const Node *node) {
    WeftType bytes = node->in[0]->type, real = WEFT_FLOAT32;
    const Step steps[] = {
        {FN_CAST, bytes, real, {0, 0, 0}},
        {FN_CAST, bytes, real, {2, 2, 2}},
        {FN_SUB, real, real, {FIRST_STEP, FIRST_STEP + 1, FIRST_STEP}},
        {FN_MUL, real, real, {FIRST_STEP + 2, 1, FIRST_STEP + 2}},
    };
    return emit_formula(l, node, steps, COUNT(steps));
}

/* For an operator that treats all elements of its first input alike. */
static Value *alike_last(Builder *b, const Node *node) {
    Value *y;
    if (!is_restored(node->in[0]))
        return NULL;
    build_like(b, node, INPUTS(op_channels_last(b, node->in[0]), node->in[1], node->in[2]), &y);
    return op_channels_first(b, y);
}

/* ---- Dynamic quantization ---- */

static void extremes_tile(const Tile *tile) {
    const Args *args = tile->args;
    Range range = tile_range(tile->index, TILE_ELEMENTS, args->count);
    ((Extremes *)tile->out[0])[tile->index] =
        args->kernels->extremes((const float *)tile->in[0] + range.first, 1, range.end - range.first, 0);
}

static void extremes_infer(Builder *b, Node *node) {
    set_output(node, 0, WEFT_FLOAT32, SHAPE(CEIL_DIV(value_elements(node->in[0]), TILE_ELEMENTS), 2));
}

static WeftStatus extremes_lower(Lowering *l, const Node *node) {
    Args args = {PICK_KERNELS(byte_map_kernels, l->isa), value_elements(node->in[0])};
    return emit(l, (Task){extremes_tile, value_dim(node->out[0], 0), ARGS(args)});
}

static Value *extremes_last(Builder *b, const Node *node) {
    return is_restored(node->in[0]) ? op_unary(b, "Extremes", op_channels_last(b, node->in[0])) : NULL;
}

static int extremes_axis(const Node *node, const AxisQuestion *q) {
    return AXIS_RANGED;
}

static void scale_tile(const Tile *tile) {
    const Args *args = tile->args;
    Extremes all = args->kernels->extremes(tile->in[0], 1, args->count, 0);
    float width = all.most - all.least, scale = width == 0 ? 1 : width / UINT8_MAX, below = -all.least;
    *(float *)tile->out[0] = scale;
    args->kernels->quantize(tile->out[1], &below, 1, (Levels){scale, .high = UINT8_MAX});
}

static void scale_infer(Builder *b, Node *node) {
    set_output(node, 0, WEFT_FLOAT32, SCALAR_SHAPE);
    set_output(node, 1, WEFT_UINT8, SCALAR_SHAPE);
}

static WeftStatus scale_lower(Lowering *l, const Node *node) {
    Args args = {PICK_KERNELS(byte_map_kernels, l->isa), value_elements(node->in[0])};
    return emit(l, (Task){scale_tile, 1, ARGS(args)});
}

#define ALIKE DOMAIN_WEFT, .inputs = {3}, .channels_last = alike_last, .carry_axis = carry_any_axis

const OpDef byte_level_ops[] = {
    {"Quantize", ALIKE, .infer = quantize_infer, .lower = quantize_lower},
    {"Dequantize", ALIKE, .infer = dequantize_infer, .lower = dequantize_lower, .stays_derived = true},
    {"Extremes", DOMAIN_WEFT, .inputs = {1}, .infer = extremes_infer, .lower = extremes_lower,
     .channels_last = extremes_last, .carry_axis = extremes_axis},
    {"ScaleOfExtremes", DOMAIN_WEFT, .inputs = {1}, .outputs = 2, .infer = scale_infer, .lower = scale_lower},
    {0},
};
