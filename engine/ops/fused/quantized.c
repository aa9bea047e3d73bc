/* The layers that ONNX Runtime's quantization tools write. */
#include "ops/fused/fused.h"

Value *op_integer_product(Builder *b, Value *const a[3], Value *const weights[3]) {
    Value *sums = build(b, "MatMulInteger", INPUTS(a[0], weights[0], a[2], weights[2]), NO_ATTRS);
    return op_mul(b, op_cast(b, sums, WEFT_FLOAT32), op_mul(b, a[1], weights[1]));
}

static void to_float_expand(Builder *b, const Node *node, Value *out[]) {
    Value *a[] = {node->in[0], node->in[2], node_input(node, 4)};
    Value *weights[] = {node->in[1], node->in[3], node_input(node, 5)};
    out[0] = plus_optional(b, op_integer_product(b, a, weights), node_input(node, 6));
}

static void dynamic_expand(Builder *b, const Node *node, Value *out[]) {
    Value *a[3], *weights[] = {node->in[1], node->in[2], node_input(node, 3)};
    build_many(b, "DynamicQuantizeLinear", INPUTS(node->in[0]), NO_ATTRS, 3, a);
    out[0] = plus_optional(b, op_integer_product(b, a, weights), node_input(node, 4));
}

static Value *op_quantize(Builder *b, Value *x, Value *scale, Value *zero) {
    if (!build_require(b, scale, "it lacks the scale of its output"))
        return x;
    return build(b, "QuantizeLinear", INPUTS(x, scale, zero), NO_ATTRS);
}

/* `in` is a tensor, its scale and its zero point. */
static Value *op_dequantize(Builder *b, Value *const in[3]) {
    return build(b, "DequantizeLinear", (Values){in, 3}, NO_ATTRS);
}

static void gemm_expand(Builder *b, const Node *node, Value *out[]) {
    enum { A, B = 3, C = 6, Y_SCALE, Y_ZERO };
    Value *const *in = node->in, *bias = node_input(node, C);
    Value *a[] = {attr_int(node, "transA", 0) ? op_swap_axes(b, in[A], 0, 1) : in[A], in[A + 1], in[A + 2]};
    Value *weights[] = {attr_int(node, "transB", 0) ? op_swap_axes(b, in[B], 0, 1) : in[B], in[B + 1],
                        in[B + 2]};
    Value *y = op_integer_product(b, a, weights);
    if (bias)
        y = op_add(b, y, op_mul(b, op_cast(b, bias, WEFT_FLOAT32), op_mul(b, a[1], weights[1])));
    y = op_times(b, y, attr_float(node, "alpha", 1));
    out[0] = node_input(node, Y_SCALE) ? op_quantize(b, y, in[Y_SCALE], node_input(node, Y_ZERO)) : y;
}

/* The table names the operator that runs between dequantizing and quantizing. */
static void pool_expand(Builder *b, const Node *node, Value *out[]) {
    if (attr_int(node, "channels_last", 0))
        build_unsupported(b, "channels_last is not supported");
    Value *y = build(b, node->op->data, INPUTS(op_dequantize(b, node->in)), node->attrs);
    out[0] = op_quantize(b, y, node_input(node, 3), node_input(node, 4));
}

static void softmax_expand(Builder *b, const Node *node, Value *out[]) {
    Node softmax = {.op = op_named("Softmax"),
                    .version = (int)clamp(attr_int(node, "opset", 13), 1, 13),
                    .n_out = 1,
                    .attrs = node->attrs};
    Value *y;
    build_like(b, &softmax, INPUTS(op_dequantize(b, node->in)), &y);
    out[0] = op_quantize(b, y, node_input(node, 3), node_input(node, 4));
}

static void concat_expand(Builder *b, const Node *node, Value *out[]) {
    int count = node->n_in / 3;
    Value **parts = BUILD_NEW(b, Value *, (size_t)count);
    if (!build_require(b, node->n_in % 3 == 2, "each part needs a scale and a zero point"))
        return;
    for (int i = 0; i < count; i++)
        parts[i] = op_dequantize(b, node->in + 2 + 3 * i);
    out[0] =
        op_quantize(b, build(b, "Concat", (Values){parts, count}, node->attrs), node->in[0], node->in[1]);
}

/* ---- Blocks of narrow numbers, each with its own scale ---- */

/* The numbers in `bytes`, lowest bits first, as float32 [rows, count]. A row may end in padding. */
static Value *unpack_rows(Builder *b, Value *bytes, int bits, int64_t rows, int64_t count) {
    int each = 8 / bits;
    float table[256 * 4];
    for (int i = 0; i < 256 * each; i++)
        table[i] = (float)(i / each >> i % each * bits & ((1 << bits) - 1));
    if (!build_require(b, bytes->type == WEFT_UINT8, "packed numbers must be uint8"))
        return bytes;
    Value *numbers =
        op_gather(b, constant(b, WEFT_FLOAT32, SHAPE(256, each), table), op_cast(b, bytes, WEFT_INT32), 0);
    return op_slice(b, op_reshape(b, numbers, SHAPE(rows, size_product(CEIL_DIV(count, each), each))), 1, 0,
                    count);
}

typedef struct {
    Value *bytes, *scales, *zeros; /* the zero points are packed too, or floats, or NULL for the middle */
    int64_t rows, columns;
} Blocks;

