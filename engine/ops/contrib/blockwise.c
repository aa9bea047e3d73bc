/* Weights in blocks of narrow numbers, each block with its own scale. */
#include "ops/contrib/blockwise.h"

#include "ir/binding.h"
#include "ir/options/options.h"
#include "ops/contrib/rounded_product.h"
#include "ops/linear/linear.h"

enum { ALLOWS_8_BITS = 4 };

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

/* Completes `in` from the attributes, and gives it a float32 scale and zero point for each block. */
static bool read_blocks(Builder *b, const Node *node, Blocks *in, int64_t default_block) {
    int64_t bits = attr_int(node, "bits", 4), block = attr_int(node, "block_size", default_block);
    if (bits != 2 && bits != 4 && bits != 8)
        build_unsupported(b, "numbers of %lld bits are not supported", (long long)bits);
    if (!build_require(b,
                       block > 0 && block <= INT32_MAX && in->rows >= 0 && in->columns >= 0 &&
                           in->columns <= INT32_MAX,
                       "its sizes are out of range"))
        return false;
    in->bits = (int)bits;
    in->block = block;
    Shape of_block = SHAPE(in->rows, CEIL_DIV(in->columns, block), 1);
    if (in->zeros && in->zeros->type == WEFT_UINT8)
        in->zeros = unpack_rows(b, in->zeros, in->bits, in->rows, of_block.dims[1]);
    in->zeros = in->zeros ? op_reshape(b, in->zeros, of_block) : NULL;
    in->scales = op_reshape(b, in->scales, of_block);
    return !build_failed(b);
}

static bool is_fixed_float32(const Value *value) {
    return value_is_constant(value) && value->type == WEFT_FLOAT32;
}

static Value *dequantize_blocks(Builder *b, Blocks in) {
    int64_t blocks = value_dim(in.scales, 1), padded = blocks * in.block;
    bool is_frozen = value_is_constant(in.bytes) && is_fixed_float32(in.scales) &&
                     (!in.zeros || is_fixed_float32(in.zeros));
    if (is_frozen && in.bytes->type == WEFT_UINT8 && padded * in.bits % 8 == 0 &&
        value_elements(in.bytes) == size_product(in.rows, padded * in.bits / 8))
        return op_slice(b, op_decode_blocks(b, in.bytes, in.scales, in.zeros, in.bits, in.block), 1, 0,
                        in.columns);
    Value *numbers =
        op_reshape(b, unpack_rows(b, in.bytes, in.bits, in.rows, padded), SHAPE(in.rows, blocks, in.block));
    Value *zeros = in.zeros ? in.zeros : scalar(b, WEFT_FLOAT32, 1 << (in.bits - 1));
    numbers = op_mul(b, op_sub(b, numbers, zeros), in.scales);
    return op_slice(b, op_reshape(b, numbers, SHAPE(in.rows, padded)), 1, 0, in.columns);
}

/* Training needs an ordinary product, which has gradients. The levels of accuracy that allow 16 bits
 * get float32. */
static void narrow_matmul_expand(Builder *b, const Node *node, Value *out[]) {
    if (node_input(node, 4))
        build_unsupported(b, "g_idx is not supported");
    Value *x = node->in[0];
    Blocks weights = {node->in[1], node->in[2], node_input(node, 3), attr_int(node, "N", -1),
                      attr_int(node, "K", -1)};
    if (!read_blocks(b, node, &weights, 0))
        return;
    bool stays_narrow =
        b->options->optimize && b->binding && !binder_needs_one_graph(b) && fits_narrow_product(x, weights);
    Value *y = stays_narrow ? op_narrow_product(b, x, weights)
                            : op_matmul(b, x, op_swap_axes(b, dequantize_blocks(b, weights), 0, 1));
    if (stays_narrow && attr_int(node, "accuracy_level", 0) == ALLOWS_8_BITS)
        y = op_rounded_product(b, y);
    out[0] = plus_optional(b, y, node_input(node, 5));
}

