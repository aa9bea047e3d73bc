/* Linear quantization, spelled as element-wise arithmetic, which then fuses into one pass. Between float32
 * and bytes it stays one node for now, around which passes build integer layers. */
#include "ir/axes.h"
#include "ir/widening.h"
#include "ops/math/elementwise.h"
#include "ops/quantized/byte_ops.h"
#include "ops/quantized/levels.h"

#define TYPES_TINY_FLOAT                                                                                     \
    (TYPES_FLOAT8 | TYPE_BIT(WEFT_FLOAT4_E2M1) | TYPE_BIT(WEFT_FLOAT6_E2M3) | TYPE_BIT(WEFT_FLOAT6_E3M2))
#define TYPES_QUANTIZED                                                                                      \
    (TYPES_BYTE | TYPE_BIT(WEFT_INT16) | TYPE_BIT(WEFT_UINT16) | TYPES_NARROW_INTEGER | TYPES_TINY_FLOAT)

/* A tensor with its scale and zero point, in shapes that broadcast. */
typedef struct {
    Value *x, *scale, *zero; /* `zero` may be NULL */
    int blocked_axis;        /* which is now two axes, of blocks and of their elements; or -1 */
} Aligned;

static Value *as_float(Builder *b, Value *x) {
    return x ? op_cast(b, x, WEFT_FLOAT32) : NULL;
}

static void reshape_parameters(Builder *b, Aligned *a, Shape shape) {
    a->scale = op_reshape(b, a->scale, shape);
    a->zero = a->zero ? op_reshape(b, a->zero, shape) : NULL;
}

static void split_into_blocks(Builder *b, Aligned *a, int axis, int64_t block_size) {
    Shape shape = a->x->shape;
    int64_t length = shape.dims[axis];
    block_size = MIN(block_size, MAX(length, 1));
    int64_t blocks = shape.dims[axis] = CEIL_DIV(length, block_size);
    if (!build_require(b, shape_equal(&shape, &a->scale->shape), "the scale must have the shape %s, not %s",
                       shape_text(&shape).text, shape_text(&a->scale->shape).text))
        return;
    if (length % block_size)
        a->x = op_pad(b, a->x, axis, 0, block_size - length % block_size);
    int64_t outer = shape_product(&shape, 0, axis), inner = shape_product(&shape, axis + 1, shape.rank);
    a->x = op_reshape(b, a->x, SHAPE(outer, blocks, block_size, inner));
    reshape_parameters(b, a, SHAPE(outer, blocks, 1, inner));
    a->blocked_axis = axis;
}

static Aligned align(Builder *b, const Node *node, WeftType precision) {
    Aligned a = {op_round_to(b, node->in[0], precision), op_cast(b, node->in[1], precision),
                 as_float(b, node_input(node, 2)), -1};
    int64_t block_size = attr_int(node, "block_size", 0), scales = value_elements(a.scale);
    if (!build_require(b, block_size >= 0, "'block_size' cannot be negative") ||
        !build_require(b, !a.zero || value_elements(a.zero) == scales,
                       "the scale and the zero point must have one shape"))
        return a;
    if (scales == 1) {
        reshape_parameters(b, &a, SCALAR_SHAPE);
        return a;
    }
    int rank = a.x->shape.rank, axis = checked_axis(b, attr_int(node, "axis", 1), rank);
    if (block_size) {
        split_into_blocks(b, &a, axis, block_size);
    } else if (build_require(b, a.scale->shape.rank == 1 && scales == value_dim(a.x, axis),
                             "a scale of shape %s does not fit axis %d of %s",
                             shape_text(&a.scale->shape).text, axis, shape_text(&a.x->shape).text)) {
        a.scale = aligned_at(b, a.scale, axis, rank);
        reshape_parameters(b, &a, a.scale->shape);
    }
    return a;
}