static Value *dequantize_blocks(Builder *b, const Node *node, Blocks in, int64_t default_block) {
    int64_t bits = attr_int(node, "bits", 4), block = attr_int(node, "block_size", default_block);
    if (bits != 2 && bits != 4 && bits != 8)
        return build_unsupported(b, "numbers of %lld bits are not supported", (long long)bits);
    if (!build_require(
            b, block > 0 && block <= INT32_MAX && in.rows >= 0 && in.columns >= 0 && in.columns <= INT32_MAX,
            "its sizes are out of range"))
        return in.scales;
    int64_t blocks = CEIL_DIV(in.columns, block);
    Shape of_block = SHAPE(in.rows, blocks, 1);
    Value *zeros =
        in.zeros && in.zeros->type == WEFT_UINT8 ? unpack_rows(b, in.zeros, bits, in.rows, blocks) : in.zeros;
    zeros = zeros ? op_reshape(b, zeros, of_block) : scalar(b, WEFT_FLOAT32, 1 << (bits - 1));
    Value *numbers =
        op_reshape(b, unpack_rows(b, in.bytes, bits, in.rows, blocks * block), SHAPE(in.rows, blocks, block));
    numbers = op_mul(b, op_sub(b, numbers, zeros), op_reshape(b, in.scales, of_block));
    return op_slice(b, op_reshape(b, numbers, SHAPE(in.rows, blocks * block)), 1, 0, in.columns);
}

/* The weights are dequantized once, so every accuracy_level gets the best. */
static void narrow_matmul_expand(Builder *b, const Node *node, Value *out[]) {
    if (node_input(node, 4))
        build_unsupported(b, "g_idx is not supported");
    Blocks blocks = {node->in[1], node->in[2], node_input(node, 3), attr_int(node, "N", -1),
                     attr_int(node, "K", -1)};
    Value *weights = op_swap_axes(b, dequantize_blocks(b, node, blocks, 0), 0, 1);
    out[0] = plus_optional(b, op_matmul(b, node->in[0], weights), node_input(node, 5));
}

/* Only the rows that are asked for are dequantized. */
static void narrow_gather_expand(Builder *b, const Node *node, Value *out[]) {
    Value *table = node->in[0], *indices = node->in[1], *zeros = node_input(node, 3);
    int64_t axis = attr_int(node, "quantize_axis", 1), bits = attr_int(node, "bits", 4);
    if (table->shape.rank != 2 || attr_int(node, "gather_axis", 0) != 0 || (axis != 1 && axis != -1))
        build_unsupported(b, "only the rows of a matrix that is quantized along them can be gathered");
    Value *rows = op_gather(b, table, indices, 0), *scales = op_gather(b, node->in[2], indices, 0);
    zeros = zeros ? op_gather(b, zeros, indices, 0) : NULL;
    if (table->type != WEFT_UINT8) {
        out[0] =
            build(b, "DequantizeLinear", INPUTS(rows, scales, zeros),
                  ATTRS(int_attr("axis", -1), int_attr("block_size", attr_int(node, "block_size", 128))));
        return;
    }
    Blocks blocks = {rows, scales, zeros, value_elements(indices), value_dim(table, 1) * (8 / MAX(bits, 1))};
    Shape shape = rows->shape;
    shape.dims[MAX(shape.rank - 1, 0)] = blocks.columns;
    out[0] = op_reshape(b, dequantize_blocks(b, node, blocks, 128), shape);
}

#define BYTES .types = TYPE_BIT(WEFT_INT8) | TYPE_BIT(WEFT_UINT8)

const OpDef fused_quantized_ops[] = {
    {"MatMulIntegerToFloat", DOMAIN_MICROSOFT, 1, .inputs = {4, 7}, BYTES, .expand = to_float_expand,
     .widens = true},
    {"DynamicQuantizeMatMul", DOMAIN_MICROSOFT, 1, .inputs = {3, 5}, .types = TYPE_BIT(WEFT_FLOAT32),
     .expand = dynamic_expand},
    {"QGemm", DOMAIN_MICROSOFT, 1, .inputs = {6, 9}, BYTES, .attributes = "alpha:f transA:i transB:i",
     .expand = gemm_expand},
    {"QLinearGlobalAveragePool", DOMAIN_MICROSOFT, 1, .inputs = {5}, BYTES, .attributes = "channels_last:i",
     .expand = pool_expand, .data = "GlobalAveragePool"},
    {"QLinearAveragePool", DOMAIN_MICROSOFT, 1, .inputs = {4, 5}, BYTES,
     .attributes =
         "auto_pad:s ceil_mode:i channels_last:i count_include_pad:i kernel_shape:ints pads:ints strides:ints",
     .expand = pool_expand, .data = "AveragePool"},
    {"QLinearSoftmax", DOMAIN_MICROSOFT, 1, .inputs = {4, 5}, BYTES, .attributes = "axis:i opset:i",
     .expand = softmax_expand},
    {"QLinearConcat", DOMAIN_MICROSOFT, 1, .inputs = {5, MANY}, .attributes = "axis:i",
     .expand = concat_expand},
    {"MatMulNBits", DOMAIN_MICROSOFT, 1, .inputs = {3, 6}, .types = TYPES_HALF | TYPE_BIT(WEFT_FLOAT32),
     .attributes = "K:i N:i accuracy_level:i bits:i block_size:i", .expand = narrow_matmul_expand,
     .widens = true},
    {"GatherBlockQuantized", DOMAIN_MICROSOFT, 1, .inputs = {3, 4},
     .types = TYPE_BIT(WEFT_UINT8) | TYPE_BIT(WEFT_INT4) | TYPE_BIT(WEFT_UINT4),
     .attributes = "bits:i block_size:i gather_axis:i quantize_axis:i", .expand = narrow_gather_expand,
     .widens = true},
    {0},
};