/* bitsandbytes' 4-bit floats, FP4 or NF4, highest bits first. Blocks run on from one row into the next. */
static void bitsandbytes_expand(Builder *b, const Node *node, Value *out[]) {
    static const float levels[2][16] = {
        {0, 1 / 192.f, 2 / 3.f, 1, 1 / 3.f, 1 / 2.f, 1 / 6.f, 1 / 4.f, -0.f, -1 / 192.f, -2 / 3.f, -1,
         -1 / 3.f, -1 / 2.f, -1 / 6.f, -1 / 4.f},
        {-1, -0.6961928f, -0.52507305f, -0.39491749f, -0.28444138f, -0.18477343f, -0.09105004f, 0, 0.0795803f,
         0.1609302f, 0.2461123f, 0.33791524f, 0.44070983f, 0.562617f, 0.72295684f, 1},
    };
    int64_t rows = attr_int(node, "N", -1), columns = attr_int(node, "K", -1),
            count = size_product(rows, columns);
    int64_t kind = attr_int(node, "quant_type", -1), block = attr_int(node, "block_size", 0);
    if (!build_require(b, (kind == 0 || kind == 1) && node->in[1]->type == WEFT_UINT8,
                       "it needs bytes, of quant_type 0 or 1") ||
        !build_require(b,
                       rows > 0 && columns > 0 && block > 0 && block <= INT32_MAX &&
                           (count - 1) / 2 + 1 == value_elements(node->in[1]),
                       "N, K and block_size do not fit the weights"))
        return;
    float table[256 * 2];
    for (int i = 0; i < 256 * 2; i++)
        table[i] = levels[kind][i % 2 ? i / 2 % 16 : i / 2 / 16];
    Value *numbers =
        op_gather(b, constant(b, WEFT_FLOAT32, SHAPE(256, 2), table), op_cast(b, node->in[1], WEFT_INT32), 0);
    numbers = op_slice(b, op_reshape(b, numbers, SHAPE(-1)), 0, 0, count);
    Value *weights =
        op_reshape(b, op_pad(b, numbers, 0, 0, ROUND_UP(count, block) - count), SHAPE(-1, block));
    weights = op_mul(b, weights, op_reshape(b, node->in[2], SHAPE(CEIL_DIV(count, block), 1)));
    weights =
        op_reshape(b, op_slice(b, op_reshape(b, weights, SHAPE(-1)), 0, 0, count), SHAPE(rows, columns));
    out[0] =
        op_matmul(b, node->in[0], attr_int(node, "transB", 1) ? op_swap_axes(b, weights, 0, 1) : weights);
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
    if (read_blocks(b, node, &blocks, 128))
        out[0] = op_reshape(b, dequantize_blocks(b, blocks), shape);
}

const OpDef blockwise_ops[] = {
    {"MatMulNBits", DOMAIN_MICROSOFT, 1, .inputs = {3, 6}, .types = TYPES_HALF | TYPE_BIT(WEFT_FLOAT32),
     .attributes = "K:i N:i accuracy_level:i bits:i block_size:i", .expand = narrow_matmul_expand,
     .widens = true},
    {"MatMulBnb4", DOMAIN_MICROSOFT, 1, .inputs = {3}, .types = TYPES_HALF | TYPE_BIT(WEFT_FLOAT32),
     .attributes = "K:i N:i block_size:i quant_type:i training_mode:i transB:i",
     .expand = bitsandbytes_expand, .widens = true},
    {"GatherBlockQuantized", DOMAIN_MICROSOFT, 1, .inputs = {3, 4},
     .types = TYPE_BIT(WEFT_UINT8) | TYPE_BIT(WEFT_INT4) | TYPE_BIT(WEFT_UINT4),
     .attributes = "bits:i block_size:i gather_axis:i quantize_axis:i", .expand = narrow_gather_expand,
     .widens = true},
    {0},
};
