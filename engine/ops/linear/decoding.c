/* DecodeBlocks(bytes, scales, zeros?): the float32 matrix that blocks of narrow levels stand for. A product
 * that reads it decodes each panel by itself, so the whole is seldom computed. */
#include "ir/lowering/operands.h"
#include "ops/linear/linear.h"
#include "ops/linear/product.h"

Value *op_decode_blocks(Builder *b, Value *bytes, Value *scales, Value *zeros, int bits, int64_t block) {
    Encoding encoding = {WEFT_UINT8, bits, block};
    return build(b, "DecodeBlocks", INPUTS(bytes, scales, zeros),
                 ATTRS(bytes_attr("encoding", &encoding, sizeof encoding),
                       ints_attr("shape", INTS(value_dim(scales, 0), value_dim(scales, 1) * block))));
}

typedef struct {
    const DecodeKernels *kernels;
    Encoding encoding;
    size_t elements;
} DecodeArgs;

static void decode_tile(const Tile *tile) {
    const DecodeArgs *args = tile->args;
    Range range = tile_range(tile->index, items_per_tile(1), args->elements);
    args->kernels->decode(&(Encoded){args->encoding, tile->in[0], tile->in[1], tile->in[2]}, range.first,
                          range.end - range.first, (float *)tile->out[0] + range.first);
}

static WeftStatus decode_lower(Lowering *l, const Node *node) {
    DecodeArgs args = {PICK_KERNELS(decode_kernels, l->isa), *(const Encoding *)attr_bytes(node, "encoding"),
                       (size_t)value_elements(node->out[0])};
    Slot *in[3];
    return emit(l, (Task){decode_tile, CEIL_DIV(args.elements, items_per_tile(1)), ARGS(args),
                          .in = all_slots(l, node, COUNT(in), in)});
}

const OpDef decoding_ops[] = {
    {"DecodeBlocks", DOMAIN_WEFT, .inputs = {2, 3}, .infer = infer_stated_shape, .lower = decode_lower},
    {0},
};