static Value *join_blocks(Builder *b, const Aligned *a, Value *y, const Shape *shape) {
    if (a->blocked_axis < 0)
        return y;
    Shape padded = *shape;
    int64_t length = shape->dims[a->blocked_axis];
    padded.dims[a->blocked_axis] = value_dim(y, 1) * value_dim(y, 2);
    y = op_reshape(b, y, padded);
    return shape_equal(&padded, shape) ? y : op_slice(b, y, a->blocked_axis, 0, length);
}

static bool is_between_floats_and_bytes(const Builder *b, const Node *node, const Aligned *a, WeftType real,
                                        WeftType bytes) {
    const Value *zero = node_input(node, 2);
    return keeps_bytes_together(b) && !build_failed(b) && real == WEFT_FLOAT32 &&
           type_in(bytes, TYPES_BYTE) && node->in[1]->type == WEFT_FLOAT32 &&
           (!zero || zero->type == bytes) && a->blocked_axis < 0;
}

static Value *op_whole(Builder *b, const char *op, const Node *node, const Aligned *a, WeftType bytes) {
    Value *zero = node_input(node, 2) ? op_reshape(b, node->in[2], a->scale->shape) : scalar(b, bytes, 0);
    return build(b, op, INPUTS(node->in[0], a->scale, zero), NO_ATTRS);
}

static void quantize_expand(Builder *b, const Node *node, Value *out[]) {
    Value *scale = node->in[1], *zero = node_input(node, 2);
    WeftType type = attr_type(b, node, "output_dtype", zero ? zero->type : WEFT_UINT8, TYPES_QUANTIZED);
    WeftType precision = type_in(scale->type, TYPES_FLOAT) ? scale->type : WEFT_FLOAT32;
    if (!build_require(b, !zero || zero->type == type, "'output_dtype' must be the type of the zero point"))
        return;
    Aligned a = align(b, node, attr_type(b, node, "precision", precision, TYPES_FLOAT));
    if (is_between_floats_and_bytes(b, node, &a, node->in[0]->type, type) && a.scale->type == WEFT_FLOAT32 &&
        !a.scale->shape.rank) {
        out[0] = op_whole(b, "Quantize", node, &a, type);
        return;
    }
    Value *steps = op_round_to(b, op_div(b, a.x, a.scale), WEFT_FLOAT32);
    Value *y = op_nearest_level(b, steps, a.zero, type, attr_int(node, "saturate", 1));
    out[0] = join_blocks(b, &a, y, &node->in[0]->shape);
}

static void dequantize_expand(Builder *b, const Node *node, Value *out[]) {
    WeftType type = attr_type(b, node, "output_dtype", node->in[1]->type, TYPES_FLOAT);
    Aligned a = align(b, node, WEFT_FLOAT32);
    const Value *x = node->in[0], *zero = node_input(node, 2);
    /* A constant of lower rank is no layer's weights, and more use to other passes as a literal. */
    bool is_constant =
        value_is_constant(x) && value_is_constant(a.scale) && (!zero || value_is_constant(zero));
    if (is_between_floats_and_bytes(b, node, &a, type, x->type) &&
        (is_constant ? x->shape.rank > 1 : !a.scale->shape.rank)) {
        out[0] = op_whole(b, "Dequantize", node, &a, x->type);
        return;
    }
    Value *y = op_mul(b, a.zero ? op_sub(b, a.x, a.zero) : a.x, a.scale);
    out[0] = join_blocks(b, &a, op_cast(b, y, type), &node->in[0]->shape);
}

static Value *quantized(Builder *b, Value *x, Value *scale, Value *zero, WeftType type) {
    return build(b, "QuantizeLinear", INPUTS(x, scale, zero), ATTRS(int_attr("output_dtype", type)));
}

static Value *extreme(Builder *b, const char *reduction, Value *x) {
    return build(b, reduction, INPUTS(x), ATTRS(int_attr("keepdims", 0), int_attr(SETS_ROUNDING, 1)));
}

