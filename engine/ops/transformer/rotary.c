/* RotaryEmbedding, of ONNX and of ONNX Runtime. */
#include "ops/transformer/heads.h"

Value *op_rotate(Builder *b, Value *x, Value *cosines, Value *sines, bool interleaved) {
    int64_t half = value_dim(cosines, -1), depth = value_dim(x, 3);
    if (!require_rank(b, x, 4, 4) || !require_rank(b, cosines, 2, 3) ||
        !require_shape(b, sines, "the sines", cosines->shape) ||
        !build_require(b, 2 * half <= depth, "%lld angles are too many for heads of depth %lld",
                       (long long)half, (long long)depth))
        return x;
    /* The two numbers of a pair get an axis of their own. */
    int axis = interleaved ? 4 : 3;
    Shape pairs = SHAPE(value_dim(x, 0), value_dim(x, 1), value_dim(x, 2), half, half);
    Shape angles = SHAPE(value_dim(cosines, -3), 1, value_dim(cosines, -2), half, half);
    pairs.dims[axis] = 2;
    angles.dims[axis] = 1;
    cosines = op_reshape(b, cosines, angles);
    sines = op_reshape(b, sines, angles);

    Value *turning = op_slice(b, x, 3, 0, 2 * half), *paired = op_reshape(b, turning, pairs);
    Value *swapped =
        op_concat(b, INPUTS(op_slice(b, paired, axis, 1, 2), op_slice(b, paired, axis, 0, 1)), axis);
    Value *signed_sines = op_concat(b, INPUTS(op_neg(b, sines), sines), axis);
    Value *y = op_add(b, op_mul(b, paired, cosines), op_mul(b, swapped, signed_sines));
    y = op_reshape(b, y, turning->shape);
    return 2 * half == depth ? y : op_concat(b, INPUTS(y, op_slice(b, x, 3, 2 * half, depth)), 3);
}

static Value *embed(Builder *b, const Node *node, Value *cosines, Value *sines, int64_t heads) {
    bool is_merged = node->in[0]->shape.rank == 3;
    Value *x = is_merged ? split_heads(b, node->in[0], heads) : node->in[0];
    int64_t turning = attr_int(node, "rotary_embedding_dim", 0);
    turning = turning ? turning : value_dim(x, -1);
    if (!build_require(b, 2 * value_dim(cosines, -1) == turning, "the caches %s do not rotate %lld numbers",
                       shape_text(&cosines->shape).text, (long long)turning))
        return x;
    Value *y = op_rotate(b, x, cosines, sines, attr_int(node, "interleaved", 0));
    return is_merged ? merge_heads(b, y) : y;
}

static Value *look_up(Builder *b, Value *cache, Value *positions) {
    return positions ? op_gather(b, cache, positions, 0) : cache;
}

static void rotary_expand(Builder *b, const Node *node, Value *out[]) {
    Value *positions = node_input(node, 3);
    out[0] = embed(b, node, look_up(b, node->in[1], positions), look_up(b, node->in[2], positions),
                   attr_int(node, "num_heads", 0));
}

static void microsoft_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0], *positions = node->in[1], *cosines = node->in[2], *sines = node->in[3];
    if (attr_int(node, "is_packed_batching", 0) || attr_float(node, "scale", 1) != 1)
        build_unsupported(b, "is_packed_batching and scale are not supported");
    if (positions->shape.rank < 2) /* where the sequence starts */
        positions = op_add(b, op_iota(b, value_dim(x, -2)), positions);
    int64_t heads = attr_int(node, "num_heads", 0), half = attr_int(node, "rotary_embedding_dim", 0) / 2;
    if (half > 0) { /* the caches may be wider */
        cosines = op_slice(b, cosines, -1, 0, half);
        sines = op_slice(b, sines, -1, 0, half);
    }
    heads = heads ? heads : value_dim(x, -1) / MAX(2 * value_dim(cosines, -1), 1);
    out[0] = embed(b, node, look_up(b, cosines, positions), look_up(b, sines, positions), heads);
}

#define ROTARY "interleaved:i num_heads:i rotary_embedding_dim:i"

const OpDef rotary_ops[] = {
    {"RotaryEmbedding", .since = 23, .inputs = {3, 4}, FLOAT_LAYER, .attributes = ROTARY,
     .expand = rotary_expand, .operands = {[1] = OPERAND_SETTING, OPERAND_SETTING}},
    {"RotaryEmbedding", DOMAIN_MICROSOFT, 1, .inputs = {4}, FLOAT_LAYER,
     .attributes = ROTARY " is_packed_batching:i scale:f", .expand = microsoft_expand,
     .operands = {[2] = OPERAND_SETTING, OPERAND_SETTING}},
    {0},
};