/* The scale and the zero point that cover the range of `x`. */
static void cover_range(Builder *b, Value *x, Value *found[2]) {
    if (keeps_bytes_together(b) && value_elements(x)) {
        build_many(b, "ScaleOfExtremes", INPUTS(op_unary(b, "Extremes", x)), NO_ATTRS, 2, found);
        return;
    }
    x = builds_gradients(b) ? op_unary(b, "Detach", x) : x; /* the range is given */
    Value *low = op_with(b, "Min", extreme(b, "ReduceMin", x), 0);
    Value *width = op_sub(b, op_with(b, "Max", extreme(b, "ReduceMax", x), 0), low);
    found[0] =
        op_where(b, op_with(b, "Equal", width, 0), scalar_like(b, x, 1), op_with(b, "Div", width, UINT8_MAX));
    found[1] = quantized(b, op_neg(b, low), found[0], NULL, WEFT_UINT8);
}

static void dynamic_quantize_expand(Builder *b, const Node *node, Value *out[]) {
    Value *results[3];
    cover_range(b, node->in[0], &results[1]);
    results[0] = quantized(b, node->in[0], results[1], results[2], WEFT_UINT8);
    copy_bytes(out, results, (size_t)node->n_out * sizeof *out);
}

/* The inputs are a tensor, a scale and a zero point for each operand,
 * then the result's scale and zero point. */
static void q_linear_expand(Builder *b, const Node *node, Value *out[]) {
    int n_operands = node->op->inputs.most / 3;
    Value *operands[2], *scale = node_input(node, 3 * n_operands);
    for (int i = 0; i < n_operands; i++)
        operands[i] =
            build(b, "DequantizeLinear",
                  INPUTS(node_input(node, 3 * i), node_input(node, 3 * i + 1), node_input(node, 3 * i + 2)),
                  NO_ATTRS);
    Value *y = build(b, node->op->data, (Values){operands, n_operands}, node->attrs);
    out[0] = quantized(b, y, scale, node_input(node, 3 * n_operands + 1), node->in[0]->type);
}

#define QUANTIZE .inputs = {2, 3}, .types = TYPES_FLOAT | TYPE_BIT(WEFT_INT32), .expand = quantize_expand
#define DEQUANTIZE                                                                                           \
    .inputs = {2, 3}, .types = TYPES_QUANTIZED | TYPE_BIT(WEFT_INT32), .expand = dequantize_expand
#define Q_LINEAR(op, operands)                                                                               \
    .inputs = {2, 3 * (operands) + 2}, .types = TYPES_BYTE, .expand = q_linear_expand, .data = (op)

const OpDef quantize_ops[] = {
    {"QuantizeLinear", .since = 10, QUANTIZE,
     .attributes = "axis:i block_size:i output_dtype:i precision:i saturate:i",
     .operands = {[1] = OPERAND_SETTING}},
    {"DequantizeLinear", .since = 10, DEQUANTIZE, .attributes = "axis:i block_size:i output_dtype:i",
     .operands = {[1] = OPERAND_SETTING}},
    {"DynamicQuantizeLinear", .since = 11, .inputs = {1}, .outputs = 3, .types = TYPE_BIT(WEFT_FLOAT32),
     .expand = dynamic_quantize_expand},
    {"QuantizeLinear", DOMAIN_MICROSOFT, 1, QUANTIZE, .attributes = "axis:i"},
    {"DequantizeLinear", DOMAIN_MICROSOFT, 1, DEQUANTIZE, .attributes = "axis:i"},
    {"QLinearAdd", DOMAIN_MICROSOFT, 1, Q_LINEAR("Add", 2)},
    {"QLinearMul", DOMAIN_MICROSOFT, 1, Q_LINEAR("Mul", 2)},
    {"QLinearSigmoid", DOMAIN_MICROSOFT, 1, Q_LINEAR("Sigmoid", 1)},
    {"QLinearLeakyRelu", DOMAIN_MICROSOFT, 1, Q_LINEAR("LeakyRelu", 1), .attributes = "alpha:f"},
    {0},
};
